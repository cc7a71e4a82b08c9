"""Non-max suppression."""

from __future__ import annotations

import numpy as np

from onetui.ir.builder import Builder
from onetui.ir.dtypes import DType
from onetui.ir.errors import require
from onetui.ir.graph import Node, Value, constant
from onetui.ir.limits import require_table
from onetui.ir.onnx.axes import parts
from onetui.ir.onnx.dialect import lowering
from onetui.ir.onnx.idioms import counting, joined, shape_of, size_along, sizes_along
from onetui.ir.onnx.lowerings.products import may_be_equal


@lowering("NonMaxSuppression")
def non_max_suppression(b: Builder, node: Node) -> Value:
    def number(index: int, default: float) -> float:
        value = node.optional(index)
        return value.array.item() if value and value.type.size else default

    boxes, scores = node.input(0), node.input(1)
    require(boxes.rank == scores.rank == 3, "the boxes and scores must have 3 dimensions")
    batch, classes, count = size_along(scores, 0), size_along(scores, 1), shape_of(scores)[2]
    fits = all(map(may_be_equal, shape_of(boxes), (batch, count, 4)))
    require(fits, f"{boxes.type} does not fit {scores.type}")
    most = min(max(int(number(2, 0)), 0), 2**31 - 1)
    limit = b.minimum(sizes_along(b, scores, 2), most)
    overlap, least = number(3, 0), number(4, -np.inf)
    require(0 <= overlap <= 1, "iou_threshold must be from 0 to 1")
    if 0 in (most, count, batch, classes):
        return constant(np.zeros((0, 3), np.int64))
    require_table(batch, classes, limit.item if limit.constant else 1)
    if overlap == 1:  # nothing is suppressed, as among boxes without area
        boxes = b.zeros_like(boxes)
    elif node["center_point_box"]:
        centres, sizes = parts(b, boxes, 2, 2)
        half = b.mul(sizes, 0.5)
        boxes = b.concatenation(b.sub(centres, half), b.add(centres, half), axis=2)
    # The core suppresses from its threshold up, ONNX only above it.
    thresholds = np.nextafter(np.float32(overlap), np.float32(1)), np.float32(least)
    picks, filled = [], []
    for own_boxes, own_scores in zip(
        *(parts(b, v, 0, batch) for v in (boxes, scores)), strict=True
    ):
        corners = b.reshape(own_boxes, [-1, 4])
        for row in parts(b, own_scores, 1, classes):
            operands = corners, b.reshape(row, [-1]), limit, *thresholds
            indices, found = b.results("non_max_suppression_v4", *operands)
            picks.append(indices)
            filled.append(b.less(counting(b, limit), found))
    pairs = np.indices((batch, classes), np.int64).reshape(2, -1).T
    owners = b.reshape(b.tile(pairs, joined(b, 1, limit)), [-1, 2])
    chosen = b.reshape(b.cast(b.concatenation(*picks), dtype=DType.I64), [-1, 1])
    return b.gather_nd(b.concatenation(owners, chosen, axis=1), b.where(b.concatenation(*filled)))
