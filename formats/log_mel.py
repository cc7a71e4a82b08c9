"""The log-mel spectrogram that Whisper models take."""

from __future__ import annotations

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from onetui.ir import Array

RATE = 16_000
HOP = 160
FRAMES = 3000  # 30 seconds
BANDS = (80, 128)

_WINDOW = 400
_DECADES = 8  # how far below its peak the spectrogram is cut off
# Slaney's mel scale is linear up to 1 kHz, which is 15 mel, and logarithmic above.
_KNEE_HZ, _KNEE_MEL, _MEL_PER_LOG = 1000, 15, 27 / np.log(6.4)


def whisper_log_mel(samples: Array, bands: int) -> Array:
    """Returns [bands, frames] for mono audio at `RATE`, with a frame for each `HOP` samples."""
    padded = np.pad(samples.astype(np.float64), _WINDOW // 2, "reflect")
    frames = sliding_window_view(padded, _WINDOW)[::HOP][: len(samples) // HOP]
    power = np.abs(np.fft.rfft(frames * np.hanning(_WINDOW + 1)[:-1])) ** 2
    levels = np.log10(np.maximum(_mel_filters(bands) @ power.T, 1e-10))
    return np.asarray(np.maximum(levels, levels.max() - _DECADES) / 4 + 1, np.float32)


def _mel_filters(bands: int) -> Array:
    """Returns triangles of equal area, as [bands, frequencies]."""
    mels = np.linspace(0, _KNEE_MEL + _MEL_PER_LOG * np.log(RATE / 2 / _KNEE_HZ), bands + 2)
    above_knee = np.exp((mels - _KNEE_MEL) / _MEL_PER_LOG)
    edges = _KNEE_HZ * np.where(mels < _KNEE_MEL, mels / _KNEE_MEL, above_knee)
    frequencies = np.fft.rfftfreq(_WINDOW, 1 / RATE)
    triangles = (edges[band : band + 3] for band in range(bands))
    return np.array([np.interp(frequencies, t, (0, 2 / (t[2] - t[0]), 0)) for t in triangles])
