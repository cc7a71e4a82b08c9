"""Some boxes of a graph with their edges, laid out. Both the TUI and the report draw these."""

from __future__ import annotations

import bisect
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from rich.cells import cell_len

from onetui import wording
from onetui.graph.boxes import Box, Boxes
from onetui.graph.colouring import Colouring, Reading
from onetui.graph.layers import Link
from onetui.graph.layout import Layout, lay_out
from onetui.ir import Value

_MOST_NAMED = 3  # of the boxes elsewhere that lead to one box; more are counted
_LONGEST_LABEL = 30
_PADDING = 2  # the border and a space


class Edge(NamedTuple):
    source: int
    targets: tuple[int, ...]
    label: str


@dataclass(frozen=True)
class Drawing:
    boxes: list[Box]  # every edge leads to a later one
    edges: list[Edge]
    readings: list[dict[str, Reading]]  # of each box, by the name of the colouring
    layout: Layout

    def index_at(self, position: int) -> int | None:
        """Returns the box that has the op, input or output at a position, if it is drawn."""
        own = ((index, box) for index, box in enumerate(self.boxes) if box.kind != "elsewhere")
        return next((index for index, box in own if position in box.positions), None)


def drawing(
    boxes: Boxes,
    shown: Sequence[Box],
    colourings: Mapping[str, Colouring[Any]],
    *,
    reading_lines: int,
) -> Drawing:
    """Lays out boxes that follow one another. One with a reading grows by `reading_lines`."""
    every, edges = _connected(boxes, shown)
    sizes, readings = [], []
    for box in every:
        keys = boxes.keys_in(box)
        own = {mode: found for mode, each in colourings.items() if (found := each.read(keys))}
        heading = f"{box.mark} {box.title} {box.detail}".strip()
        width = max(map(cell_len, (heading, box.change, *(each.text for each in own.values()))))
        sizes.append((width + 2 * _PADDING, 3 + bool(box.change) + (reading_lines if own else 0)))
        readings.append(own)
    links = (Link(source, targets, cell_len(label)) for source, targets, label in edges)
    return Drawing(every, edges, readings, lay_out(tuple(sizes), tuple(links)))


def _connected(boxes: Boxes, shown: Sequence[Box]) -> tuple[list[Box], list[Edge]]:
    """Returns the boxes, with stand-ins for those elsewhere, and the edges between them."""
    if not shown:
        return [], []
    starts = [box.positions.start for box in shown]
    start, stop = starts[0], shown[-1].positions.stop
    # Numbers count from the first of `shown`, so the stand-ins above it have negative ones.
    above: dict[Box, int] = {}
    below: list[Box] = []
    targets: defaultdict[tuple[int, int], set[int]] = defaultdict(set)  # by source and value id
    values: dict[int, Value] = {}

    def connect(source: int, value: Value, target: int) -> None:
        values[value.id] = value
        targets[source, value.id].add(target)

    for number, box in enumerate(shown):
        sources = list(boxes.sources(box))
        stand_ins = _stand_ins_above(boxes, {at for _, at in sources if at < start})
        for value, at in sources:
            if at < start:
                connect(above.setdefault(stand_ins[at], -1 - len(above)), value, number)
            else:
                connect(bisect.bisect_right(starts, at) - 1, value, number)
        consumers = boxes.consumers(box) if stop < boxes.positions.stop else ()
        if later := [(value, at) for value, at in consumers if at >= stop]:
            for value, _ in later:
                connect(number, value, len(shown) + len(below))
            below.append(_stand_in(boxes, "↓", {at for _, at in later}))

    parallel: defaultdict[tuple[int, tuple[int, ...]], list[Value]] = defaultdict(list)
    for (source, id), ends in targets.items():
        ordered = tuple(sorted(end + len(above) for end in ends))
        parallel[source + len(above), ordered].append(values[id])
    edges = [Edge(source, ends, _label(carried)) for (source, ends), carried in parallel.items()]
    return [*reversed(above), *shown, *below], edges


def _stand_ins_above(boxes: Boxes, positions: Collection[int]) -> Mapping[int, Box]:
    if len(positions) > _MOST_NAMED:
        return dict.fromkeys(positions, _stand_in(boxes, "↑", positions))
    return {position: _stand_in(boxes, "↑", [position]) for position in positions}


def _stand_in(boxes: Boxes, arrow: str, positions: Collection[int]) -> Box:
    nearest = boxes.at(max(positions) if arrow == "↑" else min(positions))
    others = sum(position not in nearest.positions for position in positions)
    detail = f"and {others:,} more" if others else nearest.detail
    return Box("elsewhere", nearest.positions, f"{arrow} {nearest.title}", detail)


def _label(values: Sequence[Value]) -> str:
    if len(values) > 1:
        return wording.counted(len(values), "tensor")
    return wording.shortened(str(values[0].type), _LONGEST_LABEL)
