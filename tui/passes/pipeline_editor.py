"""The dialog in which passes are found, turned on and off, and put in order."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.widgets import Input, OptionList, Static

from onetui.ir.text.literals import printable
from onetui.passes.engine.rule import Pass
from onetui.tui.style import styles_of
from onetui.tui.widgets.dialogs import Dialog
from onetui.tui.widgets.lines import spread

_WIDTH = 72


class PipelineEditor(Dialog[list[Pass]]):
    AROUND_LIST = 7
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("down", "move(1)"),
        Binding("up", "move(-1)"),
        Binding("space", "switch", priority=True),
        Binding("ctrl+a", "switch_all", priority=True),
        Binding("shift+down,greater_than_sign", "reorder(1)", priority=True),
        Binding("shift+up,less_than_sign", "reorder(-1)", priority=True),
    ]

    def __init__(self, heading: str, known: Sequence[Pass], chosen: Sequence[Pass]) -> None:
        super().__init__(heading)
        self._on = set(chosen)
        self._order = [*chosen, *(pass_ for pass_ in known if pass_ not in self._on)]
        self._listed: list[Pass] = []
        self._counts: Mapping[Pass, int] = {}
        self._search = _Search(placeholder="type to search", compact=True)
        self._list = OptionList()
        self._list.can_focus, self._list.compact = False, True
        self._about = Static(classes="about")

    def compose(self) -> ComposeResult:
        hint = "Space on/off · ^A all · < > reorder · Enter runs · Esc cancels"
        yield self.framed(Vertical(self._search, self._list, self._about), hint)

    def on_mount(self) -> None:
        self._fill()

    def show_counts(self, counts: Mapping[Pass, int]) -> None:
        self._counts = counts
        if self.is_attached:
            self._fill(self._current)

    @property
    def _current(self) -> Pass | None:
        return None if self._list.highlighted is None else self._listed[self._list.highlighted]

    def _fill(self, current: Pass | None = None) -> None:
        words = self._search.value.casefold().split()
        self._listed = [p for p in self._order if all(w in p.name.casefold() for w in words)]
        self._list.set_options(map(self._row, self._listed))
        if self._listed:
            self._list.highlighted = self._listed.index(current) if current in self._listed else 0

    def _row(self, pass_: Pass) -> Text:
        styles, on, count = styles_of(self.app), pass_ in self._on, self._counts.get(pass_)
        left = Text(f"[{'x' if on else ' '}] {printable(pass_.name)}", "" if on else styles.dim)
        if pass_.is_lossy:
            left.append("  lossy", styles.warning)
        matches = ""
        if count is None:
            matches = "…"
        elif count:
            matches = "1 match" if count == 1 else f"{count} matches"
        return spread(left, Text(matches, styles.good), min(_WIDTH, self.app.size.width - 6))

    def on_option_list_option_highlighted(self) -> None:
        self._about.update(Text(printable(self._current.summary if self._current else "")))

    def on_option_list_option_selected(self) -> None:
        self.action_switch()

    def on_input_changed(self) -> None:
        self._fill()

    def on_input_submitted(self) -> None:
        self.dismiss([pass_ for pass_ in self._order if pass_ in self._on])

    def action_move(self, rows: int) -> None:
        if self._list.highlighted is not None:
            self._list.highlighted = (self._list.highlighted + rows) % len(self._listed)

    def action_switch(self) -> None:
        if current := self._current:
            self._on ^= {current}
            self._fill(current)

    def action_switch_all(self) -> None:
        """Turns all listed passes off if any of them is on. Otherwise it turns them all on."""
        listed = set(self._listed)
        self._on = self._on - listed if self._on & listed else self._on | listed
        self._fill(self._current)

    def action_reorder(self, rows: int) -> None:
        current = self._current
        if current and 0 <= (index := self._listed.index(current) + rows) < len(self._listed):
            place = self._order.index(self._listed[index])
            self._order.remove(current)
            self._order.insert(place, current)
            self._fill(current)


class _Search(Input):
    def check_consume_key(self, key: str, character: str | None) -> bool:
        """No pass has these in its name, so the dialog's keys get them."""
        return character not in (" ", "<", ">") and super().check_consume_key(key, character)
