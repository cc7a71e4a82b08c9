"""Folding arithmetic into a neighbouring layer with weights."""

from __future__ import annotations

import numpy as np

from onetui.ir import Array, Value, constant
from onetui.passes import Any, Const, Match, Numerics, Op, rule
from onetui.passes.catalogue import define_pass
from onetui.passes.rules.helpers.idioms import (
    along_axis,
    combined,
    require_f32,
    require_small_offset,
)
from onetui.passes.rules.helpers.layer import EditableLayer, Weighted

# W·(x + c) is exact where c cancels x, but W·x + W·c rounds at the size of W·c. Within these
# limits that adds about 1e-6 to an input and 1e-5 to a result.
_LARGEST_INPUT_SHIFT = 16
_LARGEST_WEIGHTED_SHIFT = 128


@rule(Op("mul", Weighted("layer"), Const("scale"), fused=True), numerics=Numerics.ROUNDING)
def fold_scale_into_layer(m: Match) -> Value:
    """Scaling a layer's result is the same as scaling its weights and bias."""
    layer = EditableLayer.of(m, m.layer)
    return layer.scaled(layer.per_channel(m.scale)).built(m.root["act"])


@rule(Op("add sub", Weighted("layer"), Const("shift"), fused=True), numerics=Numerics.ROUNDING)
def fold_shift_into_layer(m: Match) -> Value:
    """A constant added to a layer's result can be added to its bias instead."""
    layer = EditableLayer.of(m, m.layer)
    shift = layer.per_channel(m.shift)
    return layer.shifted(-shift if m.root.op == "sub" else shift).built(m.root["act"])


def _per_column(layer: EditableLayer, value: Value, x: Value) -> Array:
    """Returns a constant that broadcasts over a dense layer's input as one number per column."""
    m, numbers = layer.m, along_axis(layer.m, value, x)
    depth = m.size(layer.weights, 1)
    m.require(layer.weights.constant, f"{layer.weights} is not a constant")
    m.require(numbers.size and depth % numbers.size == 0, f"{layer.node} cuts up the rows of {x}")
    return np.tile(numbers, depth // numbers.size)


@rule(
    Op("fully_connected", Op("mul", Any("x"), Const("scale")), fused=True),
    numerics=Numerics.ROUNDING,
)
def fold_input_scale_into_dense(m: Match) -> Value:
    """Scaling what a dense layer reads is the same as scaling the columns of its weights."""
    layer = EditableLayer.of(m, m.root)
    weights = combined(m, np.multiply, layer.weights.array, _per_column(layer, m.scale, m.x))
    return m.rebuild(m.root, m.x, weights, layer.bias)


@rule(
    Op("fully_connected", Op("add", Any("x"), Const("shift")), fused=True),
    numerics=Numerics.ROUNDING,
)
def fold_input_shift_into_dense(m: Match) -> Value:
    """A dense layer is linear, so its result for an added constant can go into its bias."""
    layer = EditableLayer.of(m, m.root)
    m.require(not layer.bias or layer.bias.constant, f"{layer.bias} is not a constant")
    shift = _per_column(layer, m.shift, m.x)
    require_small_offset(m, shift, m.shift, _LARGEST_INPUT_SHIFT)
    terms = np.abs(layer.weights.array) @ np.abs(shift)
    require_small_offset(m, terms, f"{m.shift} times the weights", _LARGEST_WEIGHTED_SHIFT)
    bias = m.build.fully_connected(shift, layer.weights, layer.bias, keep_num_dims=True)
    return m.rebuild(m.root, m.x, layer.weights, bias)


@rule(
    Op(
        "add",
        Op("fully_connected", Any("x"), name="first"),
        Op("fully_connected", Any("x"), name="second"),
        fused=True,
    ),
    numerics=Numerics.ROUNDING,
)
def merge_parallel_dense_layers(m: Match) -> Value:
    """The sum of two dense layers on one input is one layer with the sum of their weights."""
    first, second = EditableLayer.of(m, m.first), EditableLayer.of(m, m.second)
    alike = m.first.output.rank == m.second.output.rank
    m.require(alike and first.weights.dims == second.weights.dims, "the layers differ in shape")
    merged = first._replace(weights=combined(m, np.add, first.weights.array, second.weights.array))
    if second.bias:
        merged = merged.shifted(second.bias.array.reshape(-1))
    return merged.built(m.root["act"])


def _NormAndRelu(x: Any | Op) -> Op:
    return Op("add", Op("mul", x, Const("scale")), Const("shift"), fused="relu")


@rule(_NormAndRelu(Weighted("layer")), numerics=Numerics.ROUNDING)
def fold_norm_before_relu(m: Match) -> Value:
    """The scale and shift go into the layer before them, which leaves just the ReLU."""
    layer = EditableLayer.of(m, m.layer)
    require_f32(m, m.scale)
    scale, shift = layer.per_channel(m.scale), layer.per_channel(m.shift)
    return m.build.relu(layer.scaled(scale).shifted(shift).built())


@rule(Op("conv_2d", _NormAndRelu(Any("x")), fused=True), numerics=Numerics.ROUNDING)
def move_scale_past_relu(m: Match) -> Value:
    """A positive scale passes through a ReLU, so the convolution after it can absorb it."""
    layer = EditableLayer.of(m, m.root)
    scale, shift = along_axis(m, m.scale, m.x), along_axis(m, m.shift, m.x)
    m.require((scale > 0).all(), f"{m.scale} is not positive everywhere")
    m.require(m.size(layer.weights, 3) == scale.size, f"{m.root} convolves in groups")
    shifted = m.build.add(m.x, combined(m, np.divide, shift, scale), act="relu")
    weights = combined(m, np.multiply, layer.weights.array, scale)
    return m.rebuild(m.root, shifted, weights, layer.bias)


@rule(_NormAndRelu(Any("x")), numerics=Numerics.LOSSY)
def force_scale_positive(m: Match) -> Value:
    """A scale that is not positive is replaced by almost zero, which turns its channel off."""
    require_f32(m, m.scale)
    along_axis(m, m.scale, m.x)
    scale = m.scale.array
    m.require((scale <= 0).any(), f"{m.scale} is positive already")
    positive = constant(np.where(scale <= 0, np.float32(1e-10), scale))
    return m.rebuild(m.root, m.build.mul(m.x, positive), m.shift)


_SCALE, _SHIFT = fold_scale_into_layer, fold_shift_into_layer
_CONVOLUTIONS = "conv_2d depthwise_conv_2d conv_3d"

for _name, _ops, _what in (
    ("fuse_batchnorm_with_conv", "conv_2d", "a convolution"),
    ("fuse_batchnorm_with_dwconv", "depthwise_conv_2d", "a depthwise convolution"),
    ("fuse_batchnorm_with_tconv", "transpose_conv", "a transposed convolution"),
):
    _summary = f"Absorbs a following scale and shift into {_what}."
    define_pass(_name, _summary, _SCALE, _SHIFT, only=_ops)
for _name, _ops, _what in (
    ("fuse_mul_with_conv", _CONVOLUTIONS, "a convolution"),
    ("fuse_mul_with_fullyconnected", "fully_connected", "a dense layer"),
    ("fuse_mul_with_rmsnorm", "rms_norm", "an RMS norm"),
):
    define_pass(_name, f"Absorbs a following scale into {_what}.", _SCALE, only=_ops)
for _name, _ops, _what in (
    ("fuse_add_with_conv", _CONVOLUTIONS, "a convolution"),
    ("fuse_add_with_tconv", "transpose_conv", "a transposed convolution"),
    ("fuse_add_with_fully_connected", "fully_connected", "a dense layer"),
):
    define_pass(_name, f"Puts a constant added after {_what} into its bias.", _SHIFT, only=_ops)
define_pass(
    "fuse_mul_to_fullyconnected_weights",
    "Turns a scale before a dense layer into scaled weights.",
    fold_input_scale_into_dense,
)
define_pass(
    "fuse_add_to_fullyconnected_bias",
    "Turns a constant added before a dense layer into a change of its bias.",
    fold_input_shift_into_dense,
)
define_pass(
    "fuse_horizontal_fc_layers",
    "Collapses the sum of two dense layers on one input into one layer.",
    merge_parallel_dense_layers,
)
define_pass(
    "fuse_preactivation_batchnorm",
    "Spreads a scale and shift before a ReLU (ResNet v2) into the layers around them.",
    fold_norm_before_relu,
    move_scale_past_relu,
)
define_pass(
    "make_batchnorm_gamma_positive",
    "Forces the scales of a norm before a ReLU to be positive.",
    force_scale_positive,
)
