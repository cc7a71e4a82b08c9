"""Arithmetic, comparisons and activations."""

from __future__ import annotations

import functools
import math

import numpy as np

from onetui.ir.dtypes import DType
from onetui.ir.graph import Node, Value
from onetui.ir.onnx.initializers import setting
from onetui.ir.onnx.raising import activated, raising
from onetui.ir.onnx.raising_builder import RaisingBuilder

_SAME_NAME = """
    abs acos acosh add asin asinh atan atanh cos cosh div elu equal erf exp greater less log mul neg
    pow sign sin sinh sqrt sub tan tanh
"""
_SAME_OP = {name: name.capitalize() for name in _SAME_NAME.split()} | {
    "custom.Erf": "Erf",
    "custom.FlexErf": "Erf",
    "greater_equal": "GreaterOrEqual",
    "less_equal": "LessOrEqual",
    "is_nan": "IsNaN",
    "logical_and": "And",
    "logical_not": "Not",
    "logical_or": "Or",
    "logical_xor": "Xor",
    "logistic": "Sigmoid",
    "maximum": "Max",
    "minimum": "Min",
}


@raising(*_SAME_OP, widen=True)
def same_op(b: RaisingBuilder, node: Node) -> Value:
    return b.op(_SAME_OP[node.op], *node.inputs)


@raising("ceil", "floor", "round")
def rounded(b: RaisingBuilder, node: Node) -> Value:
    x = node.input(0)
    return b.op(node.op.capitalize(), x) if x.dtype.kind == "f" else x


@raising("add_n", widen=True)
def add_n(b: RaisingBuilder, node: Node) -> Value:
    return functools.reduce(b.Add, node.operands)


@raising("not_equal", widen=True)
def not_equal(b: RaisingBuilder, node: Node) -> Value:
    return b.Not(b.Equal(*node.inputs))


@raising("square", "squared_difference", widen=True)
def square(b: RaisingBuilder, node: Node) -> Value:
    x = node.input(0) if node.op == "square" else b.Sub(*node.inputs)
    return b.Mul(x, x)


@raising("rsqrt")
def rsqrt(b: RaisingBuilder, node: Node) -> Value:
    return b.Reciprocal(b.Sqrt(node.input(0)))


@raising("log1p")
def log1p(b: RaisingBuilder, node: Node) -> Value:
    """The quotient corrects the logarithm for the rounding of 1 + x."""
    x = node.input(0)
    total = b.Add(x, 1)
    logarithm, kept = b.Log(total), b.Sub(total, 1)
    corrected = b.Where(b.Equal(kept, x), logarithm, b.Mul(logarithm, b.Div(x, kept)))
    return b.Where(b.Equal(total, 1), x, corrected)


@raising("atan2")
def atan2(b: RaisingBuilder, node: Node) -> Value:
    y, x = node.operands

    def is_negative(value: Value) -> Value:  # true for −0 too
        return b.Less(b.Add(value, b.Reciprocal(value)), 0)

    angle = b.Atan(b.Where(b.Equal(y, 0), y, b.Div(y, x)))
    turned = b.Where(is_negative(y), b.Sub(angle, math.pi), b.Add(angle, math.pi))
    return b.Where(is_negative(x), turned, angle)


@raising("fmod", widen=True)
def fmod(b: RaisingBuilder, node: Node) -> Value:
    x, y = node.operands
    return b.Mod(x, y, fmod=1) if x.dtype.kind == "f" else b.Sub(x, b.Mul(b.Div(x, y), y))


@raising("floor_mod", widen=True)
def floor_mod(b: RaisingBuilder, node: Node) -> Value:
    x, y = node.operands
    if x.dtype.kind != "f":
        return b.Mod(x, y)
    rest = b.Mod(x, y, fmod=1)
    return b.Where(b.Less(b.Mul(b.Sign(rest), b.Sign(y)), 0), b.Add(rest, y), rest)


@raising("floor_div", widen=True)
def floor_div(b: RaisingBuilder, node: Node) -> Value:
    x, y = node.operands
    return b.Floor(b.Div(x, y)) if x.dtype.kind == "f" else b.Div(b.Sub(x, b.Mod(x, y)), y)


@raising("bitwise_and", "bitwise_or", "bitwise_xor", "bitwise_not")
def bitwise(b: RaisingBuilder, node: Node) -> Value:
    name = node.op.removeprefix("bitwise_").capitalize()
    return b.op(name if node.output.dtype is DType.BOOL else f"Bitwise{name}", *node.inputs)


@raising("left_shift")
def left_shift(b: RaisingBuilder, node: Node) -> Value:
    return b.BitShift(*(b.as_dtype(v, DType.U64) for v in node.operands), direction="LEFT")


@raising("right_shift")
def right_shift(b: RaisingBuilder, node: Node) -> Value:
    """ONNX shifts unsigned integers only, so a negative one has its bits flipped meanwhile."""
    x = node.input(0)
    count = b.as_dtype(b.Clip(b.int64(node.input(1)), 0, x.dtype.bits - 1), DType.U64)

    def shifted(value: Value) -> Value:
        return b.BitShift(b.as_dtype(value, DType.U64), count, direction="RIGHT")

    if x.dtype.kind == "u":
        return shifted(x)
    x = b.int64(x)
    return b.Where(b.Less(x, 0), b.Sub(-1, b.int64(shifted(b.Sub(-1, x)))), b.int64(shifted(x)))


@raising("select", "select_v2", widen=True)
def select(b: RaisingBuilder, node: Node) -> Value:
    condition, x, y = node.operands
    if node.op == "select" and condition.rank == 1 < x.rank:
        condition = b.Unsqueeze(condition, list(range(1, x.rank)))
    return selected(b, condition, x, y)


def selected(b: RaisingBuilder, condition: Value, x: Value, y: Value) -> Value:
    """ONNX Runtime has no Where for bool and for most small integers."""
    wide = DType.I32 if x.dtype.kind in "biu" and x.dtype.bits < 32 else x.dtype
    return b.as_dtype(b.Where(condition, b.as_dtype(x, wide), b.as_dtype(y, wide)), x.dtype)


@raising("relu", "relu6", "relu_n1_to_1", widen=True)
def clamp(b: RaisingBuilder, node: Node) -> Value:
    return activated(b, node.input(0), node.op)


@raising("relu_0_to_1", widen=True)
def relu_0_to_1(b: RaisingBuilder, node: Node) -> Value:
    return b.Clip(node.input(0), 0, 1)


@raising("leaky_relu")
def leaky_relu(b: RaisingBuilder, node: Node) -> Value:
    return b.LeakyRelu(node.input(0), alpha=float(node["alpha"]))


@raising("prelu", widen=True)
def prelu(b: RaisingBuilder, node: Node) -> Value:
    x, alpha = node.operands
    if x.dtype is DType.F32 and x.type.shape == node.output.type.shape:
        return b.PRelu(x, alpha)
    return b.Where(b.Less(x, 0), b.Mul(x, alpha), x)


@raising("hard_swish")
def hard_swish(b: RaisingBuilder, node: Node) -> Value:
    x = node.input(0)
    return b.HardSwish(x) if b.opset >= 14 else b.Mul(x, b.HardSigmoid(x, alpha=1 / 6, beta=0.5))


@raising("gelu")
def gelu(b: RaisingBuilder, node: Node) -> Value:
    x = node.input(0)
    if b.opset >= 20:
        return b.Gelu(x, approximate="tanh" if node["approximate"] else None)
    if node["approximate"]:
        cubic = b.Add(x, b.Mul(b.Pow(x, 3), 0.044715))
        share = b.Tanh(b.Mul(cubic, math.sqrt(2 / math.pi)))
    else:
        share = b.Erf(b.Div(x, math.sqrt(2)))
    return b.Mul(b.Mul(x, b.Add(share, 1)), 0.5)


@raising("bucketize")
def bucketize(b: RaisingBuilder, node: Node) -> Value:
    x = b.Unsqueeze(b.as_dtype(node.input(0), DType.F64), [-1])
    boundaries = setting(np.asarray(node["boundaries"], np.float32), DType.F64)
    return b.reduced("ReduceSum", b.Cast(b.GreaterOrEqual(x, boundaries), to=DType.I32), [-1])
