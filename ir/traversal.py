"""Walks over a graph's nodes."""

from __future__ import annotations

from collections.abc import Callable, Container, Iterable, Sequence

from onetui.ir.graph import Graph, Node, Value


def backward_slice(
    producer: Callable[[int], Node | None], ends: Iterable[Value], stops: Container[int] = ()
) -> set[Node]:
    """The nodes that `ends` depend on. It does not look behind an operand whose id is in `stops`.

    `producer` gives the node that computes a value's id. The time taken is that of the slice.
    """
    found: set[Node] = set()
    pending = list(ends)
    while pending:
        node = producer(pending.pop().id)
        if node is not None and node not in found:
            found.add(node)
            pending += (value for value in node.operands if value.id not in stops)
    return found


def slice_of(graph: Graph, ends: Iterable[Value], stops: Container[int] = ()) -> list[Node]:
    """A graph's backward slice, in running order."""
    return sorted(backward_slice(graph.producers.get, ends, stops), key=graph.positions.__getitem__)


def needed_nodes(nodes: Sequence[Node], results: Iterable[Value]) -> list[Node]:
    """Those of the nodes that the results depend on, or that have a side effect, in order."""
    producers = {value.id: node for node in nodes for value in node.outputs}
    impure = [node for node in nodes if not node.is_pure]
    ends = [*results, *(value for node in impure for value in node.operands)]
    needed = backward_slice(producers.get, ends).union(impure)
    return [node for node in nodes if node in needed]


def derived_constants(graph: Graph) -> set[int]:
    """The ids of the values that nodes compute from constants alone."""
    found: set[int] = set()
    for node in graph.nodes:
        if node.is_pure and all(v.is_fixed or v.id in found for v in node.operands):
            found.update(value.id for value in node.outputs)
    return found
