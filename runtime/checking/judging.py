"""Whether the error that some ops add is more than their number formats explain."""

from __future__ import annotations

import math
from dataclasses import dataclass

from onetui.compare.codes import lsb_of, real_range
from onetui.compare.execution import Execution, Region, only_moves
from onetui.ir import DType, TensorType, Value
from onetui.runtime.checking.distance import Distance
from onetui.runtime.checking.verdict import LEAST_SIGMOID, Outcome, Verdict, rounding_share

# A layer that quantization leaves with less than this signal-to-noise ratio, in dB, is faulty.
NOISE_FLOOR = 14.0
BAD_RANGE = "its scale is too"
_FIXED_SCALE = ("softmax", "logistic", "sigmoid", "tanh")  # nobody chooses their results' scale


@dataclass(frozen=True)
class Precision:
    """How one side computes a paired tensor."""

    result: TensorType
    formats: frozenset[DType]  # the quantized and floating-point types on the way
    roundings: int  # to quantized codes
    fixed_scale: bool

    @staticmethod
    def of(side: Execution, value: Value, region: Region) -> Precision:
        used = [value, *(v for node in region.nodes for v in (*node.operands, *node.outputs))]
        types = [side.type(side.origin(v)) for v in used]
        roundings = 0
        for node in (node for node in region.nodes if not only_moves(node)):
            if any(side.type(v).is_quantized for v in node.outputs):
                roundings += 1
            elif any(side.type(v).is_quantized for v in node.operands[1:]):
                roundings += 2  # it quantizes its input in a way of its own
        return Precision(
            side.type(value),
            frozenset(t.dtype for t in types if t.is_quantized or t.dtype.kind in "fc"),
            roundings,
            any(word in node.op.lower() for node in region.nodes for word in _FIXED_SCALE),
        )

    @property
    def codes(self) -> frozenset[DType]:
        return frozenset(dtype for dtype in self.formats if dtype.kind in "iu")


def judge_added(added: Distance, expected: Precision, actual: Precision, whose: str) -> Verdict:
    """`whose` names the side that gave the actual values."""
    if not added.differing:
        return Verdict(Outcome.IDENTICAL)
    if added.not_finite:
        count = f"{added.not_finite:,} of {added.count:,} elements"
        return Verdict(Outcome.DIFFERENT, f"{count} are NaN or infinite on one side only")
    step = max(lsb_of(expected.result), lsb_of(actual.result))
    within_a_step = added.largest <= step * 1.01
    alike = expected.codes == actual.codes and lsb_of(expected.result) == lsb_of(actual.result)
    if alike and max(expected.roundings, actual.roundings) <= bool(step):
        if step:
            return _verdict(within_a_step, added, step, whose)
        shares = map(rounding_share, expected.formats | actual.formats)
        share = max(shares, default=0) if actual.result.dtype.kind in "fc" else 0
        size = max(added.peak, LEAST_SIGMOID * actual.fixed_scale)
        return _verdict(added.largest < share * size, added, step, whose)
    if (added.snr >= NOISE_FLOOR and not _is_scaled(added, step)) or (
        within_a_step and (alike or actual.fixed_scale)
    ):
        return Verdict(Outcome.ROUNDING, f"quantization noise at {added.snr:.1f} dB")
    low, high = real_range(actual.result)
    if added.clipped_noise > added.noise / 2:
        held = f"{low + step / 2:.3g}..{high - step / 2:.3g}"
        return Verdict(
            Outcome.DIFFERENT,
            f"{BAD_RANGE} small: values reach {added.peak:.3g}, but {whose} holds only "
            f"{held} and clips {math.ceil(100 * added.clipped / added.count)}% of them",
        )
    if within_a_step:
        return Verdict(
            Outcome.DIFFERENT,
            f"{BAD_RANGE} large: values reach {added.peak:.3g}, and {whose} rounds them to "
            f"steps of {step:.3g}",
        )
    return _verdict(False, added, step, whose)


def _is_scaled(added: Distance, step: float) -> bool:
    """Noise goes both ways. It does not make many values all some percent larger."""
    telling = added.differing >= 32 and added.largest > 2 * step
    return telling and abs((added.factor or 1) - 1) > 0.03


def _verdict(explained: bool, added: Distance, step: float, whose: str) -> Verdict:
    text = f"off by up to {added.largest:.3g} in values up to {added.peak:.3g}"
    if step:
        steps = max(round(added.largest / step), 1)
        text = f"{added.differing:,} of {added.count:,} elements off by up to {steps} step"
        text += "s" * (steps > 1)
    if not explained and added.factor is not None:
        text = f"values are about {added.factor:.4g} times as large in {whose}"
    return Verdict(Outcome.ROUNDING if explained else Outcome.DIFFERENT, text)
