"""Orthogonal lines through the gap between two layers. No two links share a stretch of line."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field

PORT_SPACING = 2


@dataclass
class Wire:
    """Comes down at `top`, and leaves at each of `bottoms`."""

    top: int
    bottoms: list[int]
    corners: list[tuple[int, int]] = field(default_factory=list)  # of a detour, as x and track
    track: int | None = None  # the row in which it spreads out; None if it is straight

    @property
    def x(self) -> int:
        """Where it comes down to its track."""
        return self.corners[-1][0] if self.corners else self.top


def ports(wanted: Sequence[int], low: int, high: int) -> list[int]:
    """Spreads ascending positions so that they keep apart and lie between two bounds."""
    found: list[int] = []
    for x in wanted:
        found.append(max(x, found[-1] + PORT_SPACING if found else low))
    for index in reversed(range(len(found))):
        found[index] = min(found[index], high)
        high = found[index] - PORT_SPACING
    return found


def assign_tracks(wires: Sequence[Wire]) -> int:
    """Gives each wire that bends a track, and returns the number of tracks."""
    pending = sorted((wire for wire in wires if wire.bottoms != [wire.top]), key=_outermost_first)
    taken = {x for wire in wires for x in (wire.top, *wire.bottoms)}
    track = 0
    while pending:
        coming_down = {wire.x for wire in pending}
        filled = 0  # a bit for each cell of the track
        for wire in pending:
            if all(x == wire.x or x not in coming_down for x in wire.bottoms):
                low, high = min(wire.x, *wire.bottoms), max(wire.x, *wire.bottoms)
                cells = (1 << high + 2) - (1 << low)
                if not filled & cells:
                    wire.track = track
                filled |= cells  # even if it must wait, since one that overtook it would cross it
        if not filled:  # each waits for another to leave its column, so one steps aside
            wire = next(wire for wire in pending if not wire.corners)
            free = next(x for x in itertools.count(wire.top) if x not in taken)
            taken.add(free)
            wire.corners = [(wire.top, track), (free, track)]
        pending = [wire for wire in pending if wire.track is None]
        track += 1
    return track


def _outermost_first(wire: Wire) -> tuple[bool, int]:
    """Of wires that bend the same way, the one in front turns first, so that they do not cross."""
    rightwards = max(wire.bottoms) > wire.top
    return rightwards, -wire.top if rightwards else wire.top
