"""A graph and a diff as rows. Making one costs the size of the diff, not that of the graph."""

from __future__ import annotations

import bisect
import heapq
import itertools
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from typing import Literal, NamedTuple

from onetui.ir import Node, Value
from onetui.passes.engine.diff import Diff
from onetui.passes.engine.working import Key, WorkingGraph
from onetui.tui.hierarchy.folding import Heading, bounds

_LEAST_CONTEXT = 2  # unchanged ops shown around a change
_FIRST: Key = (-1,)
_LAST: Key = (1 << 60,)


class Row(NamedTuple):
    kind: Literal["input", "op", "fold", "block", "output"]
    key: Key  # rows are in the order of their keys
    mark: str = " "  # or "+", "-", "~"
    node: Node | None = None
    was: Node | None = None  # the node that it changed from, or stands beside
    value: Value | None = None  # an input, an output, or a block's last result
    hidden: range = range(0)  # the ops in a fold or in a closed block
    heading: Heading | None = None
    marks: Counter[str] | None = None  # how many changes of each kind a closed block hides

    @property
    def values(self) -> tuple[Value, ...]:
        """What the cursor can rest on, from left to right."""
        if self.node:
            return (*self.node.outputs, *self.node.operands)
        return (self.value,) if self.value else ()


class Listing:
    """With `folded`, ops far from any change are hidden, except those at the keys in `shown`.

    As much context stays as fits in `height` rows. Each of the `headings` gets a row, which stands
    for all of the block's ops if it is closed.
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
        headings: Iterable[Heading] = (),
    ) -> None:
        self._nodes, self._keys = graph.nodes.copy(), graph.keys.copy()
        blocks, changes = _with_blocks(graph, _changes(diff, paired), headings)
        rows = len(graph.nodes) + len(diff.lines) + sum(1 - len(row.hidden) for row in blocks)
        folded = folded and bool(changes) and rows > height
        self._shown = sorted(graph.index(key) for key in shown) if folded else None
        positions = [graph.index(line.key) for line in changes]
        hunks = 1 + sum(b - a > 1 for a, b in itertools.pairwise(positions))
        spare = height - len(positions) - len(graph.inputs) - len(graph.outputs) - hunks - 3
        spare -= sum(not row.hidden or row.mark != " " for row in blocks) + 2 * bool(blocks)
        self._context = max(_LEAST_CONTEXT, spare // (2 * hunks))
        old_inputs, old_outputs = diff.before or (graph.inputs, graph.outputs)
        # A part is one row, or a range of unchanged ops.
        self._parts: list[Row | range] = [
            *_interface("input", _FIRST, old_inputs, graph.inputs),
            *self._body(graph, self._joined(heapq.merge(blocks, changes, key=_key))),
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
        return min(bisect.bisect_left(self, key, key=_key), len(self) - 1)

    @property
    def interface(self) -> list[Row]:
        """The rows of the inputs and outputs."""
        rows = (part for part in self._parts if isinstance(part, Row))
        return [row for row in rows if row.kind in ("input", "output")]

    @property
    def changes(self) -> list[int]:
        pairs = zip(self._starts, self._parts, strict=False)
        return [index for index, part in pairs if isinstance(part, Row) and part.mark != " "]

    @property
    def headings(self) -> list[int]:
        pairs = zip(self._starts, self._parts, strict=False)
        return [index for index, part in pairs if isinstance(part, Row) and part.heading]

    def _joined(self, rows: Iterable[Row]) -> list[Row]:
        """Joins neighbouring closed blocks without changes into one fold."""
        if (shown := self._shown) is None:
            return list(rows)
        joined: list[Row] = []
        for row in rows:
            last = joined[-1] if joined else row
            if joined and all(each.hidden and each.mark == " " for each in (last, row)):
                ops = range(last.hidden.start, row.hidden.stop)
                if bisect.bisect_left(shown, ops.start) == bisect.bisect_left(shown, ops.stop):
                    joined[-1] = Row("fold", last.key, hidden=ops)
                    continue
            joined.append(row)
        return joined

    def _body(self, graph: WorkingGraph, rows: Iterable[Row]) -> Iterator[Row | range]:
        done, after_change = 0, False
        for row in rows:
            position, is_change = graph.index(row.key), row.kind == "op"
            yield from self._unchanged(range(done, position), after_change, is_change)
            yield row
            taken = row.mark != "-" if is_change else len(row.hidden)
            done, after_change = max(done, position + taken), is_change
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


def _key(row: Row) -> Key:
    return row.key


def _with_blocks(
    graph: WorkingGraph, changes: list[Row], headings: Iterable[Heading]
) -> tuple[list[Row], list[Row]]:
    """Returns the rows of the blocks that are not empty, and the changes that none hides."""
    blocks: list[Row] = []
    visible: list[Row] = []
    done = 0
    for heading in headings:
        ends = bounds(heading.block)
        ops = range(*map(graph.index, ends))
        first, last = (bisect.bisect_left(changes, end, key=_key) for end in ends)
        if not ops and first == last:
            continue
        results = graph.nodes[ops[-1]].outputs if ops else ()
        row = Row("block", heading.key, value=next(iter(results), None), heading=heading)
        if not heading.is_open:
            marks = Counter(change.mark for change in changes[first:last])
            row = row._replace(mark="~" if marks else " ", hidden=ops, marks=marks)
            visible += changes[done:first]
            done = last
        blocks.append(row)
    return blocks, visible + changes[done:]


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
