"""The public face of a module."""

from __future__ import annotations

import functools
import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from numpy.typing import ArrayLike

from onetui.formats import read_module, write_module
from onetui.ir import Module
from onetui.ir.shapes import pinned
from onetui.ir.text import to_text
from onetui.passes import history
from onetui.passes.catalogue import Passes, resolve
from onetui.runtime import feeds
from onetui.runtime.context import Context
from onetui.runtime.plan import execute
from onetui.runtime.problems import problems
from onetui.runtime.run import Run


class Model:
    """A model. It never changes: optimizing gives a new one."""

    def __init__(self, module: Module) -> None:
        self.module = module

    def text(self, *, weights: bool = False) -> str:
        """The IR, with a comment on each op that is invalid or cannot run."""
        return to_text(self.module, weights=weights, notes=problems(self.module))

    def run(self, inputs: Mapping[str, ArrayLike] | None = None) -> Run:
        """Runs on one thread and keeps every tensor. Inputs that are not given are seeded."""
        graph = self.module.main
        return Run(graph, execute(graph, feeds.complete(graph, inputs or {}), Context()))

    def optimize(
        self, passes: Passes = "O1", inputs: Mapping[str, ArrayLike] | None = None
    ) -> History:
        """Repeats a preset, a pass, a rule or a list of them until none fires.

        Verdicts are computed on `inputs` when they are first asked for.
        """
        arrays = feeds.complete(self.module.main, inputs) if inputs else ()
        return History(self.module, resolve(passes), arrays)

    def save(self, path: str | os.PathLike[str]) -> None:
        """The suffix picks the format. A failure leaves an existing file whole."""
        write_module(self.module, Path(path))


class History(history.History):
    """What `optimize` did: `steps`, one for each rewrite, and the `model` that came of them."""

    @functools.cached_property
    def model(self) -> Model:
        return Model(self.module)


def load(path: str | os.PathLike[str], shapes: Mapping[str, Sequence[int]] | None = None) -> Model:
    """Opens a model. `shapes` pins the shapes of inputs, by name."""
    module = read_module(Path(path))
    return Model(pinned(module, shapes) if shapes else module)
