"""The result of running a model."""

from __future__ import annotations

from collections.abc import Mapping

from numpy.typing import ArrayLike

from onetui.ir import Array, Module
from onetui.runtime.arithmetic import REFERENCE, Arithmetic
from onetui.runtime.context import Context
from onetui.runtime.inputs import complete_inputs
from onetui.runtime.memory.places import Frame
from onetui.runtime.plan import execute


class Run:
    """Every tensor of one run. Quantized tensors are their stored integers."""

    def __init__(
        self,
        module: Module,
        inputs: Mapping[str, ArrayLike],
        after: Run | None,
        arithmetic: Arithmetic = REFERENCE,
    ) -> None:
        graph = module.main
        aliases = module.input_aliases
        context = Context(arithmetic=arithmetic)
        if after is not None:
            context.state.update(after._frame.context.state)
            for key in inputs:  # a variable that is given a value starts from it
                context.forget(module.find_input(key))
        self._module = module
        self._frame: Frame = execute(graph, complete_inputs(graph, inputs, aliases), context)
        self._outputs: list[Array] | None = None

    @property
    def outputs(self) -> list[Array]:
        """The outputs in the model's order. They are copies, so they do not keep the run alive."""
        if self._outputs is None:
            self._outputs = [self._frame[value.id].copy() for value in self._module.main.outputs]
        return self._outputs

    def __getitem__(self, tensor: str) -> Array:
        """A read-only view of any tensor, by its name in the file or a signature, or as `"%12"`."""
        value = self._module.find_tensor(tensor)
        array = (value.array if value.is_fixed else self._frame[value.id]).view()
        array.flags.writeable = False
        return array
