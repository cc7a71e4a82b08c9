"""Transposed and three-dimensional convolutions."""

from __future__ import annotations

import math
import struct
from typing import TYPE_CHECKING

from onetui.ir.declaration import like, op
from onetui.ir.dtypes import DType
from onetui.ir.errors import require
from onetui.ir.geometry import ACTIVATION, PADDING, Window, dims_of_rank
from onetui.ir.graph import Node, Value
from onetui.ir.ops.layers import check_bias, filter_macs
from onetui.ir.traits import Traits, Weights
from onetui.ir.types import Shape

if TYPE_CHECKING:
    from onetui.ir.builder import Builder

_TRANSPOSED = "output_shape:integral weights:number input:number bias?:number"
_VOLUME = {"stride": (1, 1, 1), "dilation": (1, 1, 1), "padding": PADDING, "act": ACTIVATION}


def _windows(node: Node, sizes: tuple[int, ...], taps: tuple[int, ...]) -> list[Window]:
    dilation = node["dilation"] if len(sizes) == 3 else (1, 1)
    axes = zip(sizes, taps, node["stride"], dilation, strict=True)
    return [Window.padded(*axis, node["padding"]) for axis in axes]


def volume_windows(node: Node) -> list[Window]:
    """How conv_3d's filter slides along depth, rows and columns."""
    sizes = dims_of_rank(node.input(0), 5, "input")[1:4]
    return _windows(node, sizes, dims_of_rank(node.input(1), 5, "weights")[:3])


def transposed_windows(node: Node) -> list[Window]:
    """The windows, over the result, of the convolution that this one is the transpose of."""
    weights = node.input(1).dims
    taps = weights[1:3] if node.op == "transpose_conv" else weights[:3]
    return _windows(node, tuple(node.input(0).ints[1:-1]), taps)


def _transposed_macs(node: Node) -> int:
    """Each pixel of the input meets every weight."""
    return math.prod((*node.input(2).dims[:-1], *node.input(1).dims))


def _transposed_shape(node: Node, rank: int, filter_axis: int) -> Shape:
    weights = dims_of_rank(node.input(1), rank, "weights")
    batch, *_, channels = dims_of_rank(node.input(2), rank, "input")
    shape, filters = node.input(0).ints, weights[filter_axis]
    require(weights[-1] == channels, f"filters of depth {weights[-1]} meet {channels} channels")
    require(
        len(shape) == rank and (shape[0], shape[-1]) == (batch, filters),
        f"the output shape {shape} does not fit a batch of {batch} and {filters} filters",
    )
    transposed_windows(node)  # checks the strides and dilations
    check_bias(node.optional(3), filters)
    return tuple(shape)


@op(
    "transpose_conv",
    _TRANSPOSED,
    "Spreads each pixel over a larger image through filters [out, height, width, in].",
    "y[n, h·stride + i, w·stride + j, o] = act(bias[o] + Σ x[n,h,w,c]·weights[o,i,j,c])",
    attrs={
        "stride": (1, 1),
        "padding": PADDING,
        "act": ACTIVATION,
        "quantized_bias_type": DType.F32,
    },
    result=like(2),
    traits=Traits(
        layer=True,
        weights=Weights(input=2, bias=3),
        macs=_transposed_macs,
        windows=transposed_windows,
    ),
)
def transpose_conv(node: Node) -> Shape:
    return _transposed_shape(node, 4, filter_axis=0)


@op(
    "conv_3d",
    "input:number weights:number bias?:number",
    "Slides filters [depth, height, width, in, out] through a channels-last volume.",
    "y[n,p,o] = act(bias[o] + Σ x[n, p·stride + t, c]·weights[t,c,o]), p and t in three axes",
    attrs=_VOLUME,
    traits=Traits(
        layer=True,
        weights=Weights(channel_axis=4),
        fuses_activation=True,
        macs=filter_macs,
        windows=volume_windows,
    ),
)
def conv_3d(node: Node) -> Shape:
    windows = volume_windows(node)
    batch, *_, channels = node.input(0).dims
    *_, depth, filters = node.input(1).dims
    require(depth == channels, f"filters of depth {depth} meet {channels} channels")
    check_bias(node.optional(2), filters)
    return batch, *(window.steps for window in windows), filters


@op(
    "conv_3d_transpose",
    _TRANSPOSED,
    "Spreads each voxel over a larger volume through filters [depth, height, width, out, in].",
    "y[n, p·stride + t, o] = act(bias[o] + Σ x[n,p,c]·weights[t,o,c]), p and t in three axes",
    attrs=_VOLUME,
    result=like(2),
    traits=Traits(
        layer=True,
        weights=Weights(input=2, bias=3, channel_axis=3),
        macs=_transposed_macs,
        windows=transposed_windows,
    ),
)
def conv_3d_transpose(node: Node) -> Shape:
    return _transposed_shape(node, 5, filter_axis=3)


def _mediapipe_options(node: Node) -> tuple[str, tuple[int, int]]:
    """The padding and the strides, which MediaPipe stores as a C struct."""
    require(len(node["options"]) >= 12, "the options must hold a padding and two strides")
    padding, across, down = struct.unpack_from("<3i", node["options"])
    require(min(down, across) > 0, "the strides must be positive")
    return "same" if padding == 1 else "valid", (down, across)


def _as_transpose_conv(b: Builder, node: Node) -> Value:
    padding, stride = _mediapipe_options(node)
    input, weights, bias = node.inputs
    shape = mediapipe_transpose_conv(node)
    return b.transpose_conv(shape, weights, input, bias, padding=padding, stride=stride)


@op(
    "custom.Convolution2DTransposeBias",
    "input:floating weights:floating bias:floating",
    "MediaPipe's transposed convolution, which works out its result's shape itself.",
    "y[n, h·stride + i, w·stride + j, o] = bias[o] + Σ x[n,h,w,c]·weights[o,i,j,c]",
    attrs={"options": bytes},
    expand=_as_transpose_conv,
    traits=Traits(layer=True),
)
def mediapipe_transpose_conv(node: Node) -> Shape:
    padding, strides = _mediapipe_options(node)
    batch, *sizes, _ = dims_of_rank(node.input(0), 4, "input")
    filters, *taps, _ = dims_of_rank(node.input(1), 4, "weights")

    def grown(size: int, taps: int, stride: int) -> int:
        cut = max(taps - (size - 1) % stride - 1, 0) if padding == "same" else 0
        return stride * (size - 1) + taps - cut

    return batch, *map(grown, sizes, taps, strides), filters
