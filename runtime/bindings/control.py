"""Branches and loops."""

from __future__ import annotations

from onetui.ir import Array, Node
from onetui.runtime.arithmetic import Arithmetic
from onetui.runtime.binding import Binding, Function, kernel
from onetui.runtime.context import Context
from onetui.runtime.loops import Loop
from onetui.runtime.plan import call_graph


@kernel("if")
def branch(node: Node) -> Binding:
    def run(context: Context, condition: Array, *inputs: Array) -> list[Array]:
        return call_graph(context, node["then" if condition.item() else "otherwise"], inputs)

    return Function(run, contextual=True)


@kernel("while", rounds=True)
def loop(node: Node, arithmetic: Arithmetic) -> Binding:
    return Function(Loop(node["cond"], node["body"], arithmetic), contextual=True)


@kernel("call_once")
def call_once(node: Node) -> Binding:
    def run(context: Context) -> list[Array]:
        if (key := ("called", node["init"].id)) not in context.state:
            call_graph(context, node["init"], [])
            context.state[key] = True
        return []

    return Function(run, contextual=True)
