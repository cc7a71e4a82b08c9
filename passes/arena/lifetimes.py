"""The buffers in the arena's head, and when each is live, as TFLite Micro counts time."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from onetui.formats.tflite.arena_plan import written_graphs
from onetui.ir import DType, Graph, Module, Node, Value
from onetui.passes.arena.scratch import scratch_sizes
from onetui.passes.arena.sizes import aligned, tensor_bytes

NEVER = -1  # the time of everything in a graph that nothing calls; it still takes memory


@dataclass(frozen=True)
class Buffer:
    owner: Value | Node  # a tensor, or the op whose scratch it is
    bytes: int  # aligned
    first: int  # the first and the last time at which it is live
    last: int
    offset: int = 0

    @property
    def end(self) -> int:
        return self.offset + self.bytes

    def is_live_at(self, time: int) -> bool:
        return self.first <= time <= self.last

    @property
    def value(self) -> Value | None:
        return self.owner if isinstance(self.owner, Value) else None

    @property
    def label(self) -> str:
        return str(self.value or "scratch")

    @property
    def name(self) -> str:
        return self.value.name if self.value else f"of {self.owner}"


class Timeline(NamedTuple):
    buffers: list[Buffer]  # in the order in which the planner gets them, without offsets
    steps: list[Node | None]  # the op that starts at each time; None where a graph is entered


def is_in_head(value: Value) -> bool:
    """Weights stay in the model's own bytes. Variables and their handles are in the tail."""
    return value.constant is None and not value.variable and value.dtype is not DType.RESOURCE


def timeline(module: Module) -> Timeline:
    """Lists the tensors in the file's order, and then the scratch buffers."""
    clock = _Clock()
    clock.run(module.roots[0])
    graphs = written_graphs(module)
    sizes: list[tuple[Value | Node, int]] = [
        (value, tensor_bytes(value))
        for graph in graphs
        for _, value in sorted(graph.values.items())
        if is_in_head(value)
    ]
    sizes += ((node, size) for g in graphs for node in g.nodes for size in scratch_sizes(node))
    buffers = [Buffer(owner, aligned(size), *clock.span(owner)) for owner, size in sizes if size]
    return Timeline(buffers, clock.steps)


def _called_in_order(node: Node) -> list[Graph]:
    """Returns a loop's condition before its body, and `then` before `else`."""
    called = [(name, graph) for name, graph in node.attrs.items() if isinstance(graph, Graph)]
    called.sort(key=lambda pair: not pair[0].startswith(("cond", "then")))
    return [graph for _, graph in called]


class _Clock:
    """Ticks for each op and on entering a graph. An op lasts until its subgraphs have ended."""

    def __init__(self) -> None:
        self.steps: list[Node | None] = []
        self._first: dict[int | Node, int] = {}
        self._last: dict[int | Node, int] = {}

    def span(self, owner: Value | Node) -> tuple[int, int]:
        key = owner.id if isinstance(owner, Value) else owner
        return self._first.get(key, NEVER), self._last.get(key, NEVER)

    def run(self, graph: Graph) -> None:
        self.steps.append(None)
        self._create(value.id for value in graph.inputs)
        for node in graph.nodes:
            self.steps.append(node)
            written: list[int | Node] = [node, *(value.id for value in node.outputs)]
            self._create(written)
            for callee in _called_in_order(node):
                self.run(callee)
            self._use([*written, *(value.id for value in node.operands)])
        self._create(value.id for value in graph.outputs)

    def _create(self, keys: Iterable[int | Node]) -> None:
        for key in keys:
            self._first.setdefault(key, len(self.steps) - 1)
            self._use([key])

    def _use(self, keys: Iterable[int | Node]) -> None:
        self._last.update(dict.fromkeys(keys, len(self.steps) - 1))
