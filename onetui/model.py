"""The public face of a module."""

from __future__ import annotations

import functools
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from numpy.typing import ArrayLike

from onetui.formats import read_module, write_module
from onetui.ir import Error, Module
from onetui.ir.shapes import with_fixed_shapes
from onetui.ir.text import to_text
from onetui.passes.catalogue import Passes, resolve
from onetui.passes.engine import history
from onetui.runtime.fallback import refuse_reference
from onetui.runtime.inputs import complete_inputs
from onetui.runtime.problems import problems
from onetui.runtime.run import Run
from onetui.runtime.threads import using_threads


class Model:
    """A model. It never changes: optimizing gives a new one."""

    def __init__(self, module: Module) -> None:
        self.module = module
        self._entered = functools.cache(module.entered)

    def text(self, *, weights: bool = False) -> str:
        """The IR, with a comment on each op that is invalid or cannot run."""
        return to_text(self.module, weights=weights, notes=problems(self.module))

    @property
    def signatures(self) -> tuple[str, ...]:
        """The names of its entry points, in the file's order."""
        return tuple(signature.key for signature in self.module.signatures)

    def run(
        self,
        inputs: Mapping[str, ArrayLike] | None = None,
        *,
        signature: str | None = None,
        after: Run | None = None,
        fallback: bool = True,
        threads: int | None = None,
    ) -> Run:
        """Runs and keeps every tensor. Inputs that are not given are seeded.

        Variables start afresh, or as the earlier run `after` left them. Without `fallback`, an op
        that only ONNX's reference evaluator can run is an error. It uses one thread, unless
        `threads` lets large ops use more; the results have the same bits.
        """
        module = self.module if signature is None else self._entered(signature)
        if not fallback:
            refuse_reference(module)
        if threads is None:
            return Run(module, inputs or {}, after)
        with using_threads(threads):
            return Run(module, inputs or {}, after)

    def __call__(self, *arrays: ArrayLike, **named: ArrayLike) -> Any:
        """The model as a function of all its inputs. Several outputs come as a tuple."""
        inputs = self.module.main.inputs
        given = {f"%{value.id}": array for value, array in zip(inputs, arrays, strict=False)}
        given |= {f"%{self.module.find_input(k).id}": a for k, a in named.items()}
        if not len(arrays) + len(named) == len(given) == len(inputs):
            raise Error(f"the model takes {', '.join(value.label for value in inputs)}, once each")
        outputs = self.run(given).outputs
        return outputs[0] if len(outputs) == 1 else tuple(outputs)

    def optimize(
        self, passes: Passes = "O1", inputs: Mapping[str, ArrayLike] | None = None
    ) -> History:
        """Repeats a preset, a pass, a rule or a list of them until none fires.

        Verdicts are computed on `inputs` when they are first asked for.
        """
        module = self.module
        arrays = complete_inputs(module.main, inputs, module.input_aliases) if inputs else ()
        return History(module, resolve(passes), arrays)

    def save(self, path: str | os.PathLike[str], *, weights: bool = True) -> None:
        """The suffix picks the format. A failure leaves an existing file whole.

        Without `weights`, a recipe gets Gaussian fillers in their place.
        """
        write_module(self.module, Path(path), weights=weights)


class History(history.RewriteHistory):
    """What `optimize` did: `steps`, one for each rewrite, and the `model` that came of them."""

    @functools.cached_property
    def model(self) -> Model:
        return Model(self.module)


def load(
    path: str | os.PathLike[str],
    shapes: Mapping[str, Sequence[int]] | None = None,
    signature: str | None = None,
) -> Model:
    """Opens a model. `signature` picks the entry point, and `shapes` pins its inputs' shapes."""
    module = read_module(Path(path))
    if signature is not None:
        module = module.entered(signature)
    return Model(with_fixed_shapes(module, shapes) if shapes else module)
