"""The magnitude that each element's rounding error is measured against.

A fraction of a tensor's largest value would be both too much and too little: one mask of -1e9 would
excuse any error, and a sum that cancels to nearly zero would be allowed none. So an element counts
as the largest of its own magnitude, a tenth of the peak of the elements of its own order of
magnitude, and a tenth of the magnitude of the terms that produced it.
"""

from __future__ import annotations

import contextlib
from collections import Counter
from collections.abc import Callable, Iterator
from typing import TypeAlias

import numpy as np

from onetui.ir import Array, DType, Error
from onetui.runtime.checking.distance import chunks

# Runs the ops behind a tensor again, with a function applied to each operand that they read.
Rerun: TypeAlias = Callable[[Callable[[Array], Array]], Array]

# Runtimes compute a sigmoid accurately next to 1, not next to a tiny result. So the result of an
# op with a fixed range counts as at least this large.
LEAST_IN_FIXED_RANGE = 0.01

MAGNITUDE_WEIGHT = 0.1  # of the magnitudes other than an element's own
_GAP = 6  # empty powers of two, which separate one group of magnitudes from the next
_STRAYS = 3  # this many elements of a large tensor lie far below the rest by chance
_LARGE = 1000  # elements
_TRIES = 6
_PERTURBATION = {2: 2.0**-6, 4: 2.0**-12, 8: 2.0**-12}  # by item size: well above the last bit


def relative_error(
    expected: Array, actual: Array, enough: float, rerun: Rerun | None, least: float = 0.0
) -> float:
    """Returns the largest error over its element's magnitude, or any bound below `enough`.

    No magnitude counts as less than `least`.
    """
    groups = _Groups(expected)
    found, start = 0.0, 0
    beyond = []
    for old, new in zip(chunks(expected), chunks(actual), strict=True):
        size = np.maximum(groups.magnitudes(old), least)
        error = np.abs(new - old)
        ratio = np.where(np.isfinite(error) & (error > 0), error / size, 0)
        found = max(found, float(ratio.max(initial=0)))
        beyond.append(np.flatnonzero(ratio > enough) + start)
        start += old.size
    if found <= enough or rerun is None:
        return found
    positions = np.concatenate(beyond)
    old = expected.flat[positions]
    size = np.maximum(groups.magnitudes(old), least)
    error = np.abs(actual.flat[positions] - old)
    for terms in _terms(expected, positions, rerun):
        size = np.maximum(size, MAGNITUDE_WEIGHT * terms)
        if (found := float((error / size).max())) <= enough:
            return enough
    return found


def least_magnitude(peak: float, approximates: bool, has_fixed_range: bool) -> float:
    """Returns what the tiny results of an op count as.

    The tail of an activation such as GELU is accurate next to the op's ordinary results only.
    """
    least = MAGNITUDE_WEIGHT * min(peak, 1.0) if approximates else 0.0
    return max(least, LEAST_IN_FIXED_RANGE) if has_fixed_range else least


def group_magnitudes(array: Array) -> Array:
    """Returns each element's magnitude, as far as the tensor itself shows it."""
    return _Groups(array).magnitudes(array)


def _sizes(array: Array) -> Array:
    sizes = np.abs(array.astype(np.result_type(array, np.float32), copy=False))
    return np.where(np.isfinite(sizes), sizes, 0)


class _Groups:
    """A tensor's elements, grouped by order of magnitude. Zeros belong to the lowest group."""

    def __init__(self, array: Array) -> None:
        counts = Counter[int]()  # by exponent
        for sizes in map(_sizes, chunks(array)):
            if (found := np.frexp(sizes[sizes > 0])[1]).size:
                lowest = found.min()
                counts.update(dict(enumerate(np.bincount(found - lowest).tolist(), int(lowest))))
        present = np.array(sorted(+counts), int)
        has_gap = np.diff(present) > _GAP
        if counts.total() > _LARGE:
            has_gap &= np.cumsum([counts[exponent] for exponent in present[:-1]]) > _STRAYS
        self._limits = np.ldexp(1.0, present[:-1][has_gap])
        self._peaks = np.zeros(self._limits.size + 1)
        for sizes in map(_sizes, chunks(array)):
            below = [sizes.max(initial=0, where=sizes < limit) for limit in self._limits]
            self._peaks = np.maximum(self._peaks, [*below, sizes.max(initial=0)])

    def magnitudes(self, elements: Array) -> Array:
        sizes = _sizes(elements)
        group = np.searchsorted(self._limits, sizes, "right") if self._limits.size else 0
        return np.asarray(
            np.maximum(sizes, (MAGNITUDE_WEIGHT * self._peaks).astype(sizes.dtype)[group])
        )


def _terms(expected: Array, positions: Array, rerun: Rerun) -> Iterator[Array]:
    """Yields estimates of the magnitude of the terms that produced the elements at `positions`.

    Perturbing every operand by a small fraction changes a result by that fraction of its terms.
    """
    rng = np.random.default_rng(0)
    fraction = _PERTURBATION.get(expected.real.itemsize, _PERTURBATION[2])

    def perturbed(operand: Array) -> Array:
        if DType.of(operand).kind not in "fc":
            return operand
        factors = rng.random(operand.shape, np.float32)
        factors *= 2 * fraction
        factors += 1 - fraction
        return np.asarray(operand * factors, operand.dtype)

    for _ in range(_TRIES):
        with contextlib.suppress(Error):
            if (moved := rerun(perturbed)).shape == expected.shape:
                change = np.abs(moved.flat[positions] - expected.flat[positions])
                yield np.nan_to_num(change, posinf=0).astype(np.float64) / fraction
