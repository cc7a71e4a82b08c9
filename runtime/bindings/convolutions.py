"""Transposed and three-dimensional convolutions, restated as ordinary ones."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from onetui.ir import Node, Value, require
from onetui.ir.dtypes import FLOATS
from onetui.ir.geometry import Window
from onetui.ir.limits import require_table
from onetui.ir.ops.convolutions import transposed_windows, volume_windows
from onetui.kernels_cy.chain import Chain, Pick
from onetui.kernels_cy.kernel import Kernel
from onetui.runtime.arithmetic import Arithmetic
from onetui.runtime.arithmetic.rounding import Rounding
from onetui.runtime.binding import Binding, Native, kernel
from onetui.runtime.bindings.layers import LAYER_INPUTS
from onetui.runtime.linear import ConvGeometry, Filters, flat_table, linear, taps_of


@kernel("conv_3d", on=FLOATS)
def conv_3d(node: Node) -> Binding:
    input = node.input(0)
    filters = Filters.of(node.input(1), node.optional(2), input.dtype, axis=4)
    return Native(_convolution(node, input, volume_windows(node), filters, Rounding()))


def _convolution(
    node: Node, input: Value, windows: Sequence[Window], filters: Filters, rounding: Rounding
) -> Kernel:
    """Returns the kernel. In 3-D, the slices under the filter become channels of one image."""
    batch, *_, channels = input.dims
    require(input.type.size > 0, "the input is empty")
    *outer, rows, columns = windows
    if not outer:
        geometry = ConvGeometry(batch, rows, columns, channels)
        return linear(geometry, filters, input, node.output, node["act"], rounding)
    floats = filters.weights.dtype.kind == "f"
    require(floats, f"there is no kernel for weights of {node.input(1).dtype}")
    depth, pixels = outer[0], rows.size * columns.size
    table = flat_table(  # [volume, step, pixel, tap]
        (
            np.arange(batch).reshape(-1, 1, 1, 1),
            taps_of(depth)[:, None, :],
            np.arange(pixels)[:, None],
        ),
        (batch, depth.size, pixels),
    )
    pick = Pick(table, batch * depth.size * pixels, channels * input.dtype.numpy.itemsize)
    geometry = ConvGeometry(batch * depth.steps, rows, columns, depth.taps * channels)
    stacked = replace(filters, weights=np.moveaxis(filters.weights, 1, 3))
    stacked = stacked.reshaped(rows.taps, columns.taps, geometry.channels)
    layer = linear(geometry, stacked, input, node.output, node["act"], rounding)
    return Chain((pick, 0, "stacked"), (layer, "stacked", 1))


@kernel("transpose_conv", on=LAYER_INPUTS, by=2, rounds=True)
@kernel("conv_3d_transpose", on=FLOATS, by=2, rounds=True)
def transposed(node: Node, arithmetic: Arithmetic) -> Binding:
    """Results that lie a whole stride apart are an ordinary convolution of the input.

    One convolution computes every such phase as channels, and a copy interleaves them.
    """
    input, bias, result = node.input(2), node.optional(3), node.output
    axis = 0 if node.op == "transpose_conv" else 3
    filters = Filters.of(node.input(1), bias, input.dtype, axis)
    rounding = arithmetic.layer_rounding(node)
    forward = transposed_windows(node)  # of the convolution that this is the transpose of
    windows = list(map(_phase_window, forward, input.dims[1:-1]))
    layer = _convolution(node, input, windows, _phase_filters(filters, forward), rounding)

    batch, strides = input.dims[0], [window.stride for window in forward]
    images, *positions = np.ix_(np.arange(batch), *(np.arange(w.size) + w.before for w in forward))
    steps, phases = zip(*map(np.divmod, positions, strides), strict=True)
    shape = (batch, *(window.steps for window in windows), *strides)
    table = flat_table((images, *steps, *phases), shape)
    pick = Pick(table, math.prod(shape), len(filters) * result.dtype.numpy.itemsize)
    return Native(Chain((layer, 0, "phases"), (pick, "phases", 1)), (2,))


def _phase_window(forward: Window, size: int) -> Window:
    taps = -(-forward.span // forward.stride)
    steps = -(-(forward.before + forward.size) // forward.stride)
    return Window(size, taps, 1, 1, taps - 1, max(steps - size, 0))


def _phase_filters(filters: Filters, forward: Sequence[Window]) -> Filters:
    """Returns filters for each phase, holding the taps that reach it in reverse order."""
    axes, depth = len(forward), filters.weights.shape[-1]
    split = [(-(-window.span // window.stride), window.stride) for window in forward]
    require_table(len(filters), *map(math.prod, split), depth)
    spaced = np.zeros((len(filters), *map(math.prod, split), depth), filters.weights.dtype)
    spaced[:, *(slice(0, w.span, w.dilation) for w in forward)] = filters.weights
    spaced = spaced.reshape(len(filters), *(size for pair in split for size in pair), depth)
    taps, phases = range(1, 2 * axes, 2), range(2, 2 * axes + 1, 2)
    weights = np.flip(spaced, tuple(taps)).transpose(*phases, 0, *taps, -1)
    copies = math.prod(window.stride for window in forward)
    return Filters(
        weights.reshape(-1, *weights.shape[axes + 1 :]),
        np.tile(filters.scales, copies),
        np.tile(filters.bias, copies),
    )
