"""Real multipliers as LiteRT's reference kernels hold them."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray


def split(scale: ArrayLike) -> tuple[NDArray[Any], NDArray[Any]]:
    """(q, e) with scale ≈ q · 2^(e − 31) and q in [2^30, 2^31). A tiny scale gives (0, 0)."""
    fraction, exponent = np.frexp(np.asarray(scale, np.float64))
    multiplier = np.copysign(np.floor(np.abs(fraction) * 2**31 + 0.5), fraction).astype(np.int64)
    carried = multiplier == 2**31
    multiplier, exponent = np.where(carried, 2**30, multiplier), exponent + carried
    kept = exponent >= -31
    return (multiplier * kept).astype(np.int32), (exponent * kept).astype(np.int32)
