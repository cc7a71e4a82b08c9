"""Drawing a line of Rich text. A Text is never parsed, so nothing from a file becomes markup."""

from __future__ import annotations

from collections.abc import Iterable

from rich.text import Text
from textual.strip import Strip
from textual.widget import Widget


def to_strip(text: Text, widget: Widget, width: int) -> Strip:
    line = text.copy()
    line.truncate(width, overflow="ellipsis", pad=True)
    line.stylize_before(line.style)
    return Strip(line.render(widget.app.console), width).apply_style(widget.rich_style)


def spread(left: Text, right: Text, width: int) -> Text:
    """One line with `right` at its right edge; `left` gives way."""
    line = left.copy()
    line.truncate(max(width - right.cell_len - bool(right), 0), overflow="ellipsis", pad=True)
    return Text.assemble(line, " " * bool(right), right)


def flowed(pieces: Iterable[Text], width: int, gap: str = "  ") -> list[Text]:
    """As many pieces to a line as fit."""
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
