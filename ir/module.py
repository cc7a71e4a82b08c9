"""Everything that a model file holds."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from onetui.ir.errors import Error
from onetui.ir.graph import Graph, Node, Value
from onetui.ir.lookup import find_value
from onetui.ir.names import ShortNames


@dataclass(frozen=True)
class Signature:
    """A named entry point. Its names point at positions in the graph's inputs and outputs."""

    key: str
    graph: int
    inputs: tuple[tuple[str, int], ...]
    outputs: tuple[tuple[str, int], ...]


@dataclass(frozen=True, eq=False)
class Module:
    roots: tuple[Graph, ...]  # the first graph, then any other that no node calls
    signatures: tuple[Signature, ...] = ()
    metadata: tuple[tuple[str, bytes], ...] = ()
    # File-level facts that only a format cares about; the values are those of attributes.
    properties: Mapping[str, Any] = field(default_factory=dict)
    entry: str | None = None  # the key of the signature that the user chose

    @functools.cached_property
    def main(self) -> Graph:
        """The graph that is run and shown: the chosen signature's, or else the first."""
        chosen = (self.graphs[s.graph] for s in self.signatures if s.key == self.entry)
        return next(chosen, self.roots[0])

    def with_signature(self, signature: str) -> Module:
        """Returns this module with the signature's graph as its main graph."""
        keys = [s.key for s in self.signatures]
        if signature not in keys:
            hint = f"there is {', '.join(keys)}" if keys else "this model has none"
            raise Error(f"there is no signature named {signature}; {hint}")
        return replace(self, entry=signature)

    @functools.cached_property
    def input_aliases(self) -> Mapping[str, Value]:
        """The main graph's inputs by their names in signatures."""
        return {name: self.main.inputs[i] for s in self._main_signatures for name, i in s.inputs}

    @functools.cached_property
    def output_aliases(self) -> Mapping[str, Value]:
        return {name: self.main.outputs[i] for s in self._main_signatures for name, i in s.outputs}

    @property
    def aliases(self) -> Mapping[str, Value]:
        return {**self.input_aliases, **self.output_aliases}

    @property
    def names(self) -> ShortNames:
        """The names to show for its tensors. Keep the loaded model's while passes change it."""
        return self.main.names

    def find_input(self, key: str) -> Value:
        """Finds an input by its name in the file or in a signature, or by an id such as `%12`."""
        return find_value(self.main.inputs, key, "input", self.input_aliases)

    def find_tensor(self, key: str) -> Value:
        """Finds any tensor of the main graph by name or id, like `find_input`."""
        return find_value(self.main.values.values(), key, "tensor", self.aliases)

    @property
    def _main_signatures(self) -> list[Signature]:
        """The main graph's signatures. The chosen one is last, so that its names win."""
        found = (s for s in self.signatures if s.graph == self.main.id)
        return sorted(found, key=lambda s: s.key == self.entry)

    @functools.cached_property
    def graphs(self) -> Mapping[int, Graph]:
        """Every graph by id, in the file's order."""
        found = {graph.id: graph for root in self.roots for graph in root.walk()}
        return dict(sorted(found.items()))

    def nodes(self) -> Iterator[Node]:
        """Yields the nodes of every graph."""
        return (node for graph in self.graphs.values() for node in graph.nodes)

    @property
    def op_count(self) -> int:
        return sum(len(graph.nodes) for graph in self.graphs.values())

    def callers(self, graph: int) -> list[tuple[Graph, Node]]:
        """The nodes that call a graph, each with the graph that it is in."""
        return self._callers.get(graph, [])

    @functools.cached_property
    def _callers(self) -> Mapping[int, list[tuple[Graph, Node]]]:
        found: dict[int, list[tuple[Graph, Node]]] = {}
        for outer in self.graphs.values():
            for id, nodes in outer.callers.items():
                found.setdefault(id, []).extend((outer, node) for node in nodes)
        return found

    def with_graphs(self, latest: Mapping[int, Graph]) -> Module:
        """Returns a module in which each graph is replaced by the one with its id in `latest`."""

        @functools.cache
        def linked(id: int, otherwise: Graph) -> Graph:
            graph = latest.get(id, otherwise)
            if not graph.callees:
                return graph
            nodes = tuple(n.with_graphs(lambda g: linked(g.id, g)) for n in graph.nodes)
            return graph if nodes == graph.nodes else replace(graph, nodes=nodes)

        return replace(self, roots=tuple(linked(root.id, root) for root in self.roots))
