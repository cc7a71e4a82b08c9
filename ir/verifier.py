"""Finds what is wrong with a graph. People open broken models on purpose, so nothing is refused."""

from __future__ import annotations

from onetui.ir.errors import InvalidNode
from onetui.ir.ethos_u import ETHOS_U_OP
from onetui.ir.graph import Graph, Node, Value
from onetui.ir.inference import infer

# Ops that an NPU's compiler made. They have the offsets of the file's memory plan built in, and
# take scratch tensors that no op writes.
COMPILED_OPS = (ETHOS_U_OP,)


def node_problem(node: Node) -> str | None:
    """Returns why a node is invalid, or None. An undeclared op is never reported."""
    if node.decl is None:
        return None
    try:
        types = infer(node)
    except InvalidNode as error:
        return str(error)
    if len(types) < len(node.outputs):
        return f"gives {len(types)} results, not {len(node.outputs)}"
    for value, type in zip(node.outputs, types, strict=False):
        if value.dtype != type.dtype or not value.type.admits(type.shape):
            return f"{value} is declared as {value.type} but computes as {type}"
    return None


def has_own_data(value: Value) -> bool:
    return value.constant is not None or value.variable


def verify(graph: Graph) -> dict[Node, str]:
    """The invalid nodes of a graph, each with the reason."""
    problems = {}
    defined = {value.id for value in graph.inputs}
    for node in graph.nodes:
        missing = [v for v in node.operands if v.id not in defined and not has_own_data(v)]
        repeated = [value for value in node.outputs if value.id in defined]
        if missing and node.op not in COMPILED_OPS:
            problems[node] = f"reads {missing[0]}, which nothing has computed"
        elif repeated:
            problems[node] = f"writes {repeated[0]}, which already has a value"
        elif problem := node_problem(node):
            problems[node] = problem
        defined.update(value.id for value in node.outputs)
    return problems
