"""Convolutions and matrix products of quantized bytes."""

from __future__ import annotations

import numpy as np

from onetui.ir.builder import Builder
from onetui.ir.dtypes import BYTES, DType
from onetui.ir.errors import require
from onetui.ir.graph import Node, Value, constant
from onetui.ir.onnx.axes import along
from onetui.ir.onnx.dialect import lowering
from onetui.ir.onnx.idioms import size_along
from onetui.ir.onnx.lowerings.convolutions import convolved, exceeds_axes
from onetui.ir.onnx.lowerings.products import as_matrices, product
from onetui.ir.onnx.quantization import Scaling, as_bytes, retyped
from onetui.ir.types import Quantization


def _has_float8(node: Node) -> bool:
    return any(value.dtype.kind == "f" and value.dtype.bits <= 8 for value in node.operands)


def _signed(b: Builder, x: Value, zero: Value | None) -> tuple[Value, Value | None]:
    """Converts to i8 and an i32 zero point (None for 0), keeping the value of `x − zero`."""
    require(x.dtype in BYTES, f"the operands must be i8 or u8, not {x.dtype}")
    shift = 128 if x.dtype is DType.U8 else 0
    if x.constant and shift:
        x = constant((x.array ^ np.uint8(shift)).view(np.int8), Quantization(1.0))
    else:
        x = as_bytes(b, retyped(b, x, Quantization(1.0, shift)), DType.I8)
    if zero and not zero.constant:
        return x, b.sub(b.cast(zero, dtype=DType.I32), shift)
    zeros = np.asarray((zero.array.astype(np.int32) if zero else np.int32(0)) - np.int32(shift))
    return x, constant(zeros) if zeros.any() else None


def _by_row(b: Builder, value: Value) -> Value:
    """The left operand's scale or zero point may be a vector with an element for each row."""
    return along(b, value, 0, 2) if value.rank == 1 else value


def integer_product(
    b: Builder, x: Value, y: Value, x_zero: Value | None, y_zero: Value | None
) -> Value:
    """Σ (x − x_zero)·(y − y_zero) as i32. The zero points may arrive at run time."""

    def total(matrices: Value, axis: int) -> Value:
        if matrices.constant:  # folding the cast would keep four times the weights in the history
            return constant(matrices.array.sum(axis, np.int32, keepdims=True))
        return b.sum(b.cast(matrices, dtype=DType.I32), [matrices.rank + axis], keep_dims=True)

    def multiply(x: Value, y: Value) -> Value:
        x, left = _signed(b, x, x_zero and _by_row(b, x_zero))
        y, right = _signed(b, y, y_zero)
        sums = b.batch_matmul(x, y, dtype=DType.I32)
        if right:
            sums = b.sub(sums, b.mul(total(x, -1), right))
        if left:
            columns = (
                b.sub(total(y, -2), b.mul(right, size_along(y, -2))) if right else total(y, -2)
            )
            sums = b.sub(sums, b.mul(columns, left))
        return sums

    return as_matrices(b, x, y, multiply)


@lowering("MatMulInteger")
def matmul_integer(b: Builder, node: Node) -> Value:
    return integer_product(b, node.input(0), node.input(1), node.optional(2), node.optional(3))


def _integer_convolution(
    b: Builder, node: Node, x: Value, weights: Value, x_zero: Value | None, zeros: Value | None
) -> Value:
    offsets = zeros.ints if zeros else [0]
    require(len(offsets) in (1, weights.dims[0]), "each filter needs one zero point")
    weights = retyped(b, weights, Quantization(np.ones(len(offsets)), offsets))

    def sums(image: Value, zero: int) -> Value:
        image = retyped(b, image, Quantization(1.0, zero))
        return convolved(b, node, image, weights, None, dtype=DType.I32)

    if x_zero is None or x_zero.constant:
        return sums(x, x_zero.item if x_zero else 0)
    # The zero point counts once for each weight that does not meet the padding.
    reach = sums(b.fill([1, *x.dims[1:]], np.ones((), x.dtype.numpy)), 0)
    return b.sub(sums(x, 0), b.mul(reach, b.cast(x_zero, dtype=DType.I32)))


@lowering("ConvInteger", unless=exceeds_axes(2))
def conv_integer(b: Builder, node: Node) -> Value:
    x, weights = node.input(0), node.input(1)
    return _integer_convolution(b, node, x, weights, node.optional(2), node.optional(3))


def _device_operands(
    b: Builder, node: Node, weights: Value, bias: Value | None
) -> tuple[Value, Value, Value, Quantization] | None:
    """Input, weights [out, …], bias and the result's quantization, as a device's layer has them.

    Returns None unless all but the input are constants, and the weights fit symmetric i8 or the
    whole layer is per-tensor u8.
    """
    x, dtype = node.input(0), node.input(7).dtype
    given = Scaling(node.input(1), node.input(2)).typed(x.dtype)
    scaling = Scaling(node.input(4), node.input(5), axis=0).typed(weights.dtype, weights)
    result = Scaling(node.input(6), node.input(7)).typed(dtype)
    if not (given and scaling and result and weights.constant) or (bias and not bias.constant):
        return None
    centred = weights.array.astype(np.int16) - scaling.spread(weights.dims)[1].astype(np.int16)
    if (centred != centred.astype(np.int8)).any():
        if not (scaling.per_tensor and x.dtype is weights.dtype is dtype is DType.U8):
            return None
        x, weights = retyped(b, x, given), retyped(b, weights, scaling)
    else:
        x = as_bytes(b, retyped(b, x, given), DType.I8)
        weights = constant(centred.astype(np.int8), Quantization(scaling.scales), weights.name)
        shift = 128 if dtype is DType.U8 else 0
        result = Quantization(result.scales, result.zero_points - shift)
    offsets = bias.array if bias else np.zeros(weights.dims[0], np.int32)
    return x, weights, constant(offsets, Quantization(given.scales * scaling.scales)), result


def _plain(b: Builder, y: Value, dtype: DType) -> Value:
    return retyped(b, as_bytes(b, y, dtype), None)


def _real(b: Builder, node: Node, index: int, axis: int = 1) -> Value:
    """Dequantizes an operand, for a layer that the passes may put on integers again."""
    scaling = Scaling(node.input(index + 1), node.input(index + 2), axis)
    return scaling.dequantized(b, node.input(index))


def _stored(b: Builder, node: Node, y: Value) -> Value:
    return Scaling(node.input(6), node.input(7)).quantized(b, y, node.input(7).dtype)


def _requantized(b: Builder, node: Node, sums: Value, x_scale: Value, scale: Value) -> Value:
    x_scale, scale, y_scale = (b.cast(v, dtype=DType.F32) for v in (x_scale, scale, node.input(6)))
    factor = b.div(b.mul(x_scale, scale), along(b, y_scale, 0, 1))
    steps = b.mul(b.cast(sums, dtype=DType.F32), factor)
    return Scaling(y_scale, node.input(7)).stored(b, steps, node.input(7).dtype)


@lowering("QLinearConv", unless=exceeds_axes(2))
def qlinear_conv(b: Builder, node: Node) -> Value:
    weights, bias = node.input(3), node.optional(8)
    if found := _device_operands(b, node, weights, bias):
        return _plain(b, convolved(b, node, *found[:3], quant=found[3]), node.input(7).dtype)
    if bias:
        bias = b.mul(b.cast(bias, dtype=DType.F32), b.mul(node.input(1), node.input(4)))
    return _stored(b, node, convolved(b, node, _real(b, node, 0), _real(b, node, 3, 0), bias))


@lowering("QLinearMatMul", unless=_has_float8)
def qlinear_matmul(b: Builder, node: Node) -> Value:
    x, y = node.input(0), node.input(3)
    dense = y.constant and y.rank == 2 and x.rank >= 2
    if dense and (found := _device_operands(b, node, b.transpose(y, [1, 0]), None)):
        z = b.fully_connected(*found[:3], keep_num_dims=True, quant=found[3])
        return _plain(b, z, node.input(7).dtype)
    if node.input(1).type.size == 1 and node.input(4).rank <= 1 < y.rank:
        return _stored(b, node, product(b, _real(b, node, 0), _real(b, node, 3, -1)))
    sums = integer_product(b, x, y, node.input(2), node.input(5))
    return _requantized(b, node, sums, _by_row(b, node.input(1)), node.input(4))
