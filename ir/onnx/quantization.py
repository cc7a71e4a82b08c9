"""ONNX passes scales and zero points as operands; the core keeps them in a tensor's type.

Where they are constants and the integers are bytes, lowerings use the core's quantized ops, so
that a converted model is still a quantized one. Anything else is decomposed into arithmetic.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from onetui.ir.builder import Builder
from onetui.ir.dtypes import BYTES, Array, DType
from onetui.ir.errors import require
from onetui.ir.geometry import normal_axis
from onetui.ir.graph import Value, constant, provisional_id
from onetui.ir.onnx.axes import along
from onetui.ir.onnx.idioms import moved, shape_of
from onetui.ir.types import Quantization, TensorType
from onetui.ir.weights import Constant


def retyped(b: Builder, x: Value, quant: Quantization | None) -> Value:
    """Gives the same stored integers another quantization."""
    type = TensorType(x.dtype, x.type.shape, quant)
    if x.constant:
        return Value(provisional_id(), type, x.name, x.constant)
    return b.cast(x, dtype=x.dtype, quant=quant) if quant != x.type.quant else x


def as_bytes(b: Builder, x: Value, dtype: DType) -> Value:
    """Converts between quantized i8 and u8, keeping the real values."""
    if x.dtype is dtype:
        return x
    shift = 128 if dtype is DType.U8 else -128
    return b.quantize(x, dtype=dtype, quant=Quantization(x.scale, x.zero_point + shift))


def signed_constant(stored: Array, scales: Array, zeros: Array, axis: int, name: str) -> Value:
    """Returns weights of at most 8 bits as i4 or i8, with the same real values."""
    given = DType.of(stored)
    dtype = DType.I4 if given.bits <= 4 else DType.I8
    shift = 2 ** (given.bits - 1) if given.kind == "u" else 0
    type = TensorType(dtype, stored.shape, Quantization(scales, zeros - shift, axis))
    data = Constant(lambda: (stored.astype(np.int16) - shift).astype(dtype.numpy))
    return Value(provisional_id(), type, name, data)


def dequantized_blocks(b: Builder, stored: Array, scales: Array, zeros: Array, name: str) -> Value:
    """Dequantizes weights that have a scale for each block along their last axis.

    LiteRT's dequantize knows channels but not blocks, so each block is stored as a row.
    """
    rows = signed_constant(stored.reshape(scales.size, -1), scales, zeros, 0, name)
    return b.reshape(b.dequantize(rows), list(stored.shape))


@dataclass(frozen=True)
class Scaling:
    """A scale and a zero point: for the tensor, along `axis`, or for blocks along it."""

    scale: Value
    zero: Value | None = None
    axis: int = 1
    block: int = 0

    def typed(self, dtype: DType, x: Value | None = None) -> Quantization | None:
        """Returns this as a Quantization, or None. Without `x` it must be per-tensor."""
        scale, zero = self.scale, self.zero
        if dtype not in BYTES or scale.dtype is not DType.F32 or self.block:
            return None
        if not scale.constant or (zero and not zero.constant):
            return None
        scales, zeros = scale.array.reshape(-1), zero.array.reshape(-1) if zero else np.zeros(1)
        if not (np.isfinite(scales) & (scales >= np.finfo(np.float32).tiny)).all():
            return None
        if scales.size == zeros.size == 1:
            return Quantization(scales, zeros)
        if x is None or scale.rank > 1 or zeros.size not in (1, scales.size):
            return None
        axis = self._axis(x, scale)
        return Quantization(scales, np.broadcast_to(zeros, scales.shape), axis)

    def _axis(self, x: Value, vector: Value) -> int:
        axis = normal_axis(self.axis, x.rank)
        size = shape_of(x)[axis]
        fits = not isinstance(size, int) or vector.type.size == size
        require(fits, f"{vector.type} does not fit axis {axis} of {x.type}")
        return axis

    def _spread(self, b: Builder, value: Value, x: Value, dtype: DType) -> Value:
        """The scale or the zero point, shaped to broadcast against `x`."""
        value = b.cast(value, dtype=dtype)
        if value.type.size == 1:
            return b.reshape(value, [])
        if not self.block:
            return along(b, value, self._axis(x, value), x.rank)
        self._check_blocks(value, x)
        axis = normal_axis(self.axis, x.rank)
        return b.gather(value, np.arange(x.dims[axis], dtype=np.int32) // self.block, axis=axis)

    def _check_blocks(self, value: Value, x: Value) -> None:
        axis, dims = normal_axis(self.axis, x.rank), list(x.dims)
        require(self.block > 0, "block_size must be positive")
        dims[axis] = math.ceil(dims[axis] / self.block)
        require(list(value.dims) == dims, f"{x.type} needs scales of shape {dims}")

    def dequantized(self, b: Builder, x: Value) -> Value:
        """Dequantizes `x` to f32."""
        if quant := self.typed(x.dtype, x):
            return b.dequantize(retyped(b, x, quant))
        if x.constant and (weights := self._dequantized_weights(b, x)):
            return weights
        steps = b.cast(x, dtype=DType.F32)
        if self.zero and not (self.zero.constant and not self.zero.array.any()):
            steps = b.sub(steps, self._spread(b, self.zero, x, DType.F32))
        return b.mul(steps, self._spread(b, self.scale, x, DType.F32))

    def _dequantized_weights(self, b: Builder, x: Value) -> Value | None:
        """Dequantizes constants of at most 8 bits in a form that keeps them small, if it can."""
        scale, zero = self.scale, self.zero
        is_narrow = x.dtype.kind in "iu" and x.dtype.bits <= 8
        if not (is_narrow and x.rank > 1 and scale.constant) or (zero and not zero.constant):
            return None
        block = self.block if scale.type.size > 1 else 0
        axis = normal_axis(self.axis, x.rank) if scale.type.size > 1 else 0
        if block:
            self._check_blocks(scale, x)
        elif scale.type.size > 1:
            self._axis(x, scale)
        scales = scale.array.astype(np.float32)
        zeros = zero.array.astype(np.int64) if zero else np.zeros(scales.shape, np.int64)
        if zeros.size != scales.size or not np.isfinite(scales).all():
            return None
        zeros = zeros.reshape(scales.shape)
        if not block:
            return b.dequantize(signed_constant(x.array, scales, zeros, axis, x.name))
        if x.dims[axis] % block:
            return None
        stored, factors, offsets = (np.moveaxis(a, axis, -1) for a in (x.array, scales, zeros))
        return moved(b, dequantized_blocks(b, stored, factors, offsets, x.name), -1, axis)

    def steps(self, b: Builder, x: Value, precision: DType = DType.F32) -> Value:
        """Returns x / scale as f32. The division is done in `precision`."""
        scale = self._spread(b, self.scale, x, precision)
        return b.cast(b.div(b.cast(x, dtype=precision), scale), dtype=DType.F32)

    def shifted(self, b: Builder, steps: Value) -> Value:
        return b.add(steps, self._spread(b, self.zero, steps, DType.F32)) if self.zero else steps

    def stored(self, b: Builder, steps: Value, dtype: DType) -> Value:
        """Rounds x / scale to integers, ties to even, and adds the zero point."""
        whole = b.round(steps)
        if quant := self.typed(dtype):
            # Core `quantize` rounds ties away from zero, but whole numbers have no ties.
            real = b.mul(whole, quant.scales.reshape(()))
            return retyped(b, b.quantize(real, dtype=dtype, quant=quant), None)
        return saturated(b, self.shifted(b, whole), dtype)

    def quantized(self, b: Builder, x: Value, dtype: DType) -> Value:
        if dtype not in BYTES:
            return self.stored(b, self.steps(b, x), dtype)
        x, scale = b.cast(x, dtype=DType.F32), self._spread(b, self.scale, x, DType.F32)
        zero = self._spread(b, self.zero, x, DType.F32) if self.zero else 0.0
        if quant := self.typed(dtype):
            scale, zero = constant(quant.scales.reshape(())), float(quant.zero_points[0])
        return retyped(b, b.quantize_by(x, scale, zero, dtype=dtype, quant=quant), None)


def saturated(b: Builder, whole: Value, dtype: DType) -> Value:
    """Casts whole-number floats to an integer type, clamping them to its range."""
    low, high = map(float, dtype.limits)
    return b.cast(b.minimum(b.maximum(whole, low), high), dtype=dtype)
