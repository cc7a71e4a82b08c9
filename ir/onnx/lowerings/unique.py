"""The distinct elements of a tensor, or its distinct slices along an axis."""

from __future__ import annotations

import math

from onetui.ir.builder import Builder
from onetui.ir.dtypes import DType
from onetui.ir.geometry import normal_axis
from onetui.ir.graph import Node, Value
from onetui.ir.onnx.axes import parts
from onetui.ir.onnx.dialect import NoLowering, lowering
from onetui.ir.onnx.idioms import counting, int32, moved, reshaped, size_along, sizes_along

_LONGEST_SLICE = 64  # elements; each takes a few ops


def _sorted_positions(b: Builder, distinct: Value) -> Value:
    """Returns the position that each element would have after sorting."""
    count = sizes_along(b, distinct, 0)
    order = b.reverse_v2(b.results("topk_v2", distinct, count)[1], int32([0]))
    return b.unsorted_segment_sum(counting(b, count), order, count)


def _ranks(b: Builder, vector: Value) -> Value:
    """Returns for each element how many distinct ones are smaller, as int64."""
    distinct, places = b.results("unique", vector)
    return b.cast(b.gather(_sorted_positions(b, distinct), places), dtype=DType.I64)


def _slice_keys(b: Builder, slices: Value) -> Value:
    """Returns a number for each slice along the first axis. They compare as the slices do."""
    width = math.prod(size_along(slices, axis) for axis in range(1, slices.rank))
    if not 0 < width <= _LONGEST_SLICE:
        raise NoLowering(f"slices of 1 to {_LONGEST_SLICE} elements are compared, not of {width}")
    keys, *columns = (
        b.reshape(v, [-1]) for v in parts(b, b.reshape(slices, [-1, width]), 1, width)
    )
    base = b.cast(sizes_along(b, slices, 0), dtype=DType.I64)
    for column in columns:
        keys = b.add(b.mul(_ranks(b, keys), base), _ranks(b, column))
    return keys


@lowering("Unique", unless=lambda node: node.input(0).dtype.kind not in "fiu", widen=True)
def unique(b: Builder, node: Node) -> list[Value]:
    x, axis = node.input(0), node["axis"]
    if axis is None:
        x = reshaped(b, x, (-1,))
    axis = normal_axis(axis or 0, x.rank)
    keys = _slice_keys(b, moved(b, x, axis, 0))
    distinct, places = b.results("unique", keys)
    count = sizes_along(b, distinct, 0)
    if node["sorted"]:
        places = b.gather(_sorted_positions(b, distinct), places)
    positions = counting(b, sizes_along(b, x, axis))
    firsts = b.unsorted_segment_min(positions, places, count)
    counts = b.unsorted_segment_sum(b.fill(b.shape(places), int32(1)), places, count)
    numbers = (b.cast(v, dtype=DType.I64) for v in (firsts, places, counts))
    return [b.gather(x, firsts, axis=axis), *numbers]
