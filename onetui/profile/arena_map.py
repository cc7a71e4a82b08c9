"""Draws an arena with characters: the offset runs upwards, and time to the right."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from onetui import wording
from onetui.ir import Array
from onetui.passes.arena import Arena, Buffer
from onetui.passes.arena.packing import live_bytes

_FREE = -1
_SHADES = "░▒▓█"
_GUTTER = 10  # the width of the offsets and their axis


class Run(NamedTuple):
    """A part of a line."""

    text: str
    buffer: Buffer | None = None  # None for the axes and for free memory
    is_label: bool = False


def arena_map(arena: Arena, width: int, height: int) -> list[list[Run]]:
    """Returns `height` lines for the buffers, and then two for the time axis."""
    times = _column_times(arena, max(width - _GUTTER, 1))
    cells = _cells(arena, times, height)
    shades = _shades(cells)
    ticks = {0: arena.head_bytes, height - 1: 0}
    lines = []
    for row, indices in enumerate(cells.tolist()):
        tick = f"{wording.size(ticks[row])} ┤" if row in ticks else "│"
        line = [Run(tick.rjust(_GUTTER))]
        for index, group in itertools.groupby(indices):
            length = len(list(group))
            if index == _FREE:
                line.append(Run(" " * length))
                continue
            rows = np.flatnonzero((cells == index).any(axis=1))
            is_middle = row == rows[(len(rows) - 1) // 2]
            line += _block(arena.buffers[index], shades[index] * length, is_labelled=is_middle)
        lines.append(line)
    return lines + [[Run(text)] for text in _time_axis(arena, times)]


def _column_times(arena: Arena, columns: int) -> list[int]:
    """Returns each column's time. One that stands for several shows the fullest of them."""
    live = live_bytes(arena.buffers, len(arena.steps))
    times = [time for time, node in enumerate(arena.steps) if node or time == arena.peak.time]
    if len(times) <= columns:
        return [times[column * len(times) // columns] for column in range(columns)]
    groups = (group.tolist() for group in np.array_split(times, columns))
    return [max(group, key=lambda t: (live[t], t == arena.peak.time)) for group in groups]


def _cells(arena: Arena, times: list[int], height: int) -> Array:
    """Returns, for each cell, the index of the buffer that covers most of it."""
    cells = np.full((height, len(times)), _FREE)
    covered = np.zeros(cells.shape)
    edges = np.linspace(arena.head_bytes, 0, height + 1)
    for index, buffer in enumerate(arena.buffers):
        columns = slice(*np.searchsorted(times, [buffer.first, buffer.last + 1]))
        overlap = np.minimum(edges[:-1], buffer.end) - np.maximum(edges[1:], buffer.offset)
        # A buffer takes the rows that it half fills, and at least the row that it fills most.
        overlap[overlap < min((edges[0] - edges[1]) / 2, overlap.max())] = 0
        cells[:, columns][overlap[:, None] > covered[:, columns]] = index
        covered[:, columns] = np.maximum(covered[:, columns], overlap[:, None])
    return cells


def _shades(cells: Array) -> dict[int, str]:
    """Chooses each buffer's shade so that it differs from those of its neighbours."""
    neighbours: dict[int, set[int]] = {index: set() for index in cells.T.ravel().tolist()}
    for one, other in ((cells[1:], cells[:-1]), (cells[:, 1:], cells[:, :-1])):
        for a, b in zip(one.ravel().tolist(), other.ravel().tolist(), strict=True):
            neighbours[a].add(b)
            neighbours[b].add(a)
    shades = {_FREE: " "}
    for index, near in neighbours.items():
        taken = [shades.get(other) for other in near]
        shades.setdefault(index, min(_SHADES, key=taken.count))
    return shades


def _block(buffer: Buffer, fill: str, *, is_labelled: bool) -> Iterator[Run]:
    spare = len(fill) - len(buffer.label)
    if not is_labelled or spare < 0:
        yield Run(fill, buffer)
        return
    yield Run(fill[: spare // 2], buffer)
    yield Run(buffer.label, buffer, is_label=True)
    yield Run(fill[: spare - spare // 2], buffer)


def _time_axis(arena: Arena, times: list[int]) -> list[str]:
    marks = "".join("▲" if time == arena.peak.time else "─" for time in times)
    caption = "peak"
    middle = (marks.index("▲") + marks.rindex("▲") + 1 - len(caption)) // 2
    start = max(min(middle, len(times) - len(caption)), 0)
    return ["└".rjust(_GUTTER) + marks, "time →".ljust(_GUTTER + start) + caption]
