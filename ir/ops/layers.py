"""Layers with weights: convolutions and the dense layer."""

from __future__ import annotations

import math

from onetui.ir.declaration import OneOf, op
from onetui.ir.dtypes import DType
from onetui.ir.errors import require
from onetui.ir.geometry import ACTIVATION, PADDING, Window, dims_of_rank
from onetui.ir.graph import Node, Value
from onetui.ir.traits import Traits, Weights
from onetui.ir.types import Shape, TensorType

_OPERANDS = "input:number weights:number bias?:number"
_CONVOLUTION = {"stride": (1, 1), "dilation": (1, 1), "padding": PADDING, "act": ACTIVATION}


def convolution_windows(node: Node) -> tuple[Window, Window]:
    """How a convolution's filter slides down the rows and along the columns."""
    sizes = dims_of_rank(node.input(0), 4, "input")[1:3]
    taps = dims_of_rank(node.input(1), 4, "weights")[1:3]
    rows, columns = (
        Window.padded(*axis, node["padding"])
        for axis in zip(sizes, taps, node["stride"], node["dilation"], strict=True)
    )
    return rows, columns


def check_bias(bias: Value | None, channels: int) -> None:
    if bias:
        size = math.prod(bias.dims)
        require(size == channels, f"the bias has {size} elements for {channels} channels")


def filter_macs(node: Node) -> int:
    """Each element of the result takes one whole filter, padding included."""
    slots = node.traits.weights
    assert slots is not None
    taps = (
        size
        for axis, size in enumerate(node.input(slots.weights).dims)
        if axis != slots.channel_axis
    )
    return math.prod((*node.output.dims, *taps))


def accumulated(node: Node) -> TensorType:
    """A quantized layer may write a wider integer than it reads.

    From bytes to an int32 with no scale, it writes its exact sums: the operands are taken less
    their zero points, and their scales play no part. A batch_matmul ignores the zero points too.
    """
    input = node.input(0).type
    widens = node.outputs and input.dtype.kind in "iu" and node.output.dtype.kind in "iu"
    return node.output.type if widens else input


@op(
    "conv_2d",
    _OPERANDS,
    "Slides filters [out, height, width, in] over a channels-last image.",
    "y[n,h,w,o] = act(bias[o] + Σ x[n, h·stride + i, w·stride + j, c]·weights[o,i,j,c])",
    attrs={**_CONVOLUTION, "quantized_bias_type": DType.F32},
    result=accumulated,
    traits=Traits(
        layer=True,
        weights=Weights(),
        fuses_activation=True,
        macs=filter_macs,
        windows=convolution_windows,
    ),
)
def conv_2d(node: Node) -> Shape:
    rows, columns = convolution_windows(node)
    batch, *_, channels = node.input(0).dims
    filters, *_, depth = node.input(1).dims
    require(
        depth > 0 and channels > 0 and channels % depth == 0 and filters % (channels // depth) == 0,
        f"{filters} filters of depth {depth} do not fit {channels} input channels",
    )
    check_bias(node.optional(2), filters)
    return batch, rows.steps, columns.steps, filters


@op(
    "depthwise_conv_2d",
    _OPERANDS,
    "Slides filters [1, height, width, in × m] over each channel on its own.",
    "y[n,h,w,o] = act(bias[o] + Σ x[n, h·stride + i, w·stride + j, o / m]·weights[0,i,j,o])",
    # The shapes decide the multiplier, as in LiteRT; the attribute is kept but not used.
    attrs={**_CONVOLUTION, "depth_multiplier": 1},
    result=accumulated,
    traits=Traits(
        layer=True,
        weights=Weights(channel_axis=3),
        fuses_activation=True,
        macs=filter_macs,
        windows=convolution_windows,
    ),
)
def depthwise_conv_2d(node: Node) -> Shape:
    rows, columns = convolution_windows(node)
    batch, *_, channels = node.input(0).dims
    one, *_, filters = node.input(1).dims
    require(
        one == 1 and channels > 0 and filters % channels == 0,
        f"the weights {node.input(1).type} do not fit {channels} input channels",
    )
    check_bias(node.optional(2), filters)
    return batch, rows.steps, columns.steps, filters


def _workspace(node: Node) -> tuple[Value, ...]:
    """With shuffled bytes for weights, a second result holds the input shuffled likewise."""
    return node.outputs[1:2] if node["weights_format"] == "shuffled4x16int8" else ()


@op(
    "fully_connected",
    _OPERANDS,
    "Multiplies each row of the input by weights [out, in] and adds a bias.",
    "y[n,o] = act(bias[o] + Σ x[n,i]·weights[o,i])",
    attrs={
        "act": ACTIVATION,
        "keep_num_dims": False,
        "asymmetric_quantize_inputs": False,
        "weights_format": OneOf("default", "shuffled4x16int8", "shuffled16x1float32"),
        "quantized_bias_type": DType.F32,
    },
    result=lambda node: [accumulated(node), *(value.type for value in _workspace(node))],
    traits=Traits(layer=True, weights=Weights(), fuses_activation=True, macs=filter_macs),
)
def fully_connected(node: Node) -> list[Shape]:
    input = node.input(0)
    units, depth = dims_of_rank(node.input(1), 2, "weights")
    size = math.prod(input.dims)
    fits = input.dims[-1:] == (depth,) if node["keep_num_dims"] else depth and size % depth == 0
    require(fits, f"the input {input.type} does not divide into rows of {depth}")
    check_bias(node.optional(2), units)
    shape = (*input.dims[:-1], units) if node["keep_num_dims"] else (size // depth, units)
    return [shape, *(input.dims for _ in _workspace(node))]
