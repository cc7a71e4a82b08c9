"""A classifier's best classes."""

from __future__ import annotations

import numpy as np

from onetui.ir import Array
from onetui.outputs.decoder import Decoder
from onetui.outputs.findings import Finding, Reading

_LISTED = 5


def read_classes(decoder: Decoder) -> Reading:
    scores = decoder.take("output", _is_scores, "a list of scores").squeeze()
    scores = decoder.first_sample(scores, 1)
    name = decoder.labels(len(scores), {})
    best = best_first(decoder, scores)
    return decoder.reading([Finding(i, name(i), float(scores[i])) for i in best])


def _is_scores(array: Array) -> bool:
    return array.size > 1 and array.squeeze().ndim <= 2


def best_first(decoder: Decoder, scores: Array) -> list[int]:
    """Returns the positions of the highest scores, or none if all are equal."""
    if (scores == scores[0]).all():
        decoder.remarks.append("All scores are equal.")
        return []
    return list(map(int, np.argsort(-scores.astype(np.float64), kind="stable")[:_LISTED]))
