"""Folding neighbours into a layer with weights."""

from __future__ import annotations

import numpy as np

from onetui.ir import Value
from onetui.ir.geometry import Window
from onetui.passes import Any, Const, Match, Numerics, Op, rule
from onetui.passes.catalogue import define_pass
from onetui.passes.layer import Layer, Weighted


@rule(Op("mul", Weighted("layer"), Const("scale"), fused=True), numerics=Numerics.ROUNDING)
def fold_scale_into_layer(m: Match) -> Value:
    """Scaling a layer's result is the same as scaling its weights and bias."""
    layer = Layer(m, m.layer)
    return layer.scaled(layer.per_channel(m.scale))


@rule(Op("add sub", Weighted("layer"), Const("shift"), fused=True), numerics=Numerics.ROUNDING)
def fold_shift_into_layer(m: Match) -> Value:
    """A constant added to a layer's result can be added to its bias instead."""
    layer = Layer(m, m.layer)
    m.require(m.shift.dtype.kind == "f", f"{m.shift} is not a float")
    shift = layer.per_channel(m.shift)
    return layer.shifted(-shift if m.root.op == "sub" else shift)


_PAD = Op("pad", Any("x"), Const("amounts"), name="pad", shared=True)


@rule(Op("conv_2d depthwise_conv_2d", _PAD, fused=True), quantized=True)
def fold_pad_into_convolution(m: Match) -> Value:
    """These zeros are the ones that the convolution's own padding would supply."""
    conv = m.root
    m.require(conv["padding"] == "valid", f"{conv} pads already")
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


define_pass(
    "fuse_pad_with_conv",
    "Turns an explicit pad that equals SAME padding into that padding.",
    fold_pad_into_convolution,
)
for _suffix, _ops, _what in (
    ("conv", "conv_2d", "a convolution"),
    ("dwconv", "depthwise_conv_2d", "a depthwise convolution"),
    ("tconv", "transpose_conv", "a transposed convolution"),
):
    define_pass(
        f"fuse_batchnorm_with_{_suffix}",
        f"Absorbs a following scale and shift into {_what}.",
        fold_scale_into_layer,
        fold_shift_into_layer,
        only=_ops,
    )
for _name, _ops, _what in (
    ("fuse_mul_with_conv", "conv_2d depthwise_conv_2d", "a convolution"),
    ("fuse_mul_with_fullyconnected", "fully_connected", "a dense layer"),
):
    define_pass(_name, f"Absorbs a following scale into {_what}.", fold_scale_into_layer, only=_ops)
for _name, _ops, _what in (
    ("fuse_add_with_conv", "conv_2d depthwise_conv_2d", "a convolution"),
    ("fuse_add_with_tconv", "transpose_conv", "a transposed convolution"),
    ("fuse_add_with_fully_connected", "fully_connected", "a dense layer"),
):
    _summary = f"Puts a constant added after {_what} into its bias."
    define_pass(_name, _summary, fold_shift_into_layer, only=_ops)
