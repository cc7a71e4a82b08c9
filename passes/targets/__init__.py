"""What each target accepts."""

from __future__ import annotations

from pathlib import Path

from onetui.passes.targets.flatbuffer import Circle, Recipe
from onetui.passes.targets.litert import LiteRt
from onetui.passes.targets.onnx import Onnx
from onetui.passes.targets.target import Target

LITERT, CIRCLE, ONNX = LiteRt(), Circle(), Onnx()
_BY_SUFFIX = {".tflite": LITERT, ".circle": CIRCLE, ".recipe": Recipe(), ".onnx": ONNX}


def target_of(path: Path) -> Target:
    """Returns the target that a file of this name is meant for."""
    return _BY_SUFFIX.get(path.suffix.lower(), Target())
