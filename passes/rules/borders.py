"""Pads and crops next to an op that slides a window."""

from __future__ import annotations

import itertools

import numpy as np

from onetui.ir import Value, constant
from onetui.ir.geometry import Window
from onetui.ir.ops.convolutions import transposed_windows
from onetui.ir.ops.padding import paddings
from onetui.ir.ops.pooling import Pooling
from onetui.ir.ops.slicing import slice_ranges
from onetui.passes import Any, Const, Match, Number, Numerics, Op, rule
from onetui.passes.catalogue import define_pass
from onetui.passes.rules.helpers.bounds import lower_bound
from onetui.passes.rules.helpers.idioms import one_number
from onetui.passes.rules.helpers.layer import EditableLayer

_PAD = Op("pad", Any("x"), Const("amounts"), name="pad", shared=True)


@rule(Op("conv_2d depthwise_conv_2d", _PAD, fused=True), quantized=True)
def fold_pad_into_convolution(m: Match) -> Value:
    """These zeros are the ones that the convolution's own padding would supply."""
    conv = m.root
    m.require(conv["padding"] == "valid", f"{conv} pads already")
    m.require(m.pad.optional(2) is None, f"{m.pad} has a value of its own to pad with")
    amounts = m.amounts.array.reshape(4, 2)
    m.require(not np.any(amounts[[0, 3]]), f"{m.pad} pads the batch or the channels")
    m.require(m.x.type.quant == m.pad.output.type.quant, f"{m.pad} changes the quantization")

    def fits(axis: int, padding: str) -> bool:
        slide = m.size(conv.input(1), axis), conv["stride"][axis - 1], conv["dilation"][axis - 1]
        explicit = Window(m.size(m.x, axis), *slide, *amounts[axis])
        own = Window.padded(explicit.size, *slide, padding)
        return (own.before, own.steps) == (explicit.before, explicit.steps)

    padding = next((p for p in ("valid", "same") if fits(1, p) and fits(2, p)), None)
    padding = m.require(padding, f"{m.pad} does not pad as SAME would")
    return m.rebuild(conv, m.x, *conv.inputs[1:], padding=padding)


def _filter_margins(
    old: Window, size: int, kept: range, padding: str, for_litert: bool
) -> tuple[int, int] | None:
    """Returns the zeros to add around a filter, so that `padding` crops the result to `kept`.

    LiteRT insists that the result, convolved again, would have the input's `size`. ONE does not.
    """
    margins = itertools.product(range(old.taps + 1), repeat=2)
    for front, back in sorted(margins, key=sum):
        new = Window.padded(len(kept), front + old.taps + back, old.stride, 1, padding)
        if new.before == old.before + kept.start + front and (new.steps == size or not for_litert):
            return front, back
    return None


def _cropping_layer(m: Match, for_litert: bool) -> Value:
    layer, x = EditableLayer.of(m, m.layer), m.layer.input(2)
    batch, rows, columns, channels = slice_ranges(m.root)
    m.require(len(batch) == m.size(x, 0), "it crops the batch")
    m.require(rows and columns and channels, "it keeps nothing")
    axes = list(zip(transposed_windows(m.layer), x.dims[1:3], (rows, columns), strict=True))
    kept = slice(channels.start, channels.stop)
    for padding in (m.layer["padding"], "valid", "same"):
        down, across = (_filter_margins(*axis, padding, for_litert) for axis in axes)
        if down and across:
            weights = np.pad(layer.weights.array[kept], [(0, 0), down, across, (0, 0)])
            inputs = [constant(m.root.output.dims), constant(weights), x]
            inputs += [constant(layer.bias.array.reshape(-1)[kept])] if layer.bias else []
            return m.rebuild(m.layer, *inputs, padding=padding)
    allowed = " that LiteRT allows" if for_litert else ""
    return m.decline(f"no padding{allowed} crops {m.layer} like this")


_CROPPED = Op("slice", Op("transpose_conv", name="layer", fused=True), Const(), Const())


@rule(_CROPPED, numerics=Numerics.ROUNDING)
def fold_crop_into_transposed_convolution(m: Match) -> Value:
    """A transposed convolution need not compute the rows, columns and channels that are cut off."""
    return _cropping_layer(m, for_litert=True)


@rule(_CROPPED, numerics=Numerics.ROUNDING)
def fold_crop_for_circle(m: Match) -> Value:
    """In Circle, unlike on LiteRT, a transposed convolution may have a result of any size."""
    return _cropping_layer(m, for_litert=False)


@rule(Op("padv2", Any("x"), Any("amounts"), Number(0)))
def pad_with_plain_zeros(m: Match) -> Value:
    """The border is zeros, which a plain pad supplies."""
    return m.build.pad(m.x, m.amounts)


@rule(Op("max_pool_2d", Op("padv2", Any("x"), Const(), Const("border"), name="pad"), fused=True))
def pad_pooled_data_with_zeros(m: Match) -> Value:
    """No element is negative, so padding with zeros gives the same maximums as a lower value."""
    m.require(one_number(m, m.border) <= 0, f"the border {m.border} is above zero")
    m.require(lower_bound(m.graph, m.x) >= 0, f"{m.x} may be negative")
    batch, *margins, channels = paddings(m.pad)
    m.require(batch == channels == (0, 0), f"{m.pad} pads the batch or the channels")
    padded = (0, m.size(m.pad.output, 1), m.size(m.pad.output, 2), 0)
    for window, (before, after) in zip(Pooling.of(m.root).windows(padded), margins, strict=True):
        first_end = window.span - window.before
        last_start = (window.steps - 1) * window.stride - window.before
        reaches = before < min(first_end, window.size - after) and last_start < window.size - after
        m.require(reaches, "a window would see nothing but the border")
    return m.rebuild(m.root, m.build.pad(m.x, m.pad.input(1)))


define_pass(
    "fuse_pad_with_conv",
    "Turns an explicit pad that equals SAME padding into that padding.",
    fold_pad_into_convolution,
)
define_pass(
    "fuse_crop_with_tconv",
    "Expresses a crop after a transposed convolution in its padding, size and filter.",
    fold_crop_into_transposed_convolution,
)
define_pass(
    "fuse_slice_with_tconv",
    "Like fuse_crop_with_tconv, and also fuses the crops that only Circle's runtimes take.",
    fold_crop_into_transposed_convolution,
    fold_crop_for_circle,
)
define_pass(
    "substitute_padv2_to_pad",
    "Pads with zeros where that gives the same result.",
    pad_with_plain_zeros,
    pad_pooled_data_with_zeros,
)
