"""Runs a whole graph at full speed, keeping every tensor.

A plan is made once for each set of input shapes. What depends on constants alone is computed
then. Every other tensor whose shape is known gets a place in one arena, and neighbouring kernels
run in one native call. The rest is "late": bound and allocated as its operands arrive.
"""

from __future__ import annotations

import weakref
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from onetui.ir import Array, Error, Graph, Node, NotKnown, TensorType, Value
from onetui.kernels_cy.kernel import Kernel
from onetui.kernels_cy.program import Pool, Program
from onetui.runtime.binding import Function, Native, View, bind
from onetui.runtime.context import Context, RunError
from onetui.runtime.eager import NodeRunner, blaming, call_function, invoke

_ALIGNMENT = 64
_REMEMBERED_PLANS = 8


class Slot(NamedTuple):
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    offset: int


class Frame:
    """The tensors of one run of a graph, by value id."""

    def __init__(self, plan: Plan, context: Context) -> None:
        self.plan, self.context = plan, context
        self.arena: Any = plan.pool.take()
        self.late: dict[int, Array] = {}

    def __getitem__(self, id: int) -> Array:
        plan = self.plan
        id = plan.same_as.get(id, id)
        if slot := plan.slots.get(id):
            return np.ndarray(slot.shape, slot.dtype, self.arena, slot.offset)
        return self.late[id] if id in self.late else plan.known[id].array

    def __setitem__(self, id: int, array: Array) -> None:
        if slot := self.plan.slots.get(id):
            np.ndarray(slot.shape, slot.dtype, self.arena, slot.offset)[...] = array
        else:
            self.late[id] = array

    def operands(self, node: Node) -> list[Array | None]:
        return [value and self[value.id] for value in node.inputs]  # type: ignore[misc]


Step: TypeAlias = Callable[[Frame], None]
_KernelCall: TypeAlias = tuple[Kernel, list[int | Array]]


class Plan:
    def __init__(self, graph: Graph, shapes: Sequence[tuple[int, ...]]) -> None:
        self.slots: dict[int, Slot] = {}
        self.known: dict[int, Value] = {}  # each with its static shape, and its data if constant
        self.same_as: dict[int, int] = {}  # a result of an expansion, by the value it stands for
        self._late: set[int] = set()
        self._size = 0
        self._pending: list[Step | list[tuple[Node, _KernelCall]]] = []
        self.input_ids = [value.id for value in graph.inputs]
        for value, shape in zip(graph.inputs, shapes, strict=True):
            self._place(value.with_type(value.type.with_shape(shape)))
        for node in graph.nodes:
            with blaming(node):
                self._add(node, node)
        for value in graph.outputs:
            self._current(value)
        rows = [row for row in self._pending if isinstance(row, list)]
        scratch = max((call[0].scratch_size for row in rows for _, call in row), default=0)
        self.pool = Pool(self._size + scratch)
        self.steps = [self._program(s) if isinstance(s, list) else s for s in self._pending]

    def run(self, arrays: Sequence[Array], context: Context) -> Frame:
        frame = Frame(self, context)
        for id, array in zip(self.input_ids, arrays, strict=True):
            frame[id] = array
        for step in self.steps:
            step(frame)
        return frame

    def _place(self, value: Value) -> None:
        """Gives a computed value its place: in the arena if it can lie there."""
        if not value.type.is_static or value.dtype.kind in "OV":
            self._late.add(value.id)
        else:
            self.slots[value.id] = Slot(value.dims, value.dtype.numpy, self._size)
            self._size += -(-value.type.nbytes // _ALIGNMENT) * _ALIGNMENT
        self.known[value.id] = value

    def _current(self, value: Value) -> Value:
        """What is known by now of an operand."""
        if found := self.known.get(self.same_as.get(value.id, value.id)):
            return Value(
                found.id, _retyped(value, found), value.name, found.constant, found.variable
            )
        if value.variable and not value.constant:
            value = Value(value.id, value.type, value.name, initial_state(value).constant, True)
        if not value.constant:
            raise Error(f"nothing computes {value}")
        self.known[value.id] = value
        return value

    def _add(self, node: Node, origin: Node) -> None:
        node = node.with_values(tuple(value and self._current(value) for value in node.inputs))
        if any(value.id in self._late for value in node.operands):
            return self._add_late(node, origin)
        try:
            node, binding = bind(node)
        except NotKnown:
            return self._add_late(node, origin)
        if isinstance(binding, Graph):
            for inner in binding.nodes:
                self._add(inner, origin)
            for value, result in zip(node.outputs, binding.outputs, strict=False):
                self.same_as[value.id] = self._current(result).id
        elif is_foldable(node):
            arrays = [value and value.array for value in node.inputs]
            results = invoke(node, binding, arrays, Context())  # type: ignore[arg-type]
            for value, array in zip(node.outputs, results, strict=True):
                self.known[value.id] = value.holding(array)
        elif isinstance(binding, View) and (slot := self.slots.get(node.input(0).id)):
            self.slots[node.output.id] = slot._replace(shape=node.output.dims)
            self.known[node.output.id] = node.output
        elif isinstance(binding, Native):
            self._add_kernel(node, binding, origin)
        elif isinstance(binding, Function):
            self._add_function(node, binding, origin)
        else:
            self._add_late(node, origin)
        return None

    def _add_kernel(self, node: Node, native: Native, origin: Node) -> None:
        for value in node.outputs:
            self._place(value)
        values = [*map(node.input, native.reads), *node.outputs]
        if native.kernel.sizes != tuple(value.type.nbytes for value in values):
            raise Error("the kernel does not fit its tensors")
        places = [v.array if v.constant else self.slots[v.id].offset for v in values]
        if not self._pending or not isinstance(self._pending[-1], list):
            self._pending.append([])
        self._pending[-1].append((origin, (native.kernel, places)))  # type: ignore[union-attr]

    def _program(self, row: list[tuple[Node, _KernelCall]]) -> Step:
        program = Program([call for _, call in row], self._size)

        def step(frame: Frame) -> None:
            if (failed := program.run(frame.arena)) >= 0:
                node, (kernel, _) = row[failed]
                raise RunError(node, kernel.failure)

        return step

    def _add_function(self, node: Node, function: Function, origin: Node) -> None:
        for value in node.outputs:
            self._place(value)
        self._add_python(node, origin, lambda a, c: call_function(node, function, a, c))

    def _add_late(self, node: Node, origin: Node) -> None:
        for value in node.outputs:
            self._late.add(value.id)
            self.known[value.id] = value
        self._add_python(node, origin, NodeRunner(node))

    def _add_python(
        self, node: Node, origin: Node, run: Callable[[list[Array | None], Context], list[Array]]
    ) -> None:
        def step(frame: Frame) -> None:
            with blaming(origin):
                results = run(frame.operands(node), frame.context)
            for value, result in zip(node.outputs, results, strict=True):
                frame[value.id] = result

        self._pending.append(step)


def _retyped(declared: Value, found: Value) -> TensorType:
    """The shape that was found, under the quantization that the reader expects."""
    return declared.type.with_shape(found.type.shape)


def is_foldable(node: Node) -> bool:
    """Whether its results are the same in every run."""
    return node.is_pure and all(v.constant and not v.variable for v in node.operands)


def initial_state(variable: Value) -> Value:
    """A variable starts at real zero."""
    quantized = variable.type.is_quantized
    start = variable.zero_point if quantized else 0
    return variable.holding(np.full(variable.type.default_dims, start, variable.dtype.numpy))


_plans: weakref.WeakKeyDictionary[Graph, dict[object, Plan]] = weakref.WeakKeyDictionary()


def execute(graph: Graph, arrays: Sequence[Array], context: Context) -> Frame:
    """Runs a graph on arrays of its inputs' dtypes."""
    plans = _plans.get(graph) or _plans.setdefault(graph, {})
    shapes = tuple([array.shape for array in arrays])
    if (plan := plans.get(shapes)) is None:
        if len(plans) >= _REMEMBERED_PLANS:
            plans.clear()
        plan = plans[shapes] = Plan(graph, shapes)
    return plan.run(arrays, context)
