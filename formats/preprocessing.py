"""What the readers of images, audio and text have in common."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from onetui.formats.images import PixelRange
from onetui.ir import Array, Module, Value
from onetui.ir.limits import require_memory
from onetui.ir.quantization import quantize


@dataclass(frozen=True)
class Preprocessing:
    """What is known about a model's data, beyond what its file says."""

    pixels: PixelRange | None = None
    tokenizer: Path | None = None
    sample_rate: int | None = None
    folder: Path | None = None  # the model's, which may hold configuration files


class Filled(NamedTuple):
    value: Value
    array: Array
    how: str = ""
    tokens: int | None = None  # how many token ids it holds before any padding


def is_named(module: Module, input: Value, pattern: str) -> bool:
    """Whether the pattern matches whole words of the input's name in the file or in a signature.

    Words are compared in lower case, with `_` between them.
    """
    aliases = (name for name, value in module.input_aliases.items() if value.id == input.id)
    for name in (input.name, *aliases):
        words = re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+", name)
        if re.search(f"(^|_)({pattern})(_|$)", "_".join(words).lower()):
            return True
    return False


def broadcast(input: Value, real: Array | float, dims: tuple[int, ...], how: str) -> Filled:
    """Repeats real values to fill an input of these dimensions."""
    require_memory(32 * int(np.prod(dims, dtype=object)), f"the input {input.label}")
    return Filled(input, quantize(input.type, np.broadcast_to(real, dims).copy()), how)
