"""Convolutions and the dense layer."""

from __future__ import annotations

from typing import Literal

import numpy as np

from onetui.ir import Array, DType, Node, Value, require
from onetui.ir.geometry import Window
from onetui.ir.ops.layers import convolution_windows
from onetui.kernels_cy.convolution import Convolution, DepthwiseConvolution, Layer
from onetui.runtime.binding import Binding, Function, Native, kernel
from onetui.runtime.quantized import activation_range

_BYTES = (DType.I8, DType.U8)


@kernel("conv_2d", "depthwise_conv_2d", on=(DType.F32, *_BYTES))
def convolution(node: Node) -> Binding:
    depthwise = node.op == "depthwise_conv_2d"
    batch, *_, channels = node.input(0).dims
    shape = (batch, *convolution_windows(node), channels, node.output.dims[-1])
    layer = DepthwiseConvolution if depthwise else Convolution
    return _prepared(node, layer, shape, node.input(1).dims, "fixed_point")


@kernel("fully_connected", on=(DType.F32, *_BYTES))
def dense(node: Node) -> Binding:
    require(node["weights_format"] == "default", "shuffled weights are not supported")
    units, depth = node.input(1).dims
    point = Window(1, 1, 1, 1, 0, 0)
    shape = (node.output.type.size // max(units, 1), point, point, depth, units)
    return _prepared(node, Convolution, shape, (units, 1, 1, depth), "float64")


def _prepared(
    node: Node,
    kind: type[Layer],
    shape: tuple[int, Window, Window, int, int],
    filter_shape: tuple[int, ...],
    rounding: Literal["float64", "fixed_point"],
) -> Binding:
    input, weights, bias, result = node.input(0), node.input(1), node.optional(2), node.output
    if result.type.size == 0:
        return Function(lambda *_: np.empty(result.dims, result.dtype.numpy))
    quantized = input.dtype in _BYTES
    wanted = (input.dtype, DType.I32 if quantized else DType.F32, input.dtype)
    for value, dtype in zip((weights, bias, result), wanted, strict=True):
        if value is not None:
            require(
                value.dtype is dtype, f"there is no kernel for {input.dtype} with {value.dtype}"
            )
    offsets = bias.array.reshape(-1) if bias else 0
    clamp = activation_range(node["act"], result)
    if not quantized:
        layer = kind(*shape, np.float32)
        layer.prepare(weights.array.reshape(filter_shape), offsets, *clamp)
        return Native(layer)
    centred, weight_scales = _centred(
        weights, channel_axis=3 if kind is DepthwiseConvolution else 0
    )
    scales = input.scale * weight_scales.astype(np.float64) / result.scale
    require(np.isfinite(scales).all() and (scales >= 0).all(), "a scale is not a positive number")
    layer = kind(*shape, input.dtype.numpy, input.zero_point)
    layer.prepare(
        centred.reshape(filter_shape), offsets, *clamp, rounding, scales, result.zero_point
    )
    return Native(layer)


def _centred(weights: Value, channel_axis: int) -> tuple[Array, Array]:
    """Quantized weights less their zero point, and a scale for the tensor or for each channel."""
    quant = weights.type.quant
    channels = weights.dims[channel_axis]
    if quant is None or quant.scales.size not in (1, channels) or quant.block:
        raise ValueError(f"{weights} needs one scale, or one for each of {channels} channels")
    zeros = quant.along(channel_axis).spread(weights.dims)[1]
    return weights.array.astype(np.int16) - zeros.astype(np.int16), quant.scales
