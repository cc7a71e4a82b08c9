"""How far one tensor is from another, as sums that add up over several inputs."""

from __future__ import annotations

import math
import operator
from dataclasses import dataclass

import numpy as np

from onetui.ir import Array

_CHUNK = 1 << 18  # elements widened at a time


@dataclass(frozen=True)
class Distance:
    """Errors and energies cover the elements that are finite on both sides."""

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
        expected, actual = expected.reshape(-1), actual.reshape(-1)
        with np.errstate(all="ignore"):
            for start in range(0, expected.size, _CHUNK):
                part = slice(start, start + _CHUNK)
                total += _between(expected[part], actual[part], holds)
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
        return (
            gain if self.energy - gain * self.product < min(self.noise, self.energy) / 10 else None
        )


def _between(expected: Array, actual: Array, holds: tuple[float, float]) -> Distance:
    count, wide = expected.size, np.result_type(expected, actual, np.float64)
    differs = (expected != actual) & ((expected == expected) | (actual == actual))
    finite = np.isfinite(expected) & np.isfinite(actual)
    if not finite.all():
        expected, actual = expected[finite], actual[finite]
    expected, actual = expected.astype(wide), actual.astype(wide)
    error = np.abs(actual - expected)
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


def _dot(a: Array, b: Array) -> float:
    return float(np.einsum("i,i", a.conj(), b).real)  # BLAS would start threads for this
