"""ONNX ops that only move or select data, merged while they stay ONNX's."""

from __future__ import annotations

from collections.abc import Sequence

from onetui.ir import Dynamic, Node, Value
from onetui.ir.dims import same_size
from onetui.ir.geometry import normal_axis
from onetui.passes import Any, Match, Op, rule
from onetui.passes.catalogue import define_pass
from onetui.passes.rules.helpers.layouts import Order, composed, is_sorted, shape_of
from onetui.passes.rules.helpers.onnx_nodes import has_opset, int64, listed, onnx_op, require_opset
from onetui.passes.rules.helpers.shapes import (
    Dims,
    Shuffle,
    constant_target,
    inferred_shape,
    reshapes_to_itself,
    same_shape,
)

_RESHAPES = "onnx.Reshape onnx.Flatten onnx.Squeeze onnx.Unsqueeze"
_REDUCTIONS = """
    onnx.ReduceL1 onnx.ReduceL2 onnx.ReduceLogSum onnx.ReduceLogSumExp onnx.ReduceMax
    onnx.ReduceMean onnx.ReduceMin onnx.ReduceProd onnx.ReduceSum onnx.ReduceSumSquare
"""


def _target(old: Dims, new: Dims) -> list[int] | None:
    """Returns a constant operand for Reshape, where 0 keeps a size and −1 takes what is left."""
    if 0 in new:
        return None
    if (plain := constant_target(new)) is not None:
        return plain
    sizes = []
    for axis, size in enumerate(new):
        if not isinstance(size, Dynamic):
            sizes.append(size)
        elif axis < len(old) and same_size(old[axis], size):
            sizes.append(0)
        else:
            sizes.append(-1)
    return sizes if sizes.count(-1) <= 1 else None


def _added_ones(short: Dims, long: Dims) -> list[int] | None:
    """Returns the axes of size 1 that `long` has more, if the shapes differ in nothing else."""
    left, axes = list(short), []
    for axis, size in enumerate(long):
        if left and same_size(left[0], size):
            del left[0]
        elif size == 1:
            axes.append(axis)
        else:
            return None
    return None if left else axes


def _with_axes(m: Match, op_type: str, x: Value, axes: list[int]) -> Value:
    if has_opset(m, 13):
        return onnx_op(m, op_type, x, int64(axes))
    return onnx_op(m, op_type, x, axes=tuple(axes))


def _reshaped(m: Match, x: Value, new: Dims) -> Value:
    """Gives a tensor a shape with at most one op, whose other operands are constants."""
    old = shape_of(x)
    if reshapes_to_itself(old, new):
        return x
    if axes := _added_ones(old, new):
        return _with_axes(m, "Unsqueeze", x, axes)
    if axes := _added_ones(new, old):
        return _with_axes(m, "Squeeze", x, axes)
    require_opset(m, 5)
    target = _target(old, new)
    if target is None:
        m.decline("no constant describes the shape of the result")
    return onnx_op(m, "Reshape", x, int64(target))


@rule(Op("onnx.Reshape", Any("x"), Any("target")))
def use_constant_onnx_shape(m: Match) -> Value:
    """A constant gives the same shape, with 0 for a size that stays and −1 for what is left."""
    m.require(not m.target.constant, f"{m.target} is a constant already")
    return _reshaped(m, m.x, inferred_shape(m))


@rule(Op(f"{_RESHAPES} onnx.Expand onnx.Tile onnx.Slice", Any("x")))
def drop_onnx_op_that_keeps_shape(m: Match) -> Value:
    """The tensor has this shape already, so the op leaves every element where it is."""
    x: Value = m.x
    is_same = reshapes_to_itself if m.root.traits.only_moves else same_shape
    declared = m.root.output.type.shape
    may_be_same = declared is None or is_same(shape_of(x), declared)
    m.require(may_be_same and is_same(shape_of(x), inferred_shape(m)), "it changes the shape")
    if m.root.op == "onnx.Slice":
        m.require(min(listed(m.root, "steps", 4), default=1) > 0, "it reverses an axis")
    return x


@rule(Op(_RESHAPES, Op(_RESHAPES, Any("x"), shared=True)))
def merge_onnx_reshapes(m: Match) -> Value:
    """Both ops keep the order of the elements, so only the last shape matters."""
    if m.root.op == "onnx.Reshape" and (target := m.root.optional(1)):
        copies_nothing = m.root.attrs.get("allowzero") or (target.constant and 0 not in target.ints)
        if copies_nothing:
            return m.rebuild(m.root, m.x, target)
    return _reshaped(m, m.x, inferred_shape(m))


def _order(node: Node) -> Order:
    return tuple(node.attrs.get("perm") or reversed(range(node.input(0).rank)))


def _transposed(m: Match, x: Value, order: Sequence[int]) -> Value:
    return x if is_sorted(order) else onnx_op(m, "Transpose", x, perm=tuple(order))


@rule(Op("onnx.Transpose", Op("onnx.Transpose", Any("x"), name="first", shared=True)))
def merge_onnx_transposes(m: Match) -> Value:
    """Two transposes in a row are one, or none if the second undoes the first."""
    return _transposed(m, m.x, composed(_order(m.first), _order(m.root)))


@rule(Op("onnx.Transpose", Op(_RESHAPES, Op("onnx.Transpose", Any("x"), name="first"))))
def merge_onnx_transposes_across_reshape(m: Match) -> Value:
    """The reshape only splits or joins axes, so the two transposes merge into one, or cancel."""
    old, new = shape_of(m.first.output), shape_of(m.root.input(0))
    shuffle = Shuffle.of(_order(m.first), old, new, _order(m.root))
    result: Value = m.x
    if len(shuffle.order) > 1:
        result = _transposed(m, _reshaped(m, result, shuffle.sizes), shuffle.order)
    return _reshaped(m, result, [new[axis] for axis in _order(m.root)])


def _slices(node: Node) -> dict[int, slice]:
    """Returns what a Slice takes, by axis."""
    starts, ends = listed(node, "starts", 1), listed(node, "ends", 2)
    axes = listed(node, "axes", 3) or range(len(starts))
    steps = listed(node, "steps", 4) or [1] * len(starts)
    rank = node.input(0).rank
    return {
        normal_axis(axis, rank): slice(*bounds)
        for axis, *bounds in zip(axes, starts, ends, steps, strict=False)
    }


@rule(Op("onnx.Slice", Op("onnx.Slice", Any("x"), name="first")))
def merge_onnx_slices(m: Match) -> Value:
    """A slice of a slice is one slice."""
    first, second = _slices(m.first), _slices(m.root)
    merged = first | second
    for axis in first.keys() & second.keys():
        m.require(first[axis].step > 0 < second[axis].step, f"axis {axis} is reversed")
        taken = range(m.size(m.x, axis))[first[axis]][second[axis]]
        merged[axis] = slice(taken[0], taken[-1] + 1, taken.step) if taken else slice(0, 0, 1)
    rows = [(part.start, part.stop, axis, part.step) for axis, part in sorted(merged.items())]
    m.require(rows, "they slice no axis")
    starts, ends, axes, steps = zip(*rows, strict=True)
    if has_opset(m, 10):
        return onnx_op(m, "Slice", m.x, *map(int64, (starts, ends, axes, steps)))
    return onnx_op(m, "Slice", m.x, starts=starts, ends=ends, axes=axes)


@rule(Op("onnx.Concat"))
def merge_onnx_concats(m: Match) -> Value:
    """One concatenation can join all the pieces along this axis, and needs no empty ones."""
    rank = m.root.output.rank
    axis = normal_axis(m.root["axis"], rank)
    pieces: list[Value] = []
    for value in m.root.operands:
        inner = m.graph.producer(value)
        is_private = len(m.graph.consumers(value)) == 1 and not m.graph.is_output(value)
        is_concat = inner is not None and inner.op == "onnx.Concat"
        if inner and is_concat and is_private and normal_axis(inner["axis"], rank) == axis:
            m.nodes.append(inner)
            pieces += inner.operands
        elif value.rank == rank and shape_of(value)[axis] != 0:
            pieces.append(value)
    m.require(pieces and tuple(pieces) != m.root.operands, "it has no piece to merge or drop")
    return m.rebuild(m.root, *pieces)


@rule(Op("onnx.Unsqueeze", Op(_REDUCTIONS, Any("x"), name="reduction")))
def keep_reduced_onnx_axes(m: Match) -> Value:
    """The axes that the reduction drops are put back, so it can keep them."""
    m.require(not m.reduction.attrs.get("keepdims", 1), f"{m.reduction} keeps its axes already")
    rank = m.x.rank
    m.require(m.root.output.rank == rank, "it adds another number of axes")
    dropped, added = (
        {normal_axis(axis, rank) for axis in listed(node, "axes", 1)}
        for node in (m.reduction, m.root)
    )
    m.require(dropped == added, "it adds other axes")
    return m.rebuild(m.reduction, keepdims=1)


define_pass(
    "simplify_onnx_layout",
    "Merges ONNX reshapes, transposes, slices and concatenations, and makes shapes constant.",
    drop_onnx_op_that_keeps_shape,
    use_constant_onnx_shape,
    merge_onnx_reshapes,
    merge_onnx_transposes,
    merge_onnx_transposes_across_reshape,
    merge_onnx_slices,
    merge_onnx_concats,
    keep_reduced_onnx_axes,
)
