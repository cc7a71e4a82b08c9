"""Runs the rare ONNX op that has no lowering on ONNX's reference evaluator.

Nothing here imports onnx until it meets an `onnx.*` node.
"""

from __future__ import annotations

import functools
import weakref
from collections.abc import Callable

from onetui.ir import Array, Error, Graph, Module, Node, Value
from onetui.ir.builder import expansion

REFERENCE_NOTE = "runs on ONNX's reference evaluator"

_found: weakref.WeakKeyDictionary[Module, list[Node]] = weakref.WeakKeyDictionary()
_sources: weakref.WeakKeyDictionary[Graph, dict[int, Node]] = weakref.WeakKeyDictionary()


def lacks_lowering(node: Node) -> bool:
    """Whether the node itself runs on the evaluator."""
    return node.is_onnx and node.decl is not None and not node.decl.can_expand(node)


def uses_reference(node: Node) -> bool:
    """Whether any part of a node's results comes from the evaluator. Nothing is run."""
    if lacks_lowering(node) or any(uses_reference(n) for g in node.graphs for n in g.nodes):
        return True
    if not node.is_onnx or node.graphs:
        return False
    from onetui.ir.onnx.dialect import is_function

    return is_function(node) and _body_uses_reference(node)


@functools.lru_cache(1024)
def _body_uses_reference(node: Node) -> bool:
    try:
        return any(map(uses_reference, expansion(node).nodes))
    except Error:
        return False


def reference_nodes(module: Module) -> list[Node]:
    """Returns the nodes that need the evaluator, each before those that call its graph."""
    if module not in _found:
        graphs = reversed(list(module.main.walk()))
        _found[module] = [node for graph in graphs for node in graph.nodes if uses_reference(node)]
    return _found[module]


def reference_note(graph: Graph, value: Value) -> str:
    """Returns a note if the evaluator computed the tensor or one that it depends on, else ""."""
    if graph not in _sources:
        _sources[graph] = _sources_in(graph)
    if (source := _sources[graph].get(value.id)) is None:
        return ""
    direct = source is graph.producers[value.id]
    return REFERENCE_NOTE if direct else f"uses {source.output} from ONNX's reference evaluator"


def _sources_in(graph: Graph) -> dict[int, Node]:
    """Maps the id of each tensor that depends on the evaluator to one node that runs on it."""
    sources: dict[int, Node] = {}
    one_of_each = {node.op: node for inner in graph.walk() for node in inner.nodes}
    if not any(node.is_onnx for node in one_of_each.values()):
        return sources  # a fast path, since the TUI asks after every rewrite
    for node in graph.nodes:
        earlier = (sources[value.id] for value in node.operands if value.id in sources)
        if source := node if uses_reference(node) else next(earlier, None):
            sources.update((value.id, source) for value in node.outputs)
    return sources


def refuse_reference(module: Module) -> None:
    if nodes := reference_nodes(module):
        raise Error(f"{nodes[0]}: only ONNX's reference evaluator runs this, and fallback is off")


def reference_call(node: Node) -> Callable[..., list[Array]]:
    from onetui.runtime.fallback.evaluator import Evaluator

    return Evaluator(node)
