"""Lays the comparison out and answers its keys. It closes with the tensor to go to, if any."""

from __future__ import annotations

import sys
from collections.abc import Callable

from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.screen import Screen

from onetui import wording
from onetui.ir import Error, Value
from onetui.ir.text.literals import printable
from onetui.runtime.comparison.result import Comparison
from onetui.tui.comparison import rows
from onetui.tui.comparison.plot import Plot
from onetui.tui.dialogs import Reader
from onetui.tui.jobs import Jobs
from onetui.tui.lines import Lines, flowed, spread
from onetui.tui.style import VERDICT_SIGNS, Styles, styles_of
from onetui.workbench import Workbench

_HINTS = (
    ("Enter", "show in the IR"), ("D", "first fault"), ("Tab", "list"), ("Esc", "back"),
    ("n N", "next fault"), ("↑ ↓", "move"), ("q", "quit"),
)  # fmt: skip
_HELP = (
    ("Enter", "Show this tensor in the IR, where d comes back here"),
    ("D n N", "The first, next and previous fault"),
    ("Tab", "Pairs, unpaired tensors, changes to the graph"),
    ("↑ ↓ ← →", "Move; also j k g G PgUp PgDn, and the mouse"),
    ("Esc d", "Back to the IR"),
    ("", ""),
    ("max error", "The largest difference, in real values"),
    ("steps", "The same in quantization steps"),
    ("SNR dB", "Signal over error. Each 20 dB is ten times less error"),
    ("inherited", "The SNR if only the op's inputs differed"),
    ("added", "The SNR when both ops read the same inputs"),
    ("= ≈ ≠ ?", "The op adds nothing, rounding, a fault; or is unchecked"),
)


def _help(width: int, styles: Styles) -> list[Text]:
    return [Text.assemble((f"{keys:11}", styles.key), meaning) for keys, meaning in _HELP]


class _Part(Lines):
    def __init__(self, id: str, draw: Callable[[int, int], list[Text]]) -> None:
        super().__init__()
        self.id, self._draw = id, draw

    def draw(self, width: int, height: int) -> list[Text]:
        return self._draw(width, height)


class ComparisonScreen(Screen[Value | None], inherit_bindings=False):
    ALLOW_SELECT = False
    DEFAULT_CSS = """
    ComparisonScreen > _Part { padding: 0 1; }
    ComparisonScreen > #title, ComparisonScreen > #keys { height: 1; background: $panel; }
    ComparisonScreen > #body { height: 1fr; }
    """

    def __init__(self, bench: Workbench, start: Value | None = None) -> None:
        super().__init__()
        self.bench, self._chosen = bench, start
        self.jobs = Jobs(self, self._failed)
        self._found: Comparison | None = None
        self._lists: dict[str, list[rows.Row]] = {}
        self._list, self._index, self._top = "Pairs", 0, 0
        self._message = self._failure = ""
        self._waiting: list[str] = []  # keys pressed before there was a result
        self._clicks: dict[int, Callable[[int], None]] = {}  # by line of the body

    def compose(self) -> ComposeResult:
        yield from map(_Part, ("title", "body", "keys"), (self._title, self._body, self._keys))

    def on_mount(self) -> None:
        if found := self.bench.comparer.result:
            self._arrived(found)
        else:
            self.jobs.start("comparing", self.bench.comparer, self._arrived)

    def on_unmount(self) -> None:
        self.jobs.stop()

    def _arrived(self, found: Comparison) -> None:
        self._found, self._lists = found, rows.lists(found)
        if self._chosen and self._chosen.id in found.by_id:
            self._go_to(self._chosen)
        elif found.first_value:
            self._go_to(found.first_value)
        while self._waiting and self.is_active:
            self._press(self._waiting.pop(0))
        self._redraw()

    def _failed(self, error: Exception) -> None:
        self._failure = str(error) if isinstance(error, Error) else repr(error)
        self._redraw()

    def _redraw(self) -> None:
        for part in self.query(_Part):
            part.redraw()

    # Keys and the mouse

    @property
    def _rows(self) -> list[rows.Row]:
        return self._lists.get(self._list, [])

    @property
    def _row(self) -> rows.Row:
        return self._rows[self._index] if self._rows else rows.Row("")

    def on_key(self, event: events.Key) -> None:
        event.stop()
        self._press((event.character if event.is_printable else event.key) or "")
        self._redraw()

    def _press(self, key: str) -> None:
        page, far, self._message = self.size.height // 3, sys.maxsize, ""
        moves = {
            "down": 1, "j": 1, "right": 1, "l": 1, "up": -1, "k": -1, "left": -1, "h": -1,
            "pagedown": page, "pageup": -page, "G": far, "end": far, "g": -far, "home": -far,
        }  # fmt: skip
        if key in ("escape", "d"):
            self.dismiss(None)
        elif key == "q":
            self.app.exit()
        elif key == "?":
            self.app.push_screen(Reader("Comparison", _help))
        elif self._found is None:
            self._waiting.append(key)
        elif key in moves:
            self._move(self._index + moves[key])
        elif key in ("tab", "shift+tab"):
            names = list(self._lists)
            self._show(names[(names.index(self._list) + (1 if key == "tab" else -1)) % len(names)])
        elif key in ("n", "N"):
            self._next_fault(1 if key == "n" else -1)
        elif key == "D" and self._found.first_value:
            self._go_to(self._found.first_value)
        elif key == "D":
            self._message = "No tensor of A diverges."
        elif key == "enter" and self._row.value:
            self.dismiss(self._row.value)
        elif key == "enter":
            self._message = "The IR shows A, and this is not a tensor of A."

    def _move(self, index: int) -> None:
        self._index = max(0, min(index, len(self._rows) - 1))
        self._chosen = self._row.value or self._chosen

    def _show(self, name: str) -> None:
        """On the tensor that the cursor was last put on, if that list has it."""
        self._list, value = name, self._chosen
        self._index = next((i for i, r in enumerate(self._rows) if value and r.value is value), 0)

    def _go_to(self, value: Value) -> None:
        for name, listed in self._lists.items():
            for index, row in enumerate(listed):
                if row.value and row.value.id == value.id:
                    self._list = name
                    self._move(index)
                    return

    def _next_fault(self, direction: int) -> None:
        count = len(self._rows)
        order = ((self._index + direction * distance) % count for distance in range(1, count + 1))
        if (found := next((index for index in order if self._rows[index].bad), None)) is None:
            self._message = "This list has no fault."
        else:
            self._move(found)

    def on_click(self, event: events.Click) -> None:
        if clicked := self._clicks.get(event.screen_y - 1):
            clicked(event.screen_x - 1)
            self._press("enter" if event.chain == 2 else "")
            self._redraw()

    def on_mouse_scroll_down(self) -> None:
        self._press("down")
        self._redraw()

    def on_mouse_scroll_up(self) -> None:
        self._press("up")
        self._redraw()

    # Drawing

    def _title(self, width: int, height: int) -> list[Text]:
        styles, subject, found = styles_of(self.app), self.bench.subject, self._found
        names = subject.settings.model.name, subject.counterpart.name if subject.counterpart else ""
        if found and not found.b.recorded:
            names = found.a.name, found.b.name
        a, b = ((wording.shortened(name, width // 3 - 3), styles.title) for name in names)
        fed = f"{len(found.inputs)} files" if found and len(found.inputs) > 1 else ""
        fed = wording.shortened(fed or (found.inputs[0] if found else "…"), width // 6)
        left = Text.assemble(("A ", styles.dim), a, ("  B ", styles.dim), b)
        if subject.settings.arithmetic != "reference":
            left.append(f"  {subject.settings.arithmetic} arithmetic", styles.attribute)
        return [spread(left, Text.assemble(("input: ", styles.dim), fed), width)]

    def _keys(self, width: int, height: int) -> list[Text]:
        styles = styles_of(self.app)
        right = Text.assemble(("?", styles.key), (" help", styles.dim))
        hints = (Text.assemble((key, styles.key), (f" {what}", styles.dim)) for key, what in _HINTS)
        left = Text(self._message, styles.warning) or flowed(hints, width - right.cell_len - 2)[0]
        return [spread(left, right, width)]

    def _body(self, width: int, height: int) -> list[Text]:
        styles, found, self._clicks = styles_of(self.app), self._found, {}
        if found is None:
            text = Text(printable(self._failure), styles.bad) or Text("Comparing…", styles.warning)
            return [Text(), *text.wrap(self.app.console, width)]
        gap, outcome = [Text()] * (height > 30), found.verdict.outcome
        sentence = printable(found.sentence(lambda name: wording.shortened(name, width // 3)))
        verdict = Text(f"{VERDICT_SIGNS[outcome]} {sentence}", styles.verdict(outcome))
        lines = [*gap, *list(verdict.wrap(self.app.console, width))[: max(height // 5, 1)], *gap]
        if height >= 18 and any(pair.total.differing for pair in found.pairs):
            plot, first = Plot(found.pairs, width), len(lines)

            def on_plot(x: int) -> None:
                if pair := plot.pair_at(x):
                    self._go_to(pair.a)

            lines += plot.lines(width, height // 3 | 1, self._row.pair, styles)
            self._clicks |= dict.fromkeys(range(first, len(lines)), on_plot)
        lines += gap
        lines.append(self._tabs(len(lines), width, styles))
        about = rows.detail(self._row, found, width, styles)
        if len(about) == 1:
            about = [*about[0].wrap(self.app.console, width), Text()][:2]
        lines += self._listed(len(lines), width, height - len(lines) - 2 - len(gap), styles)
        return [*lines, *[Text("─" * width, styles.dim)] * len(gap), *about]

    def _tabs(self, y: int, width: int, styles: Styles) -> Text:
        line, ends = Text(), {}
        for name, listed in self._lists.items():
            label = f"{name} {len(listed)}"
            here = name == self._list
            line.append(f"[{label}]" if here else f" {label} ", styles.key if here else styles.dim)
            ends[name] = len(line.append(" "))
        self._clicks[y] = lambda x: self._show(next((n for n in ends if x < ends[n]), self._list))
        return line.append("─" * (width - len(line)), styles.dim)

    def _listed(self, y: int, width: int, height: int, styles: Styles) -> list[Text]:
        room = max(height - 1, 1)
        margin = min(2, (room - 1) // 2)
        self._top = min(max(self._top, self._index + margin + 1 - room), self._index - margin)
        self._top = max(0, min(self._top, len(self._rows) - room))
        lines = [rows.heading(self._row, width, styles) if self._rows else Text("  none")]
        for index, row in enumerate(self._rows[self._top : self._top + room], self._top):
            self._clicks[y + len(lines)] = lambda _, index=index: self._move(index)  # type: ignore[misc]
            lines.append(spread(rows.line(row, width, styles), Text(), width))
            if index == self._index:
                lines[-1].stylize(styles.cursor)
        return lines + [Text()] * (height - len(lines))
