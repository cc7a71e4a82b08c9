"""Ops that apply one function to each element."""

from __future__ import annotations

import math

import numpy as np

from onetui.ir import Builder, DType, Node, Value, require
from onetui.ir.builder import expansion
from onetui.ir.dtypes import FLOATS
from onetui.ir.quantization import round_half_away
from onetui.runtime.binding import Binder, Binding, Function, View, has_one_scale, kernel
from onetui.runtime.binding_support import COMPLEX, INTEGERS, QUANTIZABLE, REALS, in_float, tables
from onetui.runtime.binding_support.elementwise import bits_of, looped


def _or_table(binder: Binder) -> Binder:
    """Wraps a binder so that a quantized input uses a lookup table instead."""

    def bind(node: Node) -> Binding:
        input = node.input(0)
        if not (input.dtype in QUANTIZABLE and input.type.is_quantized):
            return binder(node)
        return tables.bind(node) if has_one_scale(input) else in_float(node)

    return bind


@kernel("neg", on=REALS)  # LiteRT negates the stored integers, and ignores quantization
def on_stored(node: Node) -> Binding:
    return looped(node, f"{node.op}_{node.input(0).dtype}")


kernel("abs", "sign", on=REALS)(_or_table(on_stored))


@kernel("elu", "logistic", "tanh", "hard_swish", "gelu", "leaky_relu", on=(*FLOATS, *QUANTIZABLE))
@kernel("sqrt", "rsqrt", "exp", "log", "sin", "cos", on=(*FLOATS, *QUANTIZABLE))
@kernel("erf", "log1p", "tan", "asin", "acos", "atan", on=FLOATS)
@kernel("sinh", "cosh", "asinh", "acosh", "atanh", on=FLOATS)
@_or_table
def on_floats(node: Node) -> Binding:
    dtype = node.input(0).dtype
    require(dtype in FLOATS, f"there is no kernel for {dtype} without quantization")
    return looped(node, f"{tables.function_of(node)}_{dtype}", alpha=node.attrs.get("alpha", 0))


@kernel("ceil", "floor", "round", on=REALS)
@_or_table
def rounding(node: Node) -> Binding:
    return on_floats(node) if node.input(0).dtype in FLOATS else View()


@kernel("square", on=REALS)
@_or_table
def square(node: Node) -> Binding:
    return expansion(node, lambda b, node: b.mul(node.input(0), node.input(0)))


@kernel(*tables.RELU_BOUNDS, on=REALS)
@_or_table
def clamp(node: Node) -> Binding:
    input, (low, high) = node.input(0), tables.RELU_BOUNDS[node.op]
    if input.dtype is DType.F32:
        return looped(node, "clamp_f32", bounds=(low, high))

    def expand(b: Builder, node: Node) -> Value:
        least = 0 if input.dtype.kind == "u" else low
        raised = b.maximum(input, np.array(least, input.dtype.numpy))
        return raised if high == math.inf else b.minimum(raised, np.array(high, input.dtype.numpy))

    return expansion(node, expand)


@kernel("is_nan", on=FLOATS)
def is_nan(node: Node) -> Binding:
    return expansion(node, lambda b, node: b.not_equal(node.input(0), node.input(0)))


@kernel("logical_not", on=[DType.BOOL])
def logical_not(node: Node) -> Binding:
    return expansion(node, lambda b, node: b.equal(node.input(0), False))


@kernel("bitwise_not", on=INTEGERS)
def bitwise_not(node: Node) -> Binding:
    return looped(node, f"bitwise_not_{bits_of(node.input(0))}")


@kernel("real", "imag", on=COMPLEX)
def component(node: Node) -> Binding:
    return Function(np.real if node.op == "real" else np.imag)


@kernel("complex_abs", on=COMPLEX)
def magnitude(node: Node) -> Binding:
    return looped(node, f"complex_abs_{node.input(0).dtype}")


@kernel("bucketize", on=REALS)
def bucketize(node: Node) -> Binding:
    boundaries = np.array(node["boundaries"], np.float32).astype(np.float64)
    return looped(node, f"bucketize_{node.input(0).dtype}", table=boundaries)


@kernel("fake_quant", on=FLOATS)
def fake_quant(node: Node) -> Binding:
    low, high, bits = np.float32(node["min"]), np.float32(node["max"]), node["num_bits"]
    require(low < high, f"the range {low} to {high} is empty")
    first, last = int(node["narrow_range"]), 2 ** min(bits, 32) - 1
    require(first < last < 2**31, f"num_bits cannot be {bits}")
    step = (high - low) / np.float32(last - first)
    zero = np.float32(np.clip(round_half_away(first - low / step), first, last))
    bounds = (first - zero) * step, (last - zero) * step
    return looped(node, f"fake_quant_{node.input(0).dtype}", bounds=bounds, alpha=step)
