"""Runs a `while`. One whose shapes never change goes round in the same memory."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from onetui.ir import Array, Graph, Node, require
from onetui.kernels_cy.kernel import Kernel
from onetui.kernels_cy.program import Pool, Program
from onetui.runtime.arithmetic import Arithmetic
from onetui.runtime.binding_support.moves import copier
from onetui.runtime.context import Context, RunError
from onetui.runtime.memory.places import Block
from onetui.runtime.plan import call_graph, plan_for

_Call: TypeAlias = tuple[Node | None, Kernel, list[Array]]
_BETWEEN_CHECKS = 0.002  # seconds of native turns, after which it sees whether to stop


class Loop:
    """For operands of one set of shapes."""

    def __init__(self, cond: Graph, body: Graph, arithmetic: Arithmetic) -> None:
        self._cond, self._body, self._arithmetic = cond, body, arithmetic
        self._may_be_steady = cond.is_pure and body.is_pure  # state may hold on to a view
        self._idle: list[_Steady] = []  # a thread takes one for itself

    def __call__(self, context: Context, *operands: Array) -> list[Array]:
        arrays = list(operands)
        try:
            steady = self._idle.pop()
        except IndexError:
            # The body is planned only once it is sure to run: it may not fit these shapes.
            if not self._goes_on(arrays, context):
                return arrays
            if (found := self._steady(arrays)) is None:
                while self._goes_on(arrays := call_graph(context, self._body, arrays), context):
                    pass
                return arrays
            steady = found
        results = steady.run(arrays, context)
        self._idle.append(steady)
        return results

    def _goes_on(self, arrays: Sequence[Array], context: Context) -> bool:
        (going,) = call_graph(context, self._cond, arrays)
        require(going.size == 1, "cond must give one element")
        return bool(going.item())

    def _steady(self, arrays: Sequence[Array]) -> _Steady | None:
        if self._may_be_steady:
            test = _Resident(self._cond, arrays, self._arithmetic)
            turn = _Resident(self._body, arrays, self._arithmetic)
            if test.is_fixed and turn.is_fixed and turn.can_feed_itself:
                return _Steady(test, turn)
        self._may_be_steady = False
        return None


class _Resident:
    """A graph with one frame for all of its runs."""

    def __init__(self, graph: Graph, arrays: Sequence[Array], arithmetic: Arithmetic) -> None:
        self.plan = plan = plan_for(graph, arrays, arithmetic)
        self._frame = plan.frame(arrays, Context())
        ends = [plan.places.current(value) for value in (*graph.inputs, *graph.outputs)]
        self.is_fixed = all(v.id in plan.places.slots or v.constant for v in ends)
        views = [self._frame[value.id] for value in ends] if self.is_fixed else []
        self.inputs, self.outputs = views[: len(graph.inputs)], views[len(graph.inputs) :]
        read = {v.id for node in graph.nodes for v in node.operands} | {v.id for v in graph.outputs}
        self.read = [index for index, value in enumerate(graph.inputs) if value.id in read]

    @property
    def changing(self) -> list[int]:
        pairs = enumerate(zip(self.inputs, self.outputs, strict=True))
        return [index for index, (old, new) in pairs if not np.may_share_memory(old, new)]

    @property
    def can_feed_itself(self) -> bool:
        """Not if its shapes change, or it swaps its values around."""
        forms = [[(a.shape, a.dtype) for a in side] for side in (self.inputs, self.outputs)]
        return forms[0] == forms[1] and not any(
            np.may_share_memory(self.outputs[i], old) for i in self.changing for old in self.inputs
        )

    def run(self, context: Context) -> None:
        context.count_calls(1)
        self._frame.context = context
        for step in self.plan.steps:
            step(self._frame)

    def calls(self) -> list[_Call]:
        """Its kernels, each with the very bytes that it works on."""

        def located(argument: Block | Array) -> Array:
            if isinstance(argument, Block):
                return np.ndarray(argument.size, np.uint8, self._frame.arena, argument.offset)
            return argument

        return [(node, kernel, [*map(located, at)]) for node, kernel, at in self.plan.calls]


class _Steady:
    """If every op has a kernel, many turns are one native call."""

    def __init__(self, test: _Resident, turn: _Resident) -> None:
        self._test, self._turn, changing = test, turn, turn.changing
        self._copies = [(turn.inputs[i], turn.outputs[i]) for i in changing]
        self._copies += [(test.inputs[i], turn.inputs[i]) for i in changing if i in test.read]
        self._program = None
        if test.plan.is_native and turn.plan.is_native and test.outputs[0].dtype == bool:
            copies: list[_Call] = [
                (None, copier(to.dtype, to.shape, to.shape), [source, to])
                for to, source in self._copies
            ]
            self._calls = [*turn.calls(), *copies, *test.calls()]
            self._program = Program([call[1:] for call in self._calls], 0)
            room = max((kernel.scratch_size for _, kernel, _ in self._calls), default=0)
            self._scratch = Pool(room).take()

    def run(self, arrays: Sequence[Array], context: Context) -> list[Array]:
        test, turn, going = self._test, self._turn, self._test.outputs[0]
        for target, source in zip(turn.inputs, arrays, strict=True):
            target[...] = source
        for index in test.read:
            test.inputs[index][...] = arrays[index]
        test.run(context)
        while going.item():
            if self._program:
                failed, turns = self._program.repeat(self._scratch, going, _BETWEEN_CHECKS)
                if failed >= 0:
                    node, kernel, _ = self._calls[failed]
                    assert node is not None  # a copy cannot fail
                    raise RunError(node, kernel.failure)
                context.count_calls(2 * turns)
            else:
                turn.run(context)
                for target, source in self._copies:
                    target[...] = source
                test.run(context)
        return [array.copy() for array in turn.inputs]
