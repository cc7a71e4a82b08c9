"""Searches for an order of a graph's ops in which fewer bytes are live at once."""

from __future__ import annotations

import heapq
from collections.abc import Iterator
from typing import NamedTuple

from onetui.ir import Graph, Module, Node
from onetui.passes.arena.lifetimes import is_in_head, timeline
from onetui.passes.arena.packing import live_bytes
from onetui.passes.arena.scratch import scratch_sizes
from onetui.passes.arena.sizes import aligned, tensor_bytes
from onetui.passes.arena.tail import variable_name

_SCHEDULES = 8_000  # how many partial schedules the search extends in all
_MAX_WIDTH = 200  # how many it keeps of each length
_LOOKAHEAD = 16  # how many of the ops that could run next it tries


class _Schedule(NamedTuple):
    """Some ops in an order. Ops are positions in the graph, and sets of them are bit masks."""

    peak: int
    live: int
    done: int
    ready: int
    trail: tuple[int, _Schedule] | None  # the last op, and the schedule before it

    def order(self) -> list[int]:
        order, schedule = [], self
        while schedule.trail:
            position, schedule = schedule.trail
            order.append(position)
        return order[::-1]


def peak_bytes(graph: Graph) -> int:
    buffers, steps = timeline(Module((graph,)))
    return max(live_bytes(buffers, len(steps)))


def better_order(graph: Graph) -> list[Node] | None:
    """Returns the ops in an order with a lower peak, if a beam search finds one."""
    search, limit = _Search(graph), peak_bytes(graph)
    beam = [search.start]
    width = min(max(_SCHEDULES // max(len(graph.nodes), 1), 1), _MAX_WIDTH)
    for _ in graph.nodes:
        best: dict[int, _Schedule] = {}
        for schedule in beam:
            for longer in search.extended(schedule):
                rival = best.get(longer.done)
                if longer.peak < (rival.peak if rival else limit):
                    best[longer.done] = longer
        beam = heapq.nsmallest(width, best.values(), key=lambda s: (s.peak, s.live))
    return [graph.nodes[i] for i in beam[0].order()] if beam and graph.nodes else None


def _members(mask: int, most: int) -> Iterator[int]:
    for _ in range(min(mask.bit_count(), most)):
        lowest = mask & -mask
        yield lowest.bit_length() - 1
        mask ^= lowest


class _Search:
    def __init__(self, graph: Graph) -> None:
        nodes = graph.nodes
        size = {id: aligned(tensor_bytes(v)) for id, v in graph.values.items() if is_in_head(v)}
        kept = {value.id for value in graph.outputs}
        consumers = {
            id: sum(1 << graph.positions[node] for node in graph.consumers[id]) for id in size
        }
        self._written = [sum(size.get(value.id, 0) for value in n.outputs) for n in nodes]
        self._transient = list(map(_transient_bytes, nodes))
        # For each op, the tensors that it may free: their size, and a mask of their consumers.
        self._freeable: list[list[tuple[int, int]]] = []
        floor = 0  # no order gets below the op that needs most by itself
        for node in nodes:
            own = {value.id for value in (*node.operands, *node.outputs)} & size.keys()
            self._freeable.append([(size[id], consumers[id]) for id in own - kept])
            floor = max(floor, sum(size[id] for id in own))
        self._before: list[int] = []
        self._after: list[list[int]] = [[] for _ in nodes]
        for position, earlier in enumerate(_dependencies(graph)):
            self._before.append(sum(1 << other for other in earlier))
            for other in earlier:
                self._after[other].append(position)
        inputs = {value.id for value in graph.inputs} & size.keys()
        self.start = _Schedule(
            peak=max(floor, sum(size[id] for id in inputs)),
            live=sum(size[id] for id in inputs if consumers[id] or id in kept),
            done=0,
            ready=sum(1 << i for i, before in enumerate(self._before) if not before),
            trail=None,
        )

    def extended(self, schedule: _Schedule) -> Iterator[_Schedule]:
        for op in _members(schedule.ready, _LOOKAHEAD):
            done = schedule.done | 1 << op
            live = schedule.live + self._written[op]
            freed = sum(size for size, mask in self._freeable[op] if mask & done == mask)
            ready = schedule.ready ^ 1 << op
            for later in self._after[op]:
                if self._before[later] & done == self._before[later]:
                    ready |= 1 << later
            peak = max(schedule.peak, live + self._transient[op])
            yield _Schedule(peak, live - freed, done, ready, (op, schedule))


def _transient_bytes(node: Node) -> int:
    """Returns what an op needs only while it runs: its scratch, and its subgraphs' tensors."""
    return sum(map(aligned, scratch_sizes(node))) + max(map(peak_bytes, node.graphs), default=0)


def _dependencies(graph: Graph) -> Iterator[set[int]]:
    """Yields, for each op, the positions of the ops that must run before it.

    Ops on one resource variable keep their order. Any other op with state or side effects keeps
    its place among all such ops.
    """
    latest: dict[object, int] = {}  # the last op on each variable since the barrier
    barrier: set[int] = set()
    for position, node in enumerate(graph.nodes):
        producers = (graph.producers.get(value.id) for value in node.operands)
        earlier = {graph.positions[producer] for producer in producers if producer}
        if variable := _resource_variable(graph, node):
            earlier |= {latest[variable]} if variable in latest else barrier
            latest[variable] = position
        elif not node.is_pure or any(value.variable for value in node.operands):
            earlier |= barrier | set(latest.values())
            barrier, latest = {position}, {}
        yield earlier


def _resource_variable(graph: Graph, node: Node) -> tuple[str, str] | None:
    if node.op not in ("var_handle", "read_variable", "assign_variable"):
        return None
    handles = (*node.operands, *node.outputs)
    return variable_name(graph, handles[0]) if handles else None
