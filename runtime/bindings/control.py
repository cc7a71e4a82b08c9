"""Branches and loops."""

from __future__ import annotations

from typing import Any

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
    key = "called", node["init"].id
    from_nothing: dict[Any, Any] = {}  # what it makes of an empty state, which is always the same

    def run(context: Context) -> list[Array]:
        state = context.state
        is_first = not state
        if is_first and from_nothing:
            state.update(from_nothing)
        elif key not in state:
            call_graph(context, node["init"], [])
            state[key] = True
            if is_first:
                from_nothing.update(state)
        return []

    return Function(run, contextual=True)
