"""The one mutable form of a graph: what the engine rewrites and a history replays."""

from __future__ import annotations

import bisect
from collections import defaultdict
from collections.abc import Collection, Container, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import TypeAlias

from onetui.ir import Array, Constant, Graph, Module, Node, Signature, Value

# A node's place in running order. A replacement extends its root's key, so nothing else moves.
Key: TypeAlias = tuple[int, ...]
Placed: TypeAlias = tuple[Key, Node]
Interface: TypeAlias = tuple[tuple[Value, ...], tuple[Value, ...]]  # inputs, outputs


@dataclass(frozen=True)
class Patch:
    """A reversible change to one graph. A node that only changed operands is in both lists."""

    graph: int
    removed: tuple[Placed, ...]
    added: tuple[Placed, ...]
    before: Interface
    after: Interface

    def reversed(self) -> Patch:
        return Patch(self.graph, self.added, self.removed, self.after, self.before)

    def new_weights(self) -> set[Constant]:
        old, new = (
            {value.constant for _, node in side for value in node.operands if value.constant}
            for side in (self.removed, self.added)
        )
        return new - old


class WorkingGraph:
    def __init__(self, graph: Graph, is_main: bool = False) -> None:
        self.id = graph.id
        self.name = graph.name
        self.is_main = is_main
        self.stays_onnx = False  # its caller takes a sequence, and so runs on ONNX's evaluator
        self.inputs, self.outputs = graph.inputs, graph.outputs
        self._output_ids = {value.id for value in graph.outputs}
        self.nodes: list[Node] = []
        self.keys: list[Key] = []
        self.key_of: dict[Node, Key] = {}
        self._producers: dict[int, Node] = {}
        self._consumers: defaultdict[int, dict[Node, None]] = defaultdict(dict)
        self._by_op: defaultdict[str, dict[Node, None]] = defaultdict(dict)
        self.callers: dict[Node, None] = {}
        self._callees: list[tuple[int, bool]] | None = None
        self.known_sizes: dict[int, Array | None] = {}  # what `informed` has found, by value id
        for index, node in enumerate(graph.nodes):
            self._add((index,), node)
        self._snapshot: Graph | None = graph

    def producer(self, value: Value) -> Node | None:
        return self._producers.get(value.id)

    def consumers(self, value: Value) -> Collection[Node]:
        return self._consumers.get(value.id, ())

    def is_output(self, value: Value) -> bool:
        return value.id in self._output_ids

    def is_consumed(self, value: Value) -> bool:
        return bool(self._consumers.get(value.id)) or self.is_output(value)

    def with_ops(self, ops: Iterable[str]) -> list[Node]:
        return [node for op in ops for node in self._by_op.get(op, ())]

    def has_any(self, ops: Container[str]) -> bool:
        return any(nodes and op in ops for op, nodes in self._by_op.items())

    @property
    def has_onnx_op(self) -> bool:
        return any(nodes and next(iter(nodes)).is_onnx for nodes in self._by_op.values())

    def callees(self) -> list[tuple[int, bool]]:
        """Returns each called graph's id, with whether its op takes a sequence."""
        if self._callees is None:
            self._callees = sorted(
                (callee.id, node.is_onnx and any(v.dtype.kind == "V" for v in node.operands))
                for node in self.callers
                for callee in node.graphs
            )
        return self._callees

    def index(self, key: Key) -> int:
        """Returns where a key is, or would be, in running order."""
        return bisect.bisect_left(self.keys, key)

    def snapshot(self) -> Graph:
        if self._snapshot is None:
            self._snapshot = Graph(self.inputs, tuple(self.nodes), self.outputs, self.name, self.id)
            if not self.callers:  # saves a look at every node at each step
                vars(self._snapshot)["callees"] = ()
        return self._snapshot

    def apply(self, patch: Patch) -> None:
        self._forget_sizes([node for _, node in patch.removed])
        for key, node in patch.removed:
            self._remove(key, node)
        for key, node in patch.added:
            self._add(key, node)
        if patch.after[1] is not self.outputs:
            self._output_ids = {value.id for value in patch.after[1]}
        self.inputs, self.outputs = patch.after
        self._snapshot = self._callees = None

    def _forget_sizes(self, nodes: list[Node]) -> None:
        """Forgets the sizes that these nodes compute, and all that were derived from them."""
        while nodes:
            for value in nodes.pop().outputs:
                if value.id in self.known_sizes:
                    del self.known_sizes[value.id]
                    nodes += self.consumers(value)

    def _add(self, key: Key, node: Node) -> None:
        index = self.index(key)
        self.keys.insert(index, key)
        self.nodes.insert(index, node)
        self.key_of[node] = key
        self._by_op[node.op][node] = None
        if node.attrs and node.graphs:
            self.callers[node] = None
        for value in node.outputs:
            self._producers[value.id] = node
        for value in node.operands:
            self._consumers[value.id][node] = None

    def _remove(self, key: Key, node: Node) -> None:
        index = self.index(key)
        del self.keys[index], self.nodes[index], self.key_of[node], self._by_op[node.op][node]
        self.callers.pop(node, None)
        for value in node.outputs:
            self._producers.pop(value.id, None)
        for value in node.operands:
            self._consumers[value.id].pop(node, None)


class WorkingModule:
    """A node keeps the subgraphs it was made with; `snapshot` links in their latest forms."""

    def __init__(self, module: Module) -> None:
        self.base = module
        self.graphs = {id: WorkingGraph(g, id == module.main.id) for id, g in module.graphs.items()}
        self._snapshot: Module | None = module

    def apply(self, patch: Patch) -> None:
        self.graphs[patch.graph].apply(patch)
        for _, node in patch.added:
            for callee in node.graphs:
                for graph in callee.walk():
                    if graph.id not in self.graphs:
                        self.graphs[graph.id] = WorkingGraph(graph)
        self._snapshot = None

    def snapshot(self) -> Module:
        if self._snapshot is None:
            latest = {id: graph.snapshot() for id, graph in self.graphs.items()}
            signatures = tuple(map(self._updated, self.base.signatures))
            self._snapshot = replace(self.base.with_graphs(latest), signatures=signatures)
        return self._snapshot

    def _updated(self, signature: Signature) -> Signature:
        """Updates a signature after a change of outputs, since it refers to them by position."""
        old, new = self.base.graphs[signature.graph].outputs, self.graphs[signature.graph].outputs
        if [value.id for value in old] == [value.id for value in new]:
            return signature
        names = {old[position].id: name for name, position in signature.outputs}
        outputs = ((names.get(v.id, v.label), position) for position, v in enumerate(new))
        return replace(signature, outputs=tuple(outputs))

    def walk(self) -> Iterator[WorkingGraph]:
        """Yields graphs, callers first. Each may be rewritten before its callees are looked up."""
        ids = [root.id for root in self.base.roots]
        seen = set(ids)
        for id in ids:
            yield (graph := self.graphs[id])
            for callee, takes_sequence in graph.callees():
                self.graphs[callee].stays_onnx = graph.stays_onnx or takes_sequence
                if callee not in seen:
                    seen.add(callee)
                    ids.append(callee)

    def live_graphs(self) -> list[WorkingGraph]:
        """Returns the graphs that are still reachable from a root, in the file's order."""
        return sorted(self.walk(), key=lambda graph: graph.id)

    @property
    def op_count(self) -> int:
        return sum(len(graph.nodes) for graph in self.live_graphs())
