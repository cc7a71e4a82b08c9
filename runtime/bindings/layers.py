"""Convolutions and the dense layer."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from onetui.ir import Array, DType, Node, Value, require
from onetui.ir.dtypes import BYTES
from onetui.ir.geometry import Window
from onetui.ir.ops.layers import convolution_windows
from onetui.ir.quantization import activation_range
from onetui.kernels_cy.blockwise import BlockwiseProduct
from onetui.kernels_cy.chain import Chain
from onetui.kernels_cy.kernel import Kernel
from onetui.kernels_cy.recurrent import Activate
from onetui.kernels_cy.rescale import QuantizeRows
from onetui.runtime.arithmetic import Arithmetic
from onetui.runtime.binding import Binding, Function, Native, kernel
from onetui.runtime.binding_support import filled
from onetui.runtime.linear import ConvGeometry, Filters, linear, with_rounded_input

LAYER_INPUTS = (DType.F32, DType.F64, DType.I16, *BYTES)
_LONGEST_BLOCK = 1 << 20  # whose sum fits in 32 bits
_CURVES = ("tanh", "sign_bit")  # LiteRT applies these activations only in hybrid dense layers


@kernel("conv_2d", "depthwise_conv_2d", on=LAYER_INPUTS, rounds=True)
def convolution(
    node: Node, arithmetic: Arithmetic, margins: Sequence[Sequence[int]] = ()
) -> Binding:
    """Binds a convolution.

    `margins` is zero padding that the input's type includes but its array does not.
    """
    geometry = geometry_of(node)
    if margins:
        rows, columns = map(_without, (geometry.rows, geometry.columns), margins)
        geometry = replace(geometry, rows=rows, columns=columns)
    if _has_runtime_float_weights(node):
        return _with_runtime_weights(node, geometry)
    filters, rounding = filters_of(node), arithmetic.layer_rounding(node)
    return Native(linear(geometry, filters, node.input(0), node.output, node["act"], rounding))


def _without(window: Window, margins: Sequence[int]) -> Window:
    before, after = margins
    size = window.size - before - after
    return replace(window, size=size, before=window.before + before, after=window.after + after)


def geometry_of(node: Node) -> ConvGeometry:
    """Returns the geometry of a convolution or a dense layer."""
    input = node.input(0)
    if node.op != "fully_connected":
        depthwise = node.op == "depthwise_conv_2d"
        return ConvGeometry(input.dims[0], *convolution_windows(node), input.dims[3], depthwise)
    units, depth = node.input(1).dims
    require(depth > 0, "the weights are empty")
    return ConvGeometry.of_rows(node.output.type.size // units, depth)


def filters_of(node: Node) -> Filters:
    """Returns the filters of a convolution or a dense layer whose weights and bias are known."""
    input, weights, bias = node.input(0), node.input(1), node.optional(2)
    if node.op == "fully_connected":
        return Filters.of(_unshuffled(node), bias, input.dtype).reshaped(1, 1, -1)
    axis = 3 if node.op == "depthwise_conv_2d" else 0
    return Filters.of(weights, bias, input.dtype, axis).reshaped(*weights.dims[1:3], -1)


@kernel("fully_connected", on=LAYER_INPUTS, rounds=True)
def dense(node: Node, arithmetic: Arithmetic) -> Binding:
    input, weights, result = node.input(0), node.input(1), node.output
    if result.type.size == 0:  # `bind` has dealt with it, unless there is also a workspace
        return filled(node)
    geometry = geometry_of(node)
    if node["weights_format"] == "default" and _has_runtime_float_weights(node):
        return _with_runtime_weights(node, geometry)
    if packed := _in_four_bits(node, geometry):
        return Native(packed)
    filters, rounding = filters_of(node), arithmetic.layer_rounding(node)
    layer = linear(geometry, filters, input, result, node["act"], rounding)
    if input.dtype is DType.F32 and weights.type.quant and weights.type.quant.block:
        layer = with_rounded_input(geometry, layer)
    elif input.dtype is DType.F32 and weights.dtype.kind != "f" and node["act"] in _CURVES:
        layer = Chain((layer, 0, 1), (Activate(node["act"], result.type.size), 1, 1))
    return _with_workspace(node, layer) if len(node.outputs) > 1 else Native(layer)


def _in_four_bits(node: Node, geometry: ConvGeometry) -> Kernel | None:
    """Returns the int4 kernel for blockwise weights as converters write them, or else None."""
    input, weights, quant = node.input(0), node.input(1), node.input(1).type.quant
    if (input.dtype, weights.dtype, len(node.outputs)) != (DType.F32, DType.I4, 1):
        return None
    if not (quant and quant.block and quant.axis == 1) or quant.per_tensor:
        return None
    plain = node["weights_format"] == "default" and not quant.zero_points.any()
    if (
        not plain
        or quant.block % 8
        or geometry.channels % quant.block
        or quant.block > _LONGEST_BLOCK
    ):
        return None
    scales = quant.laid_out(quant.scales, weights.dims)[1]
    bias = Filters.bias_of(node.optional(2), len(scales), input.dtype)
    bounds = activation_range(node["act"], node.output)
    product = BlockwiseProduct(geometry.batch, weights.array.astype(np.int8), scales, bias, *bounds)
    return Chain(
        (QuantizeRows(geometry.batch, geometry.channels, True), 0, "quantized", "scales"),
        (product, "quantized", "scales", 1),
    )


def _has_runtime_float_weights(node: Node) -> bool:
    floats = all(value.dtype is DType.F32 for value in node.operands)
    return floats and not all(value.constant for value in node.operands[1:])


def _with_runtime_weights(node: Node, geometry: ConvGeometry) -> Native:
    filters = node.output.dims[-1]
    layer = geometry.layer(filters, np.float32)
    layer.prepare_without_weights(
        node.input(1).dims[-1], *activation_range(node["act"], node.output)
    )
    if node.optional(2):
        return Native(layer, (0, 1, 2))
    return Native(Chain((layer, 0, 1, np.zeros(filters, np.float32), 2)), (0, 1))


def _unshuffled(node: Node) -> Value:
    weights, format = node.input(1), node["weights_format"]
    if format == "default":
        return weights
    units, depth = weights.dims
    array = weights.array
    height, width = (4, 16) if format == "shuffled4x16int8" else (16, 1)
    require(
        units % height == depth % width == 0,
        f"shuffled weights must divide into blocks of {height}×{width}",
    )
    if format == "shuffled4x16int8":
        require(weights.dtype is node.input(0).dtype is DType.U8, f"{format} is for u8")
        array = array ^ np.uint8(0x80)
    blocks = array.reshape(units // height, depth // width, height, width)
    return weights.as_constant(blocks.swapaxes(1, 2).reshape(units, depth))


def _with_workspace(node: Node, layer: Kernel) -> Function:
    result, depth = node.output, node.input(1).dims[1]

    def run(input: Array, *_: Array | None) -> tuple[Array, Array]:
        layer(np.ascontiguousarray(input), out := np.empty(result.dims, result.dtype.numpy))
        signed = input.reshape(-1, depth // 16, 16) ^ np.uint8(0x80)
        return out, signed.swapaxes(0, 1).reshape(input.shape)

    return Function(run)
