"""Elementwise arithmetic, logic and comparison."""

from __future__ import annotations

import functools
import math

import numpy as np

from onetui.ir.builder import Builder
from onetui.ir.dtypes import DType
from onetui.ir.errors import require
from onetui.ir.graph import Node, Value
from onetui.ir.onnx.dialect import lowering
from onetui.ir.onnx.idioms import scalar

_SAME_IN_CORE = {
    "Abs": "abs",
    "Acos": "acos",
    "Acosh": "acosh",
    "Add": "add",
    "And": "logical_and",
    "Asin": "asin",
    "Asinh": "asinh",
    "Atan": "atan",
    "Atanh": "atanh",
    "BitwiseAnd": "bitwise_and",
    "BitwiseNot": "bitwise_not",
    "BitwiseOr": "bitwise_or",
    "BitwiseXor": "bitwise_xor",
    "Ceil": "ceil",
    "Cos": "cos",
    "Cosh": "cosh",
    "Div": "div",
    "Equal": "equal",
    "Erf": "erf",
    "Exp": "exp",
    "Floor": "floor",
    "Greater": "greater",
    "GreaterOrEqual": "greater_equal",
    "HardSwish": "hard_swish",
    "IsNaN": "is_nan",
    "Less": "less",
    "LessOrEqual": "less_equal",
    "Log": "log",
    "Log1p": "log1p",
    "Mul": "mul",
    "Neg": "neg",
    "Not": "logical_not",
    "Or": "logical_or",
    "Relu": "relu",
    "Round": "round",
    "Sigmoid": "logistic",
    "Sign": "sign",
    "Sin": "sin",
    "Sinh": "sinh",
    "Sqrt": "sqrt",
    "Sub": "sub",
    "Tan": "tan",
    "Tanh": "tanh",
    "Where": "select_v2",
    "Xor": "not_equal",
}


@lowering(*_SAME_IN_CORE)
def same_in_core(b: Builder, node: Node) -> Value:
    require(node.attrs.get("axis") is None, "broadcasting along an axis ended with opset 6")
    return b.op(_SAME_IN_CORE[node.op.removeprefix("onnx.")], *node.inputs)


@lowering("Max", "Min")
def extreme(b: Builder, node: Node) -> Value:
    return functools.reduce(b.maximum if node.op == "onnx.Max" else b.minimum, node.operands)


@lowering("Sum", widen=True)
def sum_(b: Builder, node: Node) -> Value:
    return functools.reduce(b.add, node.operands)


@lowering("Mean", widen=True)
def mean(b: Builder, node: Node) -> Value:
    return b.div(sum_(b, node), len(node.inputs))


@lowering("Reciprocal")
def reciprocal(b: Builder, node: Node) -> Value:
    return b.div(1, node.input(0))


@lowering("Expm1", widen=True)
def expm1(b: Builder, node: Node) -> Value:
    """Near zero, eˣ − 1 cancels; tanh(x/2)·(eˣ + 1) is the same number and does not."""
    x = node.input(0)
    return b.mul(b.tanh(b.mul(x, 0.5)), b.add(b.exp(x), 1))


def _fits_f32(value: Value) -> bool:
    if value.dtype.bits < 32 or value.dtype is DType.F32:
        return True
    with np.errstate(over="ignore"):
        return bool(value.constant and (value.array.astype(np.float32) == value.array).all())


@lowering("Pow")
def power(b: Builder, node: Node) -> Value:
    x, exponent = node.operands
    if x.dtype is exponent.dtype:
        return b.pow(x, exponent)
    single = x.dtype.kind == "f" and x.dtype is not DType.F64 and _fits_f32(exponent)
    common = DType.F32 if single else DType.F64
    if x.dtype.kind != "f" and exponent.dtype.kind != "f":
        common = DType.I64
    return b.cast(b.pow(b.cast(x, dtype=common), b.cast(exponent, dtype=common)), dtype=x.dtype)


@lowering("Mod")
def mod(b: Builder, node: Node) -> Value:
    return b.op("fmod" if node["fmod"] else "floor_mod", *node.inputs)


@lowering("BitShift")
def bit_shift(b: Builder, node: Node) -> Value:
    require(node["direction"] in ("LEFT", "RIGHT"), "direction must be LEFT or RIGHT")
    x, count = node.operands
    if node["direction"] == "LEFT":
        return b.left_shift(x, count)
    # The core clamps the count. In ONNX one out of range shifts every bit away.
    last = scalar(x.dtype.bits - 1, x)
    if count.constant and ((count.array >= 0) & (count.array <= last.array)).all():
        return b.right_shift(x, count)
    if x.dtype.kind == "i":
        return b.right_shift(x, b.select_v2(b.less(count, scalar(0, x)), last, count))
    return b.select_v2(b.greater(count, last), scalar(0, x), b.right_shift(x, count))


@lowering("IsInf", widen=True)
def is_inf(b: Builder, node: Node) -> Value:
    x, positive, negative = node.input(0), node["detect_positive"], node["detect_negative"]
    if positive and negative:
        return b.equal(b.abs(x), math.inf)
    return b.equal(x, scalar(math.inf if positive else -math.inf if negative else math.nan, x))
