"""The order in which a pass visits ops."""

from __future__ import annotations

import heapq
import itertools
from collections.abc import Iterable, Iterator

from onetui.ir import Node
from onetui.passes.engine.working import Key, WorkingGraph


class Agenda:
    """Yields ops in running order, each with whether a rewrite asked for the visit.

    Ops that have left the graph meanwhile are skipped.
    """

    def __init__(self, graph: WorkingGraph, nodes: Iterable[Node]) -> None:
        self._key_of = graph.key_of
        self._planned = sorted(nodes, key=graph.key_of.__getitem__)
        self._again: list[tuple[Key, int, Node]] = []  # a heap
        self._waiting: set[Node] = set()  # an op with many operands is touched by many rewrites
        self._serial = itertools.count()

    def revisit(self, nodes: Iterable[Node]) -> None:
        for node in nodes:
            if node not in self._waiting:
                self._waiting.add(node)
                heapq.heappush(self._again, (self._key_of[node], next(self._serial), node))

    def __iter__(self) -> Iterator[tuple[Node, bool]]:
        for node in self._planned:
            while self._again and node in self._key_of and self._again[0][0] < self._key_of[node]:
                yield from self._next_again()
            if node in self._key_of:
                yield node, False
        while self._again:
            yield from self._next_again()

    def _next_again(self) -> Iterator[tuple[Node, bool]]:
        node = heapq.heappop(self._again)[2]
        self._waiting.remove(node)
        if node in self._key_of:
            yield node, True
