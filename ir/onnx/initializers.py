"""Constants for raised nodes, made so that the file holds each of them only once."""

from __future__ import annotations

import functools
import weakref
from typing import Any

import numpy as np

from onetui.ir.dtypes import Array, DType
from onetui.ir.graph import Value, constant, provisional_id
from onetui.ir.types import Quantization, TensorType
from onetui.ir.weights import Constant

_LARGEST_SHARED = 64  # bytes of a constant that equal ones share in the file
# Weights that several layers read are transposed once, so that the file holds them once.
_transposed_weights: weakref.WeakKeyDictionary[Constant, dict[object, Constant]] = (
    weakref.WeakKeyDictionary()
)


def setting(data: Any, dtype: DType = DType.I64) -> Value:
    """Returns a constant. Small ones with equal contents become one initializer."""
    array = np.asarray(data, dtype.numpy)
    if array.nbytes > _LARGEST_SHARED or dtype is DType.STRING:
        return constant(array)
    shared = _shared(dtype, array.shape, array.tobytes())
    return Value(provisional_id(), TensorType(dtype, array.shape), constant=shared)


@functools.lru_cache(maxsize=4096)
def _shared(dtype: DType, shape: tuple[int, ...], data: bytes) -> Constant:
    return Constant(np.frombuffer(data, dtype.numpy).reshape(shape))


def fits_float16(array: Array) -> bool:
    with np.errstate(over="ignore"):
        return bool((array.astype(np.float16) == array).all())


def transposed_constant(x: Value, order: tuple[int, ...]) -> Value:
    quant = quant_after = x.type.quant
    if quant and quant.scales.size > 1:

        def moved(values: Array) -> Array:
            return quant.laid_out(values, x.dims)[1].transpose(order) if values.size > 1 else values

        scales, zeros = moved(quant.scales), moved(quant.zero_points)
        quant_after = Quantization(scales, zeros, order.index(quant.axis), quant.block)
    assert x.constant is not None
    known = _transposed_weights.setdefault(x.constant, {})
    array = x.array
    data = known.setdefault((x.dims, order), Constant(lambda: array.transpose(order)))
    type = TensorType(x.dtype, tuple(x.dims[axis] for axis in order), quant_after)
    return Value(provisional_id(), type, x.name, data)
