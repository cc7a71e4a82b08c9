"""How to read a model's outputs. It comes from `--outputs`, from the model's file, or from both."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from onetui.ir import Error

_FRACTION = r"0?\.\d+|[01](\.0*)?", "a number from 0 to 1"
_COUNT = r"[1-9]\d{0,5}", "a positive integer"
_OUTPUT = r".+", "an output's name or position"


def _one_of(*words: str) -> tuple[str, str]:
    return "|".join(words), f"{', '.join(words[:-1])} or {words[-1]}"


_ACTIVATION = _one_of("sigmoid", "softmax", "none")
_BACKGROUND = _one_of("first", "last", "none")
_CHANNELS = _one_of("first", "last")
_UNITS = _one_of("normalized", "pixels")
# For each kind, its options: the pattern of a value, and that pattern in words.
OPTIONS: Mapping[str, Mapping[str, tuple[str, str]]] = {
    "classes": {"output": _OUTPUT},
    "boxes": {
        "output": _OUTPUT,
        "scores": _OUTPUT,
        "ids": _OUTPUT,
        "count": _OUTPUT,
        "layout": _one_of("xyxy", "yxyx", "xxyy", "xywh", "yxhw", "cxcywh", "cycxhw"),
        "units": _UNITS,
        "channels": _CHANNELS,
        "columns": _one_of("scores", "objectness", "id"),
        "classes": _COUNT,
        "points": _COUNT,
        "strides": (r"[1-9]\d{0,3}(/[1-9]\d{0,3})*", "numbers such as 8/16/32"),
        "activation": _ACTIVATION,
        "background": _BACKGROUND,
        "threshold": _FRACTION,
        "iou": _FRACTION,
    },
    "masks": {
        "output": _OUTPUT,
        "channels": _CHANNELS,
        "activation": _one_of("sigmoid", "none"),
        "background": _BACKGROUND,
        "threshold": _FRACTION,
    },
    "keypoints": {
        "output": _OUTPUT,
        "layout": _one_of("xy", "yx", "xys", "yxs", "xyz", "xyzs", "heatmaps"),
        "units": _UNITS,
        "channels": _CHANNELS,
        "activation": _one_of("sigmoid", "none"),
        "threshold": _FRACTION,
    },
    "tokens": {
        "output": _OUTPUT,
        "position": (r"-?\d{1,9}", "an integer"),
        "activation": _one_of("softmax", "none"),
    },
    "raw": {},
}
TENSOR_OPTIONS = ("output", "scores", "ids", "count")
PRESETS = {
    "yolov5": "boxes,layout=cxcywh,channels=last,columns=objectness,threshold=0.25",
    "yolov8": "boxes,layout=cxcywh,channels=first,columns=scores,threshold=0.25",
    "yolox": "boxes,layout=cxcywh,channels=last,columns=objectness,strides=8/16/32,units=pixels",
    "detr": "boxes,layout=cxcywh,units=normalized,activation=softmax,background=last,iou=1",
    "movenet": "keypoints,layout=yxs,units=normalized",
}


@dataclass(frozen=True)
class OutputSpec:
    """A kind of output with its options, written as `boxes,layout=xyxy,threshold=0.3`."""

    kind: str
    options: Mapping[str, str] = field(default_factory=dict)

    def __str__(self) -> str:
        return ",".join([self.kind, *(f"{key}={value}" for key, value in self.options.items())])

    @staticmethod
    def parse(text: str) -> OutputSpec:
        kind, *terms = (term.strip() for term in text.split(","))
        if kind in PRESETS:
            return OutputSpec.parse(",".join([PRESETS[kind], *terms]))
        if kind not in OPTIONS:
            raise Error(
                f"--outputs starts with one of {', '.join([*OPTIONS, *PRESETS])}; not {kind}"
            )
        options = {}
        for term in terms:
            key, _, value = term.partition("=")
            if key not in OPTIONS[kind]:
                known = ", ".join(OPTIONS[kind]) or "none"
                raise Error(f"--outputs {kind} has no option {key}; it has {known}")
            pattern, expected = OPTIONS[kind][key]
            if not re.fullmatch(pattern, value):
                raise Error(f"in --outputs, {key} takes {expected}; not {value or 'nothing'}")
            options[key] = value
        return OutputSpec(kind, options)

    def updated(self, **options: object) -> OutputSpec:
        return OutputSpec(self.kind, {**self.options, **{k: str(v) for k, v in options.items()}})
