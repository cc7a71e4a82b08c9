"""What the boxes of a graph are, and which tensors join them. Nothing here reads the whole graph.

Positions count the ops from 0. The inputs come before them, and the outputs after them.
"""

from __future__ import annotations

import functools
import itertools
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Literal, NamedTuple, TypeAlias

from onetui import wording
from onetui.graph.changes import Changes, tally
from onetui.hierarchy.outline import Block
from onetui.ir import Node, Value
from onetui.ir.names import plain_name
from onetui.passes.engine.working import Key, WorkingGraph

# "elsewhere" stands for boxes that a drawing leaves out.
Kind: TypeAlias = Literal["input", "op", "block", "output", "elsewhere"]
# Given an op's position, the closed block that hides it, with the positions of the block's ops.
Closed: TypeAlias = Callable[[int], tuple[Block, range] | None]

_LONGEST = 26  # characters of a name
_DEEPEST_CONSTANT = 12  # ops from weights to a value; a longer chain is drawn


class Box(NamedTuple):
    kind: Kind
    positions: range
    title: str
    detail: str = ""  # follows the title, and is less prominent
    mark: str = " "  # or "+", "~"
    change: str = ""  # a second line: the ops that it replaced, or what changed in a block
    block: Block | None = None


class Boxes:
    def __init__(self, graph: WorkingGraph, changes: Changes, closed: Closed) -> None:
        self.graph, self.changes, self._closed = graph, changes, closed
        self._constant: dict[Node, bool] = {}
        self.positions = range(-len(graph.inputs), len(graph.nodes) + len(graph.outputs))

    def at(self, position: int) -> Box:
        graph, own = self.graph, range(position, position + 1)
        if value := self.value_at(position):
            kind: Kind = "input" if position < 0 else "output"
            former = self.changes.interface
            mark = "~" if former and value not in former[position >= 0] else " "
            name = wording.cut_name(plain_name(value.name), _LONGEST) or str(value)
            return Box(kind, own, kind, name, mark)
        if closed := self._closed(position):
            return self._block_box(*closed)
        node = graph.nodes[position]
        box = Box("op", own, wording.shortened(node.op, _LONGEST), _detail(node))
        if change := self.changes.at.get(graph.keys[position]):
            mark = "+" if change.mark == "+" else "~"
            return box._replace(mark=mark, change=_removed(change.removed))
        return box

    def _block_box(self, block: Block, ops: range) -> Box:
        changes = self.changes.between(self.graph.keys[ops.start], self.graph.keys[ops[-1]])
        marks = Counter(change.mark for change in changes)
        summary = tally(marks["+"], sum(len(change.removed) for change in changes), marks["~"])
        title, detail = wording.shortened(block.label, _LONGEST), wording.counted(len(ops), "op")
        if not block.label:
            title, detail = detail, ""
        elif block.copies:
            detail += f" ×{len(block.copies)}"
        return Box("block", ops, f"▸ {title}", detail, "~" if changes else " ", summary, block)

    def value_at(self, position: int) -> Value | None:
        """Returns the input or output at a position, or None for an op."""
        if position < 0:
            return self.graph.inputs[position]
        beyond = position - len(self.graph.nodes)
        return self.graph.outputs[beyond] if beyond >= 0 else None

    def nodes_in(self, box: Box) -> Sequence[Node]:
        return self.graph.nodes[self._slice(box)]

    def keys_in(self, box: Box) -> Sequence[Key]:
        return self.graph.keys[self._slice(box)]

    def _slice(self, box: Box) -> slice:
        has_ops = box.kind in ("op", "block")
        return slice(box.positions.start, box.positions.stop) if has_ops else slice(0)

    def walk(self, position: int, direction: int, within: range | None = None) -> Iterator[Box]:
        """Yields the boxes in running order or against it, from the one at a position."""
        while position in (within or self.positions):
            box = self.at(position)
            nodes = self.nodes_in(box)
            if not nodes or not all(map(self._is_constant, nodes)):
                yield box
            position = box.positions.stop if direction > 0 else box.positions.start - 1

    def nearest(self, position: int) -> Box | None:
        """Returns the box at a position. If the op there only computes weights, the next box."""
        position = max(self.positions.start, min(position, self.positions.stop - 1))
        return next(itertools.chain(self.walk(position, +1), self.walk(position, -1)), None)

    def _is_constant(self, node: Node, depth: int = _DEEPEST_CONSTANT) -> bool:
        def is_fixed(value: Value) -> bool:
            producer = self.graph.producer(value) if depth else None
            return self._is_constant(producer, depth - 1) if producer else value.is_fixed

        if node not in self._constant:
            self._constant[node] = all(map(is_fixed, node.operands)) and node.is_pure
        return self._constant[node]

    # Tensors

    def sources(self, box: Box) -> Iterator[tuple[Value, int]]:
        """Yields the computed tensors that a box consumes, each with its producer's position."""
        output = self.value_at(box.positions.start) if box.kind == "output" else None
        for value in (output,) if output else _boundary(tuple(self.nodes_in(box))).operands:
            if producer := self.graph.producer(value):
                # In a damaged graph, an op may read what a later one writes.
                at = self._position(producer)
                if at < box.positions.start and not self._is_constant(producer):
                    yield value, at
            elif value.id in self._inputs:
                yield value, self._inputs[value.id]

    def consumers(self, box: Box) -> Iterator[tuple[Value, int]]:
        """Yields a box's results, once with the position of each consumer outside it."""
        graph, results = self.graph, _boundary(tuple(self.nodes_in(box))).results
        if box.kind == "input":
            results = [(graph.inputs[box.positions.start], 0)]
        for value, inner_consumers in results:
            if len(consumers := graph.consumers(value)) > inner_consumers:
                found = map(self._position, consumers)
                yield from ((value, at) for at in found if at >= box.positions.stop)
            if graph.is_output(value):
                yield value, self._outputs[value.id]

    def _position(self, node: Node) -> int:
        return self.graph.index(self.graph.key_of[node])

    @functools.cached_property
    def _inputs(self) -> dict[int, int]:
        return {value.id: at for at, value in enumerate(self.graph.inputs, self.positions.start)}

    @functools.cached_property
    def _outputs(self) -> dict[int, int]:
        return {value.id: at for at, value in enumerate(self.graph.outputs, len(self.graph.nodes))}


class _Boundary(NamedTuple):
    operands: list[Value]  # that come from outside
    results: list[tuple[Value, int]]  # each with the number of its consumers inside


@functools.lru_cache(1024)  # a rewrite leaves most blocks as they were
def _boundary(nodes: tuple[Node, ...]) -> _Boundary:
    operands: dict[int, Value] = {}
    consumers: Counter[int] = Counter()
    for node in nodes:
        own = {value.id: value for value in node.operands if value.constant is None}
        operands |= own
        consumers.update(own.keys())
    results = [value for node in nodes for value in node.outputs]
    for value in results:
        operands.pop(value.id, None)
    return _Boundary(list(operands.values()), [(value, consumers[value.id]) for value in results])


def _detail(node: Node) -> str:
    words = [str(node.output)] if node.outputs else []
    if node.traits.fuses_activation and (activation := node.attrs.get("act", "none")) != "none":
        words.insert(0, str(activation))
    words += (f"@{graph.id}" for graph in dict.fromkeys(node.graphs))
    return wording.shortened(" ".join(words), _LONGEST)


def _removed(ops: Sequence[str]) -> str:
    names = ", ".join(op if count == 1 else f"{count} × {op}" for op, count in Counter(ops).items())
    if len(names) > _LONGEST + 6:
        names = wording.counted(len(ops), "op")
    return names and f"- {wording.shortened(names, _LONGEST + 6)}"
