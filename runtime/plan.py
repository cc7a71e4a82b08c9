"""Runs a whole graph at full speed, keeping every tensor.

A plan is made once for each set of input shapes. What depends on constants alone is computed
then. Every other tensor whose shape is known gets a place in one arena, and neighbouring kernels
run in one native call. The steps inside an op share their places. An op that needs run-time values
or shapes is bound as its operands arrive.
"""

from __future__ import annotations

import contextlib
import functools
import time
import weakref
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from onetui.ir import Array, Error, Graph, Node, NotKnown, Shape, TensorType, Value, constant
from onetui.ir.inference import infer
from onetui.ir.limits import require_memory
from onetui.ir.ops.layout import permutation
from onetui.kernels_cy.kernel import Kernel
from onetui.kernels_cy.program import Pool, Program
from onetui.runtime.arithmetic import follows_xnnpack
from onetui.runtime.binding import Binding, Native, View, bind
from onetui.runtime.blocks import Block, lay_out
from onetui.runtime.context import Context, RunError
from onetui.runtime.eager import FAILURES, NodeRunner, blamed, invoke
from onetui.runtime.fallback import lacks_lowering
from onetui.runtime.moves import real_zero
from onetui.runtime.turning import Turned, in_stored_order

_REMEMBERED_PLANS = 8


class Slot(NamedTuple):
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    block: Block


class Task(NamedTuple):
    """One piece of a run's work."""

    origin: Node  # in the graph
    kernel: str


class Frame:
    """The tensors of one run of a graph, by value id."""

    def __init__(self, plan: Plan, context: Context, timed: bool) -> None:
        self.plan, self.context = plan, context
        self.seconds: list[float] | None = [] if timed else None  # for each of the plan's tasks
        self.arena: Any = plan.pool.take()
        self.loose: dict[int, Array] = {}  # those with no place in the arena

    def __getitem__(self, id: int) -> Array:
        plan = self.plan
        id = plan.same_as.get(id, id)
        if slot := plan.slots.get(id):
            return np.ndarray(slot.shape, slot.dtype, self.arena, slot.block.offset)
        if turned := plan.turned.get(id):
            return self[turned.stored.id].transpose(turned.axes)
        if id in plan.variables:
            return self.context.current(plan.known[id], self.loose.get(id, plan.variables[id]))
        return self.loose[id] if id in self.loose else plan.known[id].array

    def __setitem__(self, id: int, array: Array) -> None:
        if slot := self.plan.slots.get(id):
            np.ndarray(slot.shape, slot.dtype, self.arena, slot.block.offset)[...] = array
        else:
            self.loose[id] = array

    def operands(self, node: Node) -> list[Array | None]:
        return [value and self[value.id] for value in node.inputs]  # type: ignore[misc]


Step: TypeAlias = Callable[[Frame], None]
_KernelCall: TypeAlias = tuple[Kernel, list[Block | Array]]


class Plan:
    def __init__(self, graph: Graph, shapes: Sequence[tuple[int, ...]]) -> None:
        self.slots: dict[int, Slot] = {}
        self.known: dict[int, Value] = {}  # each with its static shape, and its data if constant
        self.same_as: dict[int, int] = {}  # a result of an expansion, by the value it stands for
        self.variables: dict[int, Array] = {}  # each variable tensor's state before the first run
        self.turned: dict[int, Turned] = {}
        self.tasks: list[Task] = []
        self._blocks: list[Block] = []
        self._late: set[int] = set()  # values whose shapes are decided at run time
        self._pending: list[Step | list[tuple[Node, _KernelCall]]] = []
        self.input_ids = [value.id for value in graph.inputs]
        for value, shape in zip(graph.inputs, shapes, strict=True):
            self._place(value.with_type(value.type.with_shape(shape)))
        for node in graph.nodes:
            try:
                self._add(node, node)
            except FAILURES as error:
                raise blamed(node, error)  # noqa: B904 - it may be that very error
        for value in graph.outputs:
            result = self._current(value)
            if value.id in graph.producers:
                self._straighten(result, graph.producers[value.id])
        self._keep(graph.values.values())
        self._size = lay_out(self._blocks)
        rows = [row for row in self._pending if isinstance(row, list)]
        scratch = max((call[0].scratch_size for row in rows for _, call in row), default=0)
        require_memory(self._size + scratch, "keeping every tensor of a run")
        self.pool = Pool(self._size + scratch)
        self.steps = [self._program(s) if isinstance(s, list) else s for s in self._pending]

    def run(self, arrays: Sequence[Array], context: Context, timed: bool = False) -> Frame:
        try:
            frame = Frame(self, context, timed)
        except MemoryError as error:
            raise Error(f"there is not enough memory for {self._size:,} bytes") from error
        for id, array in zip(self.input_ids, arrays, strict=True):
            frame[id] = array if id in self.slots else array.copy()
        for step in self.steps:
            step(frame)
        return frame

    def _place(self, value: Value) -> None:
        """Gives a computed value its place: in the arena if it can lie there."""
        if not value.type.is_static:
            self._late.add(value.id)
        elif value.variable:
            self.variables[value.id] = (value if value.constant else initial_state(value)).array
            value = Value(value.id, value.type, value.name, variable=True)
        elif value.dtype.kind not in "OV":
            self._blocks.append(block := Block(value.type.nbytes, len(self.tasks), len(self.tasks)))
            self.slots[value.id] = Slot(value.dims, value.dtype.numpy, block)
        self.known[value.id] = value

    def _keep(self, values: Iterable[Value]) -> None:
        for value in values:
            id = self.same_as.get(value.id, value.id)
            if id in self.turned and id not in self.slots:
                id = self.turned[id].stored.id
            if slot := self.slots.get(id):
                slot.block.kept = True

    def _current(self, value: Value) -> Value:
        """What is known by now of an operand, under the quantization that its reader expects."""
        id = self.same_as.get(value.id, value.id)
        if id not in self.known:
            if value.variable:
                self._place(value.with_type(value.type.with_shape(value.type.default_dims)))
            elif value.constant:
                self.known[id] = value
            else:
                raise Error(f"nothing computes {value}")
        found = self.known[id]
        type = value.type.with_shape(found.type.shape)
        return Value(id, type, value.name, found.constant, found.variable)

    def _add(self, node: Node, origin: Node) -> None:
        node = node.with_values(tuple(value and self._current(value) for value in node.inputs))
        bound = None
        if not any(value.id in self._late for value in node.operands):
            with contextlib.suppress(NotKnown):
                bound = bind(node)
        if bound:
            self._add_bound(*bound, origin)
        else:
            self._add_python(self._foreseen(node), origin, NodeRunner(node))

    def _foreseen(self, node: Node) -> Node:
        """With only those shapes on its results that are certain before it is bound."""
        shapes: list[Shape | None] = [None] * len(node.outputs)
        if node.decl and node.decl.shapes and self._late.isdisjoint(v.id for v in node.operands):
            shapes = [type.shape for type in infer(node)] + shapes
        pairs = zip(node.outputs, shapes, strict=False)
        outputs = (value.with_type(value.type.with_shape(shape)) for value, shape in pairs)
        return node.with_values(node.inputs, tuple(outputs))

    def _add_bound(self, node: Node, binding: Binding, origin: Node) -> None:
        if node.op == "transpose" and self._turn(node, origin):
            return
        if not isinstance(binding, Graph) and any(v.id in self.turned for v in node.operands):
            binding = in_stored_order(node, self.turned) or binding
        if not isinstance(binding, Graph):
            for value in node.operands:
                self._straighten(value, origin)
        in_place = all(value.constant or value.id in self.slots for value in node.operands)
        plain = not any(value.variable or value.dtype.kind in "OV" for value in node.outputs)
        if any(value.variable for value in node.operands):
            self._add_python(node, origin, functools.partial(invoke, node, binding))
        elif isinstance(binding, Graph):
            for inner in binding.nodes:
                self._add(inner, origin)
            for value, result in zip(node.outputs, binding.outputs, strict=False):
                self.same_as[value.id] = self._current(result).id
        elif is_foldable(node):
            arrays = [value.array if value else None for value in node.inputs]
            results = invoke(node, binding, arrays, Context())
            for value, array in zip(node.outputs, results, strict=True):
                self.known[value.id] = value.holding(array)
        elif isinstance(binding, View) and (slot := self.slots.get(node.input(0).id)):
            self.slots[node.output.id] = slot._replace(shape=node.output.dims)
            self.known[node.output.id] = node.output
        elif isinstance(binding, Native) and in_place and plain:
            self._add_kernel(node, binding, origin)
        else:
            self._add_python(node, origin, functools.partial(invoke, node, binding))

    def _turn(self, node: Node, origin: Node) -> bool:
        """Whether a transpose could be made of the stored tensor, or put off."""
        input, result = node.input(0), node.output
        asked_for = origin.op in ("transpose", "onnx.Transpose")
        if input.id not in self.turned and (asked_for or input.id not in self.slots):
            return False
        turned = self.turned.get(input.id, Turned(input, tuple(range(input.rank))))
        turned, self.known[result.id] = turned.then(permutation(node)), result
        if turned.moves_nothing:
            self.slots[result.id] = self.slots[turned.stored.id]._replace(shape=result.dims)
        else:
            self.turned[result.id] = turned
            if asked_for:
                self._straighten(result, origin)
        return True

    def _straighten(self, value: Value, origin: Node) -> None:
        """Makes the copy that a turned value stood for."""
        if value.id not in self.slots and (turned := self.turned.get(value.id)):
            copy = Value(value.id, TensorType(value.dtype, value.dims))
            stored = turned.stored.with_type(TensorType(value.dtype, turned.stored.dims))
            node, binding = bind(Node("transpose", (stored, constant(turned.axes)), (copy,)))
            assert isinstance(binding, Native)
            self._add_kernel(node, binding, origin)

    def _add_kernel(self, node: Node, native: Native, origin: Node) -> None:
        for value in node.outputs:
            self._place(value)
        values = [*map(node.input, native.reads), *node.outputs]
        if native.kernel.sizes != tuple(value.type.nbytes for value in values):
            raise Error("the kernel does not fit its tensors")
        places = [v.array if v.constant else self.slots[v.id].block for v in values]
        for place in places:
            if isinstance(place, Block):
                place.last = len(self.tasks)
        self.tasks.append(Task(origin, type(native.kernel).__name__))
        if not self._pending or not isinstance(self._pending[-1], list):
            self._pending.append([])
        self._pending[-1].append((origin, (native.kernel, places)))  # type: ignore[union-attr]

    def _program(self, row: list[tuple[Node, _KernelCall]]) -> Step:
        calls = [
            (kernel, [place.offset if isinstance(place, Block) else place for place in places])
            for _, (kernel, places) in row
        ]
        program = Program(calls, self._size)

        def step(frame: Frame) -> None:
            if (failed := program.run(frame.arena, frame.seconds)) >= 0:
                node, (kernel, _) = row[failed]
                raise RunError(node, kernel.failure)

        return step

    def _add_python(
        self, node: Node, origin: Node, run: Callable[[list[Array | None], Context], list[Array]]
    ) -> None:
        for value in node.operands:
            self._straighten(value, origin)
        for value in node.outputs:
            self._place(value)
        self._keep((*node.operands, *node.outputs))  # its results may be views of its operands
        self.tasks.append(Task(origin, "onnx.reference" if lacks_lowering(node) else "Python"))

        def step(frame: Frame) -> None:
            start = time.perf_counter()
            try:
                results = run(frame.operands(node), frame.context)
                for value, result in zip(node.outputs, results, strict=True):
                    frame[value.id] = result
            except FAILURES as error:
                raise blamed(origin, error)  # noqa: B904 - it may be that very error
            if frame.seconds is not None:
                frame.seconds.append(time.perf_counter() - start)

        self._pending.append(step)


def is_foldable(node: Node) -> bool:
    """Whether its results are the same in every run, and certain to come: a loop may never end."""
    constant = all(value.constant and not value.variable for value in node.operands)
    return constant and node.is_pure and not node.graphs


def initial_state(variable: Value) -> Value:
    """A variable starts at real zero."""
    zeros = np.broadcast_to(
        np.array(real_zero(variable), variable.dtype.numpy), variable.type.default_dims
    )
    return variable.holding(zeros)


_plans: weakref.WeakKeyDictionary[Graph, dict[object, Plan]] = weakref.WeakKeyDictionary()


def execute(graph: Graph, arrays: Sequence[Array], context: Context, timed: bool = False) -> Frame:
    """Runs a graph on arrays of its inputs' dtypes."""
    plans = _plans.get(graph) or _plans.setdefault(graph, {})
    shapes = tuple([array.shape for array in arrays])
    if (plan := plans.get(key := (shapes, follows_xnnpack()))) is None:
        if len(plans) >= _REMEMBERED_PLANS:
            plans.clear()
        plan = plans[key] = Plan(graph, shapes)
    return plan.run(arrays, context, timed)
