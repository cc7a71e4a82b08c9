"""Ops that cut and join."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from onetui.ir.builder import Builder
from onetui.ir.dims import Dynamic, is_nonnegative, same_size
from onetui.ir.dtypes import DType
from onetui.ir.errors import require
from onetui.ir.geometry import normal_axis
from onetui.ir.graph import Node, Value, constant
from onetui.ir.onnx.dialect import lowering
from onetui.ir.onnx.idioms import (
    counting,
    given_ints,
    int32,
    joined,
    normal_axes,
    reshaped,
    runtime_size,
    shape_of,
    size_along,
    sizes_along,
    sliced,
    zero_scalar,
)
from onetui.ir.onnx.schemas import opset

_FAR = 2**31 - 1  # beyond any axis


@lowering("Concat")
def concat(b: Builder, node: Node) -> Value:
    axis = normal_axis(node["axis"], node.input(0).rank)
    parts = [part for part in node.operands if shape_of(part)[axis] != 0]
    return b.concatenation(*parts or node.operands[:1], axis=axis)


@lowering("Split")
def split(b: Builder, node: Node) -> Sequence[Value]:
    x = node.input(0)
    axis = normal_axis(node["axis"], x.rank)
    if (given := node.optional(1)) and not given.constant:
        lengths = b.cast(given, dtype=DType.I32)
        return b.results("split_v", x, lengths, int32(axis), num_splits=given.type.size)
    if not (sizes := given_ints(node, "split", 1)):
        total, count = shape_of(x)[axis], node.attrs.get("num_outputs") or len(node.outputs)
        require(count == (len(node.outputs) or count), f"num_outputs must be {len(node.outputs)}")
        if isinstance(total, Dynamic):
            return _split_dynamic_axis(b, x, axis, count, opset(node) < 18 or total % count == 0)
        longest = -(-total // count)
        sizes = [min(max(total - index * longest, 0), longest) for index in range(count)]
    if len(set(sizes)) == 1 and sum(sizes) == shape_of(x)[axis]:
        return b.results("split", axis, x, num_splits=len(sizes)) if len(sizes) > 1 else [x]
    return b.results("split_v", x, int32(sizes), int32(axis), num_splits=len(sizes))


def _split_dynamic_axis(
    b: Builder, x: Value, axis: int, count: int, is_even: bool
) -> Sequence[Value]:
    if is_even:
        return b.results("split", axis, x, num_splits=count)
    longest = b.floor_div(b.add(runtime_size(b, x, axis), count - 1), count)
    lengths = joined(b, *[longest] * (count - 1), -1)
    return b.results("split_v", x, lengths, int32(axis), num_splits=count)


@lowering("Slice", sizes=slice(1, None))
def slice_(b: Builder, node: Node) -> Value:
    x = node.input(0)
    if not _is_static_slice(node):
        return _dynamic_slice(b, node)
    starts, ends = given_ints(node, "starts", 1) or [], given_ints(node, "ends", 2) or []
    axes = normal_axes(given_ints(node, "axes", 3) or range(len(starts)), x.rank)
    steps = given_ints(node, "steps", 4) or [1] * len(starts)
    require(all(steps), "a step cannot be 0")
    ranges = {}
    for axis, start, end, step in zip(axes, starts, ends, steps, strict=True):
        size = size_along(x, axis)
        # Unlike Python, ONNX moves a start before the axis onto its first element going backwards.
        ranges[axis] = range(size)[max(start, -size) : end : step]
    return sliced(b, x, ranges)


def _sliced_axes(node: Node) -> list[int]:
    count = node.input(1).type.size if node.optional(1) else len(node["starts"])
    return normal_axes(given_ints(node, "axes", 3) or range(count), node.input(0).rank)


def _is_static_slice(node: Node) -> bool:
    shape = shape_of(node.input(0))
    has_fixed_bounds = all(value.constant for value in node.operands[1:])
    return has_fixed_bounds and not any(isinstance(shape[a], Dynamic) for a in _sliced_axes(node))


def _dynamic_slice(b: Builder, node: Node) -> Value:
    """A strided slice clamps its bounds at run time, as ONNX does for a positive step."""
    x, axes = node.input(0), _sliced_axes(node)
    steps = given_ints(node, "steps", 4) or [1] * len(axes)
    require(all(steps), "a step cannot be 0")

    def bounds(name: str, operand: int) -> Value:
        given = node.optional(operand) or constant(np.array(node[name], np.int64))
        if given.constant:
            given = int32(given.array.clip(-_FAR, _FAR))
            if name == "ends" and min(steps) > 0:  # XNNPACK reads an end of 0 as the axis's end
                given = int32(np.where(given.array == 0, -_FAR, given.array))
        elif given.dtype is not DType.I32:
            if not all(isinstance(n, Dynamic) and same_size(n, n) for n in given.symbolic_ints):
                given = b.maximum(b.minimum(given, _FAR), -_FAR)
            given = b.cast(given, dtype=DType.I32)
        if len(axes) == 1 and not given.constant:
            before, after = int32([0] * axes[0]), int32([0] * (x.rank - 1 - axes[0]))
            return b.concatenation(*(v for v in (before, given, after) if v.type.size), axis=0)
        return b.gather(given, int32([axes.index(a) if a in axes else 0 for a in range(x.rank)]))

    begin = bounds("starts", 1)
    if min(steps) < 0:  # going backwards, ONNX moves a start before the axis onto its first element
        starts = node.input(1).symbolic_ints
        pairs = zip(starts, steps, strict=True)
        if any(step < 0 and not is_nonnegative(start + 1) for start, step in pairs):
            begin = b.maximum(begin, b.neg(b.shape(x)))
    strides = [
        min(max(steps[axes.index(a)], -_FAR), _FAR) if a in axes else 1 for a in range(x.rank)
    ]
    whole = sum(1 << axis for axis in range(x.rank) if axis not in axes)
    return b.strided_slice(
        x, begin, bounds("ends", 2), int32(strides), begin_mask=whole, end_mask=whole
    )


@lowering("Trilu")
def trilu(b: Builder, node: Node) -> Value:
    x, shift = node.input(0), node.optional(1)
    rows, columns = (counting(b, sizes_along(b, x, axis)) for axis in (-2, -1))
    diagonals = b.sub(columns, reshaped(b, rows, (*shape_of(rows), 1)))
    if shift:
        diagonals, shift = b.cast(diagonals, dtype=shift.dtype), reshaped(b, shift, ())
    kept = b.op("greater_equal" if node["upper"] else "less_equal", diagonals, shift or 0)
    return b.select_v2(kept, x, zero_scalar(x))
