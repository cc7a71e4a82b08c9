"""The input image in terminal cells. Boxes and captions are characters, so that they stay sharp."""

from __future__ import annotations

import numpy as np
from rich.cells import set_cell_size
from rich.color import Color
from rich.style import Style
from rich.text import Text

from onetui.ir import Array
from onetui.outputs import overlay
from onetui.outputs.findings import Finding, Reading
from onetui.outputs.images import InputImage, nearest
from onetui.tui.widgets import charts

_LIGHT, _HEAVY = "┌┐└┘─│", "┏┓┗┛━┃"
_DARKENED = 0.35  # the image behind a line, so that the line shows on any colour
_MASK_SIGNS = "#%&@*+=o"


def fitting_size(image: InputImage, width: int, height: int) -> tuple[int, int]:
    """Returns the lines and columns of the largest copy that fits. A cell is two pixels high."""
    zoom = min(width / image.size[0], 2 * height / image.size[1])
    return max(round(image.size[1] * zoom / 2), 1), max(round(image.size[0] * zoom), 1)


def mask_signs(reading: Reading) -> dict[int, str]:
    """Returns the character that fills each mask when there are no colours."""
    return {f.number: _MASK_SIGNS[i % len(_MASK_SIGNS)] for i, f in enumerate(reading.findings)}


class Canvas:
    """An image with its masks and limbs, which is slow to make, and marks that are quick to add."""

    def __init__(
        self, reading: Reading, image: InputImage, size: tuple[int, int], coloured: bool
    ) -> None:
        self._reading, self._image, self._coloured = reading, image, coloured
        self._lines, self._columns = size
        self._colours = overlay.colours(reading)
        rgb = np.asarray(overlay.backdrop(reading, image, 2 * self._lines, self._columns))
        self._behind = (rgb[::2] / 2 + rgb[1::2] / 2) * _DARKENED
        if coloured:
            self._drawing = charts.photograph(rgb, (0, 255), coloured)
        else:  # there are few shades, so they span only the image's usual brightnesses
            dark, bright = np.percentile(rgb.mean(-1), (2, 98))
            self._drawing = charts.photograph(rgb[::2], (dark, 1.2 * bright), coloured)
        self._marks: dict[int, dict[int, tuple[str, Style]]] = {}

    def draw(self, chosen: Finding | None) -> list[Text]:
        reading = self._reading
        self._marks = {}
        if reading.mask is not None and not self._coloured:
            self._fill(reading.mask)
        for owner, points in overlay.poses(reading):
            for point in points:
                self._line_mark(*self._cell(*point.point), "●" if len(points) < 100 else "·", owner)
        # The best are drawn last, and the chosen one on top of all.
        findings = [each for each in reversed(reading.findings) if each is not chosen]
        findings += [chosen] if chosen else []
        for finding in findings:
            if finding.box:
                self._box(finding, _HEAVY if finding is chosen else _LIGHT)
        for finding in findings:
            self._caption(finding, finding is chosen)
        return [self._marked(line, self._marks.get(y)) for y, line in enumerate(self._drawing)]

    def _cell(self, x: float, y: float) -> tuple[int, int]:
        """Returns the column and line of a point, or of the nearest cell if it is outside."""
        limits = np.array([self._columns, self._lines])
        column, line = np.clip(np.divide((x, y), self._image.size) * limits, 0, limits - 1)
        return int(column), int(line)

    def _fill(self, mask: Array) -> None:
        signs = mask_signs(self._reading)
        for (y, x), number in np.ndenumerate(nearest(mask, self._lines, self._columns)):
            if number in signs:
                self._marks.setdefault(y, {})[x] = signs[number], Style()

    def _line_mark(self, x: int, y: int, sign: str, owner: Finding) -> None:
        ink, paper = self._colours[owner.number], self._behind[y, x].tolist()
        style = Style(color=Color.from_rgb(*ink), bgcolor=Color.from_rgb(*paper), bold=True)
        self._marks.setdefault(y, {})[x] = sign, style if self._coloured else Style(bold=True)

    def _box(self, finding: Finding, signs: str) -> None:
        (left, top), (right, bottom) = self._cell(*finding.box[:2]), self._cell(*finding.box[2:])
        edges = [(x, y, signs[4]) for x in range(left, right + 1) for y in (top, bottom)]
        edges += [(x, y, signs[5]) for y in range(top + 1, bottom) for x in (left, right)]
        corners = (left, top), (right, top), (left, bottom), (right, bottom)
        edges += [(*corner, sign) for corner, sign in zip(corners, signs, strict=False)]
        for x, y, sign in edges:
            self._line_mark(x, y, sign, finding)

    def _caption(self, finding: Finding, is_chosen: bool) -> None:
        reading = self._reading
        # Every character must take one cell.
        text = "".join(set_cell_size(sign, 1) for sign in f" {reading.caption(finding, 16)} ")
        if finding.box:
            (x, y), (right, _) = self._cell(*finding.box[:2]), self._cell(*finding.box[2:])
            if len(text) < right - x:
                x += 1
            elif is_chosen:
                y = y - 1 if y else self._cell(*finding.box[2:])[1] + 1
            else:
                return
        elif reading.mask is not None and (is_chosen or (finding.score or 0) > 0.03):
            x, y = self._cell(
                *np.multiply(overlay.mask_centre(reading.mask, finding.number), self._image.size)
            )
            x -= len(text) // 2
        elif finding.point and is_chosen:
            x, y = self._cell(*finding.point)
            x = x + 1 if x + len(text) < self._columns else x - len(text)
        else:
            return
        style = Style(reverse=True, bold=is_chosen)
        if self._coloured:
            paper = Color.from_rgb(*self._colours[finding.number])
            style = Style(color="#000000", bgcolor=paper, bold=is_chosen)
        start = max(min(x, self._columns - len(text)), 0)
        for column, sign in enumerate(text[: self._columns], start):
            self._marks.setdefault(y, {})[column] = sign, style

    def _marked(self, line: Text, marks: dict[int, tuple[str, Style]] | None) -> Text:
        if not marks:
            return line
        signs = (marks[x][0] if x in marks else sign for x, sign in enumerate(line.plain))
        marked = Text("".join(signs), spans=list(line.spans))
        for x, (_, style) in marks.items():
            marked.stylize(style, x, x + 1)
        return marked
