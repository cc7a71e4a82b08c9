"""Ops that change how elements are stored. The result's own type says what they become."""

from __future__ import annotations

from onetui.ir.builder import Builder
from onetui.ir.declaration import as_declared, op
from onetui.ir.dtypes import BYTES, DType
from onetui.ir.errors import require
from onetui.ir.graph import Node, Value
from onetui.ir.ops.binary import broadcast
from onetui.ir.ops.unary import same_shape
from onetui.ir.traits import ELEMENTWISE
from onetui.ir.types import Quantization, Shape, TensorType

op(
    "cast",
    "input:number|bool|string",
    "Converts stored elements to another dtype. A float loses its fraction, and saturates.",
    "y = dtype(x)",
    # The tensors' types decide, as in LiteRT; the attributes are kept but not used.
    attrs={"in_data_type": DType.F32, "out_data_type": DType.F32},
    result=as_declared,
    traits=ELEMENTWISE,
)(same_shape)


@op(
    "bitcast",
    "input:number|bool",
    "Reads the same bytes as another dtype. A last axis comes or goes if the widths differ.",
    "y.bytes = x.bytes",
    result=as_declared,
)
def bitcast(node: Node) -> Shape:
    input, dtype = node.input(0), node.output.dtype
    whole = dtype.kind in "fiucb" and input.dtype.bits % 8 == dtype.bits % 8 == 0
    require(whole, f"{input.dtype} cannot be read as {dtype}")
    if input.dtype.bits == dtype.bits:
        return input.dims
    if input.dtype.bits > dtype.bits:
        return (*input.dims, input.dtype.bits // dtype.bits)
    parts = dtype.bits // input.dtype.bits
    require(input.dims[-1:] == (parts,), f"{input.type} needs a last axis of {parts} for {dtype}")
    return input.dims[:-1]


op(
    "quantize",
    "input:floating|integral",
    "Stores real numbers as integers, or moves integers to another scale and zero point.",
    "y = clamp(round(x / scale) + zero point), ties away from zero",
    result=as_declared,
    traits=ELEMENTWISE,
)(same_shape)


def _rounded_then_quantized(b: Builder, node: Node) -> Value:
    """Rounds to even first, because `quantize` would round ties away from zero."""
    input, scale, zero = node.operands
    result = node.output
    whole = b.round(b.div(input, scale))
    quant = result.type.quant
    plain = quant and quant.per_tensor and all(v.constant and not v.rank for v in (scale, zero))
    if plain and (scale.array.item(), zero.array.item()) == (result.scale, result.zero_point):
        return b.quantize(b.mul(whole, scale), dtype=result.dtype, quant=quant)
    quantized = b.quantize(b.add(whole, zero), dtype=result.dtype, quant=Quantization(1.0))
    return b.cast(quantized, dtype=result.dtype, quant=quant)


def _as_bytes(node: Node) -> TensorType:
    require(node.output.dtype in BYTES, f"it gives i8 or u8, not {node.output.dtype}")
    return node.output.type


op(
    "quantize_by",
    "input:floating scale:floating zero:floating",
    "Stores real numbers as bytes as ONNX does: the scale and the zero point are operands.",
    "y = clamp(round(x / scale) + zero), ties to even",
    result=_as_bytes,
    expand=_rounded_then_quantized,
    traits=ELEMENTWISE,
)(broadcast)


def _real(node: Node) -> TensorType:
    declared = node.outputs and node.output.dtype.kind == "f"
    return TensorType(node.output.dtype if declared else DType.F32, None)


op(
    "dequantize",
    "input:floating|integral",
    "Turns stored integers, or narrow floats, into the real numbers that they stand for.",
    "y = scale·(x − zero point)",
    result=_real,
    traits=ELEMENTWISE,
)(same_shape)
