"""Ops on plain integers and bools, written exactly with the few that LiteRT has for them."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence

import numpy as np

from onetui.ir import Builder, DType, Node, Value, constant
from onetui.ir.declaration import Expansion
from onetui.ir.geometry import CLAMPS, normal_axis
from onetui.passes.targets.retyping import on_operands, retyped


def _number(number: int, like: Value) -> Value:
    """Returns a constant of a value's dtype. A number that does not fit wraps around."""
    return constant(np.array(number % 2**64, np.uint64).astype(like.dtype.numpy))


def _on_words(function: Callable[[Builder, Value, Value], Value]) -> Expansion:
    """Extends a bitwise function of i32 to all integers. A 64-bit one is a pair of words."""

    def expand(b: Builder, node: Node) -> Value:
        dtype = node.output.dtype
        if dtype.bits < 64:
            return retyped(
                b, function(b, *(retyped(b, x, DType.I32) for x in node.operands)), dtype
            )
        pairs = (b.bitcast(x, dtype=DType.I32) for x in node.operands)
        return b.bitcast(function(b, *pairs), dtype=dtype)

    return expand


def _and(b: Builder, x: Value, y: Value) -> Value:
    """x + y = (x ^ y) + 2·(x & y). The operands are halved first, so that no bit is lost."""
    half_x, half_y = (b.right_shift(value, _number(1, value)) for value in (x, y))
    upper_bits = b.sub(b.add(half_x, half_y), b.bitwise_xor(half_x, half_y))
    return b.add(upper_bits, b.mul(b.floor_mod(x, 2), b.floor_mod(y, 2)))


def _or(b: Builder, x: Value, y: Value) -> Value:
    return b.add(b.bitwise_xor(x, y), _and(b, x, y))


def _not(b: Builder, x: Value) -> Value:
    ones = _number(-1, x)
    return b.sub(ones, x) if x.dtype.bits == 64 else b.bitwise_xor(x, ones)


def _power_of_two(b: Builder, exponent: Value, dtype: DType) -> Value:
    """Returns 2 to a power, wrapped to a dtype. A negative power gives 0."""
    powers = np.array([*(1 << bit for bit in range(64)), 0], np.uint64).astype(dtype.numpy)
    exponent = retyped(b, exponent, DType.I64)
    if exponent.is_fixed:
        given = exponent.array
        return constant(np.asarray(powers[np.where(given < 0, 64, np.minimum(given, 64))]))
    last = _number(64, exponent)
    return b.gather(powers, b.select_v2(b.less(exponent, 0), last, b.minimum(exponent, last)))


def _left_shift(b: Builder, x: Value, count: Value) -> Value:
    return b.mul(x, _power_of_two(b, count, x.dtype))


def _right_shift(b: Builder, x: Value, count: Value) -> Value:
    """Shifts a 64-bit integer as its two words, of which only the upper one may have a sign."""
    is_signed = x.dtype.kind == "i"
    count = retyped(b, count, DType.I64)
    if not is_signed:  # a huge count has just become negative
        count = b.select_v2(b.less(count, 0), _number(63, count), count)
    count = b.minimum(b.maximum(count, 0), 63)

    def shifted(word: Value, by: Value) -> Value:
        return retyped(b, b.right_shift(word, retyped(b, by, word.dtype)), DType.I64)

    upper = b.gather(b.bitcast(x, dtype=DType.I32), 1, axis=-1)
    upper = retyped(b, upper, DType.I32 if is_signed else DType.U32)
    lower = retyped(b, x, DType.U32)
    carried = _left_shift(b, retyped(b, upper, DType.I64), b.sub(32, count))
    near = b.add(carried, shifted(lower, count))
    far = shifted(upper, b.maximum(b.sub(count, 32), 0))
    return retyped(b, b.select_v2(b.less(count, 32), near, far), x.dtype)


def _fmod(b: Builder, x: Value, divisor: Value) -> Value:
    floored = b.floor_mod(x, divisor)
    if x.dtype.kind == "u":
        return floored
    signs_differ = b.not_equal(b.less(x, 0), b.less(divisor, 0))
    is_off = b.logical_and(signs_differ, b.not_equal(floored, 0))
    return b.select_v2(is_off, b.sub(floored, divisor), floored)


def _abs(b: Builder, x: Value) -> Value:
    return x if x.dtype.kind == "u" else b.maximum(x, b.neg(x))


def _sign(b: Builder, x: Value) -> Value:
    if x.dtype.kind == "u":
        return b.cast(b.not_equal(x, 0), dtype=x.dtype)
    return b.maximum(b.minimum(x, 1), -1)


def _clamp(b: Builder, node: Node) -> Value:
    x = node.input(0)
    low, high = CLAMPS.get(node.op, (0, 1))
    x = b.maximum(x, max(int(low), x.dtype.limits[0]))
    return b.minimum(x, int(high)) if high < np.inf else x


def _position_of_extreme(b: Builder, node: Node) -> Value:
    """Finds the first element that equals the extreme, since arg_max does take bools."""
    x, axis = node.operands
    reduce = b.reduce_max if node.op == "arg_max" else b.reduce_min
    extreme = reduce(x, retyped(b, axis, DType.I32), keep_dims=True)
    return b.arg_max(b.equal(x, extreme), axis, **node.attrs)


def _unpack(b: Builder, node: Node) -> Sequence[Value]:
    x = node.input(0)
    axis = normal_axis(node["axis"], x.rank)
    return [b.gather(x, index, axis=axis) for index in range(len(node.outputs))]


def _matrix_product(b: Builder, node: Node) -> Value:
    """Sums a tensor of all the products, with the axes rows, inner and columns last."""

    def matrices(value: Value, is_transposed: bool) -> Value:
        *batch, rows, columns = range(value.rank)
        value = retyped(b, value, node.output.dtype)
        return b.transpose(value, [*batch, columns, rows]) if is_transposed else value

    x = b.expand_dims(matrices(node.input(0), node["adj_x"]), -1)
    y = b.expand_dims(matrices(node.input(1), node["adj_y"]), -3)
    return b.sum(b.mul(x, y), [-2])


INTEGER_FORMULAS: dict[str, Expansion] = {
    "bitwise_and": _on_words(_and),
    "bitwise_or": _on_words(_or),
    "bitwise_xor": _on_words(lambda b, x, y: b.bitwise_xor(x, y)),
    "bitwise_not": on_operands(_not),
    "left_shift": on_operands(_left_shift),
    "right_shift": on_operands(_right_shift),
    "fmod": on_operands(_fmod),
    "abs": on_operands(_abs),
    "sign": on_operands(_sign),
    "square": on_operands(lambda b, x: b.mul(x, x)),
    "squared_difference": on_operands(lambda b, x, y: b.square(b.sub(x, y))),
    "add_n": on_operands(lambda b, *terms: functools.reduce(b.add, terms)),
    "prelu": on_operands(lambda b, x, slope: b.select_v2(b.less(x, 0), b.mul(x, slope), x)),
    **dict.fromkeys([*CLAMPS, "relu_0_to_1"], _clamp),
    "arg_max": _position_of_extreme,
    "arg_min": _position_of_extreme,
    "unpack": _unpack,
    "batch_matmul": _matrix_product,
}

BOOL_FORMULAS: dict[str, Expansion] = {
    "logical_xor": on_operands(lambda b, x, y: b.not_equal(x, y)),
    "bitwise_and": on_operands(lambda b, x, y: b.logical_and(x, y)),
    "bitwise_or": on_operands(lambda b, x, y: b.logical_or(x, y)),
}
