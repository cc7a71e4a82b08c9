"""Walks over a graph's nodes."""

from __future__ import annotations

from collections.abc import Callable, Container, Iterable, Sequence

from onetui.ir.graph import Graph, Node, Value


def backward_slice(
    producer: Callable[[int], Node | None], outputs: Iterable[Value], stops: Container[int] = ()
) -> set[Node]:
    """Returns the nodes that `outputs` depend on, stopping at operands with an id in `stops`.

    `producer` gives the node that computes a value's id. Time is linear in the slice's size.
    """
    found: set[Node] = set()
    pending = list(outputs)
    while pending:
        node = producer(pending.pop().id)
        if node is not None and node not in found:
            found.add(node)
            pending += (value for value in node.operands if value.id not in stops)
    return found


def slice_of(graph: Graph, outputs: Iterable[Value], stops: Container[int] = ()) -> list[Node]:
    """Returns a graph's backward slice, in execution order."""
    return sorted(
        backward_slice(graph.producers.get, outputs, stops), key=graph.positions.__getitem__
    )


def needed_nodes(nodes: Sequence[Node], results: Iterable[Value]) -> list[Node]:
    """Returns, in order, the nodes that the results depend on or that have a side effect."""
    read = {value.id for value in results}
    needed = []
    for node in reversed(nodes):
        if not (node.is_pure and read.isdisjoint([value.id for value in node.outputs])):
            needed.append(node)
            read.update([value.id for value in node.operands])
    return needed[::-1]


def derived_constants(graph: Graph) -> set[int]:
    """The ids of the values that nodes compute from constants alone."""
    found: set[int] = set()
    for node in graph.nodes:
        if node.is_pure and all(v.is_fixed or v.id in found for v in node.operands):
            found.update(value.id for value in node.outputs)
    return found
