"""An editor for a lesson's exercise. Unlike $EDITOR, it leaves the lesson's panel in view."""

from __future__ import annotations

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.widgets import TextArea
from textual.widgets.text_area import Document, Selection

from onetui.tui.widgets.dialogs import Dialog


class CodeEditor(Dialog[str]):
    """Returns the edited source. It opens with the text `select` selected, if that is there."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("ctrl+s", "apply")]

    def __init__(self, name: str, source: str, select: str) -> None:
        super().__init__(name)
        self._area = TextArea(source, show_line_numbers=True, compact=True)
        if select and (start := source.find(select)) >= 0:
            locate = Document(source).get_location_from_index
            self._area.selection = Selection(locate(start), locate(start + len(select)))

    def compose(self) -> ComposeResult:
        yield self.framed(Vertical(self._area), "Ctrl+S applies · Esc cancels")

    def action_apply(self) -> None:
        self.dismiss(self._area.text)
