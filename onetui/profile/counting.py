"""Counts MACs and parameters, which are the same on every machine."""

from __future__ import annotations

from collections.abc import Iterator

from onetui.ir import DType, Error, Node, Value
from onetui.ir.builder import expansion


def count_macs(node: Node) -> int:
    """Counts the MACs of convolutions, matrix products and recurrent layers, padding included.

    The node's shapes must be static. An op that is decomposed has the sum of its parts.
    """

    if node.traits.macs:
        return node.traits.macs(node)
    if node.decl and node.decl.expand and not node.graphs:
        try:
            return sum(map(count_macs, expansion(node).nodes))
        except Error:
            return 0  # it has no lowering
    return 0


def parameters(node: Node) -> Iterator[Value]:
    """Yields the constants of an op and its subgraphs, except axes, sizes and flags."""
    called = (graph for callee in node.graphs for graph in callee.walk())
    for value in (*node.operands, *(v for graph in called for v in graph.values.values())):
        structural = value.dtype in (DType.I32, DType.I64, DType.BOOL, DType.STRING)
        if value.is_fixed and (value.type.is_quantized or not structural):
            yield value
