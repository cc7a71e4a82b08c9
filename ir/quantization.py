"""The maths of quantization: real = scale × (stored − zero point)."""

from __future__ import annotations

import math

import numpy as np

from onetui.ir.builder import Builder
from onetui.ir.dtypes import Array, DType
from onetui.ir.errors import require
from onetui.ir.geometry import CLAMPS
from onetui.ir.graph import Value
from onetui.ir.types import Quantization, TensorType

_SMALLEST_SPAN = 1e-12


def round_half_away(real: Array | np.floating) -> Array:
    wide = np.asarray(real, np.float64)
    return np.asarray(np.copysign(np.floor(np.abs(wide) + 0.5), wide))


def quantize(type: TensorType, real: Array) -> Array:
    """Converts real numbers to the nearest values of a type. Ties go away from zero."""
    with np.errstate(all="ignore"):
        if type.quant and type.is_quantized:
            scales, zeros = type.quant.spread(real.shape)
            real = round_half_away(real / scales) + zeros
        if type.dtype.kind in "iu" and real.dtype.kind == "f":
            real = np.clip(np.rint(np.nan_to_num(real)), *type.dtype.limits)
        return np.asarray(real, order="C").astype(type.dtype.numpy, copy=False)


@np.errstate(all="ignore")
def dequantize(type: TensorType, stored: Array) -> Array:
    """Converts quantized values to float32. Values of other types stay as they are."""
    if not (type.quant and type.is_quantized):
        return stored
    scales, zeros = type.quant.spread(stored.shape)
    return np.asarray((stored.astype(np.int64) - zeros).astype(np.float32) * scales)


def lsb_of(type: TensorType) -> float:
    """Returns the size of one LSB (the largest scale) of a quantized type, or else 0."""
    return float(np.abs(type.quant.scales).max()) if type.quant and type.is_quantized else 0.0


def real_range(type: TensorType) -> tuple[float, float]:
    """The real numbers that a type holds without clipping."""
    if not (type.quant and type.is_quantized and type.quant.per_tensor):
        return -math.inf, math.inf
    least, most = type.dtype.limits
    zero = int(type.quant.zero_points.sum())
    return (least - zero - 0.5) * lsb_of(type), (most - zero + 0.5) * lsb_of(type)


def quantized_type(dtype: DType, bounds: tuple[float, float]) -> TensorType:
    """Returns the type that covers a range. Zero is always exact, and int16 is symmetric."""
    low, high = min(bounds[0], 0), max(bounds[1], 0)
    if high - low < _SMALLEST_SPAN:  # a tensor that was always zero
        high = 1
    least, most = dtype.limits
    if dtype is DType.I16:
        return TensorType(dtype, None, Quantization(max(high, -low) / most))
    scale = (high - low) / (most - least)
    return TensorType(dtype, None, Quantization(scale, round(least - low / scale)))


def fixed_type(dtype: DType, bounds: tuple[float, float]) -> TensorType:
    """Returns the type that TFLite prescribes for the result of softmax, tanh and the like."""
    low, high = bounds
    if dtype is DType.I16:
        return TensorType(dtype, None, Quantization(max(high, -low) / 2**15))
    least, most = dtype.limits
    scale = (high - low) / 256
    return TensorType(dtype, None, Quantization(scale, min(round(least - low / scale), most)))


def held_range(type: TensorType) -> tuple[float, float]:
    """Returns the smallest and the largest real value of a quantized type."""
    low, high = dequantize(type, np.array(type.dtype.limits)).tolist()
    return low, high


def as_matrix(weights: Array, axis: int) -> Array:
    """Returns weights with a row for each channel, which is an index on `axis`."""
    return np.moveaxis(weights, axis, 0).reshape(weights.shape[axis], -1)


def same_elements(a: TensorType, b: TensorType) -> bool:
    """Whether stored elements mean the same in two types."""
    return a.dtype is b.dtype and (a.quant == b.quant or not (a.is_quantized or b.is_quantized))


def converted(b: Builder, value: Value, type: TensorType) -> Value:
    """Builds the ops that give a value the dtype and quantization of a type."""
    if same_elements(value.type, type):
        return value
    if type.is_quantized:
        if not value.type.is_quantized and value.dtype is not DType.F32:
            value = b.cast(value, dtype=DType.F32)
        return b.quantize(value, dtype=type.dtype, quant=type.quant)
    if value.type.is_quantized:
        value = b.dequantize(value)
    return value if value.dtype is type.dtype else b.cast(value, dtype=type.dtype)


def activation_range(act: str, result: Value) -> tuple[float, float]:
    """The bounds that a fused activation puts on a result's stored elements."""
    low, high = CLAMPS.get(act, (-np.inf, np.inf))
    if result.dtype.kind == "f":
        return low, high
    if result.type.is_quantized and act in CLAMPS:
        require(result.scale > 0, f"the scale of {result} must be positive")
        with np.errstate(over="ignore"):
            steps = round_half_away(np.array([low, high], np.float32) / np.float32(result.scale))
        low, high = (steps + result.zero_point).tolist()
    least, most = result.dtype.limits
    return max(low, least), min(high, most)
