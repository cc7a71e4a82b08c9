"""What Ultralytics' exporter records about a YOLO model."""

from __future__ import annotations

import ast
import json
from typing import Any, NamedTuple

from onetui.formats.images import Normalization
from onetui.formats.tflite import archive
from onetui.ir import Module

_LONGEST_ENTRY = 1 << 20  # bytes


class Export(NamedTuple):
    task: str  # such as "detect" or "pose"
    names: list[str]
    keypoints: int  # for each box
    is_suppressed: bool  # whether the model itself has picked the best boxes


def export_of(module: Module) -> Export | None:
    """Returns None if the model has no such metadata, or if it is damaged."""
    try:
        fields = _fields(module)
        names = {int(number): str(name) for number, name in fields["names"].items()}
        points, numbers_each = fields.get("kpt_shape") or (0, 0)
        export = Export(
            task=str(fields.get("task", "")),
            names=[names[number] for number in range(len(names))],
            keypoints=int(points) if numbers_each == 3 and 0 < points < 10_000 else 0,
            is_suppressed=bool(fields.get("end2end") or fields.get("args", {}).get("nms")),
        )
    except (
        ValueError,
        SyntaxError,
        LookupError,
        TypeError,
        AttributeError,
        RecursionError,
        MemoryError,
        OverflowError,
    ):
        return None
    return export if export.names else None


def normalization(module: Module) -> Normalization | None:
    """These models all take pixels from 0 to 1."""
    export = export_of(module)
    return Normalization.onto(0, 1) if export and export.task else None


def _fields(module: Module) -> Any:
    """ONNX metadata holds each field as a Python literal. A TFLite file packs them as JSON."""
    entries = dict(module.metadata)
    if "names" not in entries:
        return json.loads(archive.packed_files(module)["metadata.json"])
    literals = (key for key in ("names", "kpt_shape", "end2end", "args") if key in entries)
    fields = {key: ast.literal_eval(entries[key][:_LONGEST_ENTRY].decode()) for key in literals}
    return fields | {"task": entries.get("task", b"").decode()}
