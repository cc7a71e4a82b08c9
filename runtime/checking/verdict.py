"""How far apart two tensors are, and whether rounding explains it."""

from __future__ import annotations

from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from onetui.ir import Array, DType, TensorType

# Error that rounding may cause, as a share of a tensor's largest magnitude. Sums of thousands of
# float32 products reach about 1e-5; the narrow types get four units in their last place.
_ROUNDING = {DType.F64: 1e-11, DType.C128: 1e-11, DType.F16: 2**-8, DType.BF16: 2**-5}
_ROUNDING_F32 = 1e-4
# Other run times' sigmoids are good next to 1, not next to a tiny result: it counts as this large.
LEAST_SIGMOID = 0.01


def rounding_share(dtype: DType) -> float:
    return _ROUNDING.get(dtype, _ROUNDING_F32)


class Outcome(StrEnum):
    """From best to worst."""

    IDENTICAL = "identical"
    ROUNDING = "rounding"
    UNCHECKED = "unchecked"
    DIFFERENT = "different"


@dataclass(frozen=True)
class Verdict:
    outcome: Outcome
    detail: str = ""

    def __str__(self) -> str:
        return f"{self.outcome}: {self.detail}" if self.detail else str(self.outcome)


def worst(verdicts: list[Verdict]) -> Verdict:
    """The first with the worst outcome."""
    outcomes = [verdict.outcome for verdict in verdicts]
    found = next((outcome for outcome in reversed(Outcome) if outcome in outcomes), None)
    return verdicts[outcomes.index(found)] if found else Verdict(Outcome.IDENTICAL)


def judge(before: Array, after: Array, type: TensorType, least_size: float = 0) -> Verdict:
    """Compares the stored elements of two tensors that should be the same."""
    if (before.shape, before.dtype) != (after.shape, after.dtype):
        old, new = (TensorType(DType.of(array), array.shape) for array in (before, after))
        return Verdict(Outcome.DIFFERENT, f"{old} became {new}")
    with np.errstate(invalid="ignore"):
        changed = np.asarray((before != after) & ((before == before) | (after == after)))
    count = int(np.count_nonzero(changed))
    if not count:
        return Verdict(Outcome.IDENTICAL)
    share = f"{count:,} of {before.size:,} elements"
    if type.dtype.kind not in "fc" and not type.is_quantized:
        return Verdict(Outcome.DIFFERENT, f"{share} changed")
    wide = np.complex128 if type.dtype.kind == "c" else np.float64
    old_values, new_values = before[changed].astype(wide), after[changed].astype(wide)
    if not (np.isfinite(old_values).all() and np.isfinite(new_values).all()):
        return Verdict(Outcome.DIFFERENT, "a NaN or an infinity came or went")
    error = float(np.abs(old_values - new_values).max())
    if type.is_quantized:
        outcome = Outcome.ROUNDING if error <= 1 else Outcome.DIFFERENT
        return Verdict(outcome, f"{share} off by up to {error:.0f} step{'s' * (error > 1)}")
    size = float(np.abs(before[np.isfinite(before)]).max())
    explained = error <= rounding_share(type.dtype) * max(size, least_size)
    outcome = Outcome.ROUNDING if explained else Outcome.DIFFERENT
    return Verdict(outcome, f"off by up to {error:.2g} in values up to {size:.3g}")
