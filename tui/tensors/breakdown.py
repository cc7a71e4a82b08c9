"""How the element under the cursor was computed: its products, then each step to what is stored."""

from __future__ import annotations

import sys
from typing import Any, NamedTuple

import numpy as np
from rich.style import Style
from rich.text import Text

from onetui.ir import Array
from onetui.runtime.arithmetic.breakdown import format_exactly
from onetui.tensors import explaining
from onetui.tensors.element import Element
from onetui.tui.style import Styles
from onetui.tui.tensors.scene import Scene, TensorView

_SIGN = 5  # cells between two matrices


class _Factor(NamedTuple):
    """One of the arrays that stand side by side, and the sign before it."""

    sign: str
    title: str
    array: Array
    style: Style


def _factors(element: Element, styles: Styles) -> list[_Factor]:
    x, w = explaining.centred("x", element.input_zero), explaining.centred("w", element.weight_zero)
    centred = _Factor("→", x, element.inputs - element.input_zero, styles.value)
    return [
        _Factor("", "input x", element.inputs, styles.text if element.input_zero else styles.value),
        *([centred] if element.input_zero else []),
        _Factor("×", w if element.weight_zero else "weights w", element.weights, styles.constant),
        _Factor("=", "products", element.products, styles.text),
    ]


def _short(number: Any) -> str:
    return str(number) if isinstance(number, int) else f"{number + 0:.3g}"


def _texts(factor: _Factor, part: Any, element: Element) -> Array:
    """Formats part of a factor's numbers. The first factor also marks the padding."""
    texts = np.vectorize(_short, otypes=[object])(factor.array[part].astype(object))
    return texts if factor.sign else np.where(element.padding[part], "pad", texts)


def _cells(texts: Array, width: int, factor: _Factor, styles: Styles) -> Text:
    return Text.assemble(
        *((t.rjust(width), styles.dim if t in ("0", "pad") else factor.style) for t in texts)
    )


class BreakdownView(TensorView):
    name, about = "breakdown", "Calculation breakdown"
    hints = ((", .", "more products"), ("↑↓←→", "element"))
    _first, _shown = 0, 1  # of the products, or of the window's channels

    def draw(self, scene: Scene, width: int, height: int, styles: Styles) -> list[Text]:
        layer = scene.later("preparing the layer", None, scene.viewed.layer, sys.maxsize)
        element = layer.element(scene.point.index)
        above = [Text(explaining.element_formula(element), styles.title)]
        above += (Text(note, styles.dim) for note in element.notes)
        below = [*self._steps(element, width, styles), self._verdict(element, styles)]
        gaps = [Text()] if height - len(above) - len(below) >= 7 else []
        room = height - len(above) - len(below) - 2 * len(gaps)
        factors = _factors(element, styles)
        products = self._windows(element, factors, width, room, styles)
        if not products and element.input_zero:  # the stored inputs matter least
            fewer = [factors[1]._replace(sign=""), *factors[2:]]
            products = self._windows(element, fewer, width, room, styles)
        return [
            *above,
            *gaps,
            *(products or self._strips(element, width, room, styles)),
            *gaps,
            *below,
        ]

    def next_page(self, direction: int) -> None:
        self._first = max(self._first + direction * self._shown, 0)

    def _page(
        self, count: int, fitting: int, noun: str, first: int, styles: Styles
    ) -> tuple[range, Text]:
        self._shown = max(fitting, 1)
        self._first = min(self._first, count - 1) // self._shown * self._shown
        page = range(self._first, min(self._first + self._shown, count))
        which = f"{first + page[0]}..{first + page[-1]}" if len(page) > 1 else first + page[0]
        nouns = f"{noun}s" if len(page) > 1 else noun
        where = f"{nouns} {which} of {first}..{first + count - 1} "
        if len(page) == count:
            return page, Text()
        return page, Text.assemble((where, styles.dim), (", .", styles.key))

    def _windows(
        self, element: Element, factors: list[_Factor], width: int, height: int, styles: Styles
    ) -> list[Text]:
        """Draws a block of matrices for each input channel, or nothing if they do not fit."""
        rows, columns, depth = element.products.shape
        if rows * columns == 1 or height < rows + 1:
            return []
        fitting = max((height - 1) // (rows + 1), 1)
        first = min(self._first, depth - 1) // fitting * fitting
        part = np.s_[..., first : first + fitting]
        texts = [_texts(factor, part, element) for factor in factors]
        sizes = [
            max(*(len(t) + 1 for t in each.flat), -(-len(factor.title) // columns), 4)
            for factor, each in zip(factors, texts, strict=True)
        ]
        sums = [f"  Σ {_short(total)}" for total in element.products[part].sum((0, 1)).tolist()]
        margin = len(str(element.first_channel + depth - 1)) + 3
        needed = margin + columns * sum(sizes) + max(map(len, sums))
        gap = min((width - needed) // (len(factors) - 1), _SIGN)
        if gap < 2:
            return []
        page, where = self._page(depth, fitting, "channel", element.first_channel, styles)
        titles = Text(" " * margin)
        for factor, size in zip(factors, sizes, strict=True):
            before = gap if factor.sign else 0
            titles.append(factor.title.rjust(size * columns + before), factor.style)
        lines = [titles]
        for block, channel in enumerate(page):
            for row in range(rows):
                middle = row == (rows - 1) // 2
                label = f"c={element.first_channel + channel}" if middle else ""
                line = Text.assemble((label.ljust(margin), styles.dim))
                for factor, each, size in zip(factors, texts, sizes, strict=True):
                    if factor.sign:
                        sign = factor.sign if middle else ""
                        line.append(f" {sign}".center(gap), styles.dim)
                    line += _cells(each[row, :, block], size, factor, styles)
                if middle:
                    line.append(sums[block], styles.good)
                lines.append(line)
            lines.append(Text())
        lines[-1] = where
        return lines if len(lines) <= height and where else lines[:-1]

    def _strips(self, element: Element, width: int, height: int, styles: Styles) -> list[Text]:
        """Draws the products in a row, with their factors above them."""
        factors, count = _factors(element, styles), element.products.size
        margin = max(len(factor.title) for factor in factors) + 2
        peak = max(np.abs(element.products).max(), count)
        size = max(len(f"{peak:.0f}") + 2, 5) if element.products.dtype.kind == "i" else 10
        across = max((width - margin) // size, 1)
        bands = max((height + 1) // (len(factors) + 2), 1)
        page, where = self._page(count, across * bands, "product", 0, styles)
        lines = []
        for start in page[::across]:
            numbers = np.arange(start, min(start + across, count))
            part = np.unravel_index(numbers, element.products.shape)
            lines.append(Text(" " * margin + "".join(f"{n:{size}}" for n in numbers), styles.dim))
            for factor in factors:
                title = Text.assemble(
                    (f"{factor.sign:2}", styles.dim), (factor.title.ljust(margin - 2), factor.style)
                )
                lines.append(title + _cells(_texts(factor, part, element), size, factor, styles))
            lines.append(Text())
        lines[-1] = where
        return lines[: None if where else -1][: max(height, 0)]

    def _steps(self, element: Element, width: int, styles: Styles) -> list[Text]:
        steps = element.steps
        names, formulas = max(len(s.name) for s in steps), max(len(s.formula) for s in steps)
        values = max(len(format_exactly(step.value)) for step in steps)
        lines = []
        for step in steps:
            aside = step.is_aside
            line = Text.assemble(
                (f"{step.name:>{names}}  ", styles.dim if aside else styles.attribute),
                (f"{step.formula:{formulas}}", styles.dim if aside else ""),
                (" = ", styles.dim),
                (f"{format_exactly(step.value):>{values}}", styles.dim if aside else styles.title),
            )
            remark = Text(f"  {step.remark}", styles.warning if step.alarming else styles.dim)
            lines.append(line + remark if step.alarming or len(line + remark) <= width else line)
        return lines

    def _verdict(self, element: Element, styles: Styles) -> Text:
        return Text(
            explaining.element_verdict(element), styles.good if element.agrees else styles.bad
        )
