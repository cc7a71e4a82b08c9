"""Runs a whole graph at full speed, keeping every tensor.

A plan is made once for each set of input shapes. What depends on constants alone is computed
then. Every other tensor whose shape is known gets a place in one arena, and neighbouring kernels
run in one native call. An op that needs run-time values or shapes is bound as its operands arrive.
"""

from __future__ import annotations

import time
import weakref
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from onetui.ir import Array, Error, Graph, Node, NotKnown, Shape, Value
from onetui.ir.collecting import fewer_collections
from onetui.ir.inference import infer
from onetui.ir.limits import require_memory
from onetui.ir.ops.layout import permutation
from onetui.kernels_cy.kernel import Kernel
from onetui.kernels_cy.program import Pool, Program
from onetui.runtime.arithmetic import REFERENCE, Arithmetic
from onetui.runtime.binding import Binding, Function, Native, View
from onetui.runtime.calling import Steps
from onetui.runtime.context import FAILURES, Context, RunError, as_run_error
from onetui.runtime.fallback import lacks_lowering
from onetui.runtime.inlining import Inliner
from onetui.runtime.invoking import (
    Call,
    LateBinder,
    has_large_tensors,
    kernel_call,
    needs_plan,
)
from onetui.runtime.memory.deferral import Padded, Transposed, in_stored_order
from onetui.runtime.memory.places import Block, Frame, Places, lay_out
from onetui.runtime.memory.variables import Variables, may_use_variables
from onetui.runtime.shared_bindings import SharedBindings
from onetui.runtime.stored_order import avoiding_copies

_CACHED_PLANS = 8


class Task(NamedTuple):
    """One piece of a run's work."""

    origin: Node  # in the graph
    kernel: str


Shapes: TypeAlias = tuple[tuple[int, ...], ...]
PlanStep: TypeAlias = Callable[[Frame], None]
_KernelCall: TypeAlias = tuple[Node, Kernel, list[Block | Array]]


class Plan:
    """Only a plan that is not `nested` in another op's work inlines subgraphs and holds variables.

    A nested plan often runs just once, which would not repay the time to unroll a loop.
    """

    def __init__(self, graph: Graph, shapes: Shapes, arithmetic: Arithmetic, nested: bool) -> None:
        self.arithmetic = arithmetic
        self._nested = nested
        self.places = places = Places()
        self.tasks: list[Task] = []
        self._pending: list[PlanStep | list[_KernelCall]] = []
        self._input_ids = [value.id for value in graph.inputs]
        self._nodes = graph.positions
        self._bindings = SharedBindings(arithmetic)
        self._variables = Variables(places, self._add_step)
        self._inliner = Inliner(places, self._add, lambda g, s: _plan(g, s, arithmetic, True))
        for value, shape in zip(graph.inputs, shapes, strict=True):
            places.place(value.with_type(value.type.with_shape(shape)), 0)
        for node in graph.nodes:
            self._running = node
            self._add(node, node)
        self._variables.finish()
        # They hold on to expansions, and their cycles would delay freeing the plan.
        del self._bindings, self._variables, self._inliner
        for value in graph.outputs:
            result = places.current(value)
            if result.id in places.deferred:
                self._materialize(result, graph.producers[value.id])
        places.keep(graph.values.values())
        self._size = lay_out(places.blocks)
        rows = [row for row in self._pending if isinstance(row, list)]
        self.calls = [call for row in rows for call in row]
        self.is_native = len(rows) == len(self._pending)
        scratch = max((kernel.scratch_size for _, kernel, _ in self.calls), default=0)
        require_memory(self._size + scratch, "keeping every tensor of a run")
        self._pool = Pool(self._size + scratch)
        self.steps = [self._program(s) if isinstance(s, list) else s for s in self._pending]

    def empty_frame(self, context: Context, timed: bool = False) -> Frame:
        try:
            return Frame(self.places, self._pool.take(), context, timed)
        except MemoryError as error:
            raise Error(f"there is not enough memory for {self._size:,} bytes") from error

    def frame(self, arrays: Sequence[Array], context: Context, timed: bool = False) -> Frame:
        """Returns a new frame that holds the inputs."""
        frame = self.empty_frame(context, timed)
        for id, array in zip(self._input_ids, arrays, strict=True):
            frame[id] = array if id in self.places.slots else array.copy()
        return frame

    def run(self, frame: Frame) -> Frame:
        for step in self.steps:
            step(frame)
        return frame

    def _add(self, node: Node, origin: Node) -> None:
        """Plans a node that does work for `origin`, which is the op that errors name."""
        current = self.places.current
        try:
            node = node.with_values(tuple([value and current(value) for value in node.inputs]))
            if bound := self._try_to_bind(node):
                self._add_bound(*bound, origin)
            else:
                self._add_python(self._with_certain_shapes(node), origin, NodeRunner(node))
        except FAILURES as error:
            raise as_run_error(origin, error)  # noqa: B904 - it may be the same error

    def _try_to_bind(self, node: Node) -> tuple[Node, Binding] | None:
        """Returns None if the node needs shapes or values that only a run knows."""
        ids = [value.id for value in node.operands]
        if not self.places.late.isdisjoint(ids):
            return None
        first = self.places.deferred.get(ids[0]) if ids else None
        try:
            # In an unrolled loop, each iteration would pack the convolution's weights again.
            if isinstance(first, Padded) and not self._inliner.depth:
                return first.absorbed_by(node, self.arithmetic) or self._bindings.bind(node)
            return self._bindings.bind(node)
        except NotKnown:
            return None

    def _with_certain_shapes(self, node: Node) -> Node:
        """Returns the node with only those result shapes that are certain before it is bound."""
        shapes: list[Shape | None] = [None] * len(node.outputs)
        shapes_known = self.places.late.isdisjoint(value.id for value in node.operands)
        if node.decl and node.decl.shapes and shapes_known:
            shapes = [type.shape for type in infer(node)] + shapes
        pairs = zip(node.outputs, shapes, strict=False)
        outputs = (value.with_type(value.type.with_shape(shape)) for value, shape in pairs)
        return node.with_values(node.inputs, tuple(outputs))

    def _add_bound(self, node: Node, binding: Binding, origin: Node) -> None:
        places = self.places
        if node.op == "transpose" and self._defer_transpose(node, origin):
            return
        if not self._nested and (
            self._inliner.inline(node, origin) or self._variables.access(node, origin)
        ):
            return
        if not isinstance(binding, Graph) and any(v.id in places.deferred for v in node.operands):
            binding = in_stored_order(node, places.deferred) or binding
        if not isinstance(binding, Graph):
            for value in node.operands:
                self._materialize(value, origin)
        in_place = all(value.constant or value.id in places.slots for value in node.operands)
        plain = not any(value.variable or value.dtype.kind in "OV" for value in node.outputs)
        if any(value.variable for value in node.operands):
            self._add_python(node, origin, prepared(node, binding))
        elif isinstance(binding, Graph):
            for inner in binding.nodes:
                self._add(inner, origin)
            places.alias(node.outputs, binding.outputs)
        elif isinstance(binding, View) and node.input(0).id in places.slots:
            places.share(node.output, node.input(0))
        elif node.op == "call_once" and isinstance(binding, Function):
            self._save_variables()
            self._add_step(lambda frame: binding.call(frame.context), origin)  # no arrays to pass
        elif not (isinstance(binding, Native) and in_place and plain):
            self._add_python(node, origin, prepared(node, binding))
        elif Padded.fits(node):
            places.defer(node.output, Padded(node, binding, origin))
        else:
            self._add_kernel(node, binding, origin)

    def _defer_transpose(self, node: Node, origin: Node) -> bool:
        """Tries to defer a transpose or merge it with a deferred one. Returns whether it did."""
        places, input, result = self.places, node.input(0), node.output
        transposed = places.deferred.get(input.id)
        if not isinstance(transposed, Transposed):
            self._materialize(input, origin)
            if input.id not in places.slots:
                return False
            transposed = Transposed(input, tuple(range(input.rank)))
        if result.variable or not result.type.size:
            return False
        if (transposed := transposed.then(permutation(node), origin)).moves_nothing:
            places.share(result, transposed.stored)
        else:
            places.defer(result, transposed)
        return True

    def _materialize(self, value: Value, consumer: Node) -> None:
        """Makes the copy that a deferred value stands for."""
        deferred = None if value.id in self.places.slots else self.places.deferred.get(value.id)
        if isinstance(deferred, Transposed):
            self._add_kernel(*deferred.copy_into(value), deferred.origin or consumer)
        elif deferred:
            self._add_kernel(deferred.node, deferred.native, deferred.origin)

    def _add_kernel(self, node: Node, native: Native, origin: Node) -> None:
        for value in node.outputs:
            self.places.place(value, len(self.tasks))
        values = [*map(node.input, native.reads), *node.outputs]
        if native.kernel.sizes != tuple(value.type.nbytes for value in values):
            raise Error("the kernel does not fit its tensors")
        arguments = [v.array if v.constant else self.places.slots[v.id].block for v in values]
        for argument in arguments:
            if isinstance(argument, Block):
                argument.last = len(self.tasks)
        self._add_task(origin, type(native.kernel).__name__)
        if not self._pending or not isinstance(self._pending[-1], list):
            self._pending.append([])
        self._pending[-1].append((origin, native.kernel, arguments))  # type: ignore[union-attr]

    def _program(self, row: list[_KernelCall]) -> PlanStep:
        calls = [
            (kernel, [a.offset if isinstance(a, Block) else a for a in arguments])
            for _, kernel, arguments in row
        ]
        program = Program(calls, self._size)

        def step(frame: Frame) -> None:
            if (failed := program.run(frame.arena, frame.seconds)) >= 0:
                node, kernel, _ = row[failed]
                raise RunError(node, kernel.failure)

        return step

    def _add_python(self, node: Node, origin: Node, run: Call) -> None:
        if may_use_variables(node):
            self._save_variables()
        for value in node.operands:
            self._materialize(value, origin)
        for value in node.outputs:
            self.places.place(value, len(self.tasks))
        self.places.keep((*node.operands, *node.outputs))  # results may be views of operands

        def work(frame: Frame) -> None:
            results = run(frame.operands(node), frame.context)
            for value, result in zip(node.outputs, results, strict=True):
                frame[value.id] = result

        self._add_step(work, origin, "onnx.reference" if lacks_lowering(node) else "Python")

    def _save_variables(self) -> None:
        for assignment, origin in self._variables.release():
            self._add_python(assignment, origin, NodeRunner(assignment))

    def _add_step(self, work: PlanStep, origin: Node, kernel: str = "Python") -> None:
        self._add_task(origin, kernel)

        def step(frame: Frame) -> None:
            start = time.perf_counter()
            try:
                work(frame)
            except FAILURES as error:
                raise as_run_error(origin, error)  # noqa: B904 - it may be the same error
            if frame.seconds is not None:
                frame.seconds.append(time.perf_counter() - start)

        self._pending.append(step)

    def _add_task(self, origin: Node, kernel: str) -> None:
        """The time of a subgraph's op counts for the op that runs that graph."""
        self.tasks.append(Task(origin if origin in self._nodes else self._running, kernel))


_plans: weakref.WeakKeyDictionary[Graph, dict[object, Plan]] = weakref.WeakKeyDictionary()


def plan_for(
    graph: Graph, arrays: Sequence[Array], arithmetic: Arithmetic = REFERENCE, nested: bool = False
) -> Plan:
    return _plan(graph, tuple([array.shape for array in arrays]), arithmetic, nested)


def _plan(graph: Graph, shapes: Shapes, arithmetic: Arithmetic, nested: bool) -> Plan:
    plans = _plans.get(graph) or _plans.setdefault(graph, {})
    if (plan := plans.get(key := (shapes, arithmetic, nested))) is None:
        if len(plans) >= _CACHED_PLANS:
            plans.clear()
        with fewer_collections():
            plan = plans[key] = Plan(graph, shapes, arithmetic, nested)
    return plan


def execute(graph: Graph, arrays: Sequence[Array], context: Context, timed: bool = False) -> Frame:
    """Runs a graph on arrays of its inputs' dtypes. `Frame.state` gives the state after it."""
    plan = plan_for(graph, arrays, context.arithmetic)
    return plan.run(plan.frame(arrays, context, timed))


def _execute_nested(graph: Graph, arrays: Sequence[Array], context: Context) -> Frame:
    plan = plan_for(graph, arrays, context.arithmetic, nested=True)
    return plan.run(plan.frame(arrays, context))


def call_graph(context: Context, graph: Graph, arrays: Sequence[Array]) -> list[Array]:
    """Runs a subgraph for a control-flow op."""
    context.count_calls(1)
    frame = _execute_nested(graph, arrays, context)
    return [frame[value.id] for value in graph.outputs]


def prepared(node: Node, binding: Binding) -> Call:
    """Returns the function that runs a bound node."""
    if not isinstance(binding, Graph):
        return kernel_call(node, binding)
    if not needs_plan(node, binding):
        # Large ops must not all keep their packed weights at once.
        runner = _rebinding if has_large_tensors(node, binding) else NodeRunner
        return Steps(node, binding, lambda inner: avoiding_copies(runner(inner), inner, binding))
    places = {value.id: index for index, value in enumerate(node.inputs) if value}

    def run_as_plan(arrays: Sequence[Array | None], context: Context) -> list[Array]:
        inputs = [np.asarray(arrays[places[value.id]]) for value in binding.inputs]
        frame = _execute_nested(binding, inputs, context)
        # A view would keep the expansion's whole arena for as long as the result is cached.
        return [frame[value.id].copy() for value in binding.outputs[: len(node.outputs)]]

    return run_as_plan


def _rebinding(node: Node) -> Call:
    return lambda arrays, context: NodeRunner(node)(arrays, context)


class NodeRunner(LateBinder):
    """Runs one node at once, on whatever arrays arrive."""

    __slots__ = ()

    prepare = staticmethod(prepared)


def run_nodes(
    nodes: Sequence[Node], given: Callable[[Value], Array], context: Context
) -> dict[int, Array]:
    """Runs nodes one by one and returns their results by id. `given` supplies other operands."""
    results: dict[int, Array] = {}
    for node in nodes:
        context.check_stop()
        operands = [
            None if v is None else results[v.id] if v.id in results else given(v)
            for v in node.inputs
        ]
        for value, array in zip(node.outputs, NodeRunner(node)(operands, context), strict=True):
            results[value.id] = array
    return results
