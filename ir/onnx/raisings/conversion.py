"""Ops that change how elements are stored."""

from __future__ import annotations

import numpy as np

from onetui.ir.errors import require
from onetui.ir.graph import Node, Value, constant
from onetui.ir.onnx.initializers import setting
from onetui.ir.onnx.raising import Reads, raising
from onetui.ir.onnx.raising_builder import RaisingBuilder
from onetui.ir.quantization import round_half_away


@raising("cast", "densify", reads=Reads.STORED)
def cast(b: RaisingBuilder, node: Node) -> Value:
    x, result = node.input(0), node.output
    if x.is_fixed and x.dtype is result.dtype:
        return constant(x.array, result.type.quant, x.name)
    return b.as_dtype(x, result.dtype)


@raising("quantize", "dequantize")
def requantized(b: RaisingBuilder, node: Node) -> Value:
    """Every raising has its operands dequantized and its result quantized."""
    return b.real(node.input(0))


@raising("quantize_by", reads=Reads.STORED)
def quantize_by(b: RaisingBuilder, node: Node) -> Value:
    x, scale, zero = node.operands
    dtype = node.output.dtype
    if scale.rank == zero.rank == 0:
        zero = setting(zero.array, dtype) if zero.constant else b.Cast(zero, to=dtype)
        return b.QuantizeLinear(x, scale, zero)
    whole = b.Add(b.Round(b.Div(x, scale)), zero)
    return b.Cast(b.Clip(whole, *dtype.limits), to=dtype)


@raising("bitcast", reads=Reads.STORED)
def bitcast(b: RaisingBuilder, node: Node) -> Value:
    x, dtype = node.input(0), node.output.dtype
    require(x.dtype.bits == dtype.bits, "ONNX cannot read bytes as a dtype of another width")
    if x.dtype is dtype or (x.dtype.kind in "iu" and dtype.kind in "iu"):
        return b.as_dtype(x, dtype)
    return b.BitCast(x, to=dtype)


@raising("fake_quant")
def fake_quant(b: RaisingBuilder, node: Node) -> Value:
    first, last = int(node["narrow_range"]), 2 ** node["num_bits"] - 1
    step = (np.float32(node["max"]) - np.float32(node["min"])) / np.float32(last - first)
    zero = np.clip(round_half_away(first - np.float32(node["min"]) / step), first, last)
    low, high = (float(np.float32(end - zero) * step) for end in (first, last))
    steps = b.Mul(b.Sub(b.Clip(node.input(0), low, high), low), float(1 / step))
    return b.Add(b.Mul(b.Floor(b.Add(steps, 0.5)), float(step)), low)
