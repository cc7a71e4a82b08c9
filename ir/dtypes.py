"""Element types, and the families that op declarations constrain operands by."""

from __future__ import annotations

import functools
from enum import Enum
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from onetui.ir.errors import Error

Array: TypeAlias = NDArray[Any]


class DType(Enum):
    """An element type. In arrays, types narrower than a byte take one byte per element."""

    numpy_name: str
    bits: int
    kind: str  # NumPy's letters: float, int, unsigned, complex, bool, Object, Void

    def __new__(cls, text: str, numpy_name: str = "", bits: int = 0, kind: str = "") -> DType:
        member = object.__new__(cls)
        member._value_ = text
        member.numpy_name = numpy_name
        member.bits = bits
        member.kind = kind
        return member

    F32 = "f32", "float32", 32, "f"
    F64 = "f64", "float64", 64, "f"
    F16 = "f16", "float16", 16, "f"
    BF16 = "bf16", "bfloat16", 16, "f"
    F8E4M3FN = "f8e4m3fn", "float8_e4m3fn", 8, "f"
    F8E4M3FNUZ = "f8e4m3fnuz", "float8_e4m3fnuz", 8, "f"
    F8E5M2 = "f8e5m2", "float8_e5m2", 8, "f"
    F8E5M2FNUZ = "f8e5m2fnuz", "float8_e5m2fnuz", 8, "f"
    F8E8M0 = "f8e8m0", "float8_e8m0fnu", 8, "f"
    F6E2M3 = "f6e2m3", "float6_e2m3fn", 6, "f"
    F6E3M2 = "f6e3m2", "float6_e3m2fn", 6, "f"
    F4E2M1 = "f4e2m1", "float4_e2m1fn", 4, "f"
    I64 = "i64", "int64", 64, "i"
    I32 = "i32", "int32", 32, "i"
    I16 = "i16", "int16", 16, "i"
    I8 = "i8", "int8", 8, "i"
    I4 = "i4", "int4", 4, "i"
    I2 = "i2", "int2", 2, "i"
    U64 = "u64", "uint64", 64, "u"
    U32 = "u32", "uint32", 32, "u"
    U16 = "u16", "uint16", 16, "u"
    U8 = "u8", "uint8", 8, "u"
    U4 = "u4", "uint4", 4, "u"
    U2 = "u2", "uint2", 2, "u"
    C64 = "c64", "complex64", 64, "c"
    C128 = "c128", "complex128", 128, "c"
    BOOL = "bool", "bool", 8, "b"
    STRING = "string", "object", 64, "O"
    RESOURCE = "resource", "int32", 32, "V"
    # Types whose elements cannot be read one by one: their constants stay raw bytes.
    VARIANT = "variant", "uint8", 8, "V"
    MXFP4 = "mxfp4", "uint8", 4, "V"
    MXINT8 = "mxint8", "uint8", 8, "V"
    GGML_Q4_0 = "ggml_q4_0", "uint8", 4, "V"
    GGML_Q4_1 = "ggml_q4_1", "uint8", 4, "V"
    GGML_Q8_0 = "ggml_q8_0", "uint8", 8, "V"
    GGML_Q8_1 = "ggml_q8_1", "uint8", 8, "V"

    __hash__ = object.__hash__  # Enum's own is written in Python

    def __str__(self) -> str:
        return str(self._value_)

    def __format__(self, spec: str) -> str:
        return format(self._value_, spec)

    @functools.cached_property
    def numpy(self) -> np.dtype[Any]:
        if self.numpy_name in np.sctypeDict:
            return np.dtype(self.numpy_name)
        import ml_dtypes  # slow to import, and most models never need it

        scalar: type[np.generic] = getattr(ml_dtypes, self.numpy_name)
        return np.dtype(scalar)

    @property
    def limits(self) -> tuple[int, int]:
        """The smallest and largest value of an integer type."""
        if self.kind == "u":
            return 0, 2**self.bits - 1
        return -(2 ** (self.bits - 1)), 2 ** (self.bits - 1) - 1

    @staticmethod
    def of(array: Array) -> DType:
        return _from_numpy(array.dtype)


@functools.cache
def _from_numpy(dtype: np.dtype[Any]) -> DType:
    name = "object" if dtype.kind in "SUT" else dtype.name
    for member in DType:
        if member.numpy_name == name:
            return member
    raise Error(f"arrays of {dtype} are not supported")


def _of_kinds(kinds: str) -> frozenset[DType]:
    return frozenset(dtype for dtype in DType if dtype.kind in kinds)


BYTES = (DType.I8, DType.U8)
FLOATS = (DType.F32, DType.F64)
# Arithmetic on these is done in float32 and rounded.
NARROW_FLOATS = frozenset(dtype for dtype in _of_kinds("f") if dtype.bits < 32)

FAMILIES: dict[str, frozenset[DType]] = {
    "any": frozenset(DType),
    "number": _of_kinds("fiuc"),
    "floating": _of_kinds("f"),
    "integral": _of_kinds("iu"),
    "complex": _of_kinds("c"),
    "bool": _of_kinds("b"),
    "string": _of_kinds("O"),
    "resource": frozenset({DType.RESOURCE}),
}
