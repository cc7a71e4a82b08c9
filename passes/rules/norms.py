"""Norms and rotary embedding that are written as formulas."""

from __future__ import annotations

import numpy as np

from onetui.ir import Node, Value
from onetui.ir.dims import same_size
from onetui.ir.geometry import normal_axis
from onetui.ir.ops.reductions import reduced_axes
from onetui.ir.ops.slicing import slice_ranges, strided_ranges
from onetui.passes import Any, Const, Either, Match, Number, Numerics, Op, Pattern, rule
from onetui.passes.catalogue import define_pass
from onetui.passes.engine.rule import Phase
from onetui.passes.rules.helpers.bounds import SMALLEST_NORMAL
from onetui.passes.rules.helpers.idioms import (
    activated,
    along_axis,
    expanded,
    one_number,
    require_f32,
    require_no_widening,
)
from onetui.passes.rules.helpers.layouts import shape_of
from onetui.passes.rules.helpers.shapes import inferred_shape, same_shape
from onetui.passes.rules.layers import fold_scale_into_layer, fold_shift_into_layer

_X = Any("x")


def _Squared(x: Pattern) -> Pattern:
    return Either(Op("square", x), Op("mul", x, x), Op("pow", x, Number(2)))


def _Root(mean_square: Pattern) -> Pattern:
    guarded = Op("add", mean_square, Const("epsilon"))
    return Either(Op("sqrt", guarded), Op("pow", guarded, Number(0.5)))


def _InverseRoot(mean_square: Pattern) -> Pattern:
    guarded = Op("add", mean_square, Const("epsilon"))
    return Either(Op("rsqrt", guarded), Op("div", Number(1), _Root(mean_square)))


def _require_means_over(m: Match, axes: list[int], what: str) -> None:
    for node in m.nodes:
        if node.op == "mean":
            m.require(reduced_axes(node) == axes, f"{node} does not average over {what}")
            m.require(node["keep_dims"], f"{node} drops the axes that it averages over")


def _epsilon(m: Match) -> float:
    if "epsilon" in m.bound:
        return one_number(m, m.epsilon)
    # √v + e and √(v + e²) differ by e at most, which is rounding only if e is tiny.
    outside = one_number(m, m.outside)
    m.require(0 <= outside <= 1e-8, f"{m.outside} is added after the square root, not before it")
    m.require(outside == 0 or outside**2 >= SMALLEST_NORMAL, f"{m.outside} squared is zero in f32")
    return outside**2


_MEAN = Op("mean", _X, Const())
_CENTRED = Op("sub", _X, _MEAN)
_VARIANCE = Op("mean", Either(Op("squared_difference", _X, _MEAN), _Squared(_CENTRED)), Const())
_DEVIATION = Either(_Root(_VARIANCE), Op("add", Op("sqrt", _VARIANCE), Const("outside")))
_SCALE = Either(
    _InverseRoot(_VARIANCE), Op("mul", _InverseRoot(_VARIANCE), Const("gamma"), name="scale")
)
_OFFSET = Either(
    Op("sub", Const("beta"), Op("mul", _MEAN, Any("factor"))),
    Op("add", Op("mul", Op("neg", _MEAN), Any("factor")), Const("beta")),
)
# TensorFlow multiplies x itself, and moves the mean into the offset.
_DISTRIBUTED = Op("add", Op("mul", _X, _SCALE, name="scaled"), _OFFSET, name="last", fused=True)
_INSTANCE_NORM = Either(
    Op("div", _CENTRED, _DEVIATION, name="last", fused=True),
    Op("mul", _CENTRED, _SCALE, name="last", fused=True),
    _DISTRIBUTED,
    Op("reshape", _DISTRIBUTED),
)


def _ungrouped(m: Match) -> Value:
    """A group norm with one channel in each group reshapes an image to [n, h, w, c, 1] and back."""
    reshape, shape = m.graph.producer(m.x), m.root.output.type.shape or ()
    image = m.require(reshape if reshape and reshape.op == "reshape" else None, "it has no groups")
    source = image.input(0)
    fits = source.type.shape == shape and len(shape) == 4 and m.x.type.shape == (*shape, 1)
    m.require(fits and all(m.size(source, axis) for axis in (1, 2, 3)), "its groups mix channels")
    return source


@rule(_INSTANCE_NORM, numerics=Numerics.ROUNDING)
def recognize_instance_norm(m: Match) -> Value:
    """Subtracting each channel's mean and dividing by its deviation is instance normalization."""
    x = source = m.x
    require_f32(m, x)
    if "factor" in m.bound:
        same = m.factor.id in (value.id for value in m.scaled.operands) and m.factor.id != x.id
        m.require(same, f"{x} and its mean are scaled differently")
    if m.root.op == "reshape":
        source, axes, channel = _ungrouped(m), [1, 2, 4], 3
    elif x.rank == 3 and "beta" in m.bound:  # without one, this is more likely a layer norm
        axes, channel = [2], 1
    else:
        m.require(x.rank == 4, f"{x} is not an image")
        axes, channel = [1, 2], 3
    _require_means_over(m, axes, "each channel on its own")
    gamma, beta = (
        along_axis(m, getattr(m, name), x, channel)
        if name in m.bound
        else np.full(m.size(x, channel), default, np.float32)
        for name, default in (("gamma", 1), ("beta", 0))
    )
    return m.build.instance_norm(source, gamma, beta, epsilon=_epsilon(m), act=m.last["act"])


_MEAN_SQUARE = Op("mean", _Squared(_X), Const())


@rule(
    Either(Op("mul", _X, _InverseRoot(_MEAN_SQUARE)), Op("div", _X, _Root(_MEAN_SQUARE))),
    numerics=Numerics.ROUNDING,
)
def recognize_rms_norm(m: Match) -> Value:
    """Dividing each vector by the root of its mean square is RMS normalization."""
    require_f32(m, m.x)
    _require_means_over(m, [m.x.rank - 1], "the last axis")
    return m.build.rms_norm(m.x, np.ones(m.size(m.x, -1), np.float32), epsilon=_epsilon(m))


_PART = Either(Op("slice strided_slice", _X), Op("split", Const(), _X))
_ROTATED = Op("concatenation", Op("neg", _PART, name="negated"), _PART, name="rotated")


def _require_half(m: Match, part: Value, which: int) -> None:
    node: Node = m.require(m.graph.producer(part), f"{part} is not computed")
    if node.op == "split":
        last = normal_axis(node.input(0).item, m.x.rank) == m.x.rank - 1
        fits = last and node["num_splits"] == 2 and node.outputs[which].id == part.id
    else:
        *outer, size = m.x.dims
        half = range(which * size // 2, (which + 1) * size // 2)
        taken = slice_ranges(node) if node.op == "slice" else strided_ranges(node)[0]
        fits = taken == [*map(range, outer), half] and part.dims == (*outer, size / 2)
    m.require(fits, f"{part} is not the {('first', 'second')[which]} half of {m.x}")


@rule(
    Op("add", Op("mul", _ROTATED, Any("sin")), Op("mul", _X, Any("cos")), fused=True),
    numerics=Numerics.ROUNDING,
)
def recognize_rope(m: Match) -> Value:
    """x·cos plus its swapped halves·sin rotates pairs of elements: that is rotary embedding."""
    require_f32(m, m.x)
    last = normal_axis(m.rotated["axis"], m.x.rank) == m.x.rank - 1
    m.require(last and len(m.rotated.inputs) == 2, f"{m.rotated} does not join two halves of a row")
    _require_half(m, m.negated.input(0), 1)
    _require_half(m, m.rotated.input(1), 0)
    for table in (m.sin, m.cos):
        require_no_widening(m, m.x, table)
    return activated(m, m.build.rope(m.x, m.sin, m.cos), m.root["act"])


_GROUPED = Op("onnx.Reshape", _X, name="grouped")
_NORMALIZED = Op("onnx.InstanceNormalization", _GROUPED, Any("gamma"), Any("beta"), name="norm")


@rule(Op("onnx.Reshape", _NORMALIZED), numerics=Numerics.ROUNDING, phase=Phase.LOWER)
def lower_group_norm(m: Match) -> Value:
    """These ops normalize groups of channels, which also works with the channels last."""
    shape, grouped = shape_of(m.x), shape_of(m.grouped.output)
    m.require(len(shape) >= 3 and same_size(shape[0], grouped[0]), f"{m.grouped} mixes samples")
    m.require(same_shape(shape, inferred_shape(m)), f"it does not bring back the shape of {m.x}")
    channels, groups = m.size(m.x, 1), m.size(m.grouped.output, 1)
    m.require(groups and channels % groups == 0, f"{m.grouped} cuts channels apart")
    m.require(m.gamma.dims == m.beta.dims == (groups,), f"{m.norm} lacks a scale for each group")
    attrs = {"num_groups": groups, "epsilon": m.norm["epsilon"]}
    # In opset 18, the op has a scale and a bias for each group.
    norm = Node(
        "onnx.GroupNormalization", (m.x, m.gamma, m.beta), m.root.outputs, attrs, version=18
    )
    return expanded(m, norm)[0]


define_pass(
    "lower_onnx_group_norm",
    "Lowers Reshape, InstanceNormalization and Reshape as the group norm that they are.",
    lower_group_norm,
    phase=Phase.LOWER,
)
define_pass(
    "fuse_instnorm",
    "Recognizes the usual formulas for instance normalization.",
    recognize_instance_norm,
    fold_scale_into_layer,
    fold_shift_into_layer,
    only="mean instance_norm",
)
define_pass("fuse_rmsnorm", "Recognizes x·rsqrt(mean of x² + epsilon).", recognize_rms_norm)
define_pass("fuse_rope", "Recognizes the rotate-half form of rotary embedding.", recognize_rope)
