"""A graph and a diff as rows. Making one costs the size of the diff, not that of the graph."""

from __future__ import annotations

import bisect
import itertools
from collections.abc import Collection, Iterable, Iterator
from typing import Literal, NamedTuple

from onetui.ir import Node, Value
from onetui.passes.engine.diff import Diff
from onetui.passes.engine.working import Key, WorkingGraph

_LEAST_CONTEXT = 2  # unchanged ops shown around a change
_FIRST: Key = (-1,)
_LAST: Key = (1 << 60,)


class Row(NamedTuple):
    kind: Literal["input", "op", "fold", "output"]
    key: Key  # rows are in the order of their keys
    mark: str = " "  # or "+", "-", "~"
    node: Node | None = None
    was: Node | None = None  # the node that it changed from, or stands beside
    value: Value | None = None  # an input or an output
    hidden: range = range(0)  # the ops in a fold

    @property
    def values(self) -> tuple[Value, ...]:
        """What the cursor can rest on, from left to right."""
        if self.node:
            return (*self.node.outputs, *self.node.operands)
        return (self.value,) if self.value else ()


class Listing:
    """With `folded`, ops far from any change are hidden, except those at the keys in `shown`.

    As much context stays as fits in `height` rows.
    """

    def __init__(
        self,
        graph: WorkingGraph,
        diff: Diff,
        *,
        folded: bool = False,
        paired: bool = False,
        shown: Collection[Key] = (),
        height: int = 0,
    ) -> None:
        self._nodes, self._keys = graph.nodes.copy(), graph.keys.copy()
        folded = folded and bool(diff.lines) and len(graph.nodes) + len(diff.lines) > height
        self._shown = sorted(graph.index(key) for key in shown) if folded else None
        positions = [graph.index(line.key) for line in diff.lines]
        hunks = 1 + sum(b - a > 1 for a, b in itertools.pairwise(positions))
        spare = height - len(positions) - len(graph.inputs) - len(graph.outputs) - hunks - 3
        self._context = max(_LEAST_CONTEXT, spare // (2 * hunks))
        old_inputs, old_outputs = diff.before or (graph.inputs, graph.outputs)
        # A part is one row, or a range of unchanged ops.
        self._parts: list[Row | range] = [
            *_interface("input", _FIRST, old_inputs, graph.inputs),
            *self._body(graph, _changes(diff, paired)),
            *_interface("output", _LAST, old_outputs, graph.outputs),
        ]
        self._starts = [0]
        for part in self._parts:
            self._starts.append(self._starts[-1] + (len(part) if isinstance(part, range) else 1))

    def __len__(self) -> int:
        return self._starts[-1]

    def __getitem__(self, index: int) -> Row:
        at = bisect.bisect_right(self._starts, index) - 1
        part = self._parts[at]
        if isinstance(part, Row):
            return part
        position = part[index - self._starts[at]]
        return Row("op", self._keys[position], node=self._nodes[position])

    def index(self, key: Key) -> int:
        """Returns the first row at or after a key."""
        return min(bisect.bisect_left(self, key, key=lambda row: row.key), len(self) - 1)

    @property
    def interface(self) -> list[Row]:
        """The rows of the inputs and outputs."""
        return [part for part in self._parts if isinstance(part, Row) and part.value]

    @property
    def changes(self) -> list[int]:
        pairs = zip(self._starts, self._parts, strict=False)
        return [index for index, part in pairs if isinstance(part, Row) and part.mark != " "]

    def _body(self, graph: WorkingGraph, changes: Iterable[Row]) -> Iterator[Row | range]:
        done, after_change = 0, False
        for row in changes:
            position = graph.index(row.key)
            yield from self._unchanged(range(done, position), after_change, True)
            yield row
            done, after_change = max(done, position + (row.mark != "-")), True
        yield from self._unchanged(range(done, len(self._nodes)), after_change, False)

    def _unchanged(self, ops: range, after: bool, before: bool) -> Iterator[Row | range]:
        if not ops:
            return
        if self._shown is None:
            yield ops
            return
        first, last = (bisect.bisect_left(self._shown, end) for end in (ops.start, ops.stop))
        near = self._context
        kept = {*(ops[:near] if after else ()), *(ops[-near:] if before else ())}
        done = ops.start
        for position in (*sorted(kept.union(self._shown[first:last])), ops.stop):
            hidden = range(done, position)
            if len(hidden) > 1:
                yield Row("fold", self._keys[done], hidden=hidden)
                done = position
            if visible := range(done, min(position + 1, ops.stop)):
                yield visible
            done = position + 1


def _changes(diff: Diff, paired: bool) -> list[Row]:
    """With `paired`, a new op shares the row of the one whose result it took over."""
    rows = [Row("op", line.key, line.mark, line.node, line.was) for line in diff.lines]
    if not paired:
        return rows
    gone = {r.node.output.id: r.node for r in rows if r.mark == "-" and r.node and r.node.outputs}
    for index, row in enumerate(rows):
        if row.mark == "+" and row.node and row.node.outputs:
            rows[index] = row._replace(was=gone.get(row.node.output.id))
    taken = {row.was for row in rows}
    return [row for row in rows if row.node not in taken]


def _interface(
    kind: Literal["input", "output"], key: Key, old: tuple[Value, ...], new: tuple[Value, ...]
) -> Iterator[Row]:
    for index, value in enumerate(new):
        same = index < len(old) and old[index] is value
        yield Row(kind, (*key, index), " " if same else "~", value=value)
