"""The graph after each pass as the page's data: sheets of boxes and edges, already laid out.

A large graph has a sheet for each block, and what is still too large goes on several sheets. That
bounds the size of a layout, so the cost is linear.
"""

from __future__ import annotations

import bisect
import itertools
import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeAlias

from onetui import wording
from onetui.compare.result import Comparison
from onetui.graph import colouring
from onetui.graph.boxes import Box, Boxes
from onetui.graph.changes import Changes
from onetui.graph.colouring import Colouring
from onetui.graph.drawing import drawing
from onetui.hierarchy.outline import Block, outline
from onetui.ir import Error, Module, Node
from onetui.ir.text.literals import printable
from onetui.passes.engine.diff import Diff
from onetui.passes.engine.history import Replay, RewriteHistory, Step
from onetui.passes.engine.working import Key, WorkingGraph, WorkingModule
from onetui.passes.targets.target import Target
from onetui.targets.checking import check
from onetui.targets.fit import Place

# A row's graph; whether it is an input, an op or an output; and its place among those.
RowKey: TypeAlias = tuple[int, tuple[int, Key]]

_FLAT_GRAPH, _FLAT_BLOCK = 100, 24  # ops, up to which nothing inside is folded
_SHEET = 200  # boxes at most


class Drawings:
    def __init__(self, rows: Sequence[RowKey]) -> None:
        self._rows = rows
        self._numbers: dict[str, int] = {}
        self._parts: list[Any] = []

    def data(self, history: RewriteHistory, comparison: Comparison | None) -> dict[str, Any]:
        """A graph is drawn again only after a pass that changes it or its colours."""
        replay = Replay(history.loaded, history.rewrites)
        versions: dict[int, list[dict[str, Any]]] = {}
        plain: set[int] = set()  # graphs whose latest version has neither marks nor colours
        for span in (range(0), *(range(stage.start, stage.end) for stage in history.stages)):
            replay.seek(span.stop)
            steps: dict[int, list[Step]] = {}
            for step in history.steps[span.start : span.stop]:
                steps.setdefault(step.patch.graph, []).append(step)
            is_measured = span.stop in (0, len(history.steps))
            module = history.module if span else history.loaded
            target = history.context.target if is_measured else None
            places = _places(module, target, replay.working) if target else {}
            for graph in replay.working.live_graphs():
                own = steps.get(graph.id, [])
                colours: dict[str, Colouring[Any]] = {}
                if graph.is_main and is_measured:
                    arrays = history.adapted_inputs(history.arrays, span.stop)
                    timed = graph.keys, module.main, arrays, history.context.arithmetic
                    colours["time"] = colouring.by_time(*timed, seconds=0)
                if own:
                    colours["error"] = colouring.by_verdict(graph, ((s, s.verdict) for s in own))
                elif comparison and graph.is_main and not span:
                    pairs, other = comparison.pairs, comparison.b.name
                    colours["error"] = colouring.by_comparison(graph, pairs, other)
                if target and places:
                    colours["placement"] = colouring.by_placement(graph, places, target.name)
                if colours or graph.id not in plain:
                    version = self._version(graph, own, colours) | {"step": span.stop}
                    versions.setdefault(graph.id, []).append(version)
                (plain.discard if colours else plain.add)(graph.id)
        return {"versions": versions, "parts": self._parts}

    def _version(
        self, graph: WorkingGraph, steps: Sequence[Step], colours: Mapping[str, Colouring[Any]]
    ) -> dict[str, Any]:
        changes = Changes(graph, Diff.of((step.patch for step in steps), graph.id))
        root = outline(graph.snapshot()) if len(graph.nodes) > _FLAT_GRAPH else None
        return {
            "legends": {mode: printable(each.legend) for mode, each in colours.items()},
            "sheets": list(self._sheets(graph, changes, colours, root, ())),
        }

    def _sheets(
        self,
        graph: WorkingGraph,
        changes: Changes,
        colours: Mapping[str, Colouring[Any]],
        block: Block | None,
        path: tuple[str, ...],
    ) -> Iterator[int]:
        """Yields the sheets of a block, then those of the blocks that are closed on them."""
        closed = block.children if block and len(block.ops) > _FLAT_BLOCK else ()
        hiding = {position: (each, each.ops) for each in closed for position in each.ops}
        boxes = Boxes(graph, changes, hiding.get)
        within = block.ops if block and path else boxes.positions
        shown = list(boxes.walk(within.start, +1, within))
        count = -(-len(shown) // _SHEET)
        cuts = [len(shown) * number // count for number in range(1, count + 1)]
        for start, stop in itertools.pairwise([0, *cuts]):
            yield self._stored(self._sheet(boxes, shown[start:stop], colours) | {"path": path})
        for each in closed:
            label = wording.shortened(each.title, 40)
            yield from self._sheets(graph, changes, colours, each, (*path, label))

    def _sheet(
        self, boxes: Boxes, shown: Sequence[Box], colours: Mapping[str, Colouring[Any]]
    ) -> dict[str, Any]:
        drawn = drawing(boxes, shown, colours, reading_lines=0)
        described = []
        for box, readings in zip(drawn.boxes, drawn.readings, strict=True):
            nodes = boxes.nodes_in(box) if box.kind == "op" else ()
            optional = {
                "mark": box.mark.strip(),
                "change": box.change,
                "readings": readings,
                "calls": [graph.id for node in nodes for graph in node.graphs],
            }
            described.append(
                {"kind": box.kind, "title": box.title, "detail": box.detail}
                | {"rows": self._rows_of(boxes.graph, box.positions)}
                | {name: value for name, value in optional.items() if value}
            )
        return {
            "rows": self._rows_of(
                boxes.graph, range(shown[0].positions.start, shown[-1].positions.stop)
            ),
            "boxes": described,
            "edges": self._stored(drawn.edges),
            "layout": self._stored(drawn.layout),
        }

    def _rows_of(self, graph: WorkingGraph, positions: range) -> tuple[int, int]:
        """Returns the range of the page's rows that some positions span."""

        def key(position: int) -> RowKey:
            if position < 0:
                return graph.id, (0, (position + len(graph.inputs),))
            if position < len(graph.nodes):
                return graph.id, (1, graph.keys[position])
            return graph.id, (2, (position - len(graph.nodes),))

        first, last = key(positions.start), key(positions[-1])
        return bisect.bisect_left(self._rows, first), bisect.bisect_right(self._rows, last)

    def _stored(self, part: Any) -> int:
        """Returns a part's number. What passes leave alone, or blocks repeat, is stored once."""
        number = self._numbers.setdefault(json.dumps(part), len(self._parts))
        if number == len(self._parts):
            self._parts.append(part)
        return number


def _places(module: Module, target: Target, working: WorkingModule) -> dict[Node, Place]:
    """Returns nothing if the target cannot be asked; `onetui check` says why."""
    try:
        fit = check(module, target)
    except Error:
        return {}
    # A module has its own copy of an op that calls a changed graph, so they pair by position.
    nodes = (node for id in module.graphs for node in working.graphs[id].nodes)
    return dict(zip(nodes, fit.ops, strict=True))
