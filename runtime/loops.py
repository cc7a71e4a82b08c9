"""Runs a `while`. One whose shapes never change goes round in the same memory."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from onetui.ir import Array, Graph, require
from onetui.runtime.context import Context
from onetui.runtime.plan import plan_for


def repeat(cond: Graph, body: Graph, arrays: Sequence[Array], context: Context) -> list[Array]:
    may_be_steady = cond.is_pure and body.is_pure  # state may hold on to a view
    while True:
        (going,) = context.call(cond, arrays)
        require(going.size == 1, "cond must give one element")
        if not going.item():
            return list(arrays)
        if may_be_steady and (results := _steadily(cond, body, arrays, context)) is not None:
            return results
        may_be_steady, arrays = False, context.call(body, arrays)


class _Resident:
    """A graph with one frame for all of its runs."""

    def __init__(self, graph: Graph, arrays: Sequence[Array], context: Context) -> None:
        plan = plan_for(graph, arrays)
        self._steps, self._frame = plan.steps, plan.frame(arrays, context)
        ends = [plan.places.current(value) for value in (*graph.inputs, *graph.outputs)]
        self.is_fixed = all(v.id in plan.places.slots or v.constant for v in ends)
        views = [self._frame[value.id] for value in ends] if self.is_fixed else []
        self.inputs, self.outputs = views[: len(graph.inputs)], views[len(graph.inputs) :]

    def run(self) -> None:
        self._frame.context.count_call()
        for step in self._steps:
            step(self._frame)


def _steadily(
    cond: Graph, body: Graph, arrays: Sequence[Array], context: Context
) -> list[Array] | None:
    """The results of a loop that runs at least once, or None if its shapes may change."""
    test, turn = _Resident(cond, arrays, context), _Resident(body, arrays, context)
    forms = [[(a.shape, a.dtype) for a in side] for side in (turn.inputs, turn.outputs)]
    if not (test.is_fixed and turn.is_fixed and forms[0] == forms[1]):
        return None
    changing = [
        index
        for index, (old, new) in enumerate(zip(turn.inputs, turn.outputs, strict=True))
        if not np.may_share_memory(old, new)
    ]
    if any(np.may_share_memory(turn.outputs[i], old) for i in changing for old in turn.inputs):
        return None  # it swaps its values around
    read = {v.id for node in cond.nodes for v in node.operands} | {cond.outputs[0].id}
    copies = [(turn.inputs[i], turn.outputs[i]) for i in changing]
    copies += [(test.inputs[i], turn.inputs[i]) for i in changing if cond.inputs[i].id in read]
    while True:
        turn.run()
        for target, source in copies:
            target[...] = source
        test.run()
        if not test.outputs[0].item():
            return turn.inputs
