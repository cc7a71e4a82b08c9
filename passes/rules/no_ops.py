"""Removing work that does nothing."""

from __future__ import annotations

from onetui.ir import Value
from onetui.ir.ops.indexing import gather_axes
from onetui.ir.ops.slicing import strided_ranges
from onetui.passes import Any, Const, Either, Match, Number, Numerics, Op, Pattern, rule
from onetui.passes.catalogue import define_pass
from onetui.passes.rules.helpers.idioms import activated, require_no_widening
from onetui.passes.rules.helpers.layouts import shape_of
from onetui.passes.rules.helpers.shapes import inferred_shape, same_shape

_NEUTRAL = {"add": 0, "sub": 0, "mul": 1, "div": 1}


@rule(Op(" ".join(_NEUTRAL), Any("x"), Const("operand"), fused=True))
def drop_neutral_operand(m: Match) -> Value:
    """Adding or subtracting zero, or multiplying or dividing by one, changes nothing."""
    neutral = _NEUTRAL[m.root.op]
    m.require((m.operand.array == neutral).all(), f"{m.operand} is not {neutral} everywhere")
    require_no_widening(m, m.x, m.operand)
    return activated(m, m.x, m.root["act"])


def _Negated(x: Pattern, shared: bool = False) -> Pattern:
    return Either(
        Op("neg logical_not", x, shared=shared),
        Op("mul div", x, Number(-1), shared=shared),
        Op("sub", Number(0), x, shared=shared),
    )


@rule(_Negated(_Negated(Any("x"), shared=True)))
def drop_double_negation(m: Match) -> Value:
    """The second negation undoes the first."""
    x: Value = m.x
    return x


@rule(Op("cast", Any("x")), quantized=True)
def drop_idle_cast(m: Match) -> Value:
    """The tensor already has this dtype."""
    x: Value = m.x
    m.require(x.dtype is m.root.output.dtype, f"it turns {x.dtype} into {m.root.output.dtype}")
    return x


@rule(Op("slice strided_slice", Any("x")), quantized=True)
def drop_whole_slice(m: Match) -> Value:
    """This slice keeps every element, in the same order."""
    x: Value = m.x
    if m.root.op == "slice":
        is_whole = same_shape(shape_of(x), inferred_shape(m)) and not any(m.root.input(1).ints)
    else:
        is_whole = strided_ranges(m.root)[0] == list(map(range, x.dims))
    m.require(is_whole, f"it does not take all of {x} in order")
    return x


@rule(Either(Op("split", Any(), Any("x")), Op("split_v", Any("x"))), quantized=True)
def drop_split_into_one(m: Match) -> Value:
    """The only piece of a split is the whole tensor."""
    x: Value = m.x
    m.require(m.root["num_splits"] == 1, f"it makes {m.root['num_splits']} pieces")
    return x


_WRAPPED = Op("floor_mod", Op("add", Any("indices"), Const("offset")), Const("modulus"))


@rule(Op("gather", Any("x"), _WRAPPED), numerics=Numerics.LOSSY, quantized=True)
def drop_index_wrapping(m: Match) -> Value:
    """(i + n) mod n is just i, as long as no index is negative."""
    size = m.size(m.x, gather_axes(m.root)[0])
    for value in (m.offset, m.modulus):
        m.require(value.ints == [size], f"{value} is not {size}, the size of the axis")
    return m.rebuild(m.root, m.x, m.indices)


for _name, _ops, _summary in (
    ("add", "add sub", "Drops the addition or subtraction of zeros."),
    ("mul", "mul", "Drops a multiplication by ones."),
    ("div", "div", "Drops a division by ones."),
):
    define_pass(f"remove_unnecessary_{_name}", _summary, drop_neutral_operand, only=_ops)
for _op in ("slice", "strided_slice"):
    _summary = f"Drops a {_op.replace('_', ' ')} that keeps everything."
    define_pass(f"remove_unnecessary_{_op}", _summary, drop_whole_slice, only=_op)
define_pass("remove_double_negation", "Drops two negations in a row.", drop_double_negation)
define_pass("remove_unnecessary_cast", "Drops a cast to the same dtype.", drop_idle_cast)
define_pass("remove_unnecessary_split", "Drops a split into one piece.", drop_split_into_one)
define_pass(
    "remove_gather_guard",
    "Drops the wrap-around on a gather's indices; right only if none is negative.",
    drop_index_wrapping,
)
