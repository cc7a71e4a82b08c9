"""Quality against size for the models that a search measured, as lines of text."""

from __future__ import annotations

from onetui import wording
from onetui.quantize.searching import Point, Search

_MARGIN = 10  # for the labels of the vertical axis
_CHOSEN = "◆"
_MARKS = "•○"  # for the first and the second scheme that was tried


def plot(search: Search, width: int, height: int = 9) -> list[str]:
    points, columns = search.points, width - _MARGIN
    sizes, ratios = [p.size for p in points], [p.quality.sqnr_db for p in points]
    marks = dict(zip(dict.fromkeys(point.scheme for point in points), _MARKS, strict=False))
    cells = [[" "] * columns for _ in range(height)]
    for point in points:
        row = height - 1 - _position(point.quality.sqnr_db, ratios, height)
        cells[row][_position(point.size, sizes, columns)] = (
            _CHOSEN if point is search.chosen else marks[point.scheme]
        )
    labels = {0: f"{max(ratios):.1f} dB ┤", height - 1: f"{min(ratios):.1f} dB ┤"}
    lines = [
        f"{labels.get(row, '│'):>{_MARGIN}}{''.join(line)}".rstrip()
        for row, line in enumerate(cells)
    ]
    smallest, largest = wording.size(min(sizes)), wording.size(max(sizes))
    legend = "  ".join(
        [*(f"{mark} {scheme}" for scheme, mark in marks.items()), f"{_CHOSEN} chosen"]
    )
    middle = legend.center(columns - len(smallest) - len(largest))
    return [
        *lines,
        f"{'└':>{_MARGIN}}{'─' * columns}",
        f"{'':{_MARGIN}}{smallest}{middle}{largest}",
    ]


def _position(number: float, numbers: list[float] | list[int], count: int) -> int:
    span = max(numbers) - min(numbers)
    return round((number - min(numbers)) / span * (count - 1)) if span else 0


def described(point: Point) -> str:
    ops = wording.counted(point.layers, "op")
    return f"{ops} in {point.scheme}: {point.quality}, in {wording.size(point.size)}"
