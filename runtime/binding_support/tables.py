"""Runs quantized unary ops as lookup tables that hold LiteRT's result for each input value."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from onetui.ir import Array, DType, Node
from onetui.ir.geometry import CLAMPS
from onetui.ir.quantization import round_half_away
from onetui.runtime.arithmetic.rounding import ratio, require_defined
from onetui.runtime.binding import Native
from onetui.runtime.binding_support import integer_functions as integer
from onetui.runtime.binding_support.elementwise import (
    applied,
    check_quantization,
    fixed_point,
    looped,
    rescale,
)

RELU_BOUNDS = {**CLAMPS, "relu_0_to_1": (0.0, 1.0)}
_SIGN = np.array(0x80, np.uint8)

# Maps quantized inputs to unclamped quantized results, both minus their zero point.
_Rule: TypeAlias = Callable[[Node, Array], Array]
_ScaleAndZero: TypeAlias = tuple[np.float32, int]


def function_of(node: Node) -> str:
    """Returns the name of a unary op's float loops."""
    return "tanh_gelu" if node.attrs.get("approximate") else node.op


def bind(node: Node, rule: _Rule | None = None) -> Native:
    input, result = node.input(0), node.output
    check_quantization(input, result)
    quantized = np.arange(2**input.dtype.bits).astype(input.dtype.numpy)
    rule = rule or _RULES.get((node.op, input.dtype.bits), _rounded)
    with np.errstate(all="ignore"):
        lsbs = rule(node, quantized.astype(np.int64) - input.zero_point)
    table = np.clip(np.nan_to_num(lsbs) + result.zero_point, *result.dtype.limits)
    table = table.astype(result.dtype.numpy)
    if table.nbytes == 256 and ((table ^ quantized).astype(np.uint8) == _SIGN).all():  # u8 and i8
        return looped(node, "bitwise_xor_u8", constants=[_SIGN])
    return looped(node, f"lookup_{input.dtype.bits}_{result.dtype.bits}", table=table)


def _scales(node: Node) -> tuple[np.float32, np.float32]:
    return np.float32(node.input(0).scale), np.float32(node.output.scale)


def _real(node: Node, x: Array) -> Array:
    """Computes the op in float32 with libm, whose last bit can decide a table entry."""
    if node.op == "square":
        return x * x
    y = applied(f"{function_of(node)}_f32", x, np.float32, scalar=True)
    if node.op in ("log", "rsqrt"):  # outside their domain they stay at the end of the range
        low, high = node.output.dtype.limits
        end = np.float32((low if node.op == "log" else high) - node.output.zero_point)
        y[x <= 0] = end * _scales(node)[1]
    return y


def _rounded(node: Node, lsbs: Array) -> Array:
    input, result = _scales(node)
    y = round_half_away(_real(node, lsbs.astype(np.float32) * input) * (1 / result))
    if node.output.dtype is DType.U8 and node.op in ("tanh", "gelu"):  # these clamp as integers
        return integer.from_floats(y)
    return np.where(np.isnan(y), -node.output.zero_point if result == 0 else 0, y)


def _truncated(node: Node, lsbs: Array) -> Array:
    input, result = _scales(node)
    y = np.trunc(_real(node, np.maximum(lsbs, 0).astype(np.float32) * input) / result)
    return integer.wrapped(integer.from_floats(y) + node.output.zero_point) - node.output.zero_point


def interpolation_table(
    function: Callable[[Array], Array], input: _ScaleAndZero, result: _ScaleAndZero
) -> Array:
    """Returns 513 samples over the int16 range, each adjusted to halve the midpoint error."""
    limits = np.array(DType.I16.limits, np.float32)
    first, last = (limits - input[1]) * input[0]
    stride = (last - first) / 512
    per_unit = 65536 / np.diff((limits - result[1]) * result[0])[0]
    places = first + np.arange(513, dtype=np.float32) * stride
    exact = function(places) * per_unit
    samples = round_half_away(exact).astype(np.float32)
    midway = round_half_away(function(places[:-1] + stride / 2) * per_unit)
    error = round_half_away((exact[1:] + samples[:-1]) / 2) - midway
    samples[:-1] -= round_half_away(error / 2)
    samples[-1] = round_half_away(function(np.array([last])) * per_unit)[0]
    return np.asarray(np.clip(np.nan_to_num(samples), *limits), np.int64)


def _interpolated(node: Node, lsbs: Array) -> Array:
    input, result = ((np.float32(v.scale), v.zero_point) for v in (node.input(0), node.output))
    table = interpolation_table(functools.partial(_real, node), input, result)
    index, offset = np.divmod(lsbs + node.input(0).zero_point + 32768, 128)
    slopes = np.diff(table).astype(np.int16)  # a steep one wraps, as does the sum
    line = table[index] + ((slopes[index] * offset + 64) >> 7)
    return np.asarray(line).astype(np.int16).astype(int)


def _same_reals(node: Node, lsbs: Array) -> Array:
    return integer.rescaled(lsbs, *rescale(ratio(node.input(0).scale, node.output.scale)))


def _relu(node: Node, lsbs: Array) -> Array:
    """A bound that overflows int32 can lie outside the result's type, and is then cut to it."""
    bounds, zero = np.array(RELU_BOUNDS[node.op], np.float32), node.output.zero_point
    low, high = integer.wrapped(
        integer.from_floats(round_half_away(bounds / _scales(node)[1])) + zero
    )
    least, most = node.output.dtype.limits
    y = np.maximum(_same_reals(node, lsbs) + zero, max(low, least))
    y = np.minimum(y, min(high, most) if np.isfinite(bounds[1]) else most)
    return np.asarray(y.astype(node.output.dtype.numpy).astype(np.int64) - zero)


def _absolute(node: Node, lsbs: Array) -> Array:
    keeps_scale = node.input(0).scale == node.output.scale
    return np.abs(lsbs) if keeps_scale else _same_reals(node, np.abs(lsbs))


def _leaky_relu(node: Node, lsbs: Array) -> Array:
    alpha = float(np.float32(node["alpha"]))
    slope = rescale(ratio(node.input(0).scale * alpha, node.output.scale))
    return np.where(lsbs >= 0, _same_reals(node, lsbs), integer.rescaled(lsbs, *slope))


def integer_rsqrt(node: Node, lsbs: Array, precision: type = np.float32) -> Array:
    input, result = map(precision, _scales(node))
    require_defined(np.sqrt(input) * result > 0 or not (input and result))
    multiplier, exponent = fixed_point(ratio(1, np.sqrt(input) * result))
    roots = integer.inverse_roots(20, 2 ** (node.input(0).dtype.bits + 1))[np.maximum(lsbs, 0)]
    return np.where(lsbs > 0, integer.rescaled(roots, multiplier, exponent - 20), math.inf)


def _hard_swish(node: Node, lsbs: Array) -> Array:
    input, result = _scales(node)
    fine = input / 128
    require_defined(result > 0 and input < 2**24)
    if fine >= result:  # LiteRT refuses these
        return _rounded(node, lsbs)
    return integer.hard_swish(lsbs, rescale(fine / result), rescale(fine / np.float32(3 / 32768)))


def _squashing(function: Callable[[Array, float], Array], node: Node, lsbs: Array) -> Array:
    if abs(np.log2(node.output.scale) + 15) > 1e-3:  # LiteRT refuses these
        return _rounded(node, lsbs)
    return function(lsbs, node.input(0).scale)


_ANY_WIDTH: dict[str, _Rule] = {
    **dict.fromkeys(RELU_BOUNDS, _relu),
    "leaky_relu": _leaky_relu,
    "sqrt": _truncated,
    "abs": _absolute,
}
# By op and bits. The others round the real function.
_RULES: dict[tuple[str, int], _Rule] = {
    **{(op, bits): rule for op, rule in _ANY_WIDTH.items() for bits in (8, 16)},
    **{(op, 16): _interpolated for op in ("exp", "log", "rsqrt", "gelu")},
    ("rsqrt", 8): integer_rsqrt,
    ("hard_swish", 8): _hard_swish,
    ("logistic", 16): functools.partial(_squashing, integer.logistic),
    ("tanh", 16): functools.partial(_squashing, integer.tanh),
}
