"""Draws the visible part of a picture with box-drawing characters."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable

from rich.cells import cell_len
from rich.style import Style
from rich.text import Text
from textual.geometry import Region

from onetui.graph.boxes import Box
from onetui.graph.colouring import Reading
from onetui.graph.layout import Frame, Point, Route
from onetui.graph.picture import Picture
from onetui.tui.style import Styles

_UP, _DOWN, _LEFT, _RIGHT = 1, 2, 4, 8
_LINES = " │││─╯╮┤─╰╭├─┴┬┼"  # by the sum of the directions in which a line leaves the cell
# The corners from the top left, the sides, and where an edge leaves.
_BORDERS = {
    "op": "╭╮╰╯─│┬", "block": "╔╗╚╝═║╤", "input": "┌┐└┘─│┬", "output": "┌┐└┘─│┬",
    "elsewhere": "╭╮╰╯╌╎┬", "cursor": "┏┓┗┛━┃┯",
}  # fmt: skip
_BOLD = Style(bold=True)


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

    def draw(
        self, picture: Picture, cursor: int | None, read: Callable[[Box], Reading | None]
    ) -> None:
        styles, borders = self._styles, {}
        for index, (box, frame) in enumerate(
            zip(picture.boxes, picture.layout.frames, strict=True)
        ):
            if self._view.overlaps(Region(*frame)):
                borders[index] = self._box(box, frame, read(box), index == cursor)
        crossed: set[Point] = set()
        for edge, route in zip(picture.edges, picture.layout.routes, strict=True):
            style = styles.key if cursor in (edge.source, *edge.targets) else styles.dim
            self._route(route, style, crossed)
            if edge.source in borders:
                characters, border_style = borders[edge.source]
                self._write(
                    *min((path[0] for path in route.paths), key=_y), characters[-1], border_style
                )
            if route.label:
                self._write(*route.label, edge.label, styles.dim)

    def _box(
        self, box: Box, frame: Frame, reading: Reading | None, here: bool
    ) -> tuple[str, Style]:
        """Draws a box, and returns the characters and the style of its border."""
        styles = self._styles
        marked = {"+": styles.good, "~": styles.warning}.get(box.mark, styles.dim)
        level: Style = getattr(styles, reading.level) if reading else styles.dim
        # With a colouring, only the sign shows a change.
        style = styles.key if here else level if frame.height > 3 + bool(box.change) else marked
        fill = styles.cursor if here else Style()
        titles = {"op": styles.title, "block": styles.attribute + _BOLD, "elsewhere": styles.dim}
        heading = [
            (f"{box.mark} ".lstrip(), marked + _BOLD),
            (box.title, titles.get(box.kind, styles.value)),
        ]
        lines = [[*heading, (f" {box.detail}".rstrip(), styles.text if here else styles.dim)]]
        if box.change:
            lines.append([(box.change, marked if box.block else styles.bad)])
        if reading:
            lines.append([(reading.text, level)])

        x, y, width, height = frame
        characters = _BORDERS["cursor" if here else box.kind]
        top_left, top_right, bottom_left, bottom_right, across, side, _ = characters
        self._write(x, y, top_left + across * (width - 2) + top_right, style)
        self._write(x, y + height - 1, bottom_left + across * (width - 2) + bottom_right, style)
        for row in range(y + 1, y + height - 1):
            self._write(x, row, side + " " * (width - 2) + side, style)
            self._write(x + 1, row, " " * (width - 2), fill)
        for row, pieces in enumerate(lines, y + 1):
            at = x + (width - sum(cell_len(text) for text, _ in pieces)) // 2
            for text, own in pieces:
                self._write(at, row, text, own + fill)
                at += cell_len(text)
        return characters, style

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


def _y(point: Point) -> int:
    return point[1]
