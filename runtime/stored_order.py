"""Spares a run op by op the transposes around each ONNX convolution, as a plan's deferral does.

A lowering's last transpose gives a view. Elementwise ops work on the stored order and give such a
view again, so the next convolution's first transpose finds its operand channels-last already.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from onetui.ir import Array, Graph, Node
from onetui.ir.ops.layout import permutation
from onetui.runtime.context import Context
from onetui.runtime.invoking import Call
from onetui.runtime.memory.deferral import is_per_channel


def avoiding_copies(run: Call, node: Node, lowering: Graph) -> Call:
    """Returns what runs one node of a lowering, given the plain way to run it."""
    if node.op == "transpose" and node.input(1).constant and len(lowering.nodes) > 1:
        return _transposing(run, permutation(node), is_last=node is lowering.nodes[-1])
    if node.traits.elementwise and _ignores_axes(node):
        return _in_stored_order(run)
    return run


def _ignores_axes(node: Node) -> bool:
    """Weights and scales are part of the kernel, so they cannot be transposed with the data."""
    has_weights = any(value.constant and value.type.size > 1 for value in node.operands)
    return not has_weights and not any(map(is_per_channel, node.operands + node.outputs))


def _transposing(run: Call, axes: Sequence[int], is_last: bool) -> Call:
    def transpose(arrays: Sequence[Any], context: Context) -> list[Array]:
        view = arrays[0].transpose(axes)
        return [view] if is_last or view.flags.c_contiguous else run(arrays, context)

    return transpose


def _in_stored_order(run: Call) -> Call:
    def elementwise(arrays: Sequence[Any], context: Context) -> list[Array]:
        first = arrays[0]
        if first.flags.c_contiguous or not all(_is_alike(array, first) for array in arrays):
            return run(arrays, context)
        order = sorted(range(first.ndim), key=first.strides.__getitem__, reverse=True)
        stored = [a if a.size == 1 else a.transpose(order) for a in arrays]
        back = [order.index(axis) for axis in range(first.ndim)]
        return [result.transpose(back) for result in run(stored, context)]

    return elementwise


def _is_alike(array: Array, first: Array) -> bool:
    """Whether it needs no broadcasting but that of a single number."""
    return array.shape == first.shape or (array.size == 1 and array.ndim <= first.ndim)
