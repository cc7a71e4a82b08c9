"""Decides whether two tensors are the same. Every verdict on values in onetui comes from here."""

from __future__ import annotations

import math
import zlib
from dataclasses import replace

import numpy as np

from onetui.ir import Array, DType, TensorType
from onetui.ir.quantization import dequantize, real_range
from onetui.ir.traits import UNBOUNDED
from onetui.runtime.checking.distance import Distance, chunks
from onetui.runtime.checking.magnitudes import Rerun, least_magnitude, relative_error
from onetui.runtime.checking.tolerance import Tolerance
from onetui.runtime.checking.verdict import IDENTICAL, Reason, Verdict

# A layer that quantization leaves with an SQNR below this, in dB, is faulty.
NOISE_FLOOR = 14.0
_FIXED_LSB = 1 / 256  # of an 8-bit sigmoid or softmax, whose float result may be as rough
_CLIPPING_SHARE = 0.25  # of the error's energy
_LARGE = 1 << 20  # elements, from which a mask of them all adds to the peak memory
_USER_DEFINED = 2  # what NumPy's `isbuiltin` gives for types such as bfloat16 and int4


def check(
    expected: Array, actual: Array, tolerance: Tolerance, rerun: Rerun | None = None
) -> Verdict:
    """Measures and judges the stored elements of two tensors."""
    if (expected.shape, expected.dtype) != (actual.shape, actual.dtype):
        old, new = (TensorType(DType.of(array), array.shape) for array in (expected, actual))
        return Verdict(Reason.SHAPE, f"{old} became {new}")
    if are_identical(expected, actual):
        return IDENTICAL
    expected = real_values(tolerance.expected.result, expected)
    actual = real_values(tolerance.actual.result, actual)
    return judge(measure(expected, actual, tolerance, rerun), tolerance)


def are_identical(a: Array, b: Array) -> bool:
    """If so, no tolerance is needed to judge them."""
    if a is b:
        return True
    if (a.shape, a.dtype) != (b.shape, b.dtype):
        return False
    if a.size > _LARGE and a.flags.c_contiguous and b.flags.c_contiguous:
        return all(map(np.array_equal, chunks(a), chunks(b)))
    return np.array_equal(a, b)


def real_values(type: TensorType, stored: Array) -> Array:
    """Returns numbers that NumPy can compute with. A string becomes its checksum."""
    if stored.dtype.hasobject:
        return np.asarray(np.vectorize(_checksum, otypes=[np.int64])(stored))
    real = dequantize(type, stored)
    return real.astype(np.float32) if real.dtype.isbuiltin == _USER_DEFINED else real


def without_ignored(expected: Array, actual: Array, useful: tuple[float, float]) -> Array:
    """Clips the expected values where the actual ones were clipped outside the `useful` bounds."""
    if useful == UNBOUNDED or expected.dtype.kind != "f" or not actual.size:
        return expected
    return expected.clip(min(useful[0], actual.min()), max(useful[1], actual.max()))


def _checksum(text: object) -> int:
    return zlib.crc32(text if isinstance(text, bytes) else str(text).encode())


@np.errstate(all="ignore")
def measure(
    expected: Array, actual: Array, tolerance: Tolerance, rerun: Rerun | None = None
) -> Distance:
    """Returns the distance between real values. Distances of several samples can be added."""
    distance = Distance.between(expected, actual, real_range(tolerance.actual.result))
    if distance.differing and tolerance.float_share and not tolerance.allows_noise:
        sides = tolerance.expected, tolerance.actual
        least = least_magnitude(
            distance.peak,
            approximates=any(side.approximates for side in sides),
            has_fixed_range=any(side.fixed_range for side in sides),
        )
        if distance.largest < tolerance.float_share * least:  # as no magnitude is below `least`
            return replace(distance, relative=distance.largest / least)
        relative = relative_error(expected, actual, tolerance.float_share, rerun, least)
        return replace(distance, relative=relative)
    return distance


def judge(distance: Distance, tolerance: Tolerance, whose: str = "the new result") -> Verdict:
    """`whose` names the side that gave the actual values."""
    reason = _reason(distance, tolerance)
    return Verdict(reason, _sentence(reason, distance, tolerance, whose), distance)


def with_clipping(verdict: Verdict, tolerance: Tolerance, whose: str) -> Verdict:
    """Tells clipping from rounding, in quantization noise that is small enough to pass."""
    distance = verdict.distance
    if verdict.reason is not Reason.QUANTIZATION_NOISE or distance is None:
        return verdict
    if (
        distance.clipped_noise < _CLIPPING_SHARE * distance.noise
        or distance.largest < 2 * tolerance.lsb
    ):
        return verdict
    return Verdict(Reason.CLIPPING, _clipping(distance, tolerance, whose), distance)


def _clipping(distance: Distance, tolerance: Tolerance, whose: str) -> str:
    low, high = real_range(tolerance.actual.result)
    held = f"{low + tolerance.lsb / 2:.3g}..{high - tolerance.lsb / 2:.3g}"
    percent = math.ceil(100 * distance.clipped / distance.count)
    reach = f"values reach {distance.peak:.3g}"
    return f"{reach}, but {whose} holds only {held} and clips {percent}% of them"


def _reason(distance: Distance, tolerance: Tolerance) -> Reason:
    if not distance.differing:
        return Reason.EQUAL
    if distance.not_finite:
        return Reason.NOT_FINITE
    within_one_lsb = bool(tolerance.lsb) and distance.largest <= tolerance.lsb * 1.01
    if within_one_lsb and tolerance.quantized_alike:
        return Reason.ONE_LSB
    is_float = tolerance.float_share and not tolerance.allows_noise
    if is_float and distance.relative <= tolerance.float_share:
        return Reason.FLOAT_ROUNDING
    if tolerance.budget_db is not None:
        is_met = distance.sqnr >= tolerance.budget_db
        return Reason.QUANTIZATION_NOISE if is_met else Reason.OVER_BUDGET
    if tolerance.allows_noise:
        if distance.sqnr >= NOISE_FLOOR and not _is_scaled(distance, tolerance.lsb):
            return Reason.QUANTIZATION_NOISE
        if (
            tolerance.actual.fixed_range
            and distance.largest <= (tolerance.lsb or _FIXED_LSB) * 1.01
        ):
            return Reason.QUANTIZATION_NOISE
        if distance.clipped_noise > distance.noise / 2:
            return Reason.CLIPPED
        if within_one_lsb:
            return Reason.TOO_COARSE
    is_real = tolerance.lsb or tolerance.float_share
    has_factor = abs((distance.factor or 1) - 1) > 5e-4
    return Reason.SCALED if is_real and has_factor else Reason.VALUES


def _is_scaled(distance: Distance, lsb: float) -> bool:
    """Whether the values are consistently scaled by a few percent, which noise does not do."""
    is_significant = distance.differing >= 32 and distance.largest > 2 * lsb
    return is_significant and abs((distance.factor or 1) - 1) > 0.03


def _sentence(reason: Reason, distance: Distance, tolerance: Tolerance, whose: str) -> str:
    lsb, reach = tolerance.lsb, f"values reach {distance.peak:.3g}"
    match reason:
        case Reason.EQUAL:
            return ""
        case Reason.NOT_FINITE:
            count = f"{distance.not_finite:,} of {distance.count:,} elements"
            return f"{count} are NaN or infinite on one side only"
        case Reason.QUANTIZATION_NOISE:
            return f"quantization noise at {distance.sqnr:.1f} dB"
        case Reason.OVER_BUDGET:
            return f"noise at {distance.sqnr:.1f} dB, but the budget is {tolerance.budget_db:g} dB"
        case Reason.SCALED:
            return f"values are about {distance.factor:.4g} times as large in {whose}"
        case Reason.CLIPPED:
            return f"its scale is too small: {_clipping(distance, tolerance, whose)}"
        case Reason.TOO_COARSE:
            return f"its scale is too large: {reach}, and one LSB in {whose} is {lsb:.3g}"
    count = f"{distance.differing:,} of {distance.count:,} elements"
    if lsb:
        return f"{count} off by up to {max(round(distance.largest / lsb), 1)} LSB"
    if not tolerance.float_share:
        return f"{count} changed"
    text = f"off by up to {distance.largest:.2g} in values up to {distance.peak:.3g}"
    if reason is Reason.VALUES and distance.largest < tolerance.float_share * distance.peak:
        text += ", which is more than rounding for the small ones"
    return text
