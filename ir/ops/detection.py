"""Ops that pick the best of overlapping boxes."""

from __future__ import annotations

from dataclasses import MISSING, dataclass, fields

from onetui.ir.custom_options import flex_options
from onetui.ir.declaration import ElementRule, op
from onetui.ir.dtypes import DType
from onetui.ir.errors import require
from onetui.ir.geometry import dims_of_rank
from onetui.ir.graph import Node
from onetui.ir.types import Shape, TensorType

_OPERANDS = (
    "boxes:floating scores:floating limit:integral iou_threshold:floating score_threshold:floating"
)


def _results(*dtypes: DType) -> ElementRule:
    return lambda node: [TensorType(dtype, None) for dtype in dtypes]


@op(
    "non_max_suppression_v4",
    _OPERANDS,
    "Picks boxes [y₁, x₁, y₂, x₂] by score, skipping any that overlaps an earlier pick.",
    "indices (padded with zeros), count = the best boxes with IoU < iou_threshold between them",
    result=_results(DType.I32, DType.I32),
    several=True,
)
def non_max_suppression(node: Node) -> list[Shape]:
    boxes, scores, limit, *_ = node.operands
    count, corners = dims_of_rank(boxes, 2, "boxes")
    require(corners == 4, f"a box has 4 coordinates, not {corners}")
    require(scores.dims == (count,), f"{scores.type} is not one score for each of {count} boxes")
    for value in node.operands[2:]:
        require(value.type.size == 1, f"{value} must be one number, not {value.type}")
    return [(limit.ints[0],), ()]


@op(
    "non_max_suppression_v5",
    f"{_OPERANDS} sigma:floating",
    "Picks boxes by score; each pick lowers the scores of the boxes that it overlaps.",
    "indices, scores, count; score ← score·exp(−IoU² / (2·sigma)), or 0 from iou_threshold up",
    result=_results(DType.I32, DType.F32, DType.I32),
    several=True,
)
def soft_non_max_suppression(node: Node) -> list[Shape]:
    picks, count = non_max_suppression(node)
    return [picks, picks, count]


@dataclass(frozen=True)
class DetectionOptions:
    max_detections: int
    max_classes_per_detection: int
    num_classes: int
    nms_score_threshold: float
    nms_iou_threshold: float
    y_scale: float
    x_scale: float
    h_scale: float
    w_scale: float
    detections_per_class: int = 100
    use_regular_nms: bool = False

    @staticmethod
    def of(node: Node) -> DetectionOptions:
        given, found = flex_options(node), {}
        for field in fields(DetectionOptions):
            value = given.get(field.name, field.default)
            require(value is not MISSING, f"the option {field.name} is missing")
            require(isinstance(value, int | float), f"the option {field.name} must be a number")
            found[field.name] = {"int": int, "float": float, "bool": bool}[str(field.type)](value)
        return DetectionOptions(**found)


@op(
    "custom.TFLite_Detection_PostProcess",
    "encodings:number scores:number anchors:number",
    "An SSD detector's last step: decodes boxes against anchors and keeps the best that differ.",
    "boxes, classes, scores, count = non-max suppression of anchors moved and scaled by encodings",
    attrs={"options": b""},
    result=_results(*[DType.F32] * 4),
    several=True,
)
def detection_post_process(node: Node) -> list[Shape]:
    options = DetectionOptions.of(node)
    encodings, scores, anchors = node.operands
    batch, count, coordinates = dims_of_rank(encodings, 3, "encodings")
    require(batch == 1 and coordinates >= 4, "the encodings must be [1, boxes, 4 or more]")
    require(anchors.dims == (count, 4), f"the anchors must be [{count}, 4], not {anchors.type}")
    *boxes, columns = dims_of_rank(scores, 3, "scores")
    require(
        boxes == [1, count] and columns - options.num_classes in (0, 1),
        f"the scores {scores.type} do not fit {count} boxes and {options.num_classes} classes",
    )
    require(0 < options.nms_iou_threshold <= 1, "nms_iou_threshold must be in (0, 1]")
    counts = (options.num_classes, options.max_classes_per_detection, options.detections_per_class)
    require(min(counts) > 0, "the counts of classes and of detections must be positive")
    slots = options.max_detections * options.max_classes_per_detection
    return [(1, slots, 4), (1, slots), (1, slots), (1,)]
