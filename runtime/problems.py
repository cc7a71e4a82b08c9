"""Finds the problems of a module's nodes without running them."""

from __future__ import annotations

from onetui.ir import Graph, Module, Node
from onetui.ir.ethos_u import npu_program
from onetui.ir.verifier import node_problem, verify
from onetui.runtime.binding import missing_kernel
from onetui.runtime.fallback import REFERENCE_NOTE, uses_reference


def _kernel_problem(node: Node) -> str:
    if program := npu_program(node):
        return f"NPU only, compiled for {program.npu}: {program.sizes}"
    if why := missing_kernel(node):
        return f"cannot run: {why}"
    return REFERENCE_NOTE if uses_reference(node) else ""


def problem(node: Node) -> str:
    """Returns a description of the node's problem, or an empty string if it has none."""
    return f"invalid: {why}" if (why := node_problem(node)) else _kernel_problem(node)


def graph_problems(graph: Graph) -> dict[Node, str]:
    found = {node: why for node in graph.nodes if (why := _kernel_problem(node))}
    return found | {node: f"invalid: {why}" for node, why in verify(graph).items()}


def problems(module: Module) -> dict[Node, str]:
    return {n: why for graph in module.graphs.values() for n, why in graph_problems(graph).items()}
