"""Horizontal positions. Slots are joined into straight columns, which then move as a whole."""

from __future__ import annotations

import bisect
import graphlib
import itertools
import statistics
from collections.abc import Sequence

from onetui.graph.layers import Layers

_GAP = 1  # empty cells between neighbours
_ROUNDS = 3


def centres(layers: Layers, extents: Sequence[tuple[int, int]]) -> list[int]:
    """Returns each slot's x. `extents` has the cells that it needs on the left and the right."""
    column = _columns(layers)
    lefts: dict[int, dict[int, int]] = {each: {} for each in column}  # the least distances
    rights: dict[int, dict[int, int]] = {each: {} for each in column}
    for row in layers.rows:
        for a, b in itertools.pairwise(row):
            left, right = column[a], column[b]
            distance = max(extents[a][1] + 1 + _GAP + extents[b][0], lefts[right].get(left, 0))
            lefts[right][left] = rights[left][right] = distance
    linked: dict[int, list[int]] = {each: [] for each in column}
    for top, bottoms in enumerate(layers.below):
        for bottom in bottoms:
            if column[top] != column[bottom]:
                linked[column[top]].append(column[bottom])
                linked[column[bottom]].append(column[top])

    order = list(graphlib.TopologicalSorter(lefts).static_order())
    x: dict[int, int] = {}
    for each in order:
        x[each] = max((x[left] + distance for left, distance in lefts[each].items()), default=0)
    for each in (order[::-1] + order) * _ROUNDS:
        if linked[each]:
            wanted = statistics.median_low(x[other] for other in linked[each])
            wanted = max([wanted, *(x[left] + d for left, d in lefts[each].items())])
            x[each] = min([wanted, *(x[right] - d for right, d in rights[each].items())])
    start = min(
        (x[each] - left for each, (left, _) in zip(column, extents, strict=True)), default=0
    )
    return [x[each] - start for each in column]


def _columns(layers: Layers) -> list[int]:
    """Returns for each slot the topmost slot of its column. Columns never cross."""
    rank, boxes = layers.rank, layers.boxes
    height = _boxes_on_longest_path(layers, layers.rows, layers.above)
    depth = _boxes_on_longest_path(layers, layers.rows[::-1], layers.below)

    def priority(pair: tuple[int, int]) -> tuple[int, int, float]:
        """Long lines are straightened first, then the main path, then the middle of a fan."""
        top, bottom = pair
        passing = (top >= boxes) + (bottom >= boxes)
        return (1, 2, 0)[passing], -height[top] - depth[bottom], off_centre[pair]

    column = list(range(len(rank)))
    for row in layers.rows:
        off_centre = {(top, bottom): 0.0 for top in row for bottom in layers.below[top]}
        for top in row:
            for index, bottom in enumerate(fan := sorted(layers.below[top], key=rank.__getitem__)):
                off_centre[top, bottom] += abs(index - (len(fan) - 1) / 2)
        for bottom in {bottom for _, bottom in off_centre}:
            for index, top in enumerate(fan := sorted(layers.above[bottom], key=rank.__getitem__)):
                off_centre[top, bottom] += abs(index - (len(fan) - 1) / 2)
        joined = [(-1, -1), (len(rank), len(rank))]  # as ranks, from left to right
        for top, bottom in sorted(off_centre, key=priority):
            at = bisect.bisect_left(joined, ranks := (rank[top], rank[bottom]))
            if all(a < b < c for a, b, c in zip(joined[at - 1], ranks, joined[at], strict=True)):
                joined.insert(at, ranks)
                column[bottom] = column[top]
    return column


def _boxes_on_longest_path(
    layers: Layers, rows: Sequence[list[int]], before: Sequence[list[int]]
) -> list[int]:
    counts = [0] * len(layers.rank)
    for slot in itertools.chain.from_iterable(rows):
        counts[slot] = max(map(counts.__getitem__, before[slot]), default=0) + (slot < layers.boxes)
    return counts
