"""Statistics of a tensor. Quantized tensors are summarized in real values."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from onetui.ir import Array, TensorType
from onetui.ir.quantization import dequantize
from onetui.tensors.regions import Tensor, as_floats, slabs

BINS = 240  # many widths divide it


@dataclass(frozen=True, eq=False)
class Summary:
    """`low`, `high`, `mean` and `histogram` cover the finite elements, and are NaN without any."""

    size: int
    low: float = np.nan
    high: float = np.nan
    mean: float = np.nan
    zeros: int = 0
    nans: int = 0
    infinities: int = 0
    saturated: int = 0
    histogram: Array = field(default_factory=lambda: np.zeros(0, np.int64))


def as_numbers(array: Array, type: TensorType) -> Array:
    """Returns real values as floats: magnitudes of complex numbers, and lengths of strings."""
    return as_floats(dequantize(type, array))


def _chunks(array: Array, type: TensorType) -> Iterator[Array]:
    """Yields real values in chunks, so that a large tensor is never copied whole."""
    tensor = Tensor(array, type)
    for region in slabs(array.shape):
        yield tensor.numbers(region).reshape(-1)


def summarize(array: Array, type: TensorType, *, histogram: bool = True) -> Summary:
    low, high, total = np.inf, -np.inf, 0.0
    finite = zeros = nans = 0
    for real in _chunks(array, type):
        kept = real if (mask := np.isfinite(real)).all() else real[mask]
        nans += int(np.count_nonzero(np.isnan(real))) if kept is not real else 0
        low, high = float(kept.min(initial=low)), float(kept.max(initial=high))
        total += float(kept.sum(dtype=np.float64))
        finite += kept.size
        zeros += int(np.count_nonzero(kept == 0))
    marks = map(Tensor(array, type).saturated, slabs(array.shape)) if type.is_quantized else ()
    saturated = int(sum(map(np.count_nonzero, marks)))
    infinities = array.size - finite - nans
    if not finite:
        return Summary(array.size, nans=nans, infinities=infinities)
    counts = binned(array, type, low, high, BINS) if histogram else np.zeros(0, np.int64)
    return Summary(
        size=array.size,
        low=low,
        high=high,
        mean=total / finite,
        zeros=zeros,
        nans=nans,
        infinities=infinities,
        saturated=saturated,
        histogram=counts,
    )


def binned(array: Array, type: TensorType, low: float, high: float, bins: int) -> Array:
    """Counts the finite elements in each of `bins` equal parts of a range that holds them all."""
    counts = np.zeros(bins, np.int64)
    span = high / 2 - low / 2 or 1.0  # halved, so that the widest range does not overflow
    for real in _chunks(array, type):
        shares = (real[np.isfinite(real)].astype(np.float64) / 2 - low / 2) / span
        counts += np.bincount(np.clip(shares * bins, 0, bins - 1).astype(np.intp), minlength=bins)
    return counts
