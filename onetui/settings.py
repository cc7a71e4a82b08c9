"""What the user asked for: the flags that the screen and the commands share."""

from __future__ import annotations

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from onetui.runtime.tracing.cache import TensorCache


@dataclass(frozen=True)
class Bookmark:
    """Where the user is, in terms that mostly survive a change to the model."""

    whole_pass: str | None = None  # its name, if the diff is that of a pass
    graph: int = 0
    callers: tuple[tuple[int, ...], ...] = ()  # each a graph, an iteration and its caller's result
    row: str = "op"  # or "input" or "output"
    tensor: str | None = None  # the row's first, such as %12
    name: str = ""
    column: int = 0
    ops_before: int = 0
    ops_run: int = 0


@dataclass(frozen=True)
class Settings:
    model: Path
    inputs: tuple[str, ...] = ()  # each [NAME=]FILE
    shapes: Mapping[str, tuple[int, ...]] = field(default_factory=dict)
    passes: tuple[str, ...] = ("O1",)
    signature: str | None = None
    labels: Path | None = None
    pixels: str | None = None  # the range that pictures are scaled to
    plugins: tuple[Path, ...] = ()
    branches: tuple[str, ...] = ()  # see pipeline.Branch
    step: int | None = None  # how many rewrites to take
    memory: int | None = None  # bytes for kept tensors and the history's weights
    breakpoints: tuple[str, ...] = ()  # see debugging/breakpoints.py
    other: Path | None = None  # a second model to compare with
    against: str | None = None  # or else a run time's name, or dumped tensors
    arithmetic: str = "reference"  # whose rounding the quantized kernels follow
    threads: int = 1
    watch: bool = False  # reload when the model or a plug-in changes
    bookmark: Bookmark | None = None

    @property
    def compares(self) -> bool:
        return bool(self.other or self.against)

    @property
    def runs_passes(self) -> bool:
        return bool(self.passes or self.plugins or self.branches)

    def new_cache(self) -> TensorCache:
        return TensorCache(self.memory, self.arithmetic)

    def command(self) -> str:
        """The command line that asks for the same."""
        return shlex.join(["onetui", *self.arguments()])

    def arguments(self) -> list[str]:
        shapes = [f"{name}={'x'.join(map(str, dims))}" for name, dims in self.shapes.items()]
        flags: dict[str, Sequence[object]] = {
            "--input": self.inputs,
            "--shape": shapes,
            "--passes": [None if self.passes == ("O1",) else ",".join(self.passes)],
            "--signature": [self.signature],
            "--labels": [self.labels],
            "--range": [self.pixels],
            "--plugin": self.plugins,
            "--branch": self.branches,
            "--step": [self.step],
            "--break-on": self.breakpoints,
            "--against": [self.against],
            "--arithmetic": [None if self.arithmetic == "reference" else self.arithmetic],
            "--threads": [self.threads if self.threads > 1 else None],
        }
        pairs = ((flag, v) for flag, values in flags.items() for v in values if v is not None)
        models = map(str, filter(None, (self.model, self.other)))
        return [*models, *(str(word) for pair in pairs for word in pair), *["--watch"] * self.watch]
