"""Non-max suppression."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from onetui.ir.builder import Builder
from onetui.ir.dtypes import DType
from onetui.ir.errors import require
from onetui.ir.graph import Node, Value, constant
from onetui.ir.limits import require_table
from onetui.ir.onnx.axes import parts, with_axis
from onetui.ir.onnx.dialect import lowering
from onetui.ir.onnx.idioms import counting, element_count, reshaped, shape_of, sizes_along
from onetui.ir.onnx.lowerings.control import repeated
from onetui.ir.onnx.lowerings.products import may_be_equal

_OVER_HALF_AN_ULP = float(np.nextafter(np.float32(2**-24), np.float32(1)))
_FAR = 2.0**100
_LEAST_NORMAL = float(np.finfo(np.float32).tiny)  # LiteRT takes smaller numbers for 0


def _setting(b: Builder, node: Node, index: int, default: np.generic) -> Value:
    value = node.optional(index)
    return reshaped(b, value, ()) if value and value.type.shape != (0,) else constant(default)


def _corners(b: Builder, node: Node, overlap: Value) -> Value:
    boxes = node.input(0)
    if node["center_point_box"]:
        centres, sizes = parts(b, boxes, 2, 2)
        half = b.mul(sizes, 0.5)
        boxes = b.concatenation(b.sub(centres, half), b.add(centres, half), axis=2)
    return _with_areas(b, boxes, overlap)


def _with_areas(b: Builder, boxes: Value, overlap: Value) -> Value:
    """Replaces each box that cannot be suppressed by one far from all others.

    Those are boxes without area, and at a threshold of 1 all boxes. LiteRT would pick a box
    without area again and again, since it relies on a box to suppress itself.
    """
    starts, ends = parts(b, boxes, 2, 2)
    areas = b.abs(b.mul(*parts(b, b.sub(ends, starts), 2, 2)))
    is_ordinary = b.greater(areas, 0)
    if not overlap.constant or overlap.array == 1:
        is_ordinary = b.logical_and(is_ordinary, b.less(overlap, 1))
    numbers = b.cast(with_axis(b, counting(b, sizes_along(b, boxes, 1)), 1), dtype=DType.F32)
    apart = b.add(b.mul(numbers, [0.0, 1.0, 0.0, 1.0]), [_FAR, 0.0, 2 * _FAR, 1.0])
    return b.select_v2(is_ordinary, boxes, apart)


def _unrolled(b: Builder, boxes: Value, scores: Value, *settings: Value) -> Sequence[Value]:
    """Returns the picks of each image and class as rows, and how many each row holds."""
    batch, classes = shape_of(scores)[:2]
    assert isinstance(batch, int)
    assert isinstance(classes, int)
    limit = settings[0]
    require_table(batch, classes, limit.item if limit.constant else 1)
    results = []
    for image, rows in zip(parts(b, boxes, 0, batch), parts(b, scores, 0, batch), strict=True):
        corners = b.reshape(image, [-1, 4])
        for row in parts(b, rows, 1, classes):
            results.append(
                b.results("non_max_suppression_v4", corners, b.reshape(row, [-1]), *settings)
            )
    return [b.pack(*each, values_count=len(each)) for each in zip(*results, strict=True)]


def _looped(b: Builder, boxes: Value, scores: Value, *settings: Value) -> Sequence[Value]:
    """Like `_unrolled`, for a batch or a number of classes that is dynamic."""

    def iteration(
        g: Builder, number: Value, state: Sequence[Value], fixed: Sequence[Value]
    ) -> tuple[Sequence[Value], Sequence[Value]]:
        boxes, scores, limit, *thresholds = fixed
        number, classes = g.cast(number, dtype=DType.I32), sizes_along(g, scores, 1)
        image = g.floor_div(number, classes)
        row = g.gather_nd(scores, g.pack(image, g.floor_mod(number, classes), values_count=2))
        limit = g.minimum(limit, sizes_along(g, row, 0))  # which gives the picks a known rank
        operands = g.gather(boxes, image), row, limit, *thresholds
        return [], g.results("non_max_suppression_v4", *operands)

    pairs = b.cast(element_count(b, scores, (0, 1)), dtype=DType.I64)
    return repeated(b, iteration, [], [boxes, scores, *settings], pairs, stops=False)[1]


@lowering("NonMaxSuppression")
def non_max_suppression(b: Builder, node: Node) -> Value:
    boxes, scores = node.input(0), node.input(1)
    require(boxes.rank == scores.rank == 3, "the boxes and scores must have 3 dimensions")
    batch, classes, count = shape_of(scores)
    fits = all(map(may_be_equal, shape_of(boxes), (batch, count, 4)))
    require(fits, f"{boxes.type} does not fit {scores.type}")
    most = b.maximum(_setting(b, node, 2, np.int64(0)), 0)
    limit = b.minimum(
        b.cast(b.minimum(most, 2**31 - 1), dtype=DType.I32), sizes_along(b, scores, 2)
    )
    overlap, least = _setting(b, node, 3, np.float32(0)), _setting(b, node, 4, np.float32(-np.inf))
    require(not overlap.constant or 0 <= overlap.array <= 1, "iou_threshold must be from 0 to 1")
    if 0 in (*limit.symbolic_ints, count, batch, classes):
        return constant(np.zeros((0, 3), np.int64))
    # The core suppresses from its threshold up, ONNX only above it, so it gets the next float.
    above = b.add(b.add(overlap, b.mul(overlap, _OVER_HALF_AN_ULP)), _LEAST_NORMAL)
    suppress = _unrolled if isinstance(batch, int) and isinstance(classes, int) else _looped
    picks, counts = suppress(
        b, _corners(b, node, overlap), scores, limit, b.minimum(above, 1), least
    )
    places = b.where(b.less(counting(b, limit), with_axis(b, counts, 1)))
    pair, width = b.cast(parts(b, places, 1, 2)[0], dtype=DType.I32), sizes_along(b, scores, 1)
    chosen = with_axis(b, b.gather_nd(picks, places), 1)
    columns = b.floor_div(pair, width), b.floor_mod(pair, width), chosen
    return b.cast(b.concatenation(*columns, axis=1), dtype=DType.I64)
