"""How a layer rounds its input and its sums."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from onetui.ir import Array, DType, Value, require
from onetui.ir.dtypes import BYTES
from onetui.ir.geometry import CLAMPS
from onetui.ir.quantization import activation_range


@dataclass(frozen=True)
class Rounding:
    # How integer sums are rescaled: "fixed_point", "short_multiplier", "float64" or "float32".
    mode: str = "fixed_point"
    # Whether a float input gets a zero point when it is quantized for integer weights.
    asymmetric: bool = False


class OutputStage(NamedTuple):
    """How sums become a result, in the order that kernels take it."""

    low: float
    high: float
    rounding: str = "int32"
    scales: ArrayLike = 1.0
    zero_point: int = 0


SUMS = OutputStage(-np.inf, np.inf)


def output_stage(
    input: Value, weight_scales: Array, result: Value, act: str, rounding: str
) -> OutputStage:
    """Returns the output stage of a layer that reads integers."""
    if result.dtype is DType.I32 and input.dtype in BYTES and not result.type.is_quantized:
        require(act not in CLAMPS, "exact sums cannot have an activation")
        return SUMS
    low, high = activation_range(act, result)
    scales = input.scale * weight_scales.astype(np.float64) / result.scale
    require(np.isfinite(scales).all() and (scales >= 0).all(), "a scale is not a positive number")
    if rounding == "float32":
        product = np.float32(input.scale) * weight_scales.astype(np.float32)
        scales = product / np.float32(result.scale)
    return OutputStage(low, high, rounding, scales, result.zero_point)
