"""Runs a graph op by op, and keeps each tensor only until its last consumer has run."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from onetui.ir import Array, Error, Graph, Node, Value
from onetui.runtime.context import Context
from onetui.runtime.memory.places import initial_state
from onetui.runtime.plan import NodeRunner
from onetui.runtime.progress import counting
from onetui.runtime.tracing.folding import folding_of


def stream(
    graph: Graph,
    arrays: Sequence[Array],
    context: Context,
    on_result: Callable[[Node, Value, Array], Array] | None = None,
) -> list[Array]:
    """Returns the outputs. What `on_result` returns takes the place of an op's result.

    It is not asked about the small results that follow from constants alone.
    """
    constants, nodes = folding_of(graph, context.arithmetic)
    live = {value.id: array for value, array in zip(graph.inputs, arrays, strict=True)}
    last_users = {value.id: node for node in nodes for value in node.operands + node.outputs}
    for value in graph.outputs:
        last_users.pop(value.id, None)

    def read(value: Value) -> Array:
        if value.id in live:
            return live[value.id]
        if value.constant:
            return value.array
        if not value.variable:
            raise Error(f"nothing computes {value}")
        return initial_state(value).array

    def run(node: Node, form: Node) -> None:
        operands = [read(value) if value else None for value in form.inputs]
        results = NodeRunner(form, runs_again=True)(operands, context)
        for value, array in zip(node.outputs, results, strict=True):
            live[value.id] = on_result(node, value, array) if on_result else array

    for node, form in counting(nodes.items(), "op"):
        context.check_stop()
        run(node, form)
        for value in node.operands + node.outputs:
            if last_users.get(value.id) is node:
                live.pop(value.id, None)
    return [read(constants.get(value.id, value)) for value in graph.outputs]
