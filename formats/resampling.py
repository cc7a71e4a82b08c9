"""Changes the sample rate of a signal, with a polyphase Kaiser-windowed sinc filter."""

from __future__ import annotations

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from onetui.ir import Array
from onetui.ir.limits import require_memory

# These pass 90% of the lower Nyquist frequency, and take all that lies above it down by 100 dB.
_ZERO_CROSSINGS = 64
_CUTOFF = 0.95
_BETA = 10.0
_WINDOW_POINTS = 8193


def resampled(signal: Array, rate: int, new_rate: int, limit: int | None = None) -> Array:
    """Resamples [time, channels] without a delay. At most `limit` samples are computed."""
    if rate == new_rate:
        return signal[:limit]
    common = math.gcd(rate, new_rate)
    up, down = new_rate // common, rate // common
    count = math.ceil(len(signal) * up / down)
    count = count if limit is None else min(count, limit)
    bandwidth = _CUTOFF * min(1, up / down)
    reach = math.ceil(_ZERO_CROSSINGS / bandwidth)  # in old samples, to either side
    signal = signal[: count * down // up + reach + 1]
    require_memory(4 * signal.shape[1] * (count + len(signal) + 2 * reach), "resampling it")
    windows = sliding_window_view(np.pad(signal.T, ((0, 0), (reach, reach))), 2 * reach + 1, 1)
    offsets = np.arange(-reach, reach + 1)
    kaiser = np.linspace(-reach, reach, _WINDOW_POINTS), np.kaiser(_WINDOW_POINTS, _BETA)
    result = np.empty((count, signal.shape[1]), np.float32)
    for phase in range(min(up, count)):
        start, remainder = divmod(phase * down, up)
        distances = offsets - remainder / up
        taps = np.sinc(bandwidth * distances) * np.interp(distances, *kaiser, left=0)
        part = result[phase::up]
        # einsum reads the overlapping windows in place, where matmul would copy them.
        part[:] = np.einsum(
            "ctw,w->tc", windows[:, start::down][:, : len(part)], np.float32(taps / taps.sum())
        )
    return result
