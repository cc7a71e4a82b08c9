"""A page whose body ends in a list with a cursor."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable, Iterable
from typing import TypeVar

from rich.text import Text
from textual import events

from onetui.tui.keys import Keys
from onetui.tui.style import styles_of
from onetui.tui.widgets.key_bar import KeyBar
from onetui.tui.widgets.lines import spread
from onetui.tui.widgets.page import Page, Part

T = TypeVar("T")
_MARGIN = 2  # rows that stay visible beyond the cursor


class ListPage(Page[T]):
    """It keeps the cursor, scrolls, and answers the mouse. A subclass draws the rest."""

    def __init__(self) -> None:
        super().__init__()
        self.index = 0
        # By line of the body, what a click does. It is given the column.
        self.clicks: dict[int, Callable[[int], None]] = {}
        self._top = 0

    def row_count(self) -> int:
        raise NotImplementedError

    def draw_heading(self, width: int, height: int) -> list[Text]:
        raise NotImplementedError

    def draw_body(self, width: int, height: int) -> list[Text]:
        raise NotImplementedError

    def compose(self) -> Iterable[Part | KeyBar]:
        yield from (Part("heading", self.draw_heading), Part("body", self._body), self.key_bar)

    def _body(self, width: int, height: int) -> list[Text]:
        self.clicks = {}
        return self.draw_body(width, height)

    def move_to(self, index: int) -> None:
        self.index = max(0, min(index, self.row_count() - 1))

    def move(self, rows: int) -> None:
        self.move_to(self.index + rows)

    def on_click(self, event: events.Click) -> None:
        if clicked := self.clicks.get(event.screen_y - 1):
            self.attempt(lambda: clicked(event.screen_x - 1))
            if event.chain == 2:
                self.press("enter")

    def list_lines(
        self, line: Callable[[int], Text], y: int, width: int, height: int
    ) -> list[Text]:
        """Draws the rows around the cursor, from line `y` of the body. `line` draws one row."""
        count, height = self.row_count(), max(height, 1)
        margin = min(_MARGIN, (height - 1) // 2)
        self._top = min(max(self._top, self.index + margin + 1 - height), self.index - margin)
        self._top = max(0, min(self._top, count - height))
        lines: list[Text] = []
        for index in range(self._top, min(self._top + height, count)):
            self.clicks[y + len(lines)] = functools.partial(self._click_row, index)
            lines.append(spread(line(index), Text(), width))
            if index == self.index:
                lines[-1].stylize(styles_of(self.app).cursor)
        return lines + [Text()] * (height - len(lines))

    def _click_row(self, index: int, column: int) -> None:
        self.move_to(index)


def add_list_keys(keys: Keys, group: str) -> None:
    for names, title, rows in (
        ("down j", "Down", +1),
        ("up k", "Up", -1),
        ("pagedown", "Down ten", +10),
        ("pageup", "Up ten", -10),
        ("g home", "To the start", -sys.maxsize),
        ("G end", "To the end", +sys.maxsize),
    ):
        keys(group, names, title)(functools.partial(ListPage.move, rows=rows))
