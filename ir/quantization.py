"""Quantization arithmetic that bindings share."""

from __future__ import annotations

import numpy as np

from onetui.ir import Array, Value, require
from onetui.ir.geometry import CLAMPS


def round_half_away(real: Array | np.floating) -> Array:
    wide = np.asarray(real, np.float64)
    return np.asarray(np.copysign(np.floor(np.abs(wide) + 0.5), wide))


def activation_range(act: str, result: Value) -> tuple[float, float]:
    """The bounds that a fused activation puts on a result's stored elements."""
    low, high = CLAMPS.get(act, (-np.inf, np.inf))
    if result.dtype.kind == "f":
        return low, high
    if result.type.is_quantized:
        require(result.scale > 0, f"the scale of {result} must be positive")
        with np.errstate(over="ignore"):
            steps = round_half_away(np.array([low, high], np.float32) / np.float32(result.scale))
        low, high = (steps + result.zero_point).tolist()
    least, most = result.dtype.limits
    return max(low, least), min(high, most)
