"""Plans a graph's nodes in place of the op that runs it, where the plan knows that it will run.

A branch on a constant is replaced by the graph that is taken. A loop is unrolled for as long as its
condition follows from constants and shapes. Each iteration then has its own constant counter, so
the shapes that depend on the counter are static and its ops run natively.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Protocol, TypeAlias

from onetui.ir import DType, Graph, Node, Value
from onetui.ir.graph import provisional_id
from onetui.runtime.memory.places import Places

# What one plan may unroll: the ops, and the bytes of their results. The rest runs as a loop.
UNROLLED_OPS = 10_000
UNROLLED_BYTES = 64 << 20


class Planned(Protocol):
    places: Places
    is_native: bool


Planner: TypeAlias = Callable[[Graph, tuple[tuple[int, ...], ...]], Planned]


def instance(graph: Graph, operands: Sequence[Value]) -> Graph:
    """Returns a copy of a graph that reads `operands`, and whose results have new ids.

    An input keeps the quantization that the graph declares for it.
    """
    given = {value.id: operand for value, operand in zip(graph.inputs, operands, strict=True)}
    new_ids = {value.id: provisional_id() for node in graph.nodes for value in node.outputs}

    def copy(value: Value) -> Value:
        if operand := given.get(value.id):
            type = value.type.with_shape(operand.type.shape)
            return Value(operand.id, type, value.name, operand.constant)
        return Value(new_ids[value.id], value.type, value.name) if value.id in new_ids else value

    nodes = tuple([node.mapped(copy) for node in graph.nodes])
    return Graph(computed(operands), nodes, tuple(map(copy, graph.outputs)))


def computed(values: Sequence[Value]) -> tuple[Value, ...]:
    """Returns the values that are not constants, once each."""
    return tuple({value.id: value for value in values if not value.constant}.values())


class Inliner:
    """Adds the nodes of subgraphs to a plan. `add` takes a node and the op that its errors name."""

    def __init__(self, places: Places, add: Callable[[Node, Node], None], plan: Planner) -> None:
        self._places = places
        self._add = add
        self._plan = plan
        self._ops = 0
        self._bytes = 0
        self.depth = 0  # of the graphs that are being added

    def inline(self, node: Node, origin: Node) -> bool:
        """Tries to plan a bound `if` or `while` through its graphs. Returns whether it did."""
        if node.op not in ("if", "while") or not _can_be_inlined(node):
            return False
        if node.op == "while":
            return self._unroll(node, origin)
        condition, *operands = node.operands
        if not condition.constant:
            return False
        taken = node["then" if condition.array.item() else "otherwise"]
        self._places.alias(node.outputs, self._call(taken, operands, origin))
        return True

    def _unroll(self, node: Node, origin: Node) -> bool:
        cond, body = node["cond"], node["body"]
        values: Sequence[Value] = node.operands
        going = self._continues(cond, values)
        if going is None or (going and self._repeats_natively(node)):
            return False
        while going:
            values = self._call(body, values, origin)
            going = self._continues(cond, values)
        if going is None:
            self._add(node.with_values(tuple(values)), origin)
        else:
            self._places.alias(node.outputs, values)
        return True

    def _continues(self, cond: Graph, values: Sequence[Value]) -> bool | None:
        """Returns the loop's condition, or None if it is left to the run."""
        affordable = self._ops < UNROLLED_OPS and self._bytes < UNROLLED_BYTES
        if not (affordable and cond.is_pure and all(value.type.is_static for value in values)):
            return None
        self._ops += len(cond.nodes) + 1
        graph = instance(cond, values)  # planned apart, as a run has no use for its kernels
        planned = self._plan(graph, tuple(value.dims for value in graph.inputs))
        result = planned.places.current(graph.outputs[0])
        return bool(result.array.item()) if result.constant and result.array.size == 1 else None

    def _repeats_natively(self, node: Node) -> bool:
        """Whether the loop is fast as it is: its shapes are fixed, and every op has a kernel."""
        shapes = tuple(value.dims for value in node.operands)
        planned = self._plan(node["body"], shapes)
        after = tuple(planned.places.current(value).type.shape for value in node["body"].outputs)
        return planned.is_native and after == shapes

    def _call(self, graph: Graph, operands: Sequence[Value], origin: Node) -> list[Value]:
        copy = instance(graph, operands)
        self.depth += 1
        for written, node in zip(graph.nodes, copy.nodes, strict=True):
            # The nodes of a lowering mean nothing to the user.
            self._add(node, written if all(v.id >= 0 for v in written.outputs) else origin)
            types = [self._places.current(value).type for value in node.outputs]
            self._bytes += sum(type.nbytes for type in types if type.is_static)
        self.depth -= 1
        self._ops += len(graph.nodes)
        return [self._places.current(value) for value in copy.outputs]


def _can_be_inlined(node: Node) -> bool:
    """State that is kept under a value's id would not be shared by the copies of that value."""
    graphs = [graph for callee in node.graphs for graph in callee.walk()]
    values = [*node.operands, *node.outputs, *(v for g in graphs for v in g.values.values())]
    return not any(value.variable for value in values) and all(
        inner.graphs or inner.is_pure or _uses_handle(inner) for g in graphs for inner in g.nodes
    )


def _uses_handle(node: Node) -> bool:
    return any(value.dtype is DType.RESOURCE for value in (*node.operands, *node.outputs))
