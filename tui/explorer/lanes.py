"""Branches and skip connections, as lines beside the rows of a listing that are in view."""

from __future__ import annotations

import bisect
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from onetui.ir import Module, Value
from onetui.passes.engine.working import Key, WorkingGraph
from onetui.tui.explorer.rows import Row


class Cell(NamedTuple):
    sign: str = " "
    value: int | None = None  # the id of the tensor that it carries


class _Path(NamedTuple):
    """A tensor's path, in rows of the view. Row -1 is above the view; its length is below it."""

    value: int
    start: int
    reads: list[int]

    @property
    def rows(self) -> range:
        return range(self.start, self.reads[-1] + 1)


def has_branches(module: Module) -> bool:
    reads = Counter(v.id for node in module.nodes() for v in node.operands if not v.constant)
    return any(count > 1 for count in reads.values())


def lanes(
    graph: WorkingGraph, rows: Sequence[Row], count: int, first: Value | None = None
) -> list[list[Cell]]:
    """Returns `count` lanes and a column of arrowheads for each row.

    A tensor gets a lane if a row in view makes or reads it, unless it only passes from one row to
    the next. Short paths lie nearest the text. When lanes run out, `first` still gets one.
    """
    paths = sorted(_paths(graph, rows), key=lambda path: (len(path.rows), path.start))
    placed = _placed(paths, count)
    wanted = [path for path in paths if first and path.value == first.id]
    if wanted and all(path is not wanted[0] for _, path in placed):
        placed = _placed(wanted + [path for path in paths if path is not wanted[0]], count)
    cells = [[Cell()] * (count + 1) for _ in rows]
    for lane, path in placed:
        for y in range(max(path.start, 0), min(path.rows.stop, len(rows))):
            cells[y][lane] = Cell("│", path.value)
    # Inner lanes last, so that their corners lie over what crosses them.
    for lane, path in sorted(placed, key=lambda pair: pair[0]):
        corners = dict.fromkeys(path.reads, "├") | {path.reads[-1]: "╰", path.start: "╭"}
        for y, corner in corners.items():
            if 0 <= y < len(rows):
                row = cells[y]
                row[lane] = Cell(corner, path.value)
                for x in range(lane + 1, count):
                    row[x] = row[x] if row[x].sign == "│" else Cell("─", path.value)
                if row[count].sign != "▸":
                    row[count] = Cell("─" if y == path.start else "▸", path.value)
    return cells


def _placed(paths: Sequence[_Path], count: int) -> list[tuple[int, _Path]]:
    taken: list[set[int]] = [set() for _ in range(count)]
    placed = []
    for path in paths:
        for lane in reversed(range(count)):
            if taken[lane].isdisjoint(path.rows):
                taken[lane].update(path.rows)
                placed.append((lane, path))
                break
    return placed


def _paths(graph: WorkingGraph, rows: Sequence[Row]) -> list[_Path]:
    live = [(y, row) for y, row in enumerate(rows) if row.mark != "-"]
    keys = [row.key for _, row in live]

    def row_of(key: Key) -> int:
        """Returns an op's row. For a hidden op, that is the row of its fold."""
        if (at := bisect.bisect_right(keys, key) - 1) < 0:
            return -1
        y, row = live[at]
        inside = row.key == key or graph.index(key) in row.hidden
        return y if inside else len(rows)

    interface = {(row.kind, row.value.id): y for y, row in live if row.value}
    inputs = {value.id for value in graph.inputs}
    paths = []
    for id, value in {v.id: v for _, row in live for v in row.values if not v.constant}.items():
        producer = graph.producer(value)
        # Decoding a weight is no branch.
        if all(v.constant for v in producer.operands) if producer else id not in inputs:
            continue
        start = row_of(graph.key_of[producer]) if producer else interface.get(("input", id), -1)
        reads = {row_of(graph.key_of[consumer]) for consumer in graph.consumers(value)}
        reads |= {interface.get(("output", id), len(rows))} if graph.is_output(value) else set()
        if later := sorted(y for y in reads if y > start):
            between = (row for row in rows[start + 1 : later[-1]] if row.mark != "-")
            if any(row.kind == "fold" or not _is_weight(row) for row in between):
                paths.append(_Path(id, start, later))
    return paths


def _is_weight(row: Row) -> bool:
    return row.node is not None and all(value.constant for value in row.node.operands)
