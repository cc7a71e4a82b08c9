"""Decides what outputs are: as the user says, as the file says, or by their shapes."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from onetui.formats import ultralytics
from onetui.formats.images import image_axes
from onetui.formats.labels import read_labels
from onetui.formats.preprocessing import is_named
from onetui.formats.tflite import metadata
from onetui.formats.tokens import holds_ids
from onetui.ir import Error, Graph, Module
from onetui.ir.ops.detection import DetectionOptions
from onetui.outputs.images import is_image
from onetui.outputs.spec import TENSOR_OPTIONS, OutputSpec

_POST_PROCESS = "custom.TFLite_Detection_PostProcess"
# What TFLite metadata calls a detector's outputs.
_ROLES = {
    "category": "ids",
    "classes": "ids",
    "score": "scores",
    "scores": "scores",
    "number of detections": "count",
}
_MOST_CLASSES = 1 << 20


@dataclass(frozen=True)
class Meaning:
    spec: OutputSpec
    origin: str  # what says so
    module: Module
    labels_file: Path | None = None
    is_users: bool = False  # whether it comes from --outputs or --labels
    _labels: dict[int | None, list[str]] = field(default_factory=dict, compare=False)

    def labels(self, count: int | None) -> list[str]:
        """Returns the names from --labels or from the model; none if neither has them."""
        if count not in self._labels:
            self._labels[count] = read_labels(self.module, self.labels_file, count)
        return self._labels[count]

    def position(self, output: str) -> int:
        """Returns the position of an output that is given by its name, its id or its position."""
        outputs = self.module.main.outputs
        if output.isdecimal() and all(value.name != output for value in outputs):
            if len(output) > 9 or int(output) >= len(outputs):
                raise Error(f"there is no output {output}; the last is {len(outputs) - 1}")
            return int(output)
        ids, wanted = [value.id for value in outputs], self.module.find_tensor(output)
        if wanted.id not in ids:
            raise Error(f"{output} is not an output of the model")
        return ids.index(wanted.id)

    @functools.cached_property
    def classes(self) -> Sequence[str]:
        """A name for each class, if the model's only output is a classifier's."""
        if self.spec.kind != "classes" or not (count := _class_count(self.module.main)):
            return ()
        return self.labels(count) or [f"class {number}" for number in range(count)]


def find_meaning(module: Module, asked: OutputSpec | None, labels: Path | None) -> Meaning | None:
    """Options that the user gives replace the file's, if both are of one kind."""
    spec, origin = _recognized(module, labels) or (None, "")
    if asked and spec and asked.kind == spec.kind:
        spec = spec.updated(**asked.options)
        origin = f"{origin} and --outputs"
    elif asked:
        spec, origin = asked, "--outputs"
    if spec is None or spec.kind == "raw":
        return None
    meaning = Meaning(spec, origin, module, labels, is_users=bool(asked or labels))
    for key in spec.options.keys() & TENSOR_OPTIONS:
        meaning.position(spec.options[key])  # a wrong name is refused before the model runs
    _ = meaning.classes  # and so is a wrong list of labels
    return meaning


def _recognized(module: Module, labels: Path | None) -> tuple[OutputSpec, str] | None:
    graph = module.main
    if spec := _from_post_process(graph):
        return spec, "the op TFLite_Detection_PostProcess"
    if spec := _from_tflite_metadata(module) or _from_ultralytics(module):
        return spec, "the model's metadata"
    if count := _class_count(graph):
        if not labels and read_labels(module, None, count):
            return OutputSpec("classes"), "the model's labels"
        if labels or _classifies(graph):
            return OutputSpec("classes"), "--labels" if labels else "the outputs' shapes"
    if spec := _boxes_by_name(graph):
        return spec, "the outputs' names"
    if spec := _masks_by_shape(graph) or _tokens_by_shape(module):
        return spec, "the outputs' shapes"
    return None


# What the file says


def _from_post_process(graph: Graph) -> OutputSpec | None:
    ids = [value.id for value in graph.outputs]
    for node in graph.nodes:
        if (
            node.op == _POST_PROCESS
            and len(node.outputs) == 4
            and all(v.id in ids for v in node.outputs)
        ):
            boxes, numbers, scores, count = node.outputs
            try:
                classes = DetectionOptions.of(node).num_classes
            except (Error, ValueError, TypeError, OverflowError):
                return None  # the op reports its damaged options when it runs
            spec = OutputSpec.parse("boxes,layout=yxyx,units=normalized,activation=none,iou=1")
            return spec.updated(
                output=boxes, ids=numbers, scores=scores, count=count, classes=classes
            )
    return None


def _from_tflite_metadata(module: Module) -> OutputSpec | None:
    described = metadata.described_outputs(module)
    values = module.main.outputs
    if module.main.id != module.roots[0].id or len(described) != len(values):
        return None
    pairs = list(zip(values, described, strict=True))
    roles = {_ROLES[output.name]: value for value, output in pairs if output.name in _ROLES}
    for value, output in pairs:
        # Without a class number for each box, the boxes are offsets from anchors.
        if output.box_layout and {"ids", "scores"} <= roles.keys():
            units = "pixels" if output.in_pixels else "normalized"
            spec = OutputSpec("boxes").updated(layout=output.box_layout, units=units, iou=1)
            return spec.updated(output=value, **roles)
        if output.is_image and output.label_files:
            return OutputSpec("masks").updated(output=value)
    return None


def _from_ultralytics(module: Module) -> OutputSpec | None:
    export = ultralytics.export_of(module)
    if export is None or export.task not in ("detect", "segment", "pose"):
        return None
    spec = OutputSpec.parse("yolov8").updated(classes=len(export.names), activation="none")
    if export.is_suppressed:
        spec = spec.updated(layout="xyxy", channels="last", columns="id", iou=1)
    return spec.updated(points=export.keypoints) if export.keypoints else spec


# What shapes and names suggest


def _class_count(graph: Graph) -> int:
    """Returns the length of the only output if it is a vector, and otherwise 0."""
    dims = graph.outputs[0].type.default_dims if len(graph.outputs) == 1 else ()
    count = max(dims, default=0)
    return count if 2 <= count <= _MOST_CLASSES and count == math.prod(dims) else 0


def _takes_an_image(graph: Graph) -> bool:
    return any(map(is_image, graph.inputs[:1]))


def _ends_in(graph: Graph, *words: str) -> bool:
    return any(word in node.op.lower() for node in graph.nodes[-3:] for word in words)


def _classifies(graph: Graph) -> bool:
    return _takes_an_image(graph) or _ends_in(graph, "softmax")


def _boxes_by_name(graph: Graph) -> OutputSpec | None:
    names = {value.name.lower() for value in graph.outputs}
    if not _takes_an_image(graph):
        return None
    if names in ({"boxes", "scores"}, {"boxes", "scores", "labels"}):
        return OutputSpec("boxes")
    return None


def _masks_by_shape(graph: Graph) -> OutputSpec | None:
    """An output of the image's size: probabilities, or many channels that were scaled up to it."""
    if len(graph.outputs) != 1 or not _takes_an_image(graph):
        return None
    image, output = graph.inputs[0].type.default_dims, graph.outputs[0].type.default_dims
    rows, columns, channels = image_axes(graph.inputs[0].type) or (0, 0, None)
    if channels is None or len(output) != len(image):
        return None
    if (output[rows], output[columns]) != (image[rows], image[columns]):
        return None
    if output[channels] == 1:
        is_mask = _ends_in(graph, "logistic", "sigmoid")
    else:
        is_mask = _ends_in(graph, "softmax") or (output[channels] > 4 and _ends_in(graph, "resize"))
    return OutputSpec("masks") if is_mask else None


def _tokens_by_shape(module: Module) -> OutputSpec | None:
    """Token ids in, and logits out, from a model with a key-value cache or with positions."""
    graph = module.main
    ranks = [len(value.type.shape or ()) for value in graph.outputs]
    if ranks.count(3) != 1 or not any(holds_ids(module, value) for value in graph.inputs):
        return None
    logits = graph.outputs[ranks.index(3)]

    def takes(pattern: str) -> bool:
        return any(is_named(module, value, pattern) for value in graph.inputs)

    has_cache = ranks.count(4) >= 2 and "hidden" not in logits.name
    # An encoder has logits too, for masked words or for tags.
    is_decoder = logits.name == "logits" and takes("positions?") and not takes("types?")
    return OutputSpec("tokens").updated(output=logits) if has_cache or is_decoder else None
