"""Gives new values and graphs their permanent ids."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from onetui.ir.graph import Graph, Node, Value, provisional_id
from onetui.ir.module import Module


class Numbering:
    """Assigns ids in order of appearance to new values and graphs, or with `everything` to all."""

    def __init__(self, after: Module | None = None, *, everything: bool = False) -> None:
        graphs = after.graphs if after else {}
        self._next_value = 1 + max((max(g.values, default=-1) for g in graphs.values()), default=-1)
        self._next_graph = 1 + max(graphs, default=-1)
        self._everything = everything
        self._values: dict[int, Value] = {}
        self._graphs: dict[int, Graph] = {}

    def skip(self, nodes: Iterable[Node]) -> None:
        """Counts the ids in these nodes as taken."""
        for node in nodes:
            graphs = [inner for callee in node.graphs for inner in callee.walk()]
            ids = [v.id for v in (*node.operands, *node.outputs)]
            ids += (id for graph in graphs for id in graph.values)
            self._next_value = max(self._next_value, 1 + max(ids, default=-1))
            self._next_graph = max([self._next_graph, *(graph.id + 1 for graph in graphs)])

    def forget(self) -> None:
        """Releases the values seen so far. Their ids stay taken."""
        self._values.clear()
        self._graphs.clear()

    def value(self, value: Value) -> Value:
        if value.sizes is not None:
            value = value.with_sizes(None)
        if value.id >= 0 and not self._everything:
            return value
        if value.id not in self._values:
            self._values[value.id] = Value(
                self._next_value, value.type, value.name, value.constant, value.variable
            )
            self._next_value += 1
        return self._values[value.id]

    def node(self, node: Node) -> Node:
        return node.mapped(self.value).with_graphs(self.graph)

    def graph(self, graph: Graph) -> Graph:
        if graph.id >= 0 and not self._everything:
            return graph
        if graph.id not in self._graphs:
            id = self._next_graph
            self._next_graph += 1
            # Graphs may share a constant while they are built, but a value belongs to one graph.
            outer, self._values = self._values, {}
            inner = self._closed(graph)
            self._values = outer
            self._graphs[graph.id] = replace(inner, id=id)
        return self._graphs[graph.id]

    def _closed(self, graph: Graph) -> Graph:
        everything, self._everything = self._everything, True
        numbered = graph.mapped(self.value)
        self._everything = everything
        return replace(numbered, nodes=tuple(n.with_graphs(self.graph) for n in numbered.nodes))


def renumbered(module: Module) -> Module:
    """Returns the module with ids that count from zero, so that equal modules print alike."""
    numbering = Numbering(everything=True)
    roots = tuple(map(numbering.graph, module.roots))
    signatures = tuple(
        replace(s, graph=numbering.graph(module.graphs[s.graph]).id) for s in module.signatures
    )
    return replace(module, roots=roots, signatures=signatures)


def provisional(graph: Graph) -> Graph:
    """Returns a copy of a graph with provisional ids, so that it can join another module."""
    values = {id: replace(value, id=provisional_id()) for id, value in graph.values.items()}
    copy = graph.mapped(lambda value: values[value.id])
    nodes = tuple(node.with_graphs(provisional) for node in copy.nodes)
    return Graph(copy.inputs, nodes, copy.outputs, graph.name)
