"""A tensor's type. It is compiled because every layer makes, compares and hashes types."""

import math

from onetui.ir.dims import Dynamic
from onetui.ir.errors import NotKnown
from onetui.ir.records import fields_named

cimport cython


@cython.final
@cython.no_gc  # nothing in a type can refer back to it
cdef class TensorType:
    __dataclass_fields__ = fields_named("dtype shape quant")

    def __init__(self, dtype, shape, quant=None):
        self._fill(dtype, None if shape is None else tuple(shape), quant)

    cdef _fill(self, dtype, tuple shape, quant):
        self.dtype, self.shape, self.quant = dtype, shape, quant
        self.is_quantized = quant is not None and quant.scales.size > 0 and dtype.kind in "iu"
        self.is_static = shape is not None
        for dim in shape or ():
            if type(dim) is not int and type(dim) is Dynamic:
                self.is_static = False

    def __reduce__(self):
        return TensorType, (self.dtype, self.shape, self.quant)

    def __repr__(self):
        return f"TensorType({self.dtype!r}, {self.shape!r}, {self.quant!r})"

    def __str__(self):
        if self.shape is None:
            return f"{self.dtype}[*]"
        dims = [(d.name or "?") if isinstance(d, Dynamic) else str(d) for d in self.shape]
        return f"{self.dtype}[{','.join(dims)}]"

    def __eq__(self, other):
        return self.equals(other) if isinstance(other, TensorType) else NotImplemented

    cdef bint equals(self, TensorType other) except -1:
        if self is other:
            return True
        return self.dtype is other.dtype and self.shape == other.shape and self.quant == other.quant

    def __hash__(self):
        if not self._hash:
            self._hash = hash((self.dtype, self.shape, self.quant))
        return self._hash

    @property
    def dims(self):
        if not self.is_static:
            raise NotKnown(f"the shape {self} is not known until run time")
        return self.shape

    @property
    def rank(self):
        if self.shape is None:
            raise NotKnown("a rank is not known until run time")
        return len(self.shape)

    @property
    def size(self):
        if self._size is None:
            self._size = math.prod(self.dims)
        return self._size

    @property
    def nbytes(self):
        return self.size * -(-self.dtype.bits // 8)

    @property
    def default_dims(self):
        if self.is_static:
            return self.shape
        shape = self.shape or ()
        return tuple([max(d.default, 1) if isinstance(d, Dynamic) else d for d in shape])

    cpdef TensorType with_shape(self, shape):
        cdef tuple dims = None if shape is None else tuple(shape)
        if _are_the_same(dims, self.shape):
            return self
        cdef TensorType changed = TensorType.__new__(TensorType)
        changed._fill(self.dtype, dims, self.quant)
        return changed

    cpdef bint admits(self, shape) except -1:
        if self.shape is None or shape is None or shape == self.shape:
            return True
        if len(shape) != len(self.shape):
            return False
        for index, size in enumerate(shape):
            own = self.shape[index]
            if not (own == size or isinstance(own, Dynamic) or isinstance(size, Dynamic)):
                return False
        return True


cdef bint _are_the_same(tuple a, tuple b) except -1:
    """Equal will not do: a `TrialSize` equals its number, and two unnamed dimensions are equal."""
    if a is None or b is None:
        return a is b
    if len(a) != len(b):
        return False
    for index in range(len(a)):
        x, y = a[index], b[index]
        if x is not y and not (type(x) is int and type(y) is int and x == y):
            return False
    return True
