"""The quantized ops that ONNX Runtime's quantizers write, in the domain com.microsoft."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from onetui.ir.builder import Builder
from onetui.ir.dtypes import Array, DType
from onetui.ir.errors import require
from onetui.ir.graph import Node, Value
from onetui.ir.onnx.axes import along, cut
from onetui.ir.onnx.dialect import lowering
from onetui.ir.onnx.idioms import moved
from onetui.ir.onnx.lowerings.integer_layers import integer_product
from onetui.ir.onnx.lowerings.normalization import along_rows
from onetui.ir.onnx.lowerings.pooling import averaged, over_images
from onetui.ir.onnx.lowerings.products import dense, scaled
from onetui.ir.onnx.lowerings.quantizing import dynamically_quantized
from onetui.ir.onnx.quantization import Scaling, dequantized_blocks

_POOL = {
    "auto_pad": "NOTSET",
    "ceil_mode": 0,
    "channels_last": 0,
    "count_include_pad": 0,
    "kernel_shape": (),
    "pads": (),
    "strides": (),
}


def _scaling(node: Node, index: int) -> Scaling:
    return Scaling(node.input(index), node.optional(index + 1))


def _real(b: Builder, node: Node, index: int) -> Value:
    """Dequantizes an operand. Its scale and zero point are the next two operands."""
    return _scaling(node, index + 1).dequantized(b, node.input(index))


def _through_reals(b: Builder, node: Node, function: Callable[[Value], Value]) -> Value:
    y = function(_real(b, node, 0))
    return _scaling(node, 3).quantized(b, y, node.input(0).dtype)


@lowering("com.microsoft.QLinearAdd", "com.microsoft.QLinearMul", attrs={})
def qlinear_binary(b: Builder, node: Node) -> Value:
    """Adds or multiplies two quantized tensors."""
    combine = b.add if node.op.endswith("Add") else b.mul
    dtype = node.input(0).dtype
    return _scaling(node, 6).quantized(b, combine(_real(b, node, 0), _real(b, node, 3)), dtype)


@lowering("com.microsoft.QLinearSigmoid", attrs={})
def qlinear_sigmoid(b: Builder, node: Node) -> Value:
    """The sigmoid of a quantized tensor."""
    return _through_reals(b, node, b.logistic)


@lowering("com.microsoft.QLinearLeakyRelu", attrs={"alpha": 0.01})
def qlinear_leaky_relu(b: Builder, node: Node) -> Value:
    """Scales the negative elements of a quantized tensor."""
    return _through_reals(b, node, lambda x: b.leaky_relu(x, alpha=node["alpha"]))


@lowering("com.microsoft.QLinearSoftmax", attrs={"axis": -1, "opset": 13})
def qlinear_softmax(b: Builder, node: Node) -> Value:
    """Softmax of a quantized tensor."""
    return _through_reals(
        b, node, lambda x: along_rows(b, x, node["axis"], node["opset"], b.softmax)
    )


def _pooled(b: Builder, node: Node, pool: Callable[[Value], Value]) -> Value:
    axis = -1 if node["channels_last"] else 1
    return _through_reals(b, node, lambda x: moved(b, pool(moved(b, x, axis, 1)), 1, axis))


@lowering("com.microsoft.QLinearAveragePool", attrs=_POOL)
def qlinear_average_pool(b: Builder, node: Node) -> Value:
    """Averages each window of a quantized tensor."""
    # ONNX Runtime defines this op, and its divisor is not that of AveragePool.
    return _pooled(b, node, lambda x: averaged(b, node, x, counts_overhang=True))


@lowering("com.microsoft.QLinearGlobalAveragePool", attrs={"channels_last": 0})
def qlinear_global_average_pool(b: Builder, node: Node) -> Value:
    """Averages each channel of a quantized tensor."""
    return _pooled(b, node, lambda x: over_images(b, "mean", x))


@lowering("com.microsoft.QLinearConcat", attrs={"axis": 0})
def qlinear_concat(b: Builder, node: Node) -> Value:
    """Joins quantized tensors along an axis."""
    pieces = [_real(b, node, index) for index in range(2, len(node.inputs), 3)]
    joined = b.concatenation(*pieces, axis=node["axis"])
    return _scaling(node, 0).quantized(b, joined, node.input(2).dtype)


@lowering("com.microsoft.QLinearWhere", attrs={})
def qlinear_where(b: Builder, node: Node) -> Value:
    """Picks from two quantized tensors by a condition."""
    picked = b.select_v2(node.input(0), _real(b, node, 1), _real(b, node, 4))
    return _scaling(node, 7).quantized(b, picked, node.input(1).dtype)


def _scaled_sums(b: Builder, sums: Value, scale: Value, bias: Value | None = None) -> Value:
    y = b.mul(b.cast(sums, dtype=scale.dtype), scale)
    return b.add(y, bias) if bias else y


def _gemm_of_weights(b: Builder, node: Node, x: Value, y: Value) -> Value:
    """Writes QGemm as a dense layer between a dequantize and a quantize, which passes can fuse."""
    weights = Scaling(node.input(4), node.optional(5), axis=0).dequantized(b, moved(b, y, 0, 1))
    if bias := node.optional(6):
        bias = _scaled_sums(b, bias, b.mul(node.input(1), node.input(4)))
    z = scaled(b, dense(b, _scaling(node, 1).dequantized(b, x), weights, bias), node["alpha"])
    if not node.optional(7):
        return z
    return _scaling(node, 7).quantized(b, z, (node.optional(8) or x).dtype)


@lowering("com.microsoft.QGemm", attrs={"alpha": 1.0, "transA": 0, "transB": 0})
def qgemm(b: Builder, node: Node) -> Value:
    """Gemm of quantized matrices. The result is real unless it is given a scale."""
    x = moved(b, node.input(0), 0, 1) if node["transA"] else node.input(0)
    y = moved(b, node.input(3), 0, 1) if node["transB"] else node.input(3)
    bias = node.optional(6)
    if y.constant and (bias is None or bias.type.shape == y.dims[1:]):
        return _gemm_of_weights(b, node, x, y)
    sums = integer_product(b, x, y, node.optional(2), node.optional(5))
    sums = b.add(sums, bias) if bias else sums
    scale = b.mul(b.mul(node.input(1), float(node["alpha"])), node.input(4))
    if not node.optional(7):
        return _scaled_sums(b, sums, scale)
    steps = _scaled_sums(b, sums, b.div(scale, along(b, node.input(7), 0, 1)))
    return _scaling(node, 7).stored(b, steps, (node.optional(8) or x).dtype)


@lowering("com.microsoft.MatMulIntegerToFloat", attrs={})
def matmul_integer_to_float(b: Builder, node: Node) -> Value:
    """Multiplies quantized matrices into real numbers."""
    sums = integer_product(b, node.input(0), node.input(1), node.optional(4), node.optional(5))
    return _scaled_sums(b, sums, b.mul(node.input(2), node.input(3)), node.optional(6))


@lowering("com.microsoft.DynamicQuantizeMatMul", attrs={})
def dynamic_quantize_matmul(b: Builder, node: Node) -> Value:
    """Quantizes its input as it runs, then multiplies it by quantized weights."""
    x, scale, zero = dynamically_quantized(b, node.input(0))
    sums = integer_product(b, x, node.input(1), zero, node.optional(3))
    return _scaled_sums(b, sums, b.mul(scale, node.input(2)), node.optional(4))


def _fields(bits: int) -> Array:
    """Returns the small unsigned integers in each byte, starting at its lowest bits."""
    return (np.arange(256)[:, None] >> np.arange(0, 8, bits) & (1 << bits) - 1).astype(np.uint8)


def _unpacked(b: Builder, packed: Value, rows: int, bits: int) -> Value:
    """Unpacks rows of small unsigned integers to f32."""
    indices = b.cast(b.reshape(packed, [-1]), dtype=DType.I32)
    return b.reshape(b.gather(_fields(bits).astype(np.float32), indices), [rows, -1])


def _stored_weights(b: Builder, node: Node, blocks: int) -> Value | None:
    """Returns the weights of MatMulNBits as a dequantized constant, if they are one."""
    packed, scales, zero = node.input(1), node.input(2), node.optional(3)
    if not (packed.constant and scales.constant):
        return None
    if zero and not (zero.constant and zero.dtype is DType.U8):
        return None
    units, bits = node["N"], node["bits"]
    fields = _fields(bits)
    zeros = np.full((units, blocks), 2 ** (bits - 1))
    if zero:
        zeros = fields[zero.array].reshape(units, -1)[:, :blocks].astype(np.int64)
    dtype = {2: DType.U2, 4: DType.U4, 8: DType.U8}[bits]
    stored = fields.astype(dtype.numpy)[packed.array].reshape(units, blocks * node["block_size"])
    factors = scales.array.astype(np.float32).reshape(units, blocks)
    return dequantized_blocks(b, stored, factors, zeros, packed.name)


def _computed_weights(b: Builder, node: Node, blocks: int) -> Value:
    units, bits, zero = node["N"], node["bits"], node.optional(3)
    if zero and zero.dtype is DType.U8:
        zero = cut(b, _unpacked(b, zero, units, bits), 1, 0, blocks)
    elif zero:
        zero = b.cast(zero, dtype=DType.F32)
    unpacked = _unpacked(b, node.input(1), units, bits)
    quantized = b.reshape(unpacked, [units, blocks, node["block_size"]])
    steps = b.sub(quantized, b.reshape(zero, [units, blocks, 1]) if zero else 2.0 ** (bits - 1))
    scales = b.reshape(b.cast(node.input(2), dtype=DType.F32), [units, blocks, 1])
    return b.reshape(b.mul(steps, scales), [units, -1])


@lowering(
    "com.microsoft.MatMulNBits",
    attrs={"K": 0, "N": 0, "bits": 4, "block_size": 0, "accuracy_level": 0},
)
def matmul_n_bits(b: Builder, node: Node) -> Value:
    """Multiplies by weights of a few bits each, which have a scale for each block."""
    depth, bits = node["K"], node["bits"]
    require(bits in (2, 4, 8), f"bits must be 2, 4 or 8, not {bits}")
    require(not node.optional(4), "reordered groups are not supported")
    blocks = -(-depth // node["block_size"])
    weights = _stored_weights(b, node, blocks) or _computed_weights(b, node, blocks)
    x, bias = node.input(0), node.optional(5)
    bias = bias and b.cast(bias, dtype=DType.F32)
    y = dense(b, b.cast(x, dtype=DType.F32), cut(b, weights, 1, 0, depth), bias)
    return b.cast(y, dtype=x.dtype)
