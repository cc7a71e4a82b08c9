"""Finds the ops that must stay in float because 8 bits would round a divisor to zero.

The usual case is a normalization's variance, when one token's is far below the others'.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable

from onetui.ir import DType, Graph, Node, Value
from onetui.passes.quantize.plan import Histogram

_POLES = {"rsqrt": 0, "log": 0, "div": 1}  # the operand whose zero gives an infinity
_HALF_LSBS = 512  # in the range of 8 bits


def around_small_divisors(
    graph: Graph, histogram: Callable[[Value], Histogram]
) -> dict[Node, Value]:
    """Returns the ops that divide, and those that only prepare the divisor, each with that."""
    found: dict[Node, Value] = {}
    for node in graph.nodes:
        divisor = node.optional(_POLES[node.op]) if node.op in _POLES else None
        if divisor is None or not _is_computed(divisor):
            continue
        nodes = _preparing(graph, node, divisor)
        steps = {divisor, *(v for each in nodes - {node} for v in each.outputs if _is_computed(v))}
        if _may_round_to_zero(histogram(_radicand(graph, divisor)), map(histogram, steps)):
            found |= dict.fromkeys(nodes, divisor)
    return found


def _is_computed(value: Value) -> bool:
    return value.dtype is DType.F32 and not value.constant


def _radicand(graph: Graph, value: Value) -> Value:
    producer = graph.producers.get(value.id)
    is_root = producer and producer.op == "sqrt" and _is_computed(producer.input(0))
    return producer.input(0) if producer and is_root else value


def _may_round_to_zero(tensor: Histogram, steps: Iterable[Histogram]) -> bool:
    """Whether a positive tensor has values under half an LSB of a step, such as its squares."""
    low, high, counts = tensor
    if low < 0 or not counts.any():
        return False
    least = high * int(counts.nonzero()[0][0]) / len(counts)
    return any(step.low >= 0 and least < step.high / _HALF_LSBS for step in steps)


def _preparing(graph: Graph, dividing: Node, divisor: Value) -> set[Node]:
    """Walks back from the divisor's producer, up to a layer or a tensor that has other uses."""
    first = graph.producers.get(divisor.id)
    found, pending = {dividing}, [first] if first else []
    while pending:
        found.add(node := pending.pop())
        for value in () if node.traits.weights else node.operands:
            source = graph.producers.get(value.id)
            is_plain = source and source not in found and not source.traits.weights
            if source and is_plain and found.issuperset(graph.consumers[value.id]):
                pending.append(source)
    return found
