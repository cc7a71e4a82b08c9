"""Everything that a model file holds."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from onetui.ir.graph import Graph


@dataclass(frozen=True)
class Signature:
    """A named entry point. Its names point at positions in the graph's inputs and outputs."""

    key: str
    graph: int
    inputs: tuple[tuple[str, int], ...]
    outputs: tuple[tuple[str, int], ...]


@dataclass(frozen=True, eq=False)
class Module:
    roots: tuple[Graph, ...]  # the main graph, then any other that no node calls
    signatures: tuple[Signature, ...] = ()
    metadata: tuple[tuple[str, bytes], ...] = ()
    # File-level facts that only a format cares about; the values are those of attributes.
    properties: Mapping[str, Any] = field(default_factory=dict)

    @property
    def main(self) -> Graph:
        return self.roots[0]

    @functools.cached_property
    def graphs(self) -> Mapping[int, Graph]:
        """Every graph by id, in the file's order."""
        found = {graph.id: graph for root in self.roots for graph in root.walk()}
        return dict(sorted(found.items()))

    @property
    def op_count(self) -> int:
        return sum(len(graph.nodes) for graph in self.graphs.values())

    def with_graphs(self, latest: Mapping[int, Graph]) -> Module:
        """With each graph, wherever it is called, swapped for the one of its id in `latest`."""

        @functools.cache
        def linked(id: int, otherwise: Graph) -> Graph:
            graph = latest.get(id, otherwise)
            if not graph.callees:
                return graph
            nodes = tuple(n.with_graphs(lambda g: linked(g.id, g)) for n in graph.nodes)
            return graph if nodes == graph.nodes else replace(graph, nodes=nodes)

        return replace(self, roots=tuple(linked(root.id, root) for root in self.roots))
