"""Non-max suppression. ONNX gives as many picks as there are; the core ops pad them with zeros."""

from __future__ import annotations

import numpy as np

from onetui.ir.dims import Dynamic
from onetui.ir.dtypes import DType
from onetui.ir.errors import require
from onetui.ir.graph import Node, Value
from onetui.ir.onnx.initializers import setting
from onetui.ir.onnx.raising import raising
from onetui.ir.onnx.raising_builder import RaisingBuilder
from onetui.ir.ops.detection import DetectionOptions
from onetui.ir.types import TensorType


def _suppressed(b: RaisingBuilder, boxes: Value, scores: Value, *limits: object) -> list[Value]:
    """Returns the class and the box of each pick, given scores [classes, boxes]."""
    operands = [b.Unsqueeze(boxes, [0]), b.Unsqueeze(scores, [0]), *limits]
    (picks,) = b.onnx("NonMaxSuppression", operands, {}, [TensorType(DType.I64, (Dynamic(), 3))])
    return [b.Gather(picks, np.int64(column), axis=1) for column in (1, 2)]


def _padded_rows(b: RaisingBuilder, x: Value, rows: int | Value) -> Value:
    missing = b.Sub(b.vector([rows]), b.vector(b.sizes(x)[:1]))
    return b.Pad(x, b.vector([*[0] * x.rank, missing, *[0] * (x.rank - 1)]))


def _below(threshold: float) -> np.float32:
    """Returns the number that a float32 exceeds exactly when it is at least the threshold."""
    return np.float32(np.nextafter(np.float32(threshold), np.float32(-np.inf)))


@raising("non_max_suppression_v4", "non_max_suppression_v5")
def non_max_suppression(b: RaisingBuilder, node: Node) -> list[Value]:
    boxes, scores, limit, overlap, least, *sigma = node.operands
    is_hard = all(value.constant and not value.array.any() for value in sigma)
    require(is_hard, "ONNX has no soft non-max suppression")
    (count,) = b.elements(limit)
    if overlap.constant:  # ONNX keeps a box whose overlap equals the threshold
        overlap = setting(np.clip(_below(overlap.array.item()), 0, 1), DType.F32)
    limits = b.vector([count]), b.reshaped(overlap, [1]), b.reshaped(least, [1])
    _, picks = _suppressed(b, boxes, b.Unsqueeze(scores, [0]), *limits)
    kept = [_padded_rows(b, b.Gather(scores, picks), count)] if sigma else []
    return [_padded_rows(b, picks, count), *kept, b.reshaped(b.Shape(picks), [])]


def _decoded(b: RaisingBuilder, node: Node, options: DetectionOptions) -> Value:
    """Returns the corners of each box: [y₁, x₁, y₂, x₂]."""
    encodings, anchors = b.Squeeze(node.input(0), [0]), node.input(2)
    shift, growth = (b.Slice(encodings, [first], [first + 2], [1]) for first in (0, 2))
    centre, size = (b.Slice(anchors, [first], [first + 2], [1]) for first in (0, 2))
    shift = b.Div(shift, np.array([options.y_scale, options.x_scale], np.float32))
    growth = b.Div(growth, np.array([options.h_scale, options.w_scale], np.float32))
    centre, half = b.Add(b.Mul(shift, size), centre), b.Mul(b.Mul(b.Exp(growth), size), 0.5)
    return b.Concat(b.Sub(centre, half), b.Add(centre, half), axis=1)


@raising("custom.TFLite_Detection_PostProcess")
def detection_post_process(b: RaisingBuilder, node: Node) -> list[Value]:
    options = DetectionOptions.of(node)
    boxes, most = _decoded(b, node, options), options.max_detections
    columns = node.input(1).dims[2]  # the first may be the background's
    scores = b.Slice(b.Squeeze(node.input(1), [0]), [columns - options.num_classes], [columns], [1])
    thresholds = np.float32(options.nms_iou_threshold), _below(options.nms_score_threshold)
    if options.use_regular_nms:
        by_class = b.transposed(scores, (1, 0))
        classes, picks = _suppressed(
            b, boxes, by_class, [options.detections_per_class], *thresholds
        )
        pairs = b.Concat(b.Unsqueeze(picks, [1]), b.Unsqueeze(classes, [1]), axis=1)
        count = b.Min(b.Shape(picks), most)
        best, order = b.onnx("TopK", [b.GatherND(scores, pairs), count], {}, 2)
        classes, picks = b.Gather(classes, order), b.Gather(picks, order)
    else:
        per_box = options.max_classes_per_detection
        require(per_box <= options.num_classes, "it gives more classes for a box than there are")
        highest = b.reduced("ReduceMax", scores, [1])
        _, picks = _suppressed(b, boxes, b.Unsqueeze(highest, [0]), [most], *thresholds)
        count = b.Shape(picks)
        ranked = b.onnx("TopK", [b.Gather(scores, picks), [per_box]], {}, 2)
        repeated = b.Tile(b.Unsqueeze(picks, [1]), [1, per_box])
        best, classes, picks = (b.reshaped(each, [-1]) for each in (*ranked, repeated))
    rows = most * options.max_classes_per_detection
    found = b.Gather(boxes, picks), b.Cast(classes, to=DType.F32), best
    return [*(b.Unsqueeze(_padded_rows(b, each, rows), [0]) for each in found), count]
