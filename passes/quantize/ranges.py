"""From a tensor's histogram to its range, and from a range to a scale and a zero point."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from onetui.ir import Array
from onetui.passes.quantize.plan import Histogram, Range

_SHARES = np.linspace(1, 0.2, 41)  # of each end of the observed range, that a search tries


def bin_centres(histogram: Histogram) -> Array:
    edges = np.linspace(histogram.low, histogram.high, len(histogram.counts) + 1)
    return np.asarray((edges[:-1] + edges[1:]) / 2)


def chosen_range(histograms: Sequence[Histogram], clipping_weight: float | None) -> Range:
    """Returns the range with the least squared error in 8 bits, for tensors that share one.

    An error from clipping counts `clipping_weight` times as much as one from rounding: it always
    has the same sign, and it hits the largest values, which matter most.
    """
    low, high = min(0, *(h.low for h in histograms)), max(0, *(h.high for h in histograms))
    counts = np.concatenate([histogram.counts for histogram in histograms])
    if clipping_weight is None or not counts.any():
        return low, high
    values = np.concatenate(list(map(bin_centres, histograms)))
    lows, highs = low * _SHARES, high * _SHARES
    below = np.square(np.maximum(lows[:, None] - values, 0)) @ counts
    above = np.square(np.maximum(values - highs[:, None], 0)) @ counts
    rounding = np.square((highs - lows[:, None]) / 255) / 12 * counts.sum()
    errors = rounding + clipping_weight * (below[:, None] + above)
    best = np.unravel_index(errors.argmin(), errors.shape)
    return float(lows[best[0]]), float(highs[best[1]])
