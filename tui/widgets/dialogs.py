"""Small screens over the main one: a question, a choice by search, and a page to read."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Generic, TypeVar

from rich.text import Text
from textual.app import ComposeResult
from textual.await_complete import AwaitComplete
from textual.binding import Binding, BindingType
from textual.containers import Vertical, VerticalScroll
from textual.screen import ModalScreen, Screen
from textual.widget import Widget
from textual.widgets import Input, OptionList, Static

from onetui.formats.files import typed_path
from onetui.ir.text.literals import printable
from onetui.tui.style import Styles, styles_of

if TYPE_CHECKING:
    from onetui.tui.widgets.action_screen import ActionScreen

T = TypeVar("T")


class Closable(Screen[T]):
    def dismiss(self, result: T | None = None) -> AwaitComplete:
        """Closes only once, even on a double click: Textual closes whichever screen is on top."""
        return super().dismiss(result) if self.is_active else AwaitComplete()


class Dialog(Closable[T | None], ModalScreen[T | None]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "dismiss(None)")]
    AROUND_LIST: ClassVar[int] = 4  # rows, the frame's included

    def __init__(self, heading: str) -> None:
        super().__init__()
        self.heading = heading

    def on_resize(self) -> None:
        """A list that the frame cuts off would scroll its cursor out of sight."""
        panels = sum(child.outer_size.height for child in self.children if child.styles.is_split)
        for each in self.query(OptionList):
            each.styles.max_height = max(1, min(18, self.size.height - panels - self.AROUND_LIST))

    def framed(self, widget: Widget, hint: str) -> Widget:
        widget.border_title, widget.border_subtitle = Text(printable(self.heading)), Text(hint)
        return widget.add_class("dialog")


class Question(Dialog[str]):
    def __init__(self, heading: str, answer: str = "", example: str = "") -> None:
        super().__init__(heading)
        self._input = Input(answer, example, compact=True)

    def compose(self) -> ComposeResult:
        yield self.framed(Vertical(self._input), "Enter accepts · Esc cancels")

    def on_input_submitted(self, event: Input.Submitted) -> None:
        self.dismiss(event.value.strip() or None)


def ask(
    owner: ActionScreen[Any],
    heading: str,
    then: Callable[[str], object],
    answer: str = "",
    example: str = "",
) -> None:
    def answered(text: str | None) -> None:
        if text:
            owner.attempt(lambda: then(text))

    owner.app.push_screen(Question(heading, answer, example), answered)


def ask_where(
    owner: ActionScreen[Any], heading: str, suggestion: str, then: Callable[[Path], object]
) -> None:
    """Asks for a file to write, and asks again before one is replaced."""

    def named(text: str) -> None:
        path = typed_path(text)
        if os.path.lexists(path):
            choices = [("Keep it", False), ("Replace it", True)]
            choose(owner, f"{path} exists", choices, lambda replace: replace and then(path))
        else:
            then(path)

    ask(owner, heading, named, suggestion)


class Choice(Dialog[T], Generic[T]):
    """Typing narrows the list to the entries that contain every word."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("down", "move(1)"), Binding("up", "move(-1)")]

    def __init__(
        self, heading: str, choices: Sequence[tuple[str | Text, T]], start: int = 0
    ) -> None:
        super().__init__(heading)
        self._start = start
        self._choices = [(Text(printable(t)) if isinstance(t, str) else t, c) for t, c in choices]
        self._matching = self._choices
        self._list = OptionList(compact=True)
        self._list.can_focus = False

    def compose(self) -> ComposeResult:
        search = Input(placeholder="type to search", compact=True)
        yield self.framed(Vertical(search, self._list), "↑ ↓ Enter · Esc cancels")

    def on_mount(self) -> None:
        self._narrow("")

    def on_input_changed(self, event: Input.Changed) -> None:
        self._narrow(event.value)

    def _narrow(self, query: str) -> None:
        words = query.casefold().split()
        self._matching = [
            c for c in self._choices if all(w in c[0].plain.casefold() for w in words)
        ]
        self._list.set_options([label for label, _ in self._matching])
        self._list.highlighted = (0 if words else self._start) if self._matching else None

    def action_move(self, rows: int) -> None:
        if self._list.highlighted is not None:
            self._list.highlighted = (self._list.highlighted + rows) % len(self._matching)

    def on_input_submitted(self) -> None:
        self._list.action_select()

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self.dismiss(self._matching[event.option_index][1])


def choose(
    owner: ActionScreen[Any],
    heading: str,
    choices: Sequence[tuple[str | Text, T]],
    then: Callable[[T], object],
) -> None:
    """Lets the user pick one of the choices. A single choice is taken without asking."""

    def chosen(choice: T | None) -> None:
        if choice is not None:
            owner.attempt(lambda: then(choice))

    if len(choices) == 1:
        then(choices[0][1])
    else:
        owner.app.push_screen(Choice(heading, choices), chosen)


class TextDialog(Dialog[None]):
    """A scrollable page of text. `draw` returns its lines for a given width."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("question_mark,enter", "dismiss(None)"),
        Binding("q", "app.quit"),
        Binding("j", "scroll(1)"),
        Binding("k", "scroll(-1)"),
    ]

    def __init__(self, heading: str, draw: Callable[[int, Styles], Sequence[Text]]) -> None:
        super().__init__(heading)
        self._draw, self._page = draw, Static()

    def compose(self) -> ComposeResult:
        yield self.framed(VerticalScroll(self._page), "↑ ↓ scroll · Esc closes")

    def on_resize(self) -> None:
        width = min(self.size.width, 124) - 4
        self._page.update(Text("\n").join(self._draw(width, styles_of(self.app))))

    def action_scroll(self, rows: int) -> None:
        self.query_one(VerticalScroll).scroll_relative(y=rows, animate=False)
