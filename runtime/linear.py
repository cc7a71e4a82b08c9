"""Builds the kernel of a weighted sum, for each combination of types.

Every layer with weights is first restated as a 2-D convolution: a ConvGeometry and its Filters.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from onetui.ir import Array, DType, InvalidNode, TensorType, Value, require
from onetui.ir.dtypes import BYTES
from onetui.ir.geometry import Window
from onetui.ir.limits import check_type, require_table
from onetui.ir.quantization import activation_range, dequantize
from onetui.kernels_cy.chain import Chain, Pick
from onetui.kernels_cy.convolution import Convolution, Layer
from onetui.kernels_cy.depthwise import DepthwiseConvolution
from onetui.kernels_cy.kernel import Kernel
from onetui.kernels_cy.matmul import PlainProduct
from onetui.kernels_cy.rescale import (
    AddBias,
    DequantizeRows,
    DequantizeSums,
    QuantizeRows,
    Requantize,
)
from onetui.runtime.arithmetic.rounding import SUMS, OutputStage, Rounding, output_stage

POINT = Window(1, 1, 1, 1, 0, 0)


@dataclass(frozen=True)
class ConvGeometry:
    """The batch, windows and channels of a convolution over a channels-last image."""

    batch: int
    rows: Window
    columns: Window
    channels: int
    depthwise: bool = False

    @staticmethod
    def of_rows(rows: int, depth: int) -> ConvGeometry:
        return ConvGeometry(rows, POINT, POINT, depth)

    @property
    def image_size(self) -> int:
        return self.rows.size * self.columns.size * self.channels

    @property
    def steps(self) -> int:
        """The pixels in each resulting image."""
        return self.rows.steps * self.columns.steps

    def layer(self, filters: int, dtype: DTypeLike, zero_point: int = 0) -> Layer:
        # Kernels size their padded copy in 64 bits, which a huge dilation would overflow.
        rows, columns = (w.before + w.size + w.after for w in (self.rows, self.columns))
        padded = (self.batch, rows, columns, max(self.channels, filters if self.depthwise else 0))
        check_type(TensorType(DType.F32, padded), "the padded input")
        require_table(self.batch, self.rows.steps, 1 if self.depthwise else self.columns.steps)
        kind = DepthwiseConvolution if self.depthwise else Convolution
        return kind(self.batch, self.rows, self.columns, self.channels, filters, dtype, zero_point)


@dataclass(frozen=True)
class Filters:
    weights: Array  # [filters, rows, columns, depth]; integers are centred on zero
    scales: Array  # for each filter; of integer weights only
    bias: Array  # for each filter

    @staticmethod
    def of(weights: Value, bias: Value | None, input: DType, axis: int = 0) -> Filters:
        """Returns the filters of a layer. `axis` is the output channel axis; it moves first."""
        count = weights.dims[axis]
        array = weights.array
        scales = np.ones(1, np.float32)
        quant, floats = weights.type.quant, input.kind == "f"
        # Some weights are only stored as integers: no layer multiplies them as such.
        expanded = weights.dtype not in (*BYTES, DType.I4, DType.I2) or (quant and quant.block)
        if weights.dtype.kind == "f" or (floats and expanded):
            is_real = floats and weights.dtype.kind != "c"
            require(is_real, f"there is no kernel for {input} with {weights.dtype}")
            array = dequantize(weights.type, array).astype(input.numpy, copy=False)
        elif weights.dtype.bits > (16 if input is DType.I16 else 8):
            raise InvalidNode(f"there is no kernel for {input} with {weights.dtype}")
        else:
            zeros, scales = zeros_and_scales(weights, axis)
            if floats and weights.dtype is DType.U8 and not zeros.any():
                array = array.view(np.int8)  # the first dynamic-range files mislabelled them
            array = array.astype(np.int16) - zeros.astype(np.int16)
        offsets = Filters.bias_of(bias, count, input)
        array = np.moveaxis(array, axis, 0) if axis else array
        return Filters(array, np.full(count, scales), offsets)

    @staticmethod
    def bias_of(bias: Value | None, count: int, input: DType) -> Array:
        floats = input.kind == "f"
        if bias is not None:
            fits = bias.dtype.kind == "f" if floats else bias.dtype in (DType.I32, DType.I64)
            require(fits, f"there is no kernel for {input} with a bias of {bias.dtype}")
        offsets = bias.array.reshape(-1) if bias else np.zeros(count)
        return offsets.astype(input.numpy if floats else np.int64)

    def real(self) -> Array:
        """Returns the dequantized weights."""
        return np.asarray(self.weights.T * self.scales).T

    def __len__(self) -> int:
        return len(self.weights)

    def reshaped(self, *shape: int) -> Filters:
        return Filters(self.weights.reshape(len(self), *shape), self.scales, self.bias)


def zeros_and_scales(weights: Value, axis: int) -> tuple[Array, Array]:
    """Returns zero points that broadcast against the weights, and one scale or one per filter."""
    quant, count = weights.type.quant, weights.dims[axis]
    if quant is None or not quant.scales.size:
        return np.zeros((), np.int64), np.ones(1, np.float32)
    require(
        quant.scales.size in (1, count) and not quant.block,
        f"{weights} needs one scale, or one for each of {count} channels",
    )
    zeros = quant.along(axis).spread(weights.dims)[1]
    low, high = weights.dtype.limits
    require(low <= zeros.min() and zeros.max() <= high, f"{weights} has an impossible zero point")
    return zeros, quant.scales


def zero_point(value: Value) -> int:
    zero = value.zero_point if value.type.is_quantized else 0
    require(zero == 0 or value.dtype.bits <= 8, f"the zero point of {value} must be 0")
    return zero


def linear(
    geometry: ConvGeometry,
    filters: Filters,
    input: Value,
    result: Value,
    act: str,
    rounding: Rounding,
) -> Kernel:
    """Only the dtypes and quantizations of `input` and `result` matter."""
    if input.dtype.kind != "f":
        stage = output_stage(input, filters.scales, result, act, rounding.mode)
        return integer_layer(geometry, filters, input, result.dtype, stage)
    low, high = activation_range(act, result)
    if input.dtype is DType.F32:
        return float_layer(geometry, filters, low, high, rounding.asymmetric)
    finish = AddBias(geometry.batch * geometry.steps, len(filters), filters.bias, low, high)
    return Chain((_plain_sums(geometry, filters.weights), 0, 1), (finish, 1))


def integer_layer(
    geometry: ConvGeometry,
    filters: Filters,
    input: Value,
    result: DType,
    stage: OutputStage,
    wrapping: bool = False,
) -> Kernel:
    """With `wrapping`, even sums of int16 are kept in 32 bits."""
    dtype, zero = input.dtype.numpy, zero_point(input)
    if input.dtype in BYTES and (result in BYTES or stage is SUMS):
        return fused(geometry, filters.weights, dtype, zero, filters.bias, stage)
    sums: DTypeLike
    if input.dtype in BYTES or wrapping or _sums_fit_int32(filters.weights):
        summing, sums = fused(geometry, filters.weights, dtype, zero), np.int32
    else:
        summing, sums = _plain_sums(geometry, filters.weights), np.int64
    rows = geometry.batch * geometry.steps
    finish = Requantize(rows, len(filters), sums, result.numpy, filters.bias, *stage)
    return Chain((summing, 0, "sums"), (finish, "sums", 1))


def _sums_fit_int32(weights: Array) -> bool:
    """Whether the sums fit in int32 for every int16 input."""
    return bool(np.abs(weights.astype(np.int32)).sum((1, 2, 3)).max() < 2**16)


def float_layer(
    geometry: ConvGeometry,
    filters: Filters,
    low: float = -np.inf,
    high: float = np.inf,
    asymmetric: bool = False,
) -> Kernel:
    """Reads and writes float32. For integer weights, each image is quantized as it arrives."""
    if filters.weights.dtype.kind == "f":
        return fused(geometry, filters.weights, np.float32, 0, filters.bias, OutputStage(low, high))
    shape = geometry.batch, geometry.steps, len(filters)
    return Chain(
        (QuantizeRows(geometry.batch, geometry.image_size, asymmetric), 0, "quantized", "scales"),
        (fused(geometry, filters.weights, np.int16), "quantized", 1),
        (DequantizeSums(*shape, filters.scales, filters.bias, low, high), "scales", 1),
    )


def with_rounded_input(geometry: ConvGeometry, layer: Kernel) -> Kernel:
    """Wraps a float layer so that its input is first rounded to asymmetric 8-bit values."""
    return Chain(
        (QuantizeRows(geometry.batch, geometry.image_size, True), 0, "quantized", "scales"),
        (DequantizeRows(geometry.batch, geometry.image_size), "quantized", "scales", "rounded"),
        (layer, "rounded", 1),
    )


def fused(
    geometry: ConvGeometry,
    weights: Array,
    dtype: DTypeLike,
    zero: int = 0,
    bias: ArrayLike = 0,
    stage: OutputStage = SUMS,
) -> Kernel:
    """Returns one vector kernel that sums in 32 bits and applies the output stage."""
    layer = geometry.layer(len(weights), dtype, zero)
    layer.prepare(weights.swapaxes(0, 3) if geometry.depthwise else weights, bias, *stage)
    return layer


def taps_of(window: Window) -> Array:
    """Returns a [steps, taps] table of the position under each tap, or −1 in the padding."""
    require_table(window.steps, window.taps)
    starts = np.arange(window.steps) * window.stride - window.before
    positions = starts[:, None] + np.arange(window.taps) * window.dilation
    return np.where((positions >= 0) & (positions < window.size), positions, -1)


def flat_table(indices: tuple[Array, ...], shape: tuple[int, ...]) -> Array:
    """Converts per-axis indices to flat indices. A −1 in any axis gives −1."""
    require_table(*np.broadcast_shapes(*map(np.shape, indices)))
    spread = np.broadcast_arrays(*indices)
    flat = np.ravel_multi_index(spread, shape, mode="clip")
    return np.where(np.minimum.reduce(spread) < 0, -1, flat)


def _plain_sums(geometry: ConvGeometry, weights: Array) -> Kernel:
    """Returns a kernel for 64-bit sums. It gathers each window and multiplies it by its filters."""
    depth = weights.shape[3]
    groups = geometry.channels // depth
    shape = geometry.batch, geometry.rows.size, geometry.columns.size, groups
    rows, columns = taps_of(geometry.rows), taps_of(geometry.columns)
    table = flat_table(  # [image, row, column, group, tap row, tap column]
        (
            np.arange(geometry.batch).reshape(-1, 1, 1, 1, 1, 1),
            rows[:, None, None, :, None],
            columns[:, None, None, :],
            np.arange(groups).reshape(-1, 1, 1),
        ),
        shape,
    )
    windows = np.arange(geometry.batch * geometry.steps * groups)
    pairs = np.stack([windows, windows % groups], 1)
    product = PlainProduct(pairs, 1, weights[0].size, len(weights) // groups, True, weights.dtype)
    pick = Pick(table, int(np.prod(shape)), depth * weights.itemsize)
    return Chain((pick, 0, "windows"), (product, "windows", weights, 1))
