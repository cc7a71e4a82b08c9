"""Ops that combine tensors element by element."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from onetui.ir import Array, Builder, DType, Node, Value
from onetui.ir.builder import expansion
from onetui.ir.dtypes import FLOATS
from onetui.ir.geometry import CLAMPS
from onetui.ir.ops.binary import condition_dims
from onetui.ir.quantization import activation_range
from onetui.runtime.binding import Binding, Function, View, kernel
from onetui.runtime.binding_support import (
    COMPLEX,
    INTEGERS,
    QUANTIZABLE,
    REALS,
    encoded,
    in_float,
    quantized_binary,
)
from onetui.runtime.binding_support.elementwise import bits_of, looped

_ORDERS = ("less", "less_equal", "greater", "greater_equal")


def _is_quantized(node: Node) -> bool:
    return node.input(0).dtype in QUANTIZABLE and all(v.type.is_quantized for v in node.operands)


def _plain(node: Node) -> Binding:
    failure = "a power of integers is negative" if node.op == "pow" else "division by zero"
    return looped(node, f"{node.op}_{node.input(0).dtype}", failure=failure)


def _narrowed_product(b: Builder, node: Node) -> Value:
    """The last step of an LSTM: Q0.15 times Q0.15, rounded to Q0.15 and then to Q0.7."""
    result = node.output
    product = b.mul(*(b.cast(value, dtype=DType.I32) for value in node.operands))
    product = b.right_shift(b.add(product, 2**14), np.int32(15))
    away = b.add(product, b.right_shift(product, np.int32(31)))
    quantized = b.add(b.right_shift(b.add(away, 2**7), np.int32(8)), result.zero_point)
    low, high = map(int, activation_range(node["act"], result))
    bounded = b.minimum(b.maximum(quantized, low), high)
    return b.cast(bounded, dtype=result.dtype, quant=result.type.quant)


@kernel("add", "sub", "mul", "div", on=(*REALS, *COMPLEX))
def arithmetic(node: Node) -> Binding:
    act = node["act"]
    if node.output.dtype is not node.input(0).dtype:
        return expansion(node, _narrowed_product)
    if _is_quantized(node):
        return quantized_binary.bind(node)
    if node.output.dtype is DType.F32:
        return looped(node, f"{node.op}_f32", bounds=activation_range(act, node.output))
    if act in CLAMPS:
        return expansion(node, lambda b, node: b.op(act, b.op(node.op, *node.operands)))
    return _plain(node)


@kernel("squared_difference", "prelu", on=REALS)
def rescaling(node: Node) -> Binding:
    a, slopes = node.operands
    if slopes.dtype is not a.dtype:
        wide = {"dtype": a.dtype, "quant": slopes.type.quant}
        quant = node.output.type.quant
        return expansion(node, lambda b, _: b.prelu(a, b.cast(slopes, **wide), quant=quant))
    return quantized_binary.bind(node) if _is_quantized(node) else _plain(node)


# LiteRT applies these ops to the stored integers and ignores their quantization.
kernel("maximum", "minimum", "floor_div", "floor_mod", "fmod", on=REALS)(_plain)
kernel("right_shift", on=INTEGERS)(_plain)
kernel("atan2", on=FLOATS)(_plain)


@kernel("pow", on=REALS)
def power(node: Node) -> Binding:
    base, exponent = node.operands
    if _is_quantized(node):
        return in_float(node)
    if exponent.constant and base.dims == node.output.dims and base.dtype in FLOATS:
        # Normalizations and GELU use these exponents, and libm takes twenty times as long.
        if (exponent.array == 2).all():
            return expansion(node, lambda b, _: b.mul(base, base))
        if (exponent.array == 3).all():
            return expansion(node, lambda b, _: b.mul(b.mul(base, base), base))
    return _plain(node)


@kernel("add_n", on=(*REALS, *COMPLEX))
def total(node: Node) -> Binding:
    def expand(b: Builder, node: Node) -> Value:
        return functools.reduce(b.add, node.operands)

    if _is_quantized(node):
        return in_float(node)
    return expansion(node, expand) if len(node.operands) > 1 else View()


@kernel("equal", "not_equal", on=(*REALS, *COMPLEX))
@kernel(*_ORDERS, on=REALS)
def comparison(node: Node) -> Binding:
    stored = node.op in _ORDERS and node.input(0).dtype is DType.I16  # as LiteRT orders them
    rescales = _is_quantized(node) and not stored
    return quantized_binary.bind(node) if rescales else _plain(node)


@kernel("equal", "not_equal", *_ORDERS, on=[DType.STRING])
def string_comparison(node: Node) -> Binding:
    compare = getattr(np, node.op)

    def run(*operands: Array) -> Any:
        return compare(*(np.array(encoded(a), object).reshape(a.shape) for a in operands))

    return Function(run)


@kernel("logical_and", "logical_or", "logical_xor", "equal", "not_equal", *_ORDERS, on=[DType.BOOL])
@kernel("bitwise_and", "bitwise_or", "bitwise_xor", on=(*INTEGERS, DType.BOOL))
@kernel("left_shift", on=INTEGERS)
def on_bits(node: Node) -> Binding:
    return looped(node, f"{node.op.replace('logical', 'bitwise')}_{bits_of(node.input(0))}")


@kernel("select", "select_v2", on=[dtype for dtype in DType if dtype.kind != "V"], by=1)
def selection(node: Node) -> Binding:
    result = node.output
    shapes = [condition_dims(node), node.input(1).dims, node.input(2).dims, result.dims]
    if result.type.size == 1:  # `select` lets the ranks of single elements differ
        shapes = [()] * 4
    if result.dtype in (DType.STRING, DType.C128):
        return Function(
            lambda *arrays: np.where(*map(np.reshape, arrays, shapes)).reshape(result.dims)
        )
    return looped(node, f"select_{bits_of(result)}", shapes)
