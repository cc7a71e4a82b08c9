"""Runs the rare ONNX op that has no lowering on ONNX's reference evaluator.

Nothing here imports onnx until it meets an `onnx.*` node.
"""

from __future__ import annotations

import functools
from collections.abc import Callable

from onetui.ir import Array, Error, Module, Node
from onetui.ir.builder import expansion

REFERENCE_NOTE = "runs on ONNX's reference evaluator"


def lacks_lowering(node: Node) -> bool:
    """Whether the node itself is handed to the evaluator."""
    if not node.op.startswith("onnx.") or node.decl is None:
        return False
    from onetui.ir.onnx.dialect import has_lowering

    return not has_lowering(node)


def uses_reference(node: Node) -> bool:
    """Whether any part of a node's results comes from the evaluator. Nothing is run."""
    if lacks_lowering(node) or any(uses_reference(n) for g in node.graphs for n in g.nodes):
        return True
    if not node.op.startswith("onnx.") or node.graphs:
        return False
    from onetui.ir.onnx.dialect import is_function

    return is_function(node) and _body_uses_reference(node)


@functools.lru_cache(1024)
def _body_uses_reference(node: Node) -> bool:
    try:
        return any(map(uses_reference, expansion(node).nodes))
    except Error:
        return False


def refuse_reference(module: Module) -> None:
    """Raises if any node would need the evaluator."""
    for graph in reversed(list(module.graphs.values())):
        for node in filter(uses_reference, graph.nodes):
            raise Error(f"{node}: only ONNX's reference evaluator runs this, and fallback is off")


def reference_call(node: Node) -> Callable[..., list[Array]]:
    from onetui.runtime.onnx_reference import Evaluator

    return Evaluator(node)
