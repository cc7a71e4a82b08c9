"""Sets breakpoints by their text, with the syntax in view, and clears them."""

from __future__ import annotations

from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.widgets import Input, OptionList, Static

from onetui.debug.breakpoints import SYNTAX, Breakpoint
from onetui.ir import Error
from onetui.ir.text.literals import printable
from onetui.tui.debug.debugger import Debugger
from onetui.tui.style import styles_of
from onetui.tui.widgets.dialogs import Dialog


class BreakpointEditor(Dialog[str]):
    """It closes with the text of the breakpoint that was added, if one was."""

    AROUND_LIST = 7 + len(SYNTAX)
    BINDINGS: ClassVar[list[BindingType]] = [Binding("down", "move(1)"), Binding("up", "move(-1)")]

    def __init__(self, debugger: Debugger) -> None:
        super().__init__("Break on")
        self._debugger = debugger
        self._problem, self._list = Static(), OptionList(compact=True)
        self._list.can_focus = False

    @property
    def _points(self) -> tuple[Breakpoint, ...]:
        return self._debugger.state.session.breakpoints

    def compose(self) -> ComposeResult:
        styles = styles_of(self.app)
        syntax = [
            Text.assemble((f"{k:15}", styles.key), (v, styles.dim)) for k, v in SYNTAX.items()
        ]
        syntax.append(Text("Several in a row must all hold: op:add outside:0..6", styles.dim))
        parts = Input(placeholder="type a condition", compact=True), self._problem
        body = Vertical(*parts, Static(Text("\n").join(syntax)), self._list)
        yield self.framed(body, "Enter sets · ↓ Enter clears one · Esc closes")

    def on_mount(self) -> None:
        self._list_points()

    def _list_points(self) -> None:
        bad = styles_of(self.app).bad
        self._list.set_options(
            [Text.assemble(("● ", bad), printable(p.text)) for p in self._points]
        )
        self._list.display, self._list.highlighted = bool(self._points), None

    def action_move(self, rows: int) -> None:
        if self._points:
            now = self._list.highlighted
            wanted = min(rows, 0) if now is None else now + rows
            self._list.highlighted = wanted % len(self._points)

    def on_input_changed(self) -> None:
        self._list.highlighted = None
        self._problem.update()

    def on_input_submitted(self, event: Input.Submitted) -> None:
        if self._list.highlighted is not None:
            self._list.action_select()
        elif text := event.value.strip():
            try:
                self._debugger.break_on(text)
            except Error as error:
                self._problem.update(Text(printable(str(error)), styles_of(self.app).bad))
            else:
                self.dismiss(text)

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self._debugger.toggle(self._points[event.option_index])
        self._list_points()
