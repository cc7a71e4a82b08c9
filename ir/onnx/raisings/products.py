"""Dense layers and matrix products."""

from __future__ import annotations

import math

from onetui.ir.dtypes import DType
from onetui.ir.errors import require
from onetui.ir.graph import Node, Value, constant
from onetui.ir.onnx.idioms import shape_of
from onetui.ir.onnx.initializers import setting
from onetui.ir.onnx.raising import raising
from onetui.ir.onnx.raising_builder import RaisingBuilder, channels_last_order, reshape_sizes


def bias_vector(b: RaisingBuilder, bias: Value | None) -> Value | None:
    return bias if bias is None or bias.rank == 1 else b.reshaped(bias, [-1])


def zero_point(x: Value) -> Value | None:
    """Returns the zero point of an operand of ConvInteger or MatMulInteger."""
    if x.type.quant is None or not x.type.quant.zero_points.any():
        return None
    zeros = x.type.quant.zero_points
    return setting(zeros[0] if (zeros == zeros[0]).all() else zeros, x.dtype)


@raising("fully_connected")
def fully_connected(b: RaisingBuilder, node: Node) -> Value:
    require(node["weights_format"] == "default", "its weights are stored shuffled")
    x, weights, bias = node.input(0), node.input(1), bias_vector(b, node.optional(2))
    keeps_axes = node["keep_num_dims"] and x.rank != 2
    if not keeps_axes:
        x, weights = _flattened_channels_first(b, x, weights)
    units, depth = b.sizes(weights)
    is_matrix = len(x.type.shape or ()) == 2 and (node["keep_num_dims"] or shape_of(x)[1] == depth)
    rows = x if is_matrix else b.reshaped(x, [-1, depth])
    # Runtimes fuse a quantized layer only if one op adds the bias too, which MatMul does not.
    needs_gemm = bias and node.output.type.is_quantized
    if x.dtype.kind == "f" and (needs_gemm or not (keeps_axes or _is_blockwise(b, weights))):
        y = b.Gemm(rows, weights, bias, transB=1)
        if not keeps_axes:
            return y
        return b.reshaped(y, reshape_sizes(node.output.type.shape) or [*b.sizes(x)[:-1], units])
    x, weights = x if keeps_axes else rows, b.transposed(weights, (1, 0))
    if x.dtype.bits == 8:
        y = b.MatMulInteger(x, weights, zero_point(x), zero_point(weights))
    else:
        y = b.MatMul(x, weights)
    return b.Add(y, bias) if bias else y


def _is_blockwise(b: RaisingBuilder, weights: Value) -> bool:
    """Runtimes have kernels for blockwise weights in a MatMul, but not in a Gemm."""
    quant = (b.stored(weights) or weights).type.quant
    return bool(quant and quant.block)


def _flattened_channels_first(b: RaisingBuilder, x: Value, weights: Value) -> tuple[Value, Value]:
    """If each row is a channels-first image that was transposed, reorders the weights instead."""
    image = b.stored(x) or x
    flattening = b.producer(image, "Reshape")
    if flattening and flattening.input(0).type.quant == image.type.quant:
        image = flattening.input(0)
    stored, order = b.stored(weights) or weights, b.order_of(image)
    if not (order and order == channels_last_order(len(order)) and stored.is_fixed):
        return x, weights
    sizes = [size for size in shape_of(image)[1:] if isinstance(size, int)]
    (units, depth), quant = stored.dims, stored.type.quant
    scaled_by_column = quant and quant.scales.size > 1 and (quant.block or quant.axis)
    if len(sizes) < image.rank - 1 or math.prod(sizes) != depth or scaled_by_column:
        return x, weights
    array = stored.array.reshape(units, -1, sizes[-1]).transpose(0, 2, 1).reshape(units, depth)
    rows = b.reshaped(b.channels_first(image), [-1, depth])
    reordered = constant(array, quant, stored.name)
    return (
        b.real(rows) if b.stored(x) else rows,
        reordered if stored is weights else b.real(reordered),
    )


@raising("batch_matmul")
def batch_matmul(b: RaisingBuilder, node: Node) -> Value:
    def operand(value: Value, adjoint: bool) -> Value:
        rank = value.rank
        return b.transposed(value, (*range(rank - 2), rank - 1, rank - 2)) if adjoint else value

    x, y = operand(node.input(0), node["adj_x"]), operand(node.input(1), node["adj_y"])
    is_exact_sum = x.dtype.bits == 8 and node.output.dtype is DType.I32
    return b.MatMulInteger(x, y) if is_exact_sum else b.MatMul(x, y)
