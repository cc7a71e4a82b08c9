"""Profiles each op of a graph. Times are measured on the planned, full-speed path."""

from __future__ import annotations

import itertools
import math
import threading
import time
from collections.abc import Iterable, Sequence
from dataclasses import astuple, dataclass

import numpy as np

from onetui.ir import Array, Graph, Node, TensorType, Value
from onetui.kernels_cy.kernel import instruction_set
from onetui.profile import counting
from onetui.profile.activations import Activations
from onetui.runtime import progress
from onetui.runtime.arithmetic import REFERENCE, Arithmetic
from onetui.runtime.context import Context
from onetui.runtime.memory.places import Frame
from onetui.runtime.plan import Task, execute, plan_for

_MIN_RUNS = 3


@dataclass(frozen=True)
class Cost:
    """The time, MACs and sizes of one op, or their sum over several ops."""

    seconds: float = 0
    macs: int = 0  # multiply-accumulate operations
    parameters: int = 0  # a constant counts for its first consumer
    parameter_bytes: int = 0
    result_bytes: int = 0

    @staticmethod
    def sum(ops: Iterable[OpCost]) -> Cost:
        return Cost(*map(sum, zip(*(astuple(op.cost) for op in ops), strict=True)))


@dataclass(frozen=True)
class OpCost:
    node: Node
    operands: tuple[TensorType, ...]  # with the shapes that they had in the run
    results: tuple[TensorType, ...]
    cost: Cost
    kernels: tuple[tuple[str, float], ...]  # what ran for it, in order, and for how long
    live_bytes: int  # of all activations, while it runs

    @property
    def kernel(self) -> str:
        """The kernels' names. Empty if the op was precomputed, or is a view of its operand."""
        return " + ".join(dict.fromkeys(name for name, _ in self.kernels))


@dataclass(frozen=True)
class Profile:
    """The profile of a graph. Each time is the shortest of `runs` measurements."""

    ops: list[OpCost]  # in the graph's order
    activations: Activations
    seconds: float  # of a whole run
    runs: int
    instruction_set: str

    @property
    def total(self) -> Cost:
        return Cost.sum(self.ops)

    def by_type(self) -> list[tuple[str, int, Cost]]:
        """Returns each op type with its count and total cost."""
        groups: dict[str, list[OpCost]] = {}
        for op in self.ops:
            groups.setdefault(op.node.op, []).append(op)
        return [(name, len(ops), Cost.sum(ops)) for name, ops in groups.items()]


def profile(
    graph: Graph,
    arrays: Sequence[Array],
    seconds: float = 0.5,
    stop: threading.Event | None = None,
    arithmetic: Arithmetic = REFERENCE,
) -> Profile:
    """Runs a graph from fresh state repeatedly, for about `seconds` or until `stop` is set."""
    execute(graph, arrays, Context(arithmetic=arithmetic))  # makes the plan, and touches its memory
    shortest = np.array(np.inf)
    whole = math.inf
    deadline = time.monotonic() + seconds
    counted = progress.counting(itertools.count(1), "run")
    while True:
        runs = next(counted)
        start = time.perf_counter()
        execute(graph, arrays, Context(arithmetic=arithmetic))
        whole = min(whole, time.perf_counter() - start)
        frame = execute(graph, arrays, Context(arithmetic=arithmetic), timed=True)
        shortest = np.minimum(shortest, frame.seconds or [])
        if (runs >= _MIN_RUNS and time.monotonic() >= deadline) or (stop and stop.is_set()):
            break
        del frame  # or the next run would need memory of its own
    activations = Activations.of(graph, lambda value: _as_run(value, frame).type.nbytes)
    timed = zip(plan_for(graph, arrays, arithmetic).tasks, shortest.tolist(), strict=True)
    ops = _op_costs(graph, frame, timed, activations.live)
    return Profile(ops, activations, whole, runs, instruction_set())


def _as_run(value: Value, frame: Frame) -> Value:
    """Returns the value with its actual shape, and its data if that could be a shape or an axis."""
    if value.constant:
        return value
    array = frame[value.id]
    if array.size <= 64 and not value.variable:
        return value.as_constant(array.copy())
    return value.with_type(value.type.with_shape(array.shape))


def _op_costs(
    graph: Graph, frame: Frame, timed: Iterable[tuple[Task, float]], live: Sequence[int]
) -> list[OpCost]:
    ran: dict[int, list[tuple[str, float]]] = {}
    for task, spent in timed:
        ran.setdefault(id(task.origin), []).append((task.kernel, spent))
    counted: set[int] = set()
    ops = []
    for node, live_bytes in zip(graph.nodes, live, strict=False):
        concrete = node.mapped(lambda v: _as_run(v, frame))
        kernels = ran.get(id(node), [])
        fresh = {v.id: v for v in counting.parameters(node) if v.id not in counted}
        counted.update(fresh)
        results = tuple(value.type for value in concrete.outputs)
        cost = Cost(
            seconds=sum(spent for _, spent in kernels),
            macs=counting.count_macs(concrete) if kernels else 0,
            parameters=sum(math.prod(value.dims) for value in fresh.values()),
            parameter_bytes=sum(value.type.nbytes for value in fresh.values()),
            result_bytes=sum(type.nbytes for type in results),
        )
        operands = tuple(value.type for value in concrete.operands)
        ops.append(OpCost(node, operands, results, cost, tuple(kernels), live_bytes))
    return ops
