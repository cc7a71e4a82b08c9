"""The ways in which one op can be quantized."""

from __future__ import annotations

from dataclasses import dataclass

from onetui.ir import DType, Error
from onetui.ir.errors import did_you_mean


@dataclass(frozen=True)
class Scheme:
    name: str
    summary: str
    activations: DType | None  # None for float
    weights: DType | None
    # Whether the op computes in float, between ops that dequantize its operands.
    computes_in_float: bool = False
    per_channel: bool = True

    def __str__(self) -> str:
        return self.name

    @property
    def result(self) -> DType | None:
        return None if self.computes_in_float else self.activations

    @property
    def has_symmetric_weights(self) -> bool:
        """Integer kernels need that, except those for uint8."""
        return self.weights in (DType.I8, DType.I16)


FLOAT = Scheme("float", "no quantization", None, None)
INT8 = Scheme("int8", "int8 activations and weights, calibrated", DType.I8, DType.I8)
INT16 = Scheme("int16", "int16 activations and int8 weights; nearer to float", DType.I16, DType.I8)
UINT8 = Scheme("uint8", "uint8 activations and weights, ONE's scheme", DType.U8, DType.U8)
DYNAMIC = Scheme("dynamic", "int8 weights; inputs are quantized at run time", None, DType.I8)
INT4 = Scheme("int4", "int4 weights; computes in float", None, DType.I4, computes_in_float=True)
FLOAT16 = Scheme(
    "float16", "float16 weights; computes in float", None, DType.F16, computes_in_float=True
)
INT8_WEIGHTS = Scheme(
    "int8-weights", "int8 weights; computes in float", None, DType.I8, computes_in_float=True
)
INT8_INPUTS = Scheme(
    "int8-inputs",
    "int8 inputs and weights, and a float result",
    DType.I8,
    DType.I8,
    computes_in_float=True,
)
UINT8_PER_TENSOR = Scheme(
    "uint8-per-tensor",
    "uint8 with one scale for all weights",
    DType.U8,
    DType.U8,
    per_channel=False,
)
INT16_WEIGHTS = Scheme(
    "int16x16", "int16 activations and weights, ONE's scheme", DType.I16, DType.I16
)

# Those for a whole model come first.
MODEL_SCHEMES = (INT8, INT16, DYNAMIC, INT4, FLOAT16, UINT8)
SCHEMES = {
    scheme.name: scheme
    for scheme in (
        *MODEL_SCHEMES,
        INT8_WEIGHTS,
        INT8_INPUTS,
        UINT8_PER_TENSOR,
        INT16_WEIGHTS,
        FLOAT,
    )
}


def find_scheme(name: str) -> Scheme:
    if name not in SCHEMES:
        hint = did_you_mean(name, SCHEMES) or f"; choose from {', '.join(SCHEMES)}"
        raise Error(f"there is no scheme {name}{hint}")
    return SCHEMES[name]
