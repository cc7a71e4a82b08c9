"""What each target accepts."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

from onetui.formats.c_array import is_c_array
from onetui.ir import Error
from onetui.ir.errors import did_you_mean
from onetui.passes.targets.ethos_u import ETHOS_U
from onetui.passes.targets.flatbuffer import Circle, Recipe
from onetui.passes.targets.litert import LiteRt
from onetui.passes.targets.micro import TfliteMicro
from onetui.passes.targets.onnx import Onnx
from onetui.passes.targets.target import Target

LITERT, MICRO, CIRCLE, ONNX = LiteRt(), TfliteMicro(), Circle(), Onnx()
_BY_SUFFIX = {".tflite": LITERT, ".circle": CIRCLE, ".recipe": Recipe(), ".onnx": ONNX}
# What --target can name. Each of them runs .tflite files.
DEVICES: Mapping[str, Target] = {"litert": LITERT, "tflite-micro": MICRO, **ETHOS_U}


def find_target(name: str) -> Target:
    if name not in DEVICES:
        hint = did_you_mean(name, DEVICES) or f"; choose from {', '.join(DEVICES)}"
        raise Error(f"there is no target {name}{hint}")
    return DEVICES[name]


def target_of(path: Path, device: Target | None = None) -> Target:
    """Returns the target that a file of this name is meant for. `device` is the user's --target."""
    if is_c_array(path):
        return device or MICRO
    target = _BY_SUFFIX.get(path.suffix.lower(), Target())
    return device if device and target is LITERT else target
