"""How a layer rounds its input and its sums."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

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
    rounding: str = "int32"  # a Rounding's mode, "ties_up", or "int32" to keep the sums
    scales: ArrayLike = 1.0
    zero_point: int = 0


SUMS = OutputStage(-np.inf, np.inf)


@np.errstate(all="ignore")
def ratio(above: ArrayLike, below: ArrayLike) -> Any:
    """Divides scales. That of a dead layer may be 0."""
    return np.divide(above, below, dtype=np.float64)


def in_int32(number: int) -> int:
    """Returns what is left of an integer in 32 signed bits."""
    return (number + 2**31) % 2**32 - 2**31


def require_defined(is_defined: object) -> None:
    """Refuses scales at which LiteRT's result depends on how it was compiled."""
    require(is_defined, "its scales are so extreme that LiteRT's arithmetic is undefined")


def wrapped_multipliers(multipliers: ArrayLike) -> Array:
    """Returns what LiteRT's fixed point makes of multipliers that are too large for it.

    Dead layers have scales near 0. LiteRT then shifts 32 bits by more than 31, which processors do
    modulo 32, and it takes a multiplier that is not finite as 0.
    """
    fraction, exponent = np.frexp(np.nan_to_num(multipliers, posinf=0, neginf=0))
    return np.asarray(np.ldexp(fraction, np.where(exponent > 0, exponent % 32, exponent)))


def output_stage(
    input: Value, weight_scales: Array, result: Value, act: str, rounding: str
) -> OutputStage:
    """Returns the output stage of a layer that reads integers."""
    if result.dtype is DType.I32 and input.dtype in BYTES and not result.type.is_quantized:
        require(act not in CLAMPS, "exact sums cannot have an activation")
        return SUMS
    low, high = activation_range(act, result)
    products = input.scale * weight_scales.astype(np.float64)
    given = np.append(products, result.scale)
    require(np.isfinite(given).all() and (given >= 0).all(), "a scale is negative or not finite")
    scales = ratio(products, result.scale)
    if rounding == "fixed_point":
        scales = wrapped_multipliers(scales)
    require(np.isfinite(scales).all(), f"the scale of {result} must be positive")
    if input.dtype is DType.I16 and rounding != "fixed_point":  # LiteRT's would overflow int32
        require_defined((scales < 256).all())
    if rounding == "float32":
        product = np.float32(input.scale) * weight_scales.astype(np.float32)
        scales = product / np.float32(result.scale)
    return OutputStage(low, high, rounding, scales, result.zero_point)
