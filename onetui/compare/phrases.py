"""Formats a comparison's statistics for the TUI and the commands."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from onetui import wording
from onetui.runtime.checking.verdict import Reason

if TYPE_CHECKING:  # the first frame does not wait for these
    from onetui.compare.result import Comparison, Pair, Unpaired
    from onetui.runtime.checking.distance import Distance


def decibels(distance: Distance | None) -> str:
    if distance is None:
        return "?"
    if not distance.differing:
        return "exact"
    if distance.not_finite:
        return "NaN"
    return f"{distance.sqnr:.1f}" if math.isfinite(distance.sqnr) else "−∞"


def statistics(pair: Pair) -> dict[str, str]:
    """Returns a pair's statistics as text, by column heading."""
    return {
        "max error": f"{pair.total.largest:.3g}",
        "LSB": "" if pair.error_lsb is None else f"{pair.error_lsb:.1f}".removesuffix(".0"),
        "cosine": f"{pair.total.cosine:.5f}",
        "SQNR dB": decibels(pair.total),
        "inherited": decibels(pair.inherited),
        "added": decibels(pair.added),
    }


def outcome(pair: Pair) -> str:
    """Returns one word for what the pair's ops add."""
    if pair.verdict.reason is Reason.CLIPPING:
        return "clipping"
    return pair.verdict.outcome.upper() if pair.is_fault else pair.verdict.outcome


def tally(found: Comparison) -> str:
    ways = [pair.paired_by for pair in found.pairs]
    how = ", ".join(f"{ways.count(by)} by {by}" for by in dict.fromkeys(ways))
    return f"{wording.counted(len(ways), 'pair')} ({how or 'none'}), {len(found.unpaired)} unpaired"


def op_changes(found: Comparison) -> list[str]:
    return [f"{op} {old} → {new}" for op, (old, new) in found.op_counts.items()]


def changes(found: Comparison) -> list[str]:
    return [f"{pair.a} {c.kind}: {c.text}" for pair in found.pairs for c in pair.changes]


def unpaired(found: Comparison) -> list[str]:
    """A dump's own tensors come first: it is usual that a dump lacks some of the model's."""
    listed = sorted(found.unpaired, key=lambda left: found.b.recorded and left.side == "A")
    return [f"{unpaired_label(found, left)}: {left.why}" for left in listed]


def unpaired_label(found: Comparison, left: Unpaired) -> str:
    if left.side == "B" and found.b.recorded:  # a dump has no ids of its own
        return f"B {left.value.label}"
    return f"{left.side} {found.names_of(left).with_id(left.value)}"
