"""A comparison as the page's data."""

from __future__ import annotations

import math
from typing import Any

from onetui import wording
from onetui.compare import phrases
from onetui.compare.result import Comparison, Pair
from onetui.ir.text.literals import printable
from onetui.tui.compare.plot import Plot


def comparison_data(found: Comparison) -> dict[str, Any]:
    statistics = [phrases.statistics(pair) for pair in found.pairs]
    headings = list(statistics[0]) if statistics else []
    lists = {
        "Ops": phrases.op_changes(found),
        "Changes": phrases.changes(found),
        "Unpaired": phrases.unpaired(found),
    }
    names = f"A: {found.a.name} · B: {found.b.name} · {phrases.tally(found)}"
    plot = Plot(found.pairs, len(found.pairs))
    return {
        "title": printable(names),
        "verdict": {"outcome": found.verdict.outcome, "detail": printable(found.verdict.detail)},
        "first": str(found.first.a) if isinstance(found.first, Pair) else None,
        "headings": ["tensor", "op", *headings, "verdict"],
        "axis": [f"{level} dB" for level in (plot.top, (plot.top + plot.bottom) // 2, plot.bottom)],
        "pairs": [
            {
                "id": str(pair.a),
                "cells": [
                    wording.cut_name(found.a.names.with_id(pair.a), 48),
                    printable(pair.ops),
                    *row.values(),
                ],
                "outcome": pair.verdict.outcome,
                "heights": [math.ceil(100 * plot.level(each)) for each in (pair.total, pair.added)],
            }
            for pair, row in zip(found.pairs, statistics, strict=True)
        ],
        "lists": [(name, list(map(printable, lines))) for name, lines in lists.items() if lines],
    }
