"""Values and nodes. They are compiled because every layer makes and reads them all the time.

nodes.pyi describes them.
"""

import itertools

from onetui.ir import declaration
from onetui.ir.dims import Dynamic
from onetui.ir.errors import InvalidNode, NotKnown
from onetui.ir.limits import require_memory
from onetui.ir.names import plain_name
from onetui.ir.records import fields_named
from onetui.ir.traits import NO_TRAITS
from onetui.ir.weights import Constant

cimport cython

from onetui.ir.tensor_type cimport TensorType

provisional_id = itertools.count(-1, -1).__next__

cdef dict _known_ops = declaration.known_ops


cdef Value new_value(id, TensorType type, name, constant, bint variable, sizes):
    cdef Value value = Value.__new__(Value)
    value.id, value.type, value.name = id, type, name
    value.constant, value.variable, value.sizes = constant, variable, sizes
    return value


@cython.final
cdef class Value:
    __dataclass_fields__ = fields_named("id type name constant variable sizes")

    def __init__(
        self, id, TensorType type not None, name="", constant=None, bint variable=False, sizes=None
    ):
        self.id, self.type, self.name = id, type, name
        self.constant, self.variable, self.sizes = constant, variable, sizes

    def __reduce__(self):
        return Value, (self.id, self.type, self.name, self.constant, self.variable, self.sizes)

    def __repr__(self):
        return f"<Value {self}: {self.type} {self.name!r}>"

    def __str__(self):
        return f"{'%' if self.constant is None else '$'}{self.id if self.id >= 0 else 'new'}"

    @property
    def label(self):
        return self.name or str(self)

    @property
    def is_fixed(self):
        return self.constant is not None and not self.variable

    @property
    def dtype(self):
        return self.type.dtype

    @property
    def rank(self):
        if self.type.shape is None:
            raise NotKnown(f"the rank of {self} is not known until run time")
        return len(self.type.shape)

    @property
    def dims(self):
        if not self.type.is_static:
            raise NotKnown(f"the shape of {self} is not known until run time")
        return self.type.shape

    @property
    def array(self):
        if self.constant is None:
            raise NotKnown(f"{self} is not a constant", self)
        return self.constant.array

    @property
    def ints(self):
        if self.constant is not None and self.sizes is not None:  # sizes that inference is trying
            return list(self.sizes.flat)
        array = self.array
        if array.dtype.kind == "c":
            raise InvalidNode(f"{self} must hold integers, not {self.type.dtype}")
        require_memory(40 * array.size, self)
        return [int(element) for element in array.ravel().tolist()]

    @property
    def symbolic_ints(self):
        if self.constant is not None:
            return self.ints
        return [Dynamic()] * self.type.size if self.sizes is None else list(self.sizes.flat)

    @property
    def item(self):
        if self.array.size != 1:
            raise InvalidNode(f"{self} must hold one number, not {self.array.size}")
        return self.ints[0]

    @property
    def scale(self):
        return float(_per_tensor(self).scales[0])

    @property
    def zero_point(self):
        zeros = _per_tensor(self).zero_points
        return int(zeros[0]) if zeros.size else 0

    def as_constant(self, array):
        type = self.type.with_shape(array.shape)
        return new_value(self.id, type, self.name, Constant(array), False, None)

    def with_sizes(self, sizes):
        return new_value(self.id, self.type, self.name, self.constant, self.variable, sizes)

    cpdef Value with_type(self, TensorType type):
        if type is None:
            raise TypeError("a value needs a type")
        return new_value(self.id, type, self.name, self.constant, self.variable, self.sizes)


cdef _per_tensor(Value value):
    quant = value.type.quant
    if quant is None or not quant.per_tensor:
        raise InvalidNode(f"{value} needs one scale and zero point")
    return quant


cdef class Callee:
    pass


@cython.final
cdef class Node:
    __dataclass_fields__ = fields_named("op inputs outputs attrs name version metadata origin")

    def __init__(
        self, op, inputs, outputs, attrs=None, name="", version=None, metadata=(), origin=""
    ):
        self.op, self.attrs, self.name = op, {} if attrs is None else attrs, name
        self.version, self.metadata, self.origin = version, metadata, origin
        self.is_onnx = op.startswith("onnx.")
        self.graphs = ()
        if attrs:
            self.graphs = tuple([each for each in attrs.values() if isinstance(each, Callee)])
        self._connect(tuple(inputs), tuple(outputs))

    cdef _connect(self, tuple inputs, tuple outputs):
        """Checks the types, which compiled code then relies on."""
        self.inputs = self.operands = inputs
        self.outputs = outputs
        for value in inputs:
            if value is None:
                self.operands = tuple([each for each in inputs if each is not None])
                break
        for value in self.operands + outputs:
            if not isinstance(value, Value):
                raise TypeError(f"a node's operands and results must be values, not {value!r}")

    def __reduce__(self):
        return Node, tuple([getattr(self, name) for name in self.__dataclass_fields__])

    def __repr__(self):
        return f"<Node {self}>"

    def __str__(self):
        return f"{self.op} {self.outputs[0]}" if self.outputs else self.op

    def __getitem__(self, attribute):
        if attribute in self.attrs:
            return self.attrs[attribute]
        decl = self.find_decl()
        if decl is None or attribute not in decl.defaults:
            raise InvalidNode(f"the attribute {attribute} is missing")
        return decl.defaults[attribute]

    cdef object find_decl(self):
        found = _known_ops.get(self.op)
        return declaration.find_op(self.op) if found is None else found

    @property
    def decl(self):
        return self.find_decl()

    @property
    def title(self):
        name = self.name or (self.outputs[0].name if self.outputs else "")
        return f"{self} ({plain_name(name)})" if name else str(self)

    @property
    def file_name(self):
        return self.origin or self.name or (self.outputs[0].name if self.outputs else "")

    @property
    def traits(self):
        decl = self.find_decl()
        return NO_TRAITS if decl is None else decl.traits

    def optional(self, Py_ssize_t index):
        return self.inputs[index] if index < len(self.inputs) else None

    def input(self, Py_ssize_t index):
        if index >= len(self.inputs) or self.inputs[index] is None:
            raise InvalidNode(f"operand {index} is missing")
        return self.inputs[index]

    @property
    def output(self):
        if not self.outputs:
            raise InvalidNode("the result's type must be given")
        return self.outputs[0]

    @property
    def is_pure(self):
        return self.has_no_effect()

    cdef bint has_no_effect(self) except -1:
        decl = self.find_decl()
        if decl is None or not decl.pure:
            return False
        for graph in self.graphs:
            if not graph.is_pure:
                return False
        return True

    cpdef Node with_values(self, inputs, outputs=None):
        cdef Node node = Node.__new__(Node)
        node.op, node.attrs, node.name = self.op, self.attrs, self.name
        node.version, node.metadata, node.origin = self.version, self.metadata, self.origin
        node.is_onnx, node.graphs = self.is_onnx, self.graphs
        node._connect(tuple(inputs), self.outputs if outputs is None else tuple(outputs))
        return node

    def mapped(self, change):
        inputs = tuple([None if value is None else change(value) for value in self.inputs])
        outputs = tuple([change(value) for value in self.outputs])
        same = inputs == self.inputs and outputs == self.outputs
        return self if same else self.with_values(inputs, outputs)

    def with_graphs(self, change):
        if not self.graphs:
            return self
        attrs = {k: change(v) if isinstance(v, Callee) else v for k, v in self.attrs.items()}
        node = Node(
            self.op, self.inputs, self.outputs, attrs,
            self.name, self.version, self.metadata, self.origin,
        )
        return self if node.graphs == self.graphs else node
