"""Algebra on floats: fewer or cheaper ops for the same mathematics."""

from __future__ import annotations

import numpy as np

from onetui.ir import Value
from onetui.ir.ops.reductions import reduced_axes
from onetui.passes import Any, Const, Either, Match, Number, Numerics, Op, rule
from onetui.passes.catalogue import define_pass
from onetui.passes.rules.helpers.bounds import SMALLEST_NORMAL, lower_bound
from onetui.passes.rules.helpers.idioms import activated, combined, one_number, require_f32

_PRODUCT = Op("mul", Any("x"), Const("factor"))


@rule(
    Either(
        Op("div", _PRODUCT, Const("divisor"), fused=True),
        Op("div", Const("dividend"), _PRODUCT, fused=True),
    ),
    numerics=Numerics.ROUNDING,
)
def merge_factor_into_division(m: Match) -> Value:
    """One constant can be divided by the other ahead of time, which leaves a single op."""
    require_f32(m, m.x)
    other = m.divisor if "divisor" in m.bound else m.dividend
    act = m.root["act"]
    for value in (m.factor, other):
        one_number(m, value)
    if "divisor" in m.bound:
        return m.build.mul(m.x, combined(m, np.divide, m.factor.array, other.array), act=act)
    return m.build.div(combined(m, np.divide, other.array, m.factor.array), m.x, act=act)


def _require_positive(m: Match) -> None:
    is_positive = lower_bound(m.graph, m.x) >= SMALLEST_NORMAL
    m.require(is_positive, f"{m.x} may be zero, where XNNPACK's rsqrt gives NaN instead of ∞")


@rule(Op("div", Number(1), Op("sqrt", Any("x")), fused=True), numerics=Numerics.ROUNDING)
def recognize_rsqrt(m: Match) -> Value:
    """One over a square root is an op of its own."""
    require_f32(m, m.x)
    _require_positive(m)
    return activated(m, m.build.rsqrt(m.x), m.root["act"])


@rule(Op("div", Any("a"), Op("sqrt", Any("x")), fused=True), numerics=Numerics.ROUNDING)
def multiply_by_rsqrt(m: Match) -> Value:
    """Multiplying by one over a square root is cheaper than dividing by the root."""
    require_f32(m, m.x)
    return m.build.mul(m.a, m.build.rsqrt(m.x), act=m.root["act"])


@rule(multiply_by_rsqrt.pattern, numerics=Numerics.ROUNDING)
def multiply_by_rsqrt_of_positive(m: Match) -> Value:
    """The root is never zero, so a multiplication by its inverse can replace the division."""
    _require_positive(m)
    require_f32(m, m.x)
    return m.build.mul(m.a, m.build.rsqrt(m.x), act=m.root["act"])


@rule(Op("sub", Any("x"), Const("c"), fused=True))
def add_negated_constant(m: Match) -> Value:
    """Subtracting a constant is adding its negation."""
    m.require(m.c.dtype.kind == "f", f"{m.c} is not a float")
    return m.build.add(m.x, np.asarray(-m.c.array), act=m.root["act"])


@rule(Op("mean", Op("mean", Any("x"), Const(), name="inner"), Const()), numerics=Numerics.ROUNDING)
def merge_means(m: Match) -> Value:
    """A mean of means over equal counts is one mean over all their axes."""
    m.require(m.x.dtype.kind == "f", f"a mean of {m.x.dtype} drops its fraction at each step")
    first = set(reduced_axes(m.inner))
    left = [axis for axis in range(m.x.rank) if m.inner["keep_dims"] or axis not in first]
    second = {left[axis] for axis in reduced_axes(m.root)}
    dropped = (set() if m.inner["keep_dims"] else first) | (
        set() if m.root["keep_dims"] else second
    )
    m.require(dropped in (set(), first | second), "one mean keeps its axes and the other does not")
    return m.build.mean(m.x, sorted(first | second), keep_dims=not dropped)


define_pass(
    "fuse_mul_with_div",
    "Combines the constants of a multiplication and the division after it.",
    merge_factor_into_division,
)
define_pass("fuse_rsqrt", "Turns 1 / sqrt(x) into rsqrt(x), if x is positive.", recognize_rsqrt)
define_pass(
    "transform_positive_sqrt_div",
    "Turns a / sqrt(x) into a·rsqrt(x), if x is positive.",
    multiply_by_rsqrt_of_positive,
)
define_pass(
    "transform_sqrt_div_to_rsqrt_mul",
    "Turns a / sqrt(x) into a·rsqrt(x), which is NaN on XNNPACK where x is zero.",
    multiply_by_rsqrt,
)
define_pass(
    "replace_sub_with_add", "Writes x − c as x + (−c), for a constant c.", add_negated_constant
)
define_pass("fuse_mean_with_mean", "Merges two means in a row into one.", merge_means)
