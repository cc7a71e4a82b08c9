"""Lays the comparison out and answers its keys. It closes with the tensor to go to, if any."""

from __future__ import annotations

from typing import ClassVar

from rich.text import Text

from onetui import wording
from onetui.compare.result import Comparison
from onetui.compare.summary import summarize
from onetui.compare.table import PairTable
from onetui.ir import Value
from onetui.ir.text.literals import printable
from onetui.runtime.arithmetic import REFERENCE
from onetui.tui.compare import rows
from onetui.tui.compare.plot import Plot
from onetui.tui.explorer.state import ExplorerState
from onetui.tui.keys import Keys
from onetui.tui.style import VERDICT_SIGNS, Styles, styles_of
from onetui.tui.widgets.clipboard import copy
from onetui.tui.widgets.dialogs import TextDialog
from onetui.tui.widgets.help import Sections
from onetui.tui.widgets.lines import spread
from onetui.tui.widgets.list_page import ListPage, add_list_keys
from onetui.tui.widgets.page import add_common_keys

_HINTS = (
    ("Enter", "show in the IR"), ("D", "first fault"), ("Tab", "list"), ("Esc", "back"),
    ("x", "full names"), ("n N", "next fault"), ("↑ ↓", "move"), ("q", "quit"),
)  # fmt: skip
_GROUP = "Comparison"

COMPARE_KEYS = _key = Keys()


class ComparePage(ListPage[Value | None]):
    KEYS = COMPARE_KEYS
    TERMS: ClassVar[Sections] = {
        "Columns": [
            ("max error", "largest, in real values"),
            ("LSB", "max error ÷ the scale"),
            ("SQNR dB", "+20 is a tenth the error"),
            ("inherited", "SQNR from its inputs only"),
            ("added", "SQNR on the same inputs"),
            ("= ≈", "op adds nothing, rounding"),
            ("≠ ?", "a fault, unchecked"),
        ]
    }

    def __init__(self, state: ExplorerState, start: Value | None = None) -> None:
        super().__init__()
        self.state = state
        self._chosen = start
        self.key_bar.hints = _HINTS
        self._found: Comparison | None = None
        self._lists: dict[str, list[rows.Entry]] = {}
        self._tables: dict[int, PairTable] = {}  # by width
        self._list = "Pairs"
        self._early_keys: list[str] = []  # pressed before there was a result

    def on_mount(self) -> None:
        if found := self.state.session.comparer.result:
            self._arrived(found)
        else:
            self.jobs.start("comparing", self.state.session.comparer, self._arrived)

    def _arrived(self, found: Comparison) -> None:
        self._found, self._lists = found, rows.lists(found)
        if self._chosen and self._chosen.id in found.by_id:
            self._go_to(self._chosen)
        elif found.first_value:
            self._go_to(found.first_value)
        while self._early_keys and self.is_active:
            self.press(self._early_keys.pop(0))
        self.redraw()

    # Keys and the mouse

    @property
    def _rows(self) -> list[rows.Entry]:
        return self._lists.get(self._list, [])

    @property
    def _row(self) -> rows.Entry:
        return self._rows[self.index] if self._rows else rows.Entry("")

    def press(self, key: str) -> bool:
        if self._found is None and key not in ("escape", "d", "q", "?"):
            self._early_keys.append(key)
            return True
        return super().press(key)

    def next_list(self, direction: int) -> None:
        names = list(self._lists)
        self._show(names[(names.index(self._list) + direction) % len(names)])

    def first_fault(self) -> None:
        if self._found and self._found.first_value:
            self._go_to(self._found.first_value)
        else:
            self.say("No tensor of A diverges.")

    def show_in_ir(self) -> None:
        if self._row.value:
            self.dismiss(self._row.value)
        else:
            self.say("The IR shows A, and this is not a tensor of A.")

    def explain(self) -> None:
        tensors = self._row.tensors
        closing, notes = summarize(self._found) if self._found else ("", [])

        def draw(width: int, styles: Styles) -> list[Text]:
            names = (
                Text.assemble((f"{side} ", styles.dim), (f"{v} ", styles.value), printable(v.name))
                for side, v in tensors
            )
            return [*map(Text, map(printable, (closing, *notes))), Text(), *names]

        self.app.push_screen(TextDialog("Findings, and this row's full names", draw))

    def copy_name(self) -> None:
        for _, value in self._row.tensors[:1]:
            copy(self, "the name", value.label)

    def row_count(self) -> int:
        return len(self._rows)

    def move_to(self, index: int) -> None:
        super().move_to(index)
        self._chosen = self._row.value or self._chosen

    def _show(self, name: str) -> None:
        """Shows a list, with the cursor on the last selected tensor if the list has it."""
        self._list = name
        value = self._chosen
        self.index = next((i for i, r in enumerate(self._rows) if value and r.value is value), 0)

    def _go_to(self, value: Value) -> None:
        for name, listed in self._lists.items():
            for index, row in enumerate(listed):
                if row.value and row.value.id == value.id:
                    self._list = name
                    self.move_to(index)
                    return

    def next_fault(self, direction: int) -> None:
        count = len(self._rows)
        order = ((self.index + direction * distance) % count for distance in range(1, count + 1))
        if (found := next((index for index in order if self._rows[index].bad), None)) is None:
            self.say("This list has no fault.")
        else:
            self.move_to(found)

    # Drawing

    def draw_heading(self, width: int, height: int) -> list[Text]:
        styles, loaded, found = styles_of(self.app), self.state.session.loaded, self._found
        names = loaded.settings.model.name, loaded.baseline.name if loaded.baseline else ""
        if found and not found.b.recorded:
            names = found.a.name, found.b.name
        a, b = ((wording.shortened(name, width // 3 - 3), styles.title) for name in names)
        source = f"{len(found.inputs)} files" if found and len(found.inputs) > 1 else ""
        source = wording.shortened(source or (found.inputs[0] if found else "…"), width // 6)
        left = Text.assemble(("A ", styles.dim), a, ("  B ", styles.dim), b)
        if loaded.settings.arithmetic is not REFERENCE:
            left.append(f"  {loaded.settings.arithmetic} arithmetic", styles.attribute)
        return [spread(left, Text.assemble(("input: ", styles.dim), source), width)]

    def draw_body(self, width: int, height: int) -> list[Text]:
        styles, found = styles_of(self.app), self._found
        if found is None:
            return self.waiting("Comparing")
        gap = [Text()] if height > 30 else []
        lines = [*gap, *self._summary(found, width, max(height // 5, 1), styles), *gap]
        if height >= 18 and any(pair.total.differing for pair in found.pairs):
            plot, first = Plot(found.pairs, width), len(lines)

            def on_plot(x: int) -> None:
                if pair := plot.pair_at(x):
                    self._go_to(pair.a)

            lines += plot.lines(width, height // 3 | 1, self._row.pair, styles)
            self.clicks |= dict.fromkeys(range(first, len(lines)), on_plot)
        lines += gap
        lines.append(self._tabs(len(lines), width, styles))
        about = rows.detail(self._row, found, width, styles)
        if len(about) == 1:
            about = [*about[0].wrap(self.app.console, width), Text()][:2]
        lines += self._listed(found, len(lines), width, height - len(lines) - 2 - len(gap), styles)
        if gap:
            lines.append(Text("─" * width, styles.dim))
        return [*lines, *about]

    def _summary(self, found: Comparison, width: int, height: int, styles: Styles) -> list[Text]:
        """Returns the closing sentence, and as many whole notes as fit."""
        outcome, (closing, notes) = found.verdict.outcome, summarize(found, width - rows.SIGN_WIDTH)
        verdict = Text(f"{VERDICT_SIGNS[outcome]} {printable(closing)}", styles.verdict(outcome))
        lines = list(verdict.wrap(self.app.console, width))
        for shown in range(len(notes), -1, -1):
            text = Text(printable(" ".join(notes[:shown])), styles.text)
            if left := len(notes) - shown:
                text += Text.assemble(
                    " " if shown else "", ("x", styles.key), (f" shows {left} more.", styles.dim)
                )
            wrapped = list(text.wrap(self.app.console, width)) if text else []
            if len(lines) + len(wrapped) <= height:
                return lines + wrapped
        return lines[:height]

    def _tabs(self, y: int, width: int, styles: Styles) -> Text:
        line, ends = Text(), {}
        for name, listed in self._lists.items():
            label = f"{name} {len(listed)}"
            here = name == self._list
            line.append(f"[{label}]" if here else f" {label} ", styles.key if here else styles.dim)
            ends[name] = len(line.append(" "))
        self.clicks[y] = lambda x: self._show(next((n for n in ends if x < ends[n]), self._list))
        return line.append("─" * (width - len(line)), styles.dim)

    def _listed(
        self, found: Comparison, y: int, width: int, height: int, styles: Styles
    ) -> list[Text]:
        if width not in self._tables:
            self._tables[width] = PairTable(found, width - rows.SIGN_WIDTH)
        table = self._tables[width]

        def line(index: int) -> Text:
            return rows.line(self._rows[index], table, width, styles)

        heading = rows.heading(self._row, table, styles) if self._rows else Text("  none")
        return [heading, *self.list_lines(line, y + 1, width, height - 1)]


_key(_GROUP, "enter", "Show the tensor in the IR")(ComparePage.show_in_ir)
_key(_GROUP, "x", "All findings, full names")(ComparePage.explain)
_key(_GROUP, "y", "Copy the tensor's name")(ComparePage.copy_name)
_key(_GROUP, "D", "First fault")(ComparePage.first_fault)
_key(_GROUP, "n", "Next fault")(lambda page: page.next_fault(+1))
_key(_GROUP, "N", "Previous fault")(lambda page: page.next_fault(-1))
_key(_GROUP, "tab", "Pairs, unpaired, changes")(lambda page: page.next_list(+1))
_key(_GROUP, "shift+tab", "Previous list")(lambda page: page.next_list(-1))
_key(_GROUP, "escape d", "Back to the IR")(lambda page: page.dismiss(None))
add_list_keys(_key, _GROUP)
add_common_keys(_key, _GROUP)
