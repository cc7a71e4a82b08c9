"""What can be said against a module's nodes without running them."""

from __future__ import annotations

from onetui.ir import Graph, Module, Node
from onetui.ir.verifier import verify
from onetui.runtime.binding import missing_kernel
from onetui.runtime.fallback import REFERENCE_NOTE, uses_reference


def graph_problems(graph: Graph) -> dict[Node, str]:
    unrunnable = {n: f"cannot run: {why}" for n in graph.nodes if (why := missing_kernel(n))}
    borrowed = dict.fromkeys(filter(uses_reference, graph.nodes), REFERENCE_NOTE)
    return borrowed | unrunnable | {node: f"invalid: {why}" for node, why in verify(graph).items()}


def problems(module: Module) -> dict[Node, str]:
    return {n: why for graph in module.graphs.values() for n, why in graph_problems(graph).items()}
