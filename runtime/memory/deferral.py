"""Copies that a plan defers, because their consumers often do not need them.

ONNX's convolutions are channels-first and the kernels are channels-last. A plan keeps such a result
as the kernel wrote it and shows it through a transposed view. The next convolution then needs no
copy, and neither do the ops in between that can work in either order. A transpose that the model
asks for is such a view too, until something needs its order.

Likewise a convolution reads through a border of zeros. The padded tensor is made if anything else
reads it, or when the user inspects it.
"""

from __future__ import annotations

import itertools
import math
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
    origin: Node | None = None  # the model's own transpose, for which a copy's time counts

    def then(self, axes: Sequence[int], origin: Node) -> Transposed:
        """Adds a transpose that does work for `origin`."""
        asked_by = origin if origin.op in ("transpose", "onnx.Transpose") else self.origin
        return Transposed(self.stored, tuple(self.axes[axis] for axis in axes), asked_by)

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
        usual = image.dtype in (DType.F32, DType.I8, DType.U8) and not is_per_channel(node.output)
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
    data = _data_slots(node)
    if not data or any(map(is_per_channel, (*node.operands, *node.outputs))):
        return None
    large = [node.operands[slot] for slot in data]
    if node.traits.elementwise:
        large = [v for v in large if v.dims == node.output.dims and not v.constant]
    found = (deferred.get(value.id) for value in large)
    orders = {
        transposed.axes if isinstance(transposed, Transposed) else None for transposed in found
    }
    if len(orders) != 1 or (axes := orders.pop()) is None:
        return None
    if node.op == "reshape":
        return _reshaped_in_stored_order(node, axes)
    back = np.argsort(axes).tolist()

    def expand(b: Builder, node: Node) -> list[Value]:
        def stored(value: Value) -> Value:
            if value.rank < len(back):
                value = b.reshape(value, [1] * (len(back) - value.rank) + list(value.dims))
            return b.transpose(value, back)

        operands = [stored(v) if slot in data else v for slot, v in enumerate(node.operands)]
        attrs: dict[str, Any] = dict(node.attrs)
        if node.op == "concatenation":
            attrs["axis"] = axes[normal_axis(node["axis"], len(axes))]
        elif (slot := _AXIS_SLOTS.get(node.op)) is not None:
            operands[slot] = constant(axes[normal_axis(operands[slot].item, len(axes))])
        for slot in _PER_AXIS_SLOTS.get(node.op, ()):
            entries = operands[slot].array
            operands[slot] = constant(entries.reshape(len(back), -1)[back].reshape(entries.shape))
        types = (v.type.with_shape(tuple(v.dims[axis] for axis in back)) for v in node.outputs)
        inner = tuple(Value(provisional_id(), type) for type in types)
        b.nodes.append(Node(node.op, tuple(operands), inner, attrs))
        return [b.transpose(result, axes) for result in inner]

    return expansion(node, expand)


_AXIS_SLOTS = {"split": 0, "split_v": 2}  # the operand that names an axis
_PER_AXIS_SLOTS = {"pad": (1,), "padv2": (1,), "slice": (1, 2)}  # those with an entry for each axis


def _data_slots(node: Node) -> Sequence[int]:
    """Returns the operands that share the results' axes, if the op can work in any order."""
    if node.op == "concatenation" or (node.traits.elementwise and len(node.outputs) == 1):
        return range(len(node.operands))
    if node.op not in ("reshape", *_AXIS_SLOTS, *_PER_AXIS_SLOTS):
        return ()
    data = 1 if node.op == "split" else 0
    fixed = all(value.is_fixed for slot, value in enumerate(node.operands) if slot != data)
    # A convolution can read through a pad that fits, which is better still.
    return (data,) if fixed and not Padded.fits(node) else ()


def _reshaped_in_stored_order(node: Node, axes: Sequence[int]) -> Graph | None:
    """Each run of axes that the reshape splits or joins stays where its innermost axis is stored.

    A channel shuffle then moves elements within each pixel, and its result is channels-last.
    """
    input, result = node.input(0), node.output
    runs = _reshaped_runs(input.dims, result.dims)
    ordered = sorted(runs, key=lambda run: max(axes[a] for a in run[0] if input.dims[a] > 1))
    if ordered == runs:
        return None
    before, after = ([axis for run in ordered for axis in run[side]] for side in (0, 1))
    after.sort(key=lambda axis: result.dims[axis] > 1)  # a batch of one stays first

    def expand(b: Builder, node: Node) -> Value:
        inner = b.reshape(b.transpose(input, before), [result.dims[axis] for axis in after])
        return b.transpose(inner, np.argsort(after))

    return expansion(node, expand)


def _reshaped_runs(old: Sequence[int], new: Sequence[int]) -> list[tuple[range, range]]:
    """Cuts two shapes of one size into pairs of runs of axes with equally many elements."""
    old_cuts, new_cuts = (
        {math.prod(dims[:axis]): axis for axis in reversed(range(len(dims)))} for dims in (old, new)
    )
    shared = sorted(old_cuts.keys() & new_cuts.keys() - {math.prod(old)})
    cuts = [*((old_cuts[size], new_cuts[size]) for size in shared), (len(old), len(new))]
    return [(range(a, c), range(b, d)) for (a, b), (c, d) in itertools.pairwise(cuts)]


def is_per_channel(value: Value) -> bool:
    return value.type.quant is not None and not value.type.quant.per_tensor
