"""The magnitude that each element's rounding error is measured against.

A fraction of a tensor's largest value would be both too much and too little: one mask of -1e9 would
excuse any error, and a sum that cancels to nearly zero would be allowed none. So an element counts
as the largest of its own magnitude, a tenth of the peak of the elements of its own order of
magnitude, and a tenth of the magnitude of the terms that produced it.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from onetui.ir import Array, DType, Error

# Runs the ops behind a tensor again, with a function applied to each operand that they read.
Rerun: TypeAlias = Callable[[Callable[[Array], Array]], Array]

_WEIGHT = 0.1  # of the magnitudes other than an element's own
_GAP = 6  # empty powers of two, which separate one group of magnitudes from the next
_TRIES = 6
_PERTURBATION = {2: 2.0**-6, 4: 2.0**-12, 8: 2.0**-12}  # by item size: well above the last bit


def relative_error(expected: Array, actual: Array, enough: float, rerun: Rerun | None) -> float:
    """Returns the largest error over its element's magnitude, or any bound below `enough`."""
    finite = np.isfinite(expected) & np.isfinite(actual)
    size = np.where(finite, np.abs(expected), 0)
    error = np.where(finite, np.abs(actual - expected), 0)
    size = np.maximum(size, _WEIGHT * _group_peaks(size))
    found = _largest_ratio(error, size)
    if found > enough and rerun:
        found = _largest_ratio(error, np.maximum(size, _WEIGHT * _terms(expected, rerun)))
    return found


def _largest_ratio(error: Array, size: Array) -> float:
    return float(np.where(error > 0, error / size, 0).max(initial=0))


def _group_peaks(size: Array) -> Array | float:
    """Returns the largest magnitude in each element's group. Zeros belong to the lowest group."""
    exponents = np.frexp(size[size > 0])[1]
    if not exponents.size:
        return 0.0
    lowest = exponents.min()
    present = np.flatnonzero(np.bincount(exponents - lowest)) + lowest
    limits = np.ldexp(1.0, present[:-1][np.diff(present) > _GAP])
    peaks = [*(size[size < limit].max() for limit in limits), size.max()]
    return np.take(peaks, np.searchsorted(limits, size, "right")) if limits.size else peaks[0]


def _terms(expected: Array, rerun: Rerun) -> Array:
    """Estimates the magnitude of the terms that produced each element.

    Perturbing every operand by a small fraction changes a result by that fraction of its terms.
    """
    rng, found = np.random.default_rng(0), np.zeros(expected.shape)
    fraction = _PERTURBATION.get(expected.real.itemsize, _PERTURBATION[2])

    def perturbed(operand: Array) -> Array:
        if DType.of(operand).kind not in "fc":
            return operand
        return np.asarray(
            operand * (1 + rng.uniform(-fraction, fraction, operand.shape)), operand.dtype
        )

    for _ in range(_TRIES):
        with contextlib.suppress(Error):
            if (moved := rerun(perturbed)).shape == expected.shape:
                change = np.nan_to_num(np.abs(moved - expected), posinf=0)
                found = np.maximum(found, change / fraction)
    return found
