"""XNNPACK's rounding, for the 8-bit ops where it is known, in place of the reference's."""

from __future__ import annotations

import math

import numpy as np

from onetui.ir import Builder, DType, Node, Quantization, Value
from onetui.ir.declaration import Expansion
from onetui.ir.dtypes import BYTES
from onetui.ir.quantization import activation_range
from onetui.runtime.arithmetic.reference import Arithmetic
from onetui.runtime.arithmetic.rounding import Rounding


class Xnnpack(Arithmetic):
    name = "xnnpack"

    def expansion(self, node: Node) -> Expansion | None:
        if node.op not in _EXPANSIONS or not node.outputs:
            return None
        if node.op == "quantize":
            applies = _is_bytes(node.output) and [v.dtype for v in node.operands] == [DType.F32]
        else:
            applies = all(map(_is_bytes, (*node.operands, node.output)))
        if applies and node.op in ("add", "sub"):  # outside this range XNNPACK declines the op
            applies = all(2**-10 <= v.scale / node.output.scale < 2**8 for v in node.operands)
        return _EXPANSIONS[node.op] if applies else None

    def layer_rounding(self, node: Node) -> Rounding:
        input = node.input(node.traits.weights.input if node.traits.weights else 0)
        if input.dtype in BYTES and node.output.dtype in BYTES:
            return Rounding("float32")
        return super().layer_rounding(node)


def _is_bytes(value: Value) -> bool:
    quant = value.type.quant
    usable = quant is not None and quant.per_tensor and value.scale > 0
    return usable and value.dtype in BYTES


def _centred(b: Builder, value: Value, dtype: DType) -> Value:
    """Returns the quantized values minus the zero point."""
    lsbs = Quantization(1, value.zero_point)
    return b.cast(b.dequantize(b.cast(value, dtype=value.dtype, quant=lsbs)), dtype=dtype)


def _stored(b: Builder, lsbs: Value, node: Node) -> Value:
    result = node.output
    low, high = activation_range(node.attrs.get("act", "none"), result)
    quantized = b.minimum(b.maximum(b.add(lsbs, float(result.zero_point)), low), high)
    return b.cast(quantized, dtype=result.dtype, quant=result.type.quant)


def _quantize(b: Builder, node: Node) -> Value:
    inverse = np.float32(1) / np.float32(node.output.scale)
    return _stored(b, b.round(b.mul(node.input(0), float(inverse))), node)


def _product(b: Builder, node: Node) -> Value:
    x, y = node.operands
    scale = np.float32(x.scale) * np.float32(y.scale) / np.float32(node.output.scale)
    exact = b.mul(_centred(b, x, DType.F32), _centred(b, y, DType.F32))
    return _stored(b, b.round(b.mul(exact, float(scale))), node)


def _sum(b: Builder, node: Node) -> Value:
    """Adds with 21-bit multipliers and one rounding, ties up. Float64 holds this exactly."""
    ratios = [float(np.float32(v.scale) / np.float32(node.output.scale)) for v in node.operands]
    unit = 2.0 ** (math.frexp(max(ratios))[1] - 21)
    x, y = (
        b.mul(_centred(b, value, DType.F64), np.array(round(ratio / unit) * unit))
        for value, ratio in zip(node.operands, ratios, strict=True)
    )
    return _stored(b, b.floor(b.add(b.op(node.op, x, y), 0.5)), node)


_EXPANSIONS = {"quantize": _quantize, "mul": _product, "add": _sum, "sub": _sum}
