"""A slice as a table of numbers."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from rich.style import Style
from rich.text import Text

from onetui import wording
from onetui.ir import Array
from onetui.ir.text import literals
from onetui.tui.style import Styles
from onetui.tui.tensors.scene import Scene, TensorView, slice_heading

_LONGEST_STRING = 24
_SELECTED = Style(reverse=True, bold=True)


def cell_texts(rows: list[list[Any]]) -> list[list[str]]:
    """Floats share their number of decimals, so that their points line up."""
    floats = (abs(x) for row in rows for x in row if isinstance(x, float) and math.isfinite(x))
    peak = max(floats, default=0)
    decimals = min(5 - len(f"{peak:.0f}"), 4)
    return [[_cell(item, decimals) for item in row] for row in rows]


def _cell(item: Any, decimals: int) -> str:
    if isinstance(item, float):
        if item == 0 or not math.isfinite(item):
            return "0" if item == 0 else str(item).replace("nan", "NaN")
        if decimals > 0 and abs(item) >= 10 ** (1 - decimals):
            return f"{item:.{decimals}f}"
        return f"{item:.{2 if abs(item) < 1 else 3}g}"
    if isinstance(item, complex):
        return f"{item:.3g}"
    if isinstance(item, str | bytes):
        return wording.shortened(literals.elements(np.array(item, object)), _LONGEST_STRING)
    return literals.number(item)


def number_style(item: Any, styles: Styles) -> Style:
    if isinstance(item, float) and not math.isfinite(item):
        return styles.bad + Style(bold=True)
    if not item:
        return styles.dim
    return styles.value if isinstance(item, int | float) and item < 0 else styles.text


def _scrolled(first: int, cursor: int, visible: int, count: int) -> range:
    """Returns the visible range, scrolled just enough to keep the cursor in view."""
    first = max(min(first, cursor, count - visible), cursor - visible + 1, 0)
    return range(first, min(first + visible, count))


class Grid(TensorView):
    name, about = "numbers", "A grid of numbers"
    hints = (("Enter", "breakdown"),)

    def __init__(self) -> None:
        self._rows = self._columns = range(0)
        self._margin = self._cell = 1

    def draw(self, scene: Scene, width: int, height: int, styles: Styles) -> list[Text]:
        point, tensor = scene.point, scene.shown
        (rows, columns), (row, column) = point.size, point.cell
        pitch = 1 if len(point.axes) == 2 else columns
        self.page = max(height - 2, 1)
        self._rows = _scrolled(self._rows.start, row, self.page, rows)
        self._margin = len(str((rows - 1) * pitch)) + 1
        self._cell = max(len(str(columns - 1)) + 1, 4)
        while True:  # the widest number in view decides how many are in view
            visible = max((width - self._margin - 1) // self._cell, 1)
            shown = _scrolled(self._columns.start, column, visible, columns)
            cut = slice(shown.start, shown.stop)
            parts: list[Array] = [
                tensor.real(point.region(slice(r, r + 1), cut)) for r in self._rows
            ]
            items = [part.reshape(-1).tolist() for part in parts]
            texts = cell_texts(items)
            widest = max(Text(text).cell_len for line in texts for text in line) + 1
            if widest <= self._cell:
                break
            self._cell = widest
        self._columns = shown

        def label(number: int, current: bool, width: int) -> tuple[str, Style]:
            return f"{number:>{width}}", styles.key if current else styles.dim

        heads = (label(c, c == column, self._cell) for c in shown)
        left = "←" if shown.start > 0 else ""
        right = "→" if shown.stop < columns else ""
        lines = [
            slice_heading(scene, styles),
            Text.assemble((f"{left:>{self._margin}}", styles.key), *heads, (right, styles.key)),
        ]
        for r, numbers, words in zip(self._rows, items, texts, strict=True):
            lines.append(line := Text.assemble(label(r * pitch, r == row, self._margin - 1)))
            line.append("│", styles.dim)
            for c, item, text in zip(shown, numbers, words, strict=False):
                line.append(" " * (self._cell - Text(text).cell_len))
                selected = _SELECTED if (r, c) == (row, column) else None
                line.append(text, number_style(item, styles) + selected)
        return lines

    def click(self, scene: Scene, x: int, y: int) -> None:
        if x >= self._margin and y >= 2:
            column = self._columns.start + (x - self._margin) // self._cell
            scene.point = scene.point.to_cell(self._rows.start + y - 2, column)
