"""Branches and loops. The graphs that they build keep their core nodes, to be raised in turn."""

from __future__ import annotations

from collections.abc import Sequence

from onetui.ir.dtypes import DType
from onetui.ir.graph import Graph, Node, Value
from onetui.ir.inference import infer
from onetui.ir.numbering import provisional
from onetui.ir.onnx.raising import Reads, raising
from onetui.ir.onnx.raising_builder import RaisingBuilder
from onetui.ir.onnx.schemas import CAPTURES
from onetui.ir.shapes import reinferred
from onetui.ir.types import TensorType


def _inlined(b: RaisingBuilder, graph: Graph, operands: Sequence[Value]) -> list[Value]:
    """Copies a graph's nodes. Their shapes are inferred anew, since files declare stale ones."""

    def without_shape(value: Value) -> Value:
        is_computed = value.id in graph.producers
        return value.with_type(value.type.with_shape(None)) if is_computed else value

    graph = provisional(graph)
    pairs = zip(graph.inputs, operands, strict=True)
    given = [formal.with_type(actual.type) for formal, actual in pairs]
    return list(b.inline(reinferred(graph.mapped(without_shape), given), operands))


@raising("if", reads=Reads.STORED)
def if_(b: RaisingBuilder, node: Node) -> Sequence[Value]:
    condition, *operands = node.operands
    captured = list({value.id: value for value in operands if not value.constant}.values())

    def branch(graph: Graph, name: str) -> Graph:
        inner = b.subgraph()
        formal = {value.id: inner.input(value.type) for value in captured}
        results = _inlined(inner, graph, [formal.get(value.id, value) for value in operands])
        return inner.graph(results, graph.name or name)

    attrs = {
        "then_branch": branch(node["then"], "then"),
        "else_branch": branch(node["otherwise"], "else"),
        CAPTURES: len(captured),
    }
    return b.onnx("If", [condition, *captured], attrs, [value.type for value in node.outputs])


@raising("while", reads=Reads.STORED)
def while_(b: RaisingBuilder, node: Node) -> Sequence[Value]:
    """ONNX's body computes the condition for the next iteration, so the first is computed here."""

    def condition(builder: RaisingBuilder, state: Sequence[Value]) -> Value:
        return builder.reshaped(_inlined(builder, node["cond"], state)[0], [])

    types = list(infer(node))  # these hold in every iteration
    body = b.subgraph()
    body.input(TensorType(DType.I64, ()), "iteration")
    body.input(TensorType(DType.BOOL, ()), "condition")
    after = _inlined(body, node["body"], [body.input(type) for type in types])
    graph = body.graph([condition(body, after), *after], node["body"].name or "body")
    operands = [None, condition(b, node.operands), *node.operands]
    return b.onnx("Loop", operands, {"body": graph}, types)
