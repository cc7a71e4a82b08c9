"""What the user asked for: the flags that the screen and the commands share."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Settings:
    model: Path
    inputs: tuple[str, ...] = ()  # each [NAME=]FILE
    shapes: Mapping[str, tuple[int, ...]] = field(default_factory=dict)
    passes: tuple[str, ...] = ("O1",)
    signature: str | None = None
    labels: Path | None = None
    pixels: str | None = None  # the range that pictures are scaled to
