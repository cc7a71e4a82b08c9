"""Branches and loops."""

from __future__ import annotations

from onetui.ir import Array, Node
from onetui.runtime.binding import Binding, Function, kernel
from onetui.runtime.context import Context
from onetui.runtime.loops import repeat


@kernel("if")
def branch(node: Node) -> Binding:
    def run(context: Context, condition: Array, *inputs: Array) -> list[Array]:
        return context.call(node["then" if condition.item() else "otherwise"], inputs)

    return Function(run, contextual=True)


@kernel("while")
def loop(node: Node) -> Binding:
    def run(context: Context, *inputs: Array) -> list[Array]:
        return repeat(node["cond"], node["body"], inputs, context)

    return Function(run, contextual=True)


@kernel("call_once")
def call_once(node: Node) -> Binding:
    def run(context: Context) -> list[Array]:
        if (key := ("called", node["init"].id)) not in context.state:
            context.call(node["init"], [])
            context.state[key] = True
        return []

    return Function(run, contextual=True)
