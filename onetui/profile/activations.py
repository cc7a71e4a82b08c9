"""The memory that a graph's activations need in a runtime that frees each after its last use.

Weights, variables, kernels' scratch and the tensors inside subgraphs are not counted, and no op
works in place.
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from onetui.ir import Graph, Value

ALIGNMENT = 16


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
        changes = [0] * (end + 2)
        for buffer in buffers:
            changes[buffer.first] += buffer.bytes
            changes[buffer.last + 1] -= buffer.bytes
        return Activations(buffers, list(itertools.accumulate(changes[:-1])))

    @property
    def peak(self) -> int:
        return max(self.live)

    @property
    def peak_place(self) -> int:
        return self.live.index(self.peak)

    @functools.cached_property
    def offsets(self) -> list[int]:
        """Each buffer's place in one arena: the largest first, each in the lowest gap that fits."""
        sizes, firsts, lasts = np.array([b[1:] for b in self.buffers], np.int64).reshape(-1, 3).T
        sizes = -(-sizes // ALIGNMENT) * ALIGNMENT
        offsets = np.full(len(sizes), -1)
        for index in np.argsort(-sizes, kind="stable"):
            overlapping = (offsets >= 0) & (firsts <= lasts[index]) & (lasts >= firsts[index])
            offset = 0
            for start, size in sorted(zip(offsets[overlapping], sizes[overlapping], strict=True)):
                if offset + sizes[index] <= start:
                    break
                offset = max(offset, start + size)
            offsets[index] = offset
        return list(map(int, offsets))

    @property
    def arena(self) -> int:
        pairs = zip(self.offsets, self.buffers, strict=True)
        return max((offset + buffer.bytes for offset, buffer in pairs), default=0)
