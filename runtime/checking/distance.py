"""How far one tensor is from another, as sums that add up over several inputs."""

from __future__ import annotations

import math
import operator
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from onetui.ir import Array

_CHUNK = 1 << 16  # elements widened at a time


def chunks(array: Array) -> Iterator[Array]:
    """Yields the elements in order, a few at a time, so that temporary arrays stay small."""
    flat = array.reshape(-1)
    for start in range(0, flat.size, _CHUNK):
        yield flat[start : start + _CHUNK]


@dataclass(frozen=True)
class Distance:
    """Errors and energies cover the elements that are finite on both sides."""

    # Adding two distances takes the larger of the first three fields, and sums the others.
    largest: float = 0.0  # error
    peak: float = 0.0  # the largest expected magnitude
    relative: float = 0.0  # the largest error over its magnitude; see magnitudes.py
    count: int = 0
    differing: int = 0
    not_finite: int = 0  # NaNs and infinities that one side has and the other has not
    clipped: int = 0  # expected values that the other side's type cannot hold
    signal: float = 0.0  # Σ expected²
    energy: float = 0.0  # Σ actual²
    product: float = 0.0  # Σ expected · actual
    noise: float = 0.0  # Σ error²
    clipped_noise: float = 0.0

    @staticmethod
    def between(
        expected: Array, actual: Array, holds: tuple[float, float] = (-math.inf, math.inf)
    ) -> Distance:
        """`holds` is the range of the actual values' type."""
        total = Distance()
        with np.errstate(all="ignore"):
            for old, new in zip(chunks(expected), chunks(actual), strict=True):
                total += _between(old, new, holds)
        return total

    def __add__(self, other: Distance) -> Distance:
        ours, theirs = list(vars(self).values()), list(vars(other).values())
        maxima = map(max, ours[:3], theirs[:3])
        sums = map(operator.add, ours[3:], theirs[3:])
        return Distance(*maxima, *sums)

    @property
    def sqnr(self) -> float:
        """The SQNR in dB: infinite for equal tensors, and −∞ if only one side has a NaN."""
        if self.not_finite or (self.noise and not self.signal / self.noise > 0):
            return -math.inf
        return 10 * math.log10(self.signal / self.noise) if self.noise else math.inf

    @property
    def cosine(self) -> float:
        if not self.differing:
            return 1.0
        if self.not_finite:
            return math.nan
        lengths = math.sqrt(self.signal) * math.sqrt(self.energy)
        return max(-1.0, min(self.product / lengths, 1.0)) if lengths else 0.0

    @property
    def factor(self) -> float | None:
        """The factor between actual and expected values, if it explains nearly all the error."""
        if not (self.signal and self.noise) or self.not_finite:
            return None
        gain = self.product / self.signal
        unexplained = self.energy - gain * self.product
        return gain if unexplained < min(self.noise, self.energy) / 10 else None


def _between(expected: Array, actual: Array, holds: tuple[float, float]) -> Distance:
    count, wide = expected.size, np.result_type(expected, actual, np.float64)
    differs = (expected != actual) & ((expected == expected) | (actual == actual))
    finite = np.isfinite(expected) & np.isfinite(actual)
    if not finite.all():
        expected, actual = expected[finite], actual[finite]
    error = _error(expected, actual, wide)
    expected, actual = expected.astype(wide), actual.astype(wide)
    beyond = error[(expected.real < holds[0]) | (expected.real > holds[1])]
    return Distance(
        largest=float(error.max(initial=0)),
        peak=float(np.abs(expected).max(initial=0)),
        count=count,
        differing=int(np.count_nonzero(differs)),
        not_finite=int(np.count_nonzero(differs & ~finite)),
        clipped=beyond.size,
        signal=_dot(expected, expected),
        energy=_dot(actual, actual),
        product=_dot(expected, actual),
        noise=_dot(error, error),
        clipped_noise=_dot(beyond, beyond),
    )


def _error(expected: Array, actual: Array, wide: np.dtype[Any]) -> Array:
    if np.result_type(expected, actual).kind not in "iu":
        return np.asarray(np.abs(actual.astype(wide) - expected))
    # A float64 cannot tell large integers apart, but it can hold their difference.
    high, low = np.maximum(expected, actual), np.minimum(expected, actual)
    return np.asarray(high.astype(np.uint64) - low.astype(np.uint64), wide)


def _dot(a: Array, b: Array) -> float:
    return float(np.einsum("i,i", a.conj(), b).real)  # BLAS would start threads for this
