"""What a check found: a reason code with its numbers. No code reads the sentence."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum, auto

from onetui.runtime.checking.distance import Distance


class Outcome(StrEnum):
    """From best to worst."""

    IDENTICAL = "identical"
    ROUNDING = "rounding"
    UNCHECKED = "unchecked"
    DIFFERENT = "different"


class Reason(StrEnum):
    EQUAL = auto()

    FLOAT_ROUNDING = auto()
    ONE_LSB = auto()
    QUANTIZATION_NOISE = auto()
    CLIPPING = auto()  # as little noise, but much of it from values that the scale cannot hold
    ACCUMULATED = auto()  # the outputs are further apart, but each layer only adds rounding
    RUNTIME_SATURATES = auto()  # ONNX Runtime overflows, and agrees once that is avoided

    SKIPPED = auto()  # the user asked for no check
    CANNOT_RUN = auto()
    NO_REFERENCE = auto()  # nothing that could be trusted to compare with
    RANDOM_OP = auto()
    INTERFACE = auto()

    VALUES = auto()
    SHAPE = auto()
    NOT_FINITE = auto()
    AMPLIFIED = auto()  # an op turns rounding into more than the model's own last bits explain
    SCALED = auto()
    CLIPPED = auto()  # the scale is too small for the values
    TOO_COARSE = auto()  # the scale is too large for the values
    OVER_BUDGET = auto()
    WEIGHTS = auto()
    QUANTIZATION_PARAMETERS = auto()
    UNPAIRED = auto()
    FAILS_TO_RUN = auto()
    REFUSED = auto()  # by the runtime that the file is meant for


_OUTCOMES = {
    Reason.EQUAL: Outcome.IDENTICAL,
    Reason.FLOAT_ROUNDING: Outcome.ROUNDING,
    Reason.ONE_LSB: Outcome.ROUNDING,
    Reason.QUANTIZATION_NOISE: Outcome.ROUNDING,
    Reason.CLIPPING: Outcome.ROUNDING,
    Reason.ACCUMULATED: Outcome.ROUNDING,
    Reason.RUNTIME_SATURATES: Outcome.ROUNDING,
    Reason.SKIPPED: Outcome.UNCHECKED,
    Reason.CANNOT_RUN: Outcome.UNCHECKED,
    Reason.NO_REFERENCE: Outcome.UNCHECKED,
    Reason.RANDOM_OP: Outcome.UNCHECKED,
    Reason.INTERFACE: Outcome.UNCHECKED,
}
_RANKS = {outcome: rank for rank, outcome in enumerate(Outcome)}


@dataclass(frozen=True)
class Verdict:
    reason: Reason
    detail: str = ""  # for people
    distance: Distance | None = None

    def __str__(self) -> str:
        return f"{self.outcome}: {self.detail}" if self.detail else str(self.outcome)

    @property
    def outcome(self) -> Outcome:
        return _OUTCOMES.get(self.reason, Outcome.DIFFERENT)

    @property
    def differs(self) -> bool:
        return self.outcome is Outcome.DIFFERENT

    @property
    def max_error(self) -> float | None:
        """The largest difference in real values; None if no values were compared."""
        return self.distance.largest if self.distance else None

    @property
    def sqnr_db(self) -> float | None:
        """Infinite for equal tensors; None if no values were compared."""
        return self.distance.sqnr if self.distance else None


IDENTICAL = Verdict(Reason.EQUAL, distance=Distance())
RANDOM = Verdict(Reason.RANDOM_OP, "it is random, and no two runtimes draw the same numbers")


def worst(verdicts: Iterable[Verdict]) -> Verdict:
    """Returns the verdict with the worst outcome, and among those the lowest SQNR."""

    def badness(verdict: Verdict) -> tuple[int, float]:
        return _RANKS[verdict.outcome], -(verdict.sqnr_db or 0)

    return max(verdicts, key=badness, default=IDENTICAL)
