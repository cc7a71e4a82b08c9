"""Drawing a line of Rich text. A Text is never parsed, so nothing from a file becomes markup."""

from __future__ import annotations

import functools
from collections.abc import Iterable

from rich.console import Console
from rich.style import Style, StyleType
from rich.text import Span, Text
from textual.strip import Strip
from textual.widget import Widget


def to_strip(text: Text, widget: Widget, width: int) -> Strip:
    parts = text.plain, tuple(text.spans), text.style
    return _rendered(*parts, width, widget.visual_style.rich_style, widget.app.console)


@functools.lru_cache(512)  # most lines are the same from one frame to the next
def _rendered(
    plain: str, spans: tuple[Span, ...], style: StyleType, width: int, base: Style, console: Console
) -> Strip:
    line = Text(plain, spans=list(spans))
    line.truncate(width, overflow="ellipsis", pad=True)
    line.stylize_before(style)
    return Strip(line.render(console), width).apply_style(base)


def spread(left: Text, right: Text, width: int) -> Text:
    """Returns one line with `right` at its right edge. `left` is truncated if it must be."""
    line = left.copy()
    gap = " " if right else ""
    line.truncate(max(width - right.cell_len - len(gap), 0), overflow="ellipsis", pad=True)
    return Text.assemble(line, gap, right)


def flowed(pieces: Iterable[Text], width: int, gap: str = "  ") -> list[Text]:
    """Joins pieces into lines, with as many on each line as fit."""
    lines: list[Text] = []
    for piece in pieces:
        if lines and lines[-1].cell_len + len(gap) + piece.cell_len <= width:
            lines[-1] = Text.assemble(lines[-1], gap, piece)
        else:
            lines.append(piece)
    return lines


class Lines(Widget):
    """A widget that is a list of lines, made again when it is resized or told to."""

    def __init__(self) -> None:
        super().__init__()
        self._lines: list[Text] | None = None

    def draw(self, width: int, height: int) -> list[Text]:
        raise NotImplementedError

    def redraw(self) -> None:
        self._lines = None
        self.refresh()

    def on_resize(self) -> None:
        self.redraw()

    @property
    def lines(self) -> list[Text]:
        if self._lines is None:
            self._lines = self.draw(*self.size)
        return self._lines

    def render_line(self, y: int) -> Strip:
        return to_strip(self.lines[y] if y < len(self.lines) else Text(), self, self.size.width)
