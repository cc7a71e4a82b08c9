"""Ops that TFLite Micro lacks, written with ones that it has."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence

import numpy as np

from onetui.ir import Builder, DType, Error, Node, Value, constant
from onetui.ir.declaration import Expansion
from onetui.ir.geometry import CLAMPS
from onetui.ir.quantization import converted, quantize
from onetui.passes.targets.micro_kernels import MAX_CONCATENATED
from onetui.passes.targets.retyping import on_operands

_LARGEST_POWER = 8  # above this, the roundings of repeated products add up


def _clamp(b: Builder, node: Node) -> Value:
    type = node.output.type
    bounds = CLAMPS.get(node.op, (0, 1))
    low, high = (constant(quantize(type, np.array(x, np.float32)), type.quant) for x in bounds)
    x = converted(b, node.input(0), type)
    return b.minimum(b.maximum(x, low, quant=type.quant), high, quant=type.quant)


def _gelu(b: Builder, node: Node) -> Value:
    x = node.input(0)
    if node["approximate"]:
        slope = math.sqrt(2 / math.pi)
        gate = b.tanh(b.mul(x, b.add(b.mul(b.mul(x, x), 0.044715 * slope), slope)))
    else:
        gate = b.erf(b.mul(x, math.sqrt(0.5)))
    return b.mul(b.mul(x, 0.5), b.add(gate, 1))


def _power(b: Builder, node: Node) -> Value:
    x, exponents = node.operands
    distinct = np.unique(exponents.array)
    exponent = float(distinct[0]) if distinct.size == 1 else math.nan
    if exponents.array.size > 1 and x.dims != node.output.dims:
        x = b.broadcast_to(x, node.output.dims)
    elif x.rank < node.output.rank:
        x = b.reshape(x, node.output.dims)
    if abs(exponent) == 0.5:
        return b.sqrt(x) if exponent > 0 else b.rsqrt(x)
    if not (exponent.is_integer() and 1 <= abs(exponent) <= _LARGEST_POWER):
        raise Error(f"only ±0.5 and whole exponents from ±1 to ±{_LARGEST_POWER} have a formula")
    product = functools.reduce(b.mul, [x] * int(abs(exponent)))
    return product if exponent > 0 else b.div(1, product)


def _sign(b: Builder, x: Value) -> Value:
    return b.sub(b.cast(b.greater(x, 0), dtype=x.dtype), b.cast(b.less(x, 0), dtype=x.dtype))


def _select(b: Builder, node: Node) -> Value:
    """A vector of conditions chooses along the first axis, where select_v2 takes the last."""
    condition, x, y = node.operands
    if condition.rank == 1 < x.rank:
        condition = b.reshape(condition, [-1] + [1] * (x.rank - 1))
    return b.select_v2(condition, x, y, quant=node.output.type.quant)


def _select_integers(b: Builder, condition: Value, x: Value, y: Value) -> Value:
    """Each product is its operand or zero, so nothing overflows."""
    chosen = b.cast(condition, dtype=DType.I32)
    return b.add(b.mul(x, chosen), b.mul(y, b.sub(1, chosen)))


def _tile(b: Builder, node: Node) -> Value:
    x = node.input(0)
    for axis, count in enumerate(node.input(1).ints):
        if count != 1:
            x = _joined(b, [x] * count, axis)
    return x


def _joined(b: Builder, parts: Sequence[Value], axis: int) -> Value:
    if len(parts) > MAX_CONCATENATED:
        starts = range(0, len(parts), MAX_CONCATENATED)
        return _joined(b, [_joined(b, parts[i : i + MAX_CONCATENATED], axis) for i in starts], axis)
    return parts[0] if len(parts) == 1 else b.concatenation(*parts, axis=axis)


def joined_in_groups(b: Builder, node: Node) -> Value:
    """Concatenates a few operands at a time, and then applies the activation."""
    type = node.output.type
    joined = _joined(b, [converted(b, x, type) for x in node.operands], node["axis"])
    return b.op(node["act"], joined, quant=type.quant) if node["act"] in CLAMPS else joined


def _reduce_any(b: Builder, node: Node) -> Value:
    x, axes = node.operands
    return b.logical_not(b.reduce_all(b.logical_not(x), axes, **node.attrs))


def prelu_by_clamps(b: Builder, node: Node) -> Value:
    x, slope = node.operands
    return b.add(b.maximum(x, 0), b.mul(b.minimum(x, 0), slope))


def with_zero_bias(b: Builder, node: Node) -> Value:
    """Gives an svdf the bias that TFLite Micro reads whether it is there or not."""
    x, features, times, _, state = node.inputs
    dtype = DType.I32 if node.output.type.is_quantized else DType.F32
    bias = np.zeros(node.output.dims[-1], dtype.numpy)
    return b.svdf(x, features, times, bias, state, quant=node.output.type.quant, **node.attrs)


# These hold for any dtype, quantized or not.
ANY_DTYPE: dict[str, Expansion] = {
    "relu_0_to_1": _clamp,
    "relu_n1_to_1": _clamp,
    "select": _select,
    "tile": _tile,
    "reduce_any": _reduce_any,
    "expand_dims": lambda b, node: b.reshape(node.input(0), node.output.dims),
}
BY_DTYPE: dict[tuple[str, DType], Expansion] = {
    ("gelu", DType.F32): _gelu,
    ("pow", DType.F32): _power,
    ("sign", DType.F32): on_operands(_sign),
    ("select_v2", DType.I32): on_operands(_select_integers),
    ("neg", DType.I32): on_operands(lambda b, x: b.sub(0, x)),
}
