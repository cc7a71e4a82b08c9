"""A comparison as the page's data."""

from __future__ import annotations

from typing import Any

from onetui import wording
from onetui.compare import phrases
from onetui.compare.result import Comparison, Pair
from onetui.ir.text.literals import printable
from onetui.runtime.checking.distance import Distance

_FLOOR = 140  # dB: about float32's last bit


def comparison_data(found: Comparison) -> dict[str, Any]:
    statistics = [phrases.statistics(pair) for pair in found.pairs]
    headings = list(statistics[0]) if statistics else []
    lists = {
        "Ops": phrases.op_changes(found),
        "Changes": phrases.changes(found),
        "Unpaired": phrases.unpaired(found),
    }
    names = f"A: {found.a.name} · B: {found.b.name} · {phrases.tally(found)}"
    return {
        "title": printable(names),
        "verdict": {"outcome": found.verdict.outcome, "detail": printable(found.verdict.detail)},
        "first": str(found.first.a) if isinstance(found.first, Pair) else None,
        "headings": ["tensor", "op", *headings, "verdict"],
        "pairs": [
            {
                "id": str(pair.a),
                "cells": [
                    wording.cut_name(found.a.names.with_id(pair.a), 48),
                    printable(pair.ops),
                    *row.values(),
                ],
                "outcome": pair.verdict.outcome,
                "heights": [_height(pair.total), _height(pair.added)],
            }
            for pair, row in zip(found.pairs, statistics, strict=True)
        ],
        "lists": [(name, list(map(printable, lines))) for name, lines in lists.items() if lines],
    }


def _height(distance: Distance | None) -> int:
    """Returns a bar's height in percent. Even the smallest difference is visible."""
    if distance is None or not distance.differing:
        return 0
    if distance.not_finite or not distance.sqnr > 0:
        return 100
    return round(max(100 - 100 * distance.sqnr / _FLOOR, 1))
