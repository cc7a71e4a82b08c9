"""What the full-screen views share: keys that are declared once, and a bar of hints."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable
from typing import ClassVar, TypeVar

from rich.text import Text
from textual.strip import Strip

from onetui.ir.text.literals import printable
from onetui.tui.keys import Action, Keys
from onetui.tui.style import styles_of
from onetui.tui.widgets.action_screen import ActionScreen
from onetui.tui.widgets.dialogs import TextDialog
from onetui.tui.widgets.help import Sections, key_columns, key_sections
from onetui.tui.widgets.key_bar import KeyBar
from onetui.tui.widgets.lines import Lines

T = TypeVar("T")


def add_common_keys(keys: Keys, group: str) -> None:
    keys(group, "ctrl+p", "Every action by name")(Page.offer_actions)
    keys(group, "?", "Help")(Page.show_help)
    keys(group, "q", "Quit")(lambda page: page.app.exit())


class Part(Lines):
    """One line high, unless its id is `body`."""

    def __init__(self, id: str, draw: Callable[[int, int], list[Text]]) -> None:
        super().__init__()
        self.id, self._draw = id, draw
        self._rendered: dict[int, tuple[Text, Strip]] = {}

    def draw(self, width: int, height: int) -> list[Text]:
        return self._draw(width, height) if width and height else []

    def render_line(self, y: int) -> Strip:
        """An image's lines are slow to render, and stay the same while the cursor moves."""
        text, known = self.lines[y] if y < len(self.lines) else Text(), self._rendered.get(y)
        if not known or known[0] is not text or known[1].cell_length != self.size.width:
            known = self._rendered[y] = text, super().render_line(y)
        return known[1]


class Page(ActionScreen[T]):
    KEYS: ClassVar[Keys]
    TERMS: ClassVar[Sections] = {}  # what its help explains besides keys

    def __init__(self) -> None:
        super().__init__()
        self.key_bar = KeyBar()
        self.message = Text()  # in place of the hints, until the next key
        self._is_waiting = False
        self._failure = Text()  # of the last job that failed

    def offered(self) -> Iterable[Action]:
        return self.KEYS

    def on_mount(self) -> None:
        self.set_interval(0.1, self._show_progress)

    def on_mouse_scroll_down(self) -> None:
        self.press("down")

    def on_mouse_scroll_up(self) -> None:
        self.press("up")

    def attempt(self, change: Callable[[], object]) -> None:
        self.message = Text()
        super().attempt(change)
        self.redraw()

    def say(self, message: str, *, bad: bool = False) -> None:
        styles = styles_of(self.app)
        self.message = Text(printable(message), styles.bad if bad else styles.warning)
        self.redraw()

    def job_failed(self, error: Exception) -> None:
        super().job_failed(error)
        self._failure = self.message

    def waiting(self, doing: str) -> list[Text]:
        """Returns a body that stands in for a job's result: its progress, or why it failed."""
        if self._failure and self.jobs.idle:
            return [Text(), *self._failure.wrap(self.app.console, max(self.size.width - 2, 1))]
        self._is_waiting = True
        text = self.key_bar.busy or f"{doing}…"
        return [Text(), Text(text[0].upper() + text[1:], styles_of(self.app).dim)]

    def redraw(self) -> None:
        self._is_waiting = False
        self.key_bar.message = self.message
        for part in self.query(Lines):
            part.redraw()

    def show_help(self) -> None:
        sections = key_sections(self.KEYS) | self.TERMS
        self.app.push_screen(TextDialog("Keys", functools.partial(key_columns, sections)))

    def _show_progress(self) -> None:
        slow = self.jobs.slow
        busy = f"{self.jobs.doing(slow[0])}…" if slow else ""
        if busy != self.key_bar.busy:
            self.key_bar.busy = busy
            if self._is_waiting:
                self.redraw()
            self.key_bar.redraw()
