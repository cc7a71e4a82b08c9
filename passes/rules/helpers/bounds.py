"""What can be proved about the smallest element of a float tensor, whatever the input is."""

from __future__ import annotations

import math

import numpy as np

from onetui.ir import Node, Value
from onetui.ir.geometry import CLAMPS
from onetui.passes.engine.working import WorkingGraph

# Runtimes may treat anything smaller as zero.
SMALLEST_NORMAL = float(np.finfo(np.float32).tiny)

_DEPTH = 8  # ops
# An exponential is not among the positive ones, since it underflows to zero.
_NEVER_NEGATIVE = ("abs", "exp", "logistic", "rsqrt", "softmax", "square", "squared_difference")
_WITHIN_OPERAND = ("mean", "reduce_max", "reduce_min", "slice", "strided_slice", "max_pool_2d")


def lower_bound(graph: WorkingGraph, value: Value, depth: int = _DEPTH) -> float:
    """Returns a number that no element is below, or −∞ if nothing is known."""
    if value.dtype.kind != "f":
        return -math.inf
    if value.is_fixed:
        least = float(value.array.min(initial=math.inf))
        return least if math.isfinite(least) else -math.inf
    node = graph.producer(value)
    if node is None or depth == 0:
        return -math.inf
    bound = _before_activation(graph, node, depth - 1)
    act = node.op if node.op in CLAMPS else node.attrs.get("act", "none")
    if act == "none":
        return bound
    if act not in CLAMPS or not (act == node.op or node.traits.fuses_activation):
        return -math.inf
    low, high = CLAMPS[act]
    return min(max(bound, low), high)


def _before_activation(graph: WorkingGraph, node: Node, depth: int) -> float:
    def operand(index: int) -> float:
        return lower_bound(graph, node.input(index), depth)

    if node.op in _NEVER_NEGATIVE:
        return 0.0
    if node.op in CLAMPS or node.op in _WITHIN_OPERAND or node.traits.only_moves:
        return operand(0)
    match node.op:
        case "add":
            return operand(0) + operand(1)
        case "maximum":
            return max(operand(0), operand(1))
        case "minimum":
            return min(operand(0), operand(1))
        case "mul" if node.input(0).id == node.input(1).id:
            return 0.0
        case "mul" if min(factors := (operand(0), operand(1))) >= 0:
            return math.prod(factors)
        case "div" if operand(0) >= 0 and operand(1) > 0:
            return 0.0
        case "sum" if operand(0) >= 0:
            return 0.0  # there may be nothing to add
        case "relu_0_to_1":
            return 0.0
        case "sqrt":
            return math.sqrt(max(operand(0), 0.0))
        case "pow" if node.input(1).is_fixed and not (node.input(1).array % 2).any():
            return 0.0
    return -math.inf
