"""Runs a `while` op. A loop whose shapes never change reuses its memory in every iteration."""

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
_BETWEEN_CHECKS = 0.002  # seconds of native iterations between checks for a stop request


class Loop:
    """Runs a `while` op for one set of operand shapes."""

    def __init__(self, cond: Graph, body: Graph, arithmetic: Arithmetic) -> None:
        self._cond = cond
        self._body = body
        self._arithmetic = arithmetic
        self._may_have_fixed_shapes = cond.is_pure and body.is_pure  # state may hold on to a view
        self._unused: list[_FixedShapeLoop] = []  # a thread takes one for itself

    def __call__(self, context: Context, *operands: Array) -> list[Array]:
        arrays = list(operands)
        try:
            loop = self._unused.pop()
        except IndexError:
            # The body is planned only once it is sure to run: it may not fit these shapes.
            if not self._continues(arrays, context):
                return arrays
            if (found := self._fixed_shape_loop(arrays)) is None:
                while self._continues(arrays := call_graph(context, self._body, arrays), context):
                    pass
                return arrays
            loop = found
        results = loop.run(arrays, context)
        self._unused.append(loop)
        return results

    def _continues(self, arrays: Sequence[Array], context: Context) -> bool:
        (condition,) = call_graph(context, self._cond, arrays)
        require(condition.size == 1, "cond must give one element")
        return bool(condition.item())

    def _fixed_shape_loop(self, arrays: Sequence[Array]) -> _FixedShapeLoop | None:
        if self._may_have_fixed_shapes:
            cond = _PreparedGraph(self._cond, arrays, self._arithmetic)
            body = _PreparedGraph(self._body, arrays, self._arithmetic)
            if cond.is_fixed and body.is_fixed and body.can_run_in_place:
                return _FixedShapeLoop(cond, body)
        self._may_have_fixed_shapes = False
        return None


class _PreparedGraph:
    """A graph with one frame for all of its runs."""

    def __init__(self, graph: Graph, arrays: Sequence[Array], arithmetic: Arithmetic) -> None:
        self.plan = plan = plan_for(graph, arrays, arithmetic, nested=True)
        self._frame = plan.frame(arrays, Context())
        interface = [plan.places.current(value) for value in (*graph.inputs, *graph.outputs)]
        self.is_fixed = all(v.id in plan.places.slots or v.constant for v in interface)
        views = [self._frame[value.id] for value in interface] if self.is_fixed else []
        self.inputs, self.outputs = views[: len(graph.inputs)], views[len(graph.inputs) :]
        read = {v.id for node in graph.nodes for v in node.operands} | {v.id for v in graph.outputs}
        self.read = [index for index, value in enumerate(graph.inputs) if value.id in read]

    @property
    def changing(self) -> list[int]:
        pairs = enumerate(zip(self.inputs, self.outputs, strict=True))
        return [index for index, (old, new) in pairs if not np.may_share_memory(old, new)]

    @property
    def can_run_in_place(self) -> bool:
        """Whether outputs can be copied to inputs: shapes are equal and no values swap places."""
        forms = [[(a.shape, a.dtype) for a in side] for side in (self.inputs, self.outputs)]
        return forms[0] == forms[1] and not any(
            np.may_share_memory(self.outputs[i], old) for i in self.changing for old in self.inputs
        )

    def run(self, context: Context) -> None:
        context.count_calls(1)
        self._frame.context = context
        self.plan.run(self._frame)

    def calls(self) -> list[_Call]:
        """Returns the kernel calls, each with views of the memory that it works on."""

        def located(argument: Block | Array) -> Array:
            if isinstance(argument, Block):
                return np.ndarray(argument.size, np.uint8, self._frame.arena, argument.offset)
            return argument

        return [(node, kernel, [*map(located, at)]) for node, kernel, at in self.plan.calls]


class _FixedShapeLoop:
    """A loop with fixed shapes. If every op has a kernel, one native call runs many iterations."""

    def __init__(self, cond: _PreparedGraph, body: _PreparedGraph) -> None:
        self._cond = cond
        self._body = body
        changing = body.changing
        self._copies = [(body.inputs[i], body.outputs[i]) for i in changing]
        self._copies += [(cond.inputs[i], body.inputs[i]) for i in changing if i in cond.read]
        self._program = None
        if cond.plan.is_native and body.plan.is_native and cond.outputs[0].dtype == bool:
            copies: list[_Call] = [
                (None, copier(to.dtype, to.shape, to.shape), [source, to])
                for to, source in self._copies
            ]
            self._calls = [*body.calls(), *copies, *cond.calls()]
            self._program = Program([call[1:] for call in self._calls], 0)
            room = max((kernel.scratch_size for _, kernel, _ in self._calls), default=0)
            self._scratch = Pool(room).take()

    def run(self, arrays: Sequence[Array], context: Context) -> list[Array]:
        cond, body = self._cond, self._body
        condition = cond.outputs[0]
        for target, source in zip(body.inputs, arrays, strict=True):
            target[...] = source
        for index in cond.read:
            cond.inputs[index][...] = arrays[index]
        cond.run(context)
        while condition.item():
            if self._program:
                failed, iterations = self._program.repeat(self._scratch, condition, _BETWEEN_CHECKS)
                if failed >= 0:
                    node, kernel, _ = self._calls[failed]
                    assert node is not None  # a copy cannot fail
                    raise RunError(node, kernel.failure)
                context.count_calls(2 * iterations)
            else:
                body.run(context)
                for target, source in self._copies:
                    target[...] = source
                cond.run(context)
        return [array.copy() for array in body.inputs]
