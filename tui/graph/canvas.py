"""Draws the visible part of a drawing with box-drawing characters."""

from __future__ import annotations

import itertools
from collections.abc import Iterable
from typing import NamedTuple

from rich.cells import cell_len
from rich.style import Style
from rich.text import Text
from textual.geometry import Region

from onetui.graph.boxes import Box
from onetui.graph.colouring import Reading
from onetui.graph.drawing import Drawing
from onetui.graph.layout import Frame, Point, Route
from onetui.tui.style import Styles

_UP, _DOWN, _LEFT, _RIGHT = 1, 2, 4, 8
_LINES = " │││─╯╮┤─╰╭├─┴┬┼"  # by the sum of the directions in which a line leaves the cell
_BOLD = Style(bold=True)


class _Border(NamedTuple):
    top: str  # the two corners
    bottom: str
    across: str
    side: str
    exit: str  # where an edge leaves


_BORDERS = {
    "op": _Border("╭╮", "╰╯", "─", "│", "┬"),
    "block": _Border("╔╗", "╚╝", "═", "║", "╤"),
    "input": _Border("┌┐", "└┘", "─", "│", "┬"),
    "output": _Border("┌┐", "└┘", "─", "│", "┬"),
    "elsewhere": _Border("╭╮", "╰╯", "╌", "╎", "┬"),
    "cursor": _Border("┏┓", "┗┛", "━", "┃", "┯"),
}


class Canvas:
    def __init__(self, view: Region, styles: Styles) -> None:
        self._view, self._styles = view, styles
        self._rows = [[(" ", styles.text)] * view.width for _ in range(view.height)]

    def lines(self) -> list[Text]:
        lines = []
        for row in self._rows:
            lines.append(line := Text())
            for style, cells in itertools.groupby(row, lambda cell: cell[1]):
                line.append("".join([character for character, _ in cells]), style)
        return lines

    def draw(self, drawing: Drawing, cursor: int | None) -> None:
        styles, exits = self._styles, {}
        for index, frame in enumerate(drawing.layout.frames):
            if self._view.overlaps(Region(*frame)):
                box, here = drawing.boxes[index], index == cursor
                reading = next(iter(drawing.readings[index].values()), None)
                border = _BORDERS["cursor" if here else box.kind]
                style = styles.key if here else self._tone(box, reading)
                self._frame(frame, border, style)
                self._text(box, frame, reading, here)
                exits[index] = border.exit, style
        vertical: set[Point] = set()
        for edge, route in zip(drawing.edges, drawing.layout.routes, strict=True):
            style = styles.key if cursor in (edge.source, *edge.targets) else styles.dim
            self._route(route, style, vertical)
            if edge.source in exits:
                x, y = min((path[0] for path in route.paths), key=lambda start: start[1])
                self._write(x, y, *exits[edge.source])
            if route.label:
                self._write(*route.label, edge.label, styles.dim)

    def _tone(self, box: Box, reading: Reading | None = None) -> Style:
        styles = self._styles
        levels = {"good": styles.good, "warning": styles.warning, "bad": styles.bad}
        marks = {"+": styles.good, "~": styles.warning}
        return levels.get(reading.level, styles.dim) if reading else marks.get(box.mark, styles.dim)

    def _frame(self, frame: Frame, border: _Border, style: Style) -> None:
        x, y, width, height = frame
        across = border.across * (width - 2)
        self._write(x, y, across.join(border.top), style)
        for row in range(y + 1, y + height - 1):
            self._write(x, row, border.side, style)
            self._write(x + width - 1, row, border.side, style)
        self._write(x, y + height - 1, across.join(border.bottom), style)

    def _text(self, box: Box, frame: Frame, reading: Reading | None, here: bool) -> None:
        styles, marked = self._styles, self._tone(box)
        titles = {"op": styles.title, "block": styles.attribute + _BOLD, "elsewhere": styles.dim}
        heading = [
            (f"{box.mark} ".lstrip(), marked + _BOLD),
            (box.title, titles.get(box.kind, styles.value)),
            (f" {box.detail}".rstrip(), styles.text if here else styles.dim),
        ]
        lines = [heading]
        if box.change:
            lines.append([(box.change, marked if box.block else styles.bad)])
        if reading:
            lines.append([(reading.text, self._tone(box, reading))])
        fill = styles.cursor if here else Style()
        for row, pieces in enumerate(lines, frame.y + 1):
            self._write(frame.x + 1, row, " " * (frame.width - 2), fill)
            x = frame.x + (frame.width - sum(cell_len(text) for text, _ in pieces)) // 2
            for text, style in pieces:
                self._write(x, row, text, style + fill)
                x += cell_len(text)

    def _route(self, route: Route, style: Style, vertical: set[Point]) -> None:
        """Where two edges cross, the vertical one is unbroken, so it is not taken for a fork."""
        directions: dict[Point, int] = {}
        for path in route.paths:
            if path[0][1] < self._view.bottom and path[-1][1] >= self._view.y:
                for start, end in itertools.pairwise(path):
                    for cell, direction in self._stretch(*sorted((start, end))):
                        directions[cell] = directions.get(cell, 0) | direction
        for cell, direction in directions.items():
            if cell not in vertical:
                self._write(*cell, _LINES[direction], style)
            if direction & (_UP | _DOWN):
                vertical.add(cell)
        for path in route.paths:
            self._write(*path[-1], "▼", style)

    def _stretch(self, start: Point, end: Point) -> Iterable[tuple[Point, int]]:
        """Yields the cells of a straight line that are in view, with the directions of the line."""
        (x, y), view = start, self._view
        for column in range(max(x, view.x - 1), min(end[0], view.right)):
            yield from (((column, y), _RIGHT), ((column + 1, y), _LEFT))
        for row in range(max(y, view.y - 1), min(end[1], view.bottom)):
            yield from (((x, row), _DOWN), ((x, row + 1), _UP))

    def _write(self, x: int, y: int, text: str, style: Style) -> None:
        view = self._view
        if not view.y <= y < view.bottom:
            return
        row, x = self._rows[y - view.y], x - view.x
        for character in text:
            width = cell_len(character)
            if 0 <= x <= view.width - width and width:
                row[x : x + width] = [(character, style), ("", style)][:width]
            x += width
