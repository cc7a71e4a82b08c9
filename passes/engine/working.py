"""Patches, and the mutable module that they apply to."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple, TypeAlias

from onetui.ir import Constant, Module, Node, Signature, Value
from onetui.passes.engine.working_graph import WorkingGraph as WorkingGraph

# A node's place in running order. A replacement extends its root's key, so nothing else moves.
Key: TypeAlias = tuple[int, ...]
Placed: TypeAlias = tuple[Key, Node]
Interface: TypeAlias = tuple[tuple[Value, ...], tuple[Value, ...]]  # inputs, outputs


class Patch(NamedTuple):
    """A reversible change to one graph. A node that only changed operands is in both lists."""

    graph: int
    removed: tuple[Placed, ...]
    added: tuple[Placed, ...]
    before: Interface
    after: Interface

    def reversed(self) -> Patch:
        return Patch(self.graph, self.added, self.removed, self.after, self.before)

    def new_weights(self) -> set[Constant]:
        old = {value.constant for _, node in self.removed for value in node.operands}
        new = [value.constant for _, node in self.added for value in node.operands]
        return {constant for constant in new if constant and constant not in old}


class WorkingModule:
    """A node keeps the subgraphs it was made with; `snapshot` links in their latest forms."""

    def __init__(self, module: Module) -> None:
        self.base = module
        self.graphs = {id: WorkingGraph(g, id == module.main.id) for id, g in module.graphs.items()}
        self._snapshot: Module | None = module
        self.op_count = 0  # in the graphs that are still reachable from a root
        self._calls: Counter[int] = Counter()  # of each graph, by reachable ops or as a root
        for root in module.roots:
            self._count_call(root.id, +1, [])

    def apply(self, patch: Patch) -> list[int]:
        """Returns the ids of the graphs that became reachable, or that no longer are."""
        self.graphs[patch.graph].apply(patch)
        self._snapshot = None
        added = [callee for _, node in patch.added for callee in node.graphs]
        for callee in added:
            for graph in callee.walk():
                if graph.id not in self.graphs:
                    self.graphs[graph.id] = WorkingGraph(graph)
        changed: list[int] = []
        if self.is_live(patch.graph):
            self.op_count += len(patch.added) - len(patch.removed)
            for callee in added:  # first, so that a graph whose caller is rewired stays reachable
                self._count_call(callee.id, +1, changed)
            for _, node in patch.removed:
                for callee in node.graphs:
                    self._count_call(callee.id, -1, changed)
        return changed

    def is_live(self, graph: int) -> bool:
        return self._calls[graph] > 0

    def _count_call(self, id: int, step: int, changed: list[int]) -> None:
        was_live = self.is_live(id)
        self._calls[id] += step
        if self.is_live(id) != was_live:
            changed.append(id)
            self.op_count += step * len(self.graphs[id].nodes)
            for node in self.graphs[id].callers:
                for callee in node.graphs:
                    self._count_call(callee.id, step, changed)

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
