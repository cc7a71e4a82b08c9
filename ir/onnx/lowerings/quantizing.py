"""Conversion between real numbers and the integers or small floats that stand for them."""

from __future__ import annotations

from onetui.ir.builder import Builder
from onetui.ir.dtypes import DType
from onetui.ir.errors import require
from onetui.ir.graph import Node, Value
from onetui.ir.onnx.dialect import lowered, lowering
from onetui.ir.onnx.quantization import Scaling, saturated


def _scaling(node: Node) -> Scaling:
    axis, block = node.attrs.get("axis", 1), node.attrs.get("block_size", 0)
    return Scaling(node.input(1), node.optional(2), axis, block)


@lowering("QuantizeLinear")
@lowering("com.microsoft.QuantizeLinear", attrs={"axis": 1})
def quantize_linear(b: Builder, node: Node) -> Value:
    """Stores real numbers as integers: round(x / scale) + zero point, ties to even."""
    scaling, stated = _scaling(node), node.attrs.get("output_dtype")
    dtype = scaling.zero.dtype if scaling.zero else stated or DType.U8
    require(stated in (None, 0, dtype), f"output_dtype is {stated}, but the zero point is {dtype}")
    usual = scaling.scale.dtype if scaling.scale.dtype in (DType.F16, DType.BF16) else DType.F32
    precision = node.attrs.get("precision") or usual
    if dtype.kind != "f" and precision is DType.F32:
        return scaling.quantized(b, node.input(0), dtype)
    steps = scaling.steps(b, node.input(0), precision)
    if dtype.kind != "f":
        return scaling.stored(b, steps, dtype)
    saturate = node.attrs.get("saturate", 1)
    return lowered(b, "Cast", scaling.shifted(b, steps), to=dtype, saturate=saturate)


@lowering("DequantizeLinear")
@lowering("com.microsoft.DequantizeLinear", attrs={"axis": 1})
def dequantize_linear(b: Builder, node: Node) -> Value:
    """Turns stored integers into real numbers: (x − zero point)·scale."""
    dtype = node.attrs.get("output_dtype") or node.input(1).dtype
    return b.cast(_scaling(node).dequantized(b, node.input(0)), dtype=dtype)


def dynamically_quantized(b: Builder, x: Value) -> list[Value]:
    """Unsigned bytes, their scale and their zero point, for the range that `x` has."""
    axes = list(range(x.rank))
    low, high = b.minimum(b.reduce_min(x, axes), 0.0), b.maximum(b.reduce_max(x, axes), 0.0)
    scale = b.select_v2(b.equal(low, high), 1.0, b.div(b.sub(high, low), 255.0))
    zero = saturated(b, b.round(b.neg(b.div(low, scale))), DType.U8)
    return [Scaling(scale, zero).quantized(b, x, DType.U8), scale, zero]


@lowering("DynamicQuantizeLinear")
def dynamic_quantize_linear(b: Builder, node: Node) -> list[Value]:
    return dynamically_quantized(b, node.input(0))
