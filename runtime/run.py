"""The result of running a model."""

from __future__ import annotations

import functools

from onetui.ir import Array, Graph
from onetui.ir.lookup import find_value
from onetui.runtime.plan import Frame


class Run:
    """Every tensor of one run. Quantized tensors are their stored integers."""

    def __init__(self, graph: Graph, frame: Frame) -> None:
        self._graph, self._frame = graph, frame

    @functools.cached_property
    def outputs(self) -> list[Array]:
        """In the model's order. They are copies, so keeping them does not keep the whole run."""
        return [self._frame[value.id].copy() for value in self._graph.outputs]

    def __getitem__(self, tensor: str) -> Array:
        """A read-only view of any tensor, by its name in the file or as `"%12"`."""
        value = find_value(self._graph.values.values(), tensor, "tensor")
        array = (value.array if value.constant else self._frame[value.id]).view()
        array.flags.writeable = False
        return array
