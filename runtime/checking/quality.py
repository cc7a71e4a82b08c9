"""How near a model's outputs are to a reference model's, over many samples."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from onetui.ir import Array, Graph
from onetui.runtime.checking.distance import Distance
from onetui.runtime.checking.judging import real_values
from onetui.runtime.memory.places import Frame

BEST_SQNR = 120.0  # dB, for equal outputs; a mean needs a finite number


class Quality(NamedTuple):
    sqnr_db: float  # the mean over the outputs, each over all samples
    agreement: float | None  # the share of equal decisions; None if the model makes none
    by_sample: Array  # each sample's SQNR

    def beats(self, other: Quality) -> bool:
        """Whether it is better on the same samples, by more than chance would explain."""
        gains = self.by_sample - other.by_sample
        standard_error = gains.std() / math.sqrt(max(len(gains) - 1, 1))
        return bool(gains.mean() > 2 * standard_error and self.sqnr_db > other.sqnr_db)

    @property
    def sqnr_text(self) -> str:
        return f"≥ {BEST_SQNR:.0f} dB" if self.sqnr_db == BEST_SQNR else f"{self.sqnr_db:.1f} dB"

    @property
    def agreement_text(self) -> str:
        return "" if self.agreement is None else f"{self.agreement:.1%}"

    def __str__(self) -> str:
        agreement = f" and {self.agreement_text} agreement" if self.agreement_text else ""
        return self.sqnr_text + agreement


class QualityMeter:
    def __init__(self, output_count: int) -> None:
        self._totals = [Distance()] * output_count
        self._sqnrs: list[float] = []
        self._agreements: list[float] = []

    def add(self, exact: Sequence[Array], rough: Sequence[Array]) -> float | None:
        """Takes the real values of one sample's outputs, and returns its agreement."""
        distances = [_distance(*pair) for pair in zip(exact, rough, strict=True)]
        self._totals = [a + b for a, b in zip(self._totals, distances, strict=True)]
        self._sqnrs.append(_mean_sqnr(distances))
        if (agreement := _agreement(exact[0], rough[0])) is not None:
            self._agreements.append(agreement)
        return agreement

    @property
    def quality(self) -> Quality:
        agreement = float(np.mean(self._agreements)) if self._agreements else None
        return Quality(_mean_sqnr(self._totals), agreement, np.array(self._sqnrs))


def real_outputs(graph: Graph, frame: Frame) -> list[Array]:
    """Returns copies, since the next run may use a frame's memory again."""
    return [
        real_values(v.type, v.array if v.constant else frame[v.id]).copy() for v in graph.outputs
    ]


def _distance(exact: Array, rough: Array) -> Distance:
    if exact.shape != rough.shape:  # such as another number of detections
        rough = np.zeros_like(exact)
    return Distance.between(exact, rough)


def _mean_sqnr(distances: Sequence[Distance]) -> float:
    ratios = [-BEST_SQNR if each.not_finite else each.sqnr for each in distances]
    return float(np.clip(ratios, -BEST_SQNR, BEST_SQNR).mean())


def _agreement(exact: Array, rough: Array) -> float | None:
    """A decision is an integer, or the position of the largest score on the last axis."""
    if exact.shape != rough.shape or not exact.size:
        return float(exact.shape == rough.shape)
    if exact.dtype.kind != "f":
        return float(np.mean(exact == rough))
    if sum(size > 1 for size in exact.shape) == 1:  # scores such as [1, classes, 1, 1]
        return float(exact.argmax() == rough.argmax())
    has_scores = exact.ndim and exact.shape[-1] > 1
    return float(np.mean(exact.argmax(-1) == rough.argmax(-1))) if has_scores else None
