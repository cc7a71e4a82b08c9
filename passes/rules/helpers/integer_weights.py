"""Constants in the form that TFLite's integer kernels take."""

from __future__ import annotations

import numpy as np

from onetui.ir import Array, DType, Quantization, TensorType, Value, constant
from onetui.ir.quantization import as_matrix, dequantize, quantize, quantized_type

_LARGEST_WEIGHT = 127


def real_values(value: Value) -> Array:
    return dequantize(value.type, value.array)


def stored_as(real: Array, type: TensorType, name: str = "") -> Value:
    """Returns a constant that holds real numbers, rounded to the elements of a type."""
    return constant(quantize(type, real), type.quant, name)


def fitted_constant(real: Array, dtype: DType, name: str = "") -> Value:
    """Quantizes finite numbers over their own range. A single number stays exact."""
    bounds = float(real.min(initial=0)), float(real.max(initial=0))
    return stored_as(real, quantized_type(dtype, bounds), name)


def _centred_rows(weights: Value, axis: int) -> tuple[Array, Array]:
    """Returns a row of weights less their zero point for each channel, and the rows' scales."""
    quant = weights.type.quant
    assert quant is not None
    if quant.per_tensor or (quant.axis == axis and not quant.block):
        centred = weights.array.astype(np.int32) - quant.spread(weights.dims)[1].astype(np.int32)
        return as_matrix(centred, axis), np.broadcast_to(quant.scales, weights.dims[axis])
    real = as_matrix(real_values(weights), axis)
    scales = np.abs(real).max(1) / _LARGEST_WEIGHT
    scales[scales == 0] = 1
    return real / scales[:, None], scales


def is_symmetric(weights: Value, axis: int) -> bool:
    """Whether `symmetric_weights` keeps the values exactly."""
    centred = _centred_rows(weights, axis)[0]
    return bool((centred == centred.astype(np.int8)).all())


def symmetric_weights(weights: Value, axis: int, least_scales: Array | float = 0.0) -> Value:
    """Returns i8 weights with zero point 0, and one scale or a scale for each index on `axis`.

    Only a channel that does not fit i8, or whose scale is below `least_scales`, is rounded again.
    """
    centred, scales = _centred_rows(weights, axis)
    fits = (centred.min(1) >= -_LARGEST_WEIGHT - 1) & (centred.max(1) <= _LARGEST_WEIGHT)
    factors = np.where(fits, 1, np.abs(centred).max(1) / _LARGEST_WEIGHT)
    factors = np.maximum(factors, least_scales / scales).astype(np.float32)
    rows = np.rint(centred.astype(np.float32) / factors[:, None]).astype(np.int8)
    others = [size for index, size in enumerate(weights.dims) if index != axis]
    array = np.moveaxis(rows.reshape(-1, *others), 0, axis)
    scales = scales * factors
    is_uniform = (scales == scales[0]).all()
    quant = Quantization(scales[0]) if is_uniform else Quantization(scales, axis=axis)
    return constant(np.ascontiguousarray(array), quant, weights.name)


def layer_constants(x: Value, weights: Value, axis: int, bias: Array) -> tuple[Value, Value]:
    """Returns the weights and the bias of a layer that reads the quantized tensor `x`."""
    dtype = DType.I64 if x.dtype is DType.I16 else DType.I32
    # A bias must leave room for the sums. Clipping it would ruin its channel.
    room = 2.0**38 if dtype is DType.I64 else 2.0**30
    weights = symmetric_weights(weights, axis, np.abs(bias) / (x.scale * room))
    assert weights.type.quant is not None
    quant = Quantization(weights.type.quant.scales * np.float32(x.scale))
    return weights, stored_as(bias.astype(np.float64), TensorType(dtype, None, quant))
