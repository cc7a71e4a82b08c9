"""The first steps of a layout: a layer for each box, and an order in which few edges cross."""

from __future__ import annotations

import bisect
import itertools
from collections.abc import Sequence
from typing import NamedTuple

_SWEEPS = 3  # up and down again; further ones seldom remove a crossing


class Link(NamedTuple):
    """An edge from one box to later ones, which share a line for as long as they can."""

    source: int
    targets: tuple[int, ...]
    label_width: int = 0


class Hop(NamedTuple):
    """The part of a link between two neighbouring layers."""

    link: int
    top: int
    bottoms: list[int]


class Layers:
    """Rows of slots. The first `boxes` slots are boxes; in the others, a link passes a layer."""

    def __init__(self, boxes: int, links: Sequence[Link]) -> None:
        self.boxes = boxes
        self.layer_of = _box_layers(boxes, links)
        count = max(self.layer_of, default=-1) + 1
        self.hops: list[list[Hop]] = [[] for _ in range(count)]  # by the layer of their top
        for number, link in enumerate(links):
            self._add_hops(number, link)
        self.above: list[list[int]] = [[] for _ in self.layer_of]
        self.below: list[list[int]] = [[] for _ in self.layer_of]
        for hop in itertools.chain.from_iterable(self.hops):
            self.below[hop.top] += hop.bottoms
            for bottom in hop.bottoms:
                self.above[bottom].append(hop.top)
        self.rows: list[list[int]] = [[] for _ in range(count)]
        self.rank = [0] * len(self.layer_of)  # of each slot in its row
        # Where nothing else decides, lines pass on the left, since labels stand on the right.
        for slot in (*range(boxes, len(self.layer_of)), *range(boxes)):
            self.rank[slot] = len(row := self.rows[self.layer_of[slot]])
            row.append(slot)
        self._reduce_crossings()

    def _add_hops(self, number: int, link: Link) -> None:
        ends: dict[int, list[int]] = {}
        for target in link.targets:
            ends.setdefault(self.layer_of[target], []).append(target)
        top, last = link.source, max(ends)
        for layer in range(self.layer_of[top] + 1, last + 1):
            hop = Hop(number, top, ends.get(layer, []))
            self.hops[layer - 1].append(hop)
            if layer < last:
                hop.bottoms.append(top := len(self.layer_of))
                self.layer_of.append(layer)

    def _reduce_crossings(self) -> None:
        wide = [row for row in self.rows if len(row) > 1]
        self._sweep(wide, self.above)
        fewest, best = self._crossings(wide), self.rank.copy()
        for _ in range(_SWEEPS):
            if not fewest:
                break
            self._sweep(wide[::-1], self.below)
            self._sweep(wide, self.above)
            if (crossings := self._crossings(wide)) < fewest:
                fewest, best = crossings, self.rank.copy()
        self.rank = best
        for row in wide:
            row.sort(key=best.__getitem__)

    def _sweep(self, rows: Sequence[list[int]], neighbours: Sequence[list[int]]) -> None:
        """Sorts each row by the mean rank of its slots' neighbours. A slot with none stays."""
        rank = self.rank

        def barycentre(slot: int) -> float:
            return sum(map(rank.__getitem__, neighbours[slot])) / len(neighbours[slot])

        for row in rows:
            moved = iter(sorted((slot for slot in row if neighbours[slot]), key=barycentre))
            row[:] = [next(moved) if neighbours[slot] else slot for slot in row]
            for index, slot in enumerate(row):
                rank[slot] = index

    def _crossings(self, rows: Sequence[list[int]]) -> int:
        count = 0
        for row in rows:
            seen: list[int] = []
            for slot in row:
                for end in sorted(map(self.rank.__getitem__, self.below[slot])):
                    count += len(seen) - bisect.bisect_right(seen, end)
                    bisect.insort(seen, end)
        return count


def _box_layers(boxes: int, links: Sequence[Link]) -> list[int]:
    """A box lies as high as it can. A side chain that nothing above feeds sinks to its consumer."""
    sources: list[set[int]] = [set() for _ in range(boxes)]
    targets: list[set[int]] = [set() for _ in range(boxes)]
    for link in links:
        targets[link.source].update(link.targets)
        for target in link.targets:
            sources[target].add(link.source)
    layers: list[int] = []
    sinks: list[bool] = []
    for own in sources:
        layers.append(max((layers[source] + 1 for source in own), default=0))
        sinks.append(all(sinks[source] and len(targets[source]) == 1 for source in own))
    for box in reversed(range(boxes)):
        if sinks[box] and targets[box]:
            layers[box] = min(layers[target] for target in targets[box]) - 1
    return layers
