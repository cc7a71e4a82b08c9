"""Moves an op to the other side of a transpose, and estimates first whether that saves work."""

from __future__ import annotations

import heapq
from collections.abc import Sequence

import numpy as np

from onetui.ir import Error, Node, Value, constant
from onetui.ir.dims import Dim
from onetui.ir.errors import BAD_DATA
from onetui.ir.graph import provisional_id
from onetui.passes.engine.match import Declined, Match
from onetui.passes.engine.working import Key, WorkingGraph
from onetui.passes.rules.helpers.layouts import (
    PERMUTABLE,
    Order,
    Permuted,
    composed,
    data_slots,
    inside,
    inverse,
    is_sorted,
    moves_nothing,
    order_of,
    permuted,
    shape_of,
)
from onetui.passes.rules.helpers.shapes import constant_target, same_shape

# A transpose that moves no element ends as a reshape, which is cheaper but still an op.
_TRANSPOSE, _RESHAPE = 3, 2
_LOOKAHEAD = 300  # ops
MOST_LINKS = 32  # ops for which `is_link` holds, between a transpose and a layer
TRANSPOSED = "/transposed"  # ends the name of a tensor whose axes a rewrite has reordered


def inner_results(m: Match, node: Node, order: Order) -> tuple[Sequence[Value], Order]:
    """Builds the op on the inner tensors. Returns its results and the order that they need."""
    plan = permuted(node, order)
    inputs: dict[int, Value | None] = dict(enumerate(node.inputs))
    for slot in data_slots(node):
        inputs[slot] = _inner(m, node, node.input(slot), order)
    inputs |= {slot: plan.setting(node, slot) for slot in plan.settings}
    results = tuple(_inner_result(value, plan.order) for value in node.outputs)
    if _is_no_op(node, order, plan):
        return [inputs[0] or results[0]], plan.order
    if node.op == "reshape":
        inputs[1] = _inner_target(m, node, plan.order)
    assert node.decl
    attrs = node.decl.without_defaults({**node.attrs, **plan.attrs})
    m.build.nodes.append(Node(node.op, tuple(inputs.values()), results, attrs, node.name))
    return results, plan.order


def _inner_target(m: Match, reshape: Node, order: Order) -> Value:
    """Returns the shape operand of a reshape whose result is in the inner layout."""
    target = constant_target(inside(shape_of(reshape.output), order))
    if target is not None:
        return constant(target)
    given = reshape.input(1)
    if given.constant:
        return constant(inside(given.ints, order))
    return given if is_sorted(order) else m.build.gather(given, list(inverse(order)))


def _inner_result(value: Value, order: Order) -> Value:
    """Returns the result in the inner layout. It gets a new name, since its elements move."""
    type = value.type.with_shape(inside(shape_of(value), order))
    return Value(provisional_id(), type, value.name and f"{value.name}{TRANSPOSED}")


def transposed(m: Match, value: Value, order: Order) -> Value:
    return value if is_sorted(order) else m.build.transpose(value, list(order))


def _is_no_op(node: Node, order: Order, plan: Permuted) -> bool:
    if node.op != "reshape" or node.input(0).type.quant != node.output.type.quant:
        return False
    old, new = shape_of(node.input(0)), shape_of(node.output)
    return same_shape(inside(old, order), inside(new, plan.order))


def _widened(value: Value, order: Order) -> tuple[Dim, ...]:
    return (1,) * (len(order) - value.rank) + shape_of(value)


def _existing_inner(graph: WorkingGraph, value: Value, order: Order, before: Key) -> Value | None:
    """Returns the inner tensor if it is available without a new op."""
    producer = graph.producer(value)
    if producer and order_of(producer) == order:
        return producer.input(0)
    if all(size == 1 for size in shape_of(value)):
        return value
    back = inverse(order)
    candidates = (
        n for n in graph.consumers(value) if graph.key_of[n] < before and order_of(n) == back
    )
    return next((node.output for node in candidates), None)


def _inner(m: Match, consumer: Node, value: Value, order: Order) -> Value:
    back, shape = inverse(order), _widened(value, order)
    if found := _existing_inner(m.graph, value, order, m.graph.key_of[m.root]):
        return found
    if value.is_fixed:
        array = value.array[(None,) * (len(order) - value.rank)].transpose(back)
        broadcast = consumer.traits.elementwise and any(
            other.rank == len(order) and not other.constant for other in consumer.operands
        )
        while broadcast and array.ndim > 1 and len(array) == 1:
            array = array[0]
        return constant(np.ascontiguousarray(array), value.type.quant)
    producer = m.graph.producer(value)
    if moves_nothing(shape, order) and (target := constant_target(inside(shape, order))):
        return m.build.reshape(value, target)
    while value.rank < len(order):
        value, producer = m.build.expand_dims(value, 0), None
    if producer and (earlier := order_of(producer)):
        return transposed(m, producer.input(0), composed(earlier, back))
    return transposed(m, value, back)


def is_link(node: Node) -> bool:
    """Whether an op turns one computed tensor into another with the same axes."""
    computed = [value for value in node.operands if not value.constant]
    keeps_axes = node.traits.elementwise or node.op in ("pad", "padv2", "mirror_pad")
    return keeps_axes and len(computed) == len(node.outputs) == 1


def leads_to_layer(graph: WorkingGraph, value: Value, links: int = MOST_LINKS) -> bool:
    """Whether a convolution or a pool reads a value, with nothing but a few links in between."""
    return any(
        consumer.traits.windows
        or (links and is_link(consumer) and leads_to_layer(graph, consumer.output, links - 1))
        for consumer in graph.consumers(value)
    )


def _price(shape: Sequence[Dim], order: Order) -> int:
    return 0 if is_sorted(order) else _RESHAPE if moves_nothing(shape, order) else _TRANSPOSE


def _data_consumers(graph: WorkingGraph, value: Value) -> list[Node]:
    """A shape op does not count, since it can read the tensor before the transpose."""
    return [node for node in graph.consumers(value) if node.op != "shape"]


def graph_cost(graph: WorkingGraph) -> tuple[int, int]:
    """Returns the number of ops that are still to be lowered, and then the price of all ops.

    One round of sinking visits each op once, in running order. Another needs a lower cost than the
    last began with, so sinking ends even where the estimate below is wrong.
    """
    prices = {"transpose": _TRANSPOSE, "reshape": _RESHAPE}
    return sum(n.is_onnx for n in graph.nodes), sum(prices.get(n.op, 1) for n in graph.nodes)


class SinkingEstimate:
    """What transposes would cost if one sank through an op, and through those after it in turn.

    Sinking through one of two consumers adds a transpose, so a single step says too little. This
    class simulates the sinking without changing the graph. It takes the ops in running order, and
    keeps a balance: a transpose that loses its last consumer is subtracted, and one that a result
    or another operand would need is added. Sinking pays as soon as the balance is below zero.
    """

    def __init__(self, graph: WorkingGraph, root: Node, order: Order) -> None:
        self._graph = graph
        self._start = graph.key_of[root]
        self._queue: list[tuple[Key, Order, Node]] = [(self._start, order, root)]
        self._queued = {root}
        self._cost = 0
        # Each transposed tensor's price and remaining consumers. None means that it must stay.
        self._needed: dict[int, tuple[Value, Order, int, set[Node | None]]] = {}
        self._made: set[int] = set()  # those among them that the sinking would add
        self._kept: set[int] = set()
        self._transposed_back: set[tuple[int, Order]] = set()

    def pays(self, accept_ties: bool) -> bool:
        """Whether sinking saves work, or, with `accept_ties`, moves transposes away from layers."""
        for _ in range(_LOOKAHEAD):
            if not self._queue:
                break
            _, order, node = heapq.heappop(self._queue)
            try:
                plan = permuted(node, order)
            except (Declined, Error, *BAD_DATA):
                continue  # it stays as it is, and so does the transpose that it reads
            self._sink(node, order, plan)
            if self._cost < 0 or (self._cost == 0 and accept_ties and self._is_progress()):
                return True
        return False

    def _is_progress(self) -> bool:
        left = (value for value, _, _, needs in map(self._needed.__getitem__, self._made) if needs)
        return not self._transposed_back and not any(leads_to_layer(self._graph, v) for v in left)

    def _sink(self, node: Node, order: Order, plan: Permuted) -> None:
        operands = {node.input(slot).id: node.input(slot) for slot in data_slots(node)}
        for value in operands.values():
            self._read_inner(node, value, order)
        if _is_no_op(node, order, plan):
            self._cost -= _RESHAPE
        for value in node.outputs:
            if not is_sorted(plan.order):
                self._add_transposed(value, plan.order)

    def _read_inner(self, node: Node, value: Value, order: Order) -> None:
        graph = self._graph
        if value.id not in self._needed and order_of(graph.producer(value)) == order:
            self._track(value, order, set(_data_consumers(graph, value)))
        if value.id in self._needed and self._needed[value.id][1] == order:
            _, _, price, needs = self._needed[value.id]
            if needs == {node}:
                self._cost -= price
            needs.discard(node)
        elif found := _existing_inner(graph, value, order, self._start):
            if found is not value:
                self._keep(found)
                self._transposed_back.add((value.id, order))
        elif not value.constant:
            if (value.id, order) not in self._transposed_back:
                self._cost += _price(_widened(value, order), order) + (value.rank < len(order))
            self._transposed_back.add((value.id, order))

    def _keep(self, value: Value) -> None:
        """Marks a transpose as needed, because its result is used as an inner tensor."""
        self._kept.add(value.id)
        if value.id in self._needed:
            _, _, price, needs = self._needed[value.id]
            self._cost += 0 if needs else price
            needs.add(None)

    def _add_transposed(self, value: Value, order: Order) -> None:
        needs: set[Node | None] = set()
        for consumer in _data_consumers(self._graph, value):
            if consumer.op == "transpose" and (later := order_of(consumer)):
                shape = shape_of(consumer.output)
                self._cost += _price(shape, composed(order, later)) - _price(shape, later)
            else:
                needs.add(consumer)
        self._made.add(value.id)
        self._cost += self._track(value, order, needs)

    def _track(self, value: Value, order: Order, needs: set[Node | None]) -> int:
        """Queues the consumers of a transposed tensor, and returns its price if it is needed."""
        for consumer in filter(None, needs - self._queued):
            key, data = self._graph.key_of[consumer], map(consumer.optional, data_slots(consumer))
            reads = consumer.op in PERMUTABLE and any(v and v.id == value.id for v in data)
            if reads and key > self._start:
                self._queued.add(consumer)
                heapq.heappush(self._queue, (key, order, consumer))
        if self._graph.is_output(value) or value.id in self._kept:
            needs.add(None)
        price = _price(shape_of(value), order) if needs else 0
        self._needed[value.id] = value, order, price, needs
        return price
