"""Leaves out the transposes that an op's expansion makes for its own use.

ONNX's convolutions are channels-first and the kernels are channels-last. A plan keeps such a result
as the kernel wrote it and shows it through a transposed view. The next convolution then needs no
copy, and neither do the ops in between that can work in either order.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from onetui.ir import Builder, Graph, Node, TensorType, Value
from onetui.ir.builder import expansion
from onetui.ir.geometry import normal_axis
from onetui.ir.graph import provisional_id
from onetui.ir.ops import binary, unary


class Turned(NamedTuple):
    """Stands for `transpose(stored, axes)`."""

    stored: Value
    axes: tuple[int, ...]

    def then(self, axes: Sequence[int]) -> Turned:
        return Turned(self.stored, tuple(self.axes[axis] for axis in axes))

    @property
    def moves_nothing(self) -> bool:
        wide = [axis for axis in self.axes if self.stored.dims[axis] > 1]
        return wide == sorted(wide)


def in_stored_order(node: Node, turned: Mapping[int, Turned]) -> Graph | None:
    """A bound node as the same op between transposes, if those before it would cancel."""
    if len(node.outputs) != 1 or any(map(_has_channels, (*node.operands, node.output))):
        return None
    result, decl = node.output, node.decl
    if node.op in ("pad", "padv2") and node.input(1).constant:
        data = large = node.operands[:1]
    elif node.op == "concatenation":
        data = large = node.operands
    elif node.op == "prelu" or (decl and decl.shapes in (unary.same_shape, binary.broadcast)):
        data = node.operands
        large = tuple(v for v in data if v.dims == result.dims and not v.constant)
    else:
        return None
    orders = {turned[value.id].axes if value.id in turned else None for value in large}
    if len(orders) != 1 or (axes := orders.pop()) is None:
        return None
    back = np.argsort(axes).tolist()

    def expand(b: Builder, node: Node) -> Value:
        def stored(value: Value) -> Value:
            if value.rank < len(back):
                value = b.reshape(value, [1] * (len(back) - value.rank) + list(value.dims))
            return b.transpose(value, back)

        operands = [*map(stored, data), *node.operands[len(data) :]]
        attrs: dict[str, Any] = dict(node.attrs)
        if node.op == "concatenation":
            attrs["axis"] = axes[normal_axis(node["axis"], len(axes))]
        elif node.op.startswith("pad"):
            operands[1] = Value(provisional_id(), operands[1].type).holding(operands[1].array[back])
        type = TensorType(result.dtype, tuple(result.dims[a] for a in back), result.type.quant)
        inner = Value(provisional_id(), type)
        b.nodes.append(Node(node.op, tuple(operands), (inner,), attrs))
        return b.transpose(inner, axes)

    return expansion(node, expand)


def _has_channels(value: Value) -> bool:
    return value.type.quant is not None and not value.type.quant.per_tensor
