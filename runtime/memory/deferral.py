"""Copies that a plan defers, because their consumers often do not need them.

ONNX's convolutions are channels-first and the kernels are channels-last. A plan keeps such a result
as the kernel wrote it and shows it through a transposed view. The next convolution then needs no
copy, and neither do the ops in between that can work in either order.

Likewise a convolution reads through a border of zeros. The padded tensor is made if anything else
reads it, or when the user inspects it.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from onetui.ir import Array, Builder, DType, Graph, Node, TensorType, Value, constant
from onetui.ir.builder import expansion
from onetui.ir.geometry import normal_axis
from onetui.ir.graph import provisional_id
from onetui.ir.ops.padding import paddings
from onetui.runtime.arithmetic import Arithmetic
from onetui.runtime.binding import Binding, Native, bind


class Transposed(NamedTuple):
    """Stands for `transpose(stored, axes)`."""

    stored: Value
    axes: tuple[int, ...]

    def then(self, axes: Sequence[int]) -> Transposed:
        return Transposed(self.stored, tuple(self.axes[axis] for axis in axes))

    @property
    def moves_nothing(self) -> bool:
        wide = [axis for axis in self.axes if self.stored.dims[axis] > 1]
        return wide == sorted(wide)

    def of(self, stored: Array) -> Array:
        return stored.transpose(self.axes)

    def copy_into(self, value: Value) -> tuple[Node, Native]:
        source, target = (Value(v.id, TensorType(v.dtype, v.dims)) for v in (self.stored, value))
        node, native = bind(Node("transpose", (source, constant(self.axes)), (target,)))
        assert isinstance(native, Native)
        return node, native


class Padded(NamedTuple):
    """Stands for the result of a bound `pad`."""

    node: Node
    native: Native
    origin: Node

    @staticmethod
    def fits(node: Node) -> bool:
        """Whether it puts real zeros around the rows and columns of an image."""
        if node.op != "pad" or len(node.operands) != 2 or (image := node.input(0)).rank != 4:
            return False
        images, _, _, channels = paddings(node)
        usual = image.dtype in (DType.F32, DType.I8, DType.U8) and not _is_per_channel(node.output)
        return usual and image.type.size > 0 and not any((*images, *channels))

    @property
    def stored(self) -> Value:
        return self.node.input(0)

    def of(self, stored: Array) -> Array:
        self.native.kernel(stored, result := np.empty(self.node.output.dims, stored.dtype))
        return result

    def absorbed_by(self, consumer: Node, arithmetic: Arithmetic) -> tuple[Node, Binding] | None:
        """Rebinds a convolution of the padded image so that it reads the unpadded one."""
        from onetui.runtime.bindings.layers import convolution  # bindings load on first use

        if consumer.op not in ("conv_2d", "depthwise_conv_2d") or len(consumer.operands) < 2:
            return None
        image, weights, *rest = consumer.operands
        fixed = all(value.is_fixed for value in (weights, *rest))
        if not fixed or image.type.quant != self.node.output.type.quant:
            return None
        if weights.dtype.kind == "f" and not np.isfinite(weights.array).all():
            return None  # zero times infinity is a NaN, which a kernel that skips zeros would lose
        margins = paddings(self.node)[1:3]
        consumer, binding = bind(
            consumer, arithmetic, lambda node: convolution(node, arithmetic, margins)
        )
        stored = Value(self.stored.id, image.type.with_shape(self.stored.dims))
        return consumer.with_values((stored, *consumer.inputs[1:])), binding


Deferred: TypeAlias = Transposed | Padded


def in_stored_order(node: Node, deferred: Mapping[int, Deferred]) -> Graph | None:
    """Rewrites a node as the same op between transposes, if its input transposes then cancel."""
    if len(node.outputs) != 1 or any(map(_is_per_channel, (*node.operands, node.output))):
        return None
    result = node.output
    if node.op in ("pad", "padv2") and node.input(1).constant:
        data = large = node.operands[:1]
    elif node.op == "concatenation":
        data = large = node.operands
    elif node.traits.elementwise:
        data = node.operands
        large = tuple(v for v in data if v.dims == result.dims and not v.constant)
    else:
        return None
    found = (deferred.get(value.id) for value in large)
    orders = {
        transposed.axes if isinstance(transposed, Transposed) else None for transposed in found
    }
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
            operands[1] = Value(provisional_id(), operands[1].type).as_constant(
                operands[1].array[back]
            )
        type = TensorType(result.dtype, tuple(result.dims[a] for a in back), result.type.quant)
        inner = Value(provisional_id(), type)
        b.nodes.append(Node(node.op, tuple(operands), (inner,), attrs))
        return b.transpose(inner, axes)

    return expansion(node, expand)


def _is_per_channel(value: Value) -> bool:
    return value.type.quant is not None and not value.type.quant.per_tensor
