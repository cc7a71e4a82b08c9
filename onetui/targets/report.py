"""A fit in words, for the command and the TUI."""

from __future__ import annotations

from onetui import wording
from onetui.targets.fit import Fit, Place, Placement

_NAMES = {
    Placement.NPU: "NPU",
    Placement.DELEGATE: "XNNPACK",
    Placement.CPU: "CPU",
    Placement.UNSUPPORTED: "unsupported",
}


def where(place: Place) -> str:
    name = _NAMES[place.placement]
    return f"{name} {place.partition}" if place.partition else name


def counts(fit: Fit) -> dict[Placement, str]:
    """Returns a phrase such as "12 NPU" for each placement that has ops."""
    return {each: f"{count:,} {_NAMES[each]}" for each, count in fit.counts.items()}


def headline(fit: Fit) -> str:
    if fit.problem:
        return f"It does not run on {fit.target}. {fit.problem}"
    tally = ", ".join(counts(fit).values()) or "it has no ops"
    if fit.partitions:
        tally += f"; XNNPACK has {wording.counted(fit.partitions, 'partition')}"
    return f"It {'runs' if fit.runs else 'does not run'} on {fit.target}: {tally}."


def details(fit: Fit) -> list[str]:
    """Returns the sentences that follow the headline."""
    if fit.arena_bytes is None or fit.head_bytes is None:
        return list(fit.notes)
    arena = (
        f"Arena: {fit.arena_bytes:,} bytes, of which {fit.head_bytes:,} are the head "
        "(activations and scratch)."
    )
    return [arena, *fit.notes]
