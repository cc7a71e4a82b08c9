"""A layered layout on a grid of character cells, from top to bottom."""

from __future__ import annotations

import functools
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

from onetui.graph.columns import centres
from onetui.graph.layers import Hop, Layers, Link
from onetui.graph.routing import PORT_SPACING, Wire, assign_tracks, ports

Point: TypeAlias = tuple[int, int]

_CORNER = 2  # cells between a box's corner and its first port
_LABEL_OFFSET = 2  # from its line


class Frame(NamedTuple):
    """The cells of a box, with its border."""

    x: int
    y: int
    width: int
    height: int

    @property
    def centre(self) -> int:
        return self.x + self.width // 2


class Route(NamedTuple):
    """A link's lines. One starts on the source's border, and each ends on a target's."""

    paths: list[list[Point]]
    label: Point | None  # None if there is no room


class Layout(NamedTuple):
    width: int
    height: int
    frames: list[Frame]
    routes: list[Route]


@functools.lru_cache(64)  # a model repeats its blocks
def lay_out(sizes: tuple[tuple[int, int], ...], links: tuple[Link, ...]) -> Layout:
    """Places boxes of at least these widths and heights. Links must lead to later boxes."""
    return _Placer(sizes, links).layout()


class _Placer:
    def __init__(self, sizes: Sequence[tuple[int, int]], links: Sequence[Link]) -> None:
        self.links = links
        self.layers = layers = Layers(len(sizes), links)
        self.heights = [height for _, height in sizes]
        leaving = Counter(link.source for link in links)
        self.halves = [0] * len(layers.layer_of)  # cells on each side of a slot's centre
        for box, (width, _) in enumerate(sizes):
            count = max(leaving[box], len(layers.above[box]))
            self.halves[box] = max(width, (count - 1) * PORT_SPACING + 1 + 2 * _CORNER) // 2
        extents = [(half, half) for half in self.halves]
        for source, _, label_width in links:
            if leaving[source] == 1:
                half = self.halves[source]
                extents[source] = half, max(half, _LABEL_OFFSET + label_width - 1)
        self.x = centres(layers, extents)
        self.frames: dict[int, Frame] = {}
        self.paths: list[list[list[Point]]] = [[] for _ in links]
        self.labels: dict[int, Point] = {}
        self.passing: dict[int, list[Point]] = {}  # the unfinished path in each slot without a box

    def layout(self) -> Layout:
        y = bottom = 0
        for row, hops in zip(self.layers.rows, self.layers.hops, strict=True):
            for box in (slot for slot in row if slot < self.layers.boxes):
                half = self.halves[box]
                self.frames[box] = Frame(self.x[box] - half, y, 2 * half + 1, self.heights[box])
                bottom = max(bottom, y + self.heights[box])
            wires = self._wires(hops)
            first_track = bottom + 1  # after a row for the labels
            y = first_track + assign_tracks(wires)
            self._place_labels(row, hops, wires)
            for hop, wire in zip(hops, wires, strict=True):
                self._extend_paths(hop, wire, first_track, y)
        frames = [self.frames[box] for box in range(self.layers.boxes)]
        ends = [frame.x + frame.width for frame in frames]
        ends += (x + self.links[link].label_width for link, (x, _) in self.labels.items())
        ends += (x + 1 for paths in self.paths for path in paths for x, _ in path)
        routes = [Route(paths, self.labels.get(link)) for link, paths in enumerate(self.paths)]
        return Layout(max(ends, default=0), bottom, frames, routes)

    def _wires(self, hops: Sequence[Hop]) -> list[Wire]:
        """Chooses ports that are as near as possible to the other end of their line."""
        x = self.x
        wires = [Wire(x[hop.top], [x[slot] for slot in hop.bottoms]) for hop in hops]
        leaving: defaultdict[int, list[Wire]] = defaultdict(list)
        arriving: defaultdict[int, list[tuple[Wire, int]]] = defaultdict(list)
        for hop, wire in zip(hops, wires, strict=True):
            leaving[hop.top].append(wire)
            for index, slot in enumerate(hop.bottoms):
                if slot < self.layers.boxes:
                    arriving[slot].append((wire, index))
        for box, own in leaving.items():
            if len(own) > 1:
                own.sort(key=lambda wire: min(wire.bottoms))
                found = self._ports(box, [min(wire.bottoms) for wire in own])
                for wire, port in zip(own, found, strict=True):
                    wire.top = port
        for box, ends in arriving.items():
            ends.sort(key=lambda end: end[0].top)
            wanted = [wire.top for wire, _ in ends]
            if len(ends) == 1 and abs(wanted[0] - x[box]) > self.halves[box] - _CORNER:
                continue  # it must bend anyway, and looks best in the middle
            for (wire, index), port in zip(ends, self._ports(box, wanted), strict=True):
                wire.bottoms[index] = port
        return wires

    def _ports(self, box: int, wanted: Sequence[int]) -> list[int]:
        reach = self.halves[box] - _CORNER
        return ports(wanted, self.x[box] - reach, self.x[box] + reach)

    def _place_labels(self, row: Sequence[int], hops: Sequence[Hop], wires: Sequence[Wire]) -> None:
        starts = sorted(zip((wire.top for wire in wires), hops, strict=True), reverse=True)
        limit = float("inf")
        for x, hop in starts:
            if hop.top < self.layers.boxes:
                if (beside := self.layers.rank[hop.top] + 1) < len(row):
                    limit = min(limit, self.x[row[beside]] - self.halves[row[beside]])
                if x + _LABEL_OFFSET + self.links[hop.link].label_width < limit:
                    frame = self.frames[hop.top]
                    self.labels[hop.link] = x + _LABEL_OFFSET, frame.y + frame.height
            limit = x

    def _extend_paths(self, hop: Hop, wire: Wire, first_track: int, end: int) -> None:
        if hop.top < self.layers.boxes:
            frame = self.frames[hop.top]
            trunk = [(wire.top, frame.y + frame.height - 1)]
        else:
            trunk = self.passing.pop(hop.top)
        detour = [(x, first_track + track) for x, track in wire.corners]
        for slot, x in zip(hop.bottoms, wire.bottoms, strict=True):
            # The last goes on, if any does. The others branch off just above the tracks.
            path = trunk if slot == hop.bottoms[-1] else [(wire.top, first_track - 1)]
            path += detour
            if wire.track is not None and x != wire.x:
                path += (wire.x, first_track + wire.track), (x, first_track + wire.track)
            if slot < self.layers.boxes:
                self.paths[hop.link].append([*path, (x, end)])
            else:
                self.passing[slot] = path
