"""The memory that a graph's activations need in a runtime that frees each after its last use.

Weights, variables, kernels' scratch and the tensors inside subgraphs are not counted, and no op
works in place.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from onetui.ir import Graph, Value
from onetui.passes.arena.packing import first_fit, live_bytes
from onetui.passes.arena.sizes import aligned


class Buffer(NamedTuple):
    value: Value
    bytes: int
    first: int  # the ops during which it is live, by their places in the graph
    last: int


@dataclass(frozen=True)
class Activations:
    buffers: list[Buffer]
    live: list[int]  # bytes, while each op runs

    @staticmethod
    def of(graph: Graph, size: Callable[[Value], int]) -> Activations:
        """Finds each activation's lifetime. Values computed from constants count as weights."""
        first = {value.id: 0 for value in graph.inputs}
        last = dict(first)
        for place, node in enumerate(graph.nodes):
            read = [value.id for value in node.operands if value.id in first]
            last.update(dict.fromkeys(read, place))
            if read or not node.is_pure or any(value.variable for value in node.operands):
                for value in node.outputs:
                    first[value.id] = last[value.id] = place
        end = max(len(graph.nodes) - 1, 0)
        last.update({value.id: end for value in graph.outputs})
        values = (graph.values[id] for id in first)
        buffers = [Buffer(v, size(v), first[v.id], last[v.id]) for v in values if not v.variable]
        return Activations(buffers, live_bytes(buffers, end + 1))

    @property
    def peak(self) -> int:
        return max(self.live)

    @property
    def peak_place(self) -> int:
        return self.live.index(self.peak)

    @functools.cached_property
    def offsets(self) -> list[int]:
        """Each buffer's place in one arena: the largest first, each in the lowest gap that fits."""
        padded = [buffer._replace(bytes=aligned(buffer.bytes)) for buffer in self.buffers]
        return first_fit(padded, sorted(range(len(padded)), key=lambda i: -padded[i].bytes))

    @property
    def arena(self) -> int:
        pairs = zip(self.offsets, self.buffers, strict=True)
        return max((offset + buffer.bytes for offset, buffer in pairs), default=0)
