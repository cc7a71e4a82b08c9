"""The time, MACs and memory of the displayed model. The page closes with an op to go to."""

from __future__ import annotations

import functools
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar

import numpy as np
from rich.text import Text

from onetui import wording
from onetui.ir import Error, Node
from onetui.ir.text.literals import printable
from onetui.passes.targets import MICRO
from onetui.profile import costs, tables
from onetui.profile.costs import Totals
from onetui.profile.tables import Table
from onetui.profile.timing import Profile, profile
from onetui.runtime.inputs import usable_inputs
from onetui.tui.explorer.state import ExplorerState
from onetui.tui.keys import Keys
from onetui.tui.profile.arena_view import ArenaView
from onetui.tui.style import Styles, styles_of
from onetui.tui.widgets import charts
from onetui.tui.widgets.dialogs import ask_where
from onetui.tui.widgets.help import Sections
from onetui.tui.widgets.lines import spread
from onetui.tui.widgets.list_page import ListPage, add_list_keys
from onetui.tui.widgets.page import add_common_keys

_TABS = ("ops", "op types", "passes", "arena plan", "TFLite Micro")
_MICRO_TAB = _TABS[-1]
_ORDERS = {"ops": costs.ORDERS, "op types": tuple(costs.COLUMNS)}  # other tabs are not sorted
_GROUP = "Profile"

PROFILE_KEYS = Keys()


class ProfilePage(ListPage[Node | None]):
    KEYS = PROFILE_KEYS
    TERMS: ClassVar[Sections] = {
        "Columns": [
            ("ms", "shortest of many runs here"),
            ("MACs", "multiply-accumulates"),
            ("params", "numbers in its weights"),
            ("result", "bytes that it writes"),
            ("live", "activations alive as it runs"),
            ("kernel", "none: folded, or a view"),
        ],
        "TFLite Micro": [
            ("head", "activations and scratch"),
            ("tail", "op state and variables"),
            ("▲", "the peak, and what is live then"),
            ("sizes", "portable kernels, 64-bit host"),
        ],
    }

    def __init__(self, state: ExplorerState) -> None:
        super().__init__()
        self.state = state
        self.graph = state.session.module.main
        self.found: Profile | None = None
        self.micro: ArenaView | None = None
        self.tab, self.order = _TABS[0], costs.ORDERS[0]
        self._stages: list[Totals] | None = None
        self._tables: dict[tuple[str, str], Table] = {}
        self._widths: dict[tuple[str, str, int], list[int]] = {}
        self.key_bar.hints = (
            ("Esc", "back"), ("Tab", "table"), ("s", "sort"), ("Enter", "show in the IR"),
            ("w", "export"), ("↑ ↓", "move"),
        )  # fmt: skip

    def on_mount(self) -> None:
        def show(found: Profile) -> None:
            self.found = found
            self.redraw()

        session = self.state.session
        graph, arithmetic = self.graph, session.settings.arithmetic
        arrays = session.arrays_at(session.span.stop)

        def job(stop: threading.Event) -> Profile:
            return profile(graph, usable_inputs(graph, arrays), stop=stop, arithmetic=arithmetic)

        self.jobs.start("timing", job, show)
        if session.settings.context.target is MICRO:
            self.show(_MICRO_TAB)

    def show(self, tab: str) -> None:
        def arrived(stages: list[Totals]) -> None:
            self._stages = stages
            self.redraw()

        history, arrays = self.state.session.history, self.state.session.loaded.arrays
        self.tab, self.index = tab, 0
        if tab in _ORDERS and self.order not in _ORDERS[tab]:
            self.order = _ORDERS[tab][0]
        if tab == "passes" and self._stages is None and not self.jobs.is_running("timing passes"):
            if history is None:
                raise Error("The passes are still running.")
            totals = functools.partial(costs.totals_by_pass, history, arrays)
            self.jobs.start("timing passes", lambda stop: list(totals(stop=stop)), arrived)
        if tab == _MICRO_TAB and self.micro is None:
            self._plan_arena()

    def _plan_arena(self) -> None:
        def arrived(view: ArenaView) -> None:
            self.micro = view
            self.redraw()

        session = self.state.session
        module = session.module
        if session.history and session.span.stop == len(session.steps):
            module = session.history.module  # only the final model holds plan_arena's plan
        self.jobs.start("planning the arena", lambda stop: ArenaView(module), arrived)

    def row_count(self) -> int:
        return len(self.table.rows) if self.table else 0

    @property
    def table(self) -> Table | None:
        key = self.tab, self.order
        if key not in self._tables and (table := self._new_table()):
            self._tables[key] = table
        return self._tables.get(key)

    def _new_table(self) -> Table | None:
        """Returns None while the job that the table waits for is running."""
        if self.tab == _MICRO_TAB:
            return self.micro.table if self.micro else None
        if self.tab == "passes":
            return tables.of_passes(self._stages) if self._stages else None
        if self.found is None:
            return None
        if self.tab == "arena plan":
            return tables.of_arena(self.found, self.state.session.names)
        if self.tab == "ops":
            return tables.of_ops(self.found, self.order, self.state.session.names)
        return tables.of_types(self.found, self.order)

    @property
    def place(self) -> int | None:
        """The position in the graph of the op under the cursor."""
        places = self.table.places if self.table else ()
        return places[self.index] if places else None

    def draw_heading(self, width: int, _: int) -> list[Text]:
        styles, state = styles_of(self.app), self.state
        when = f" after rewrite {state.session.span.stop}" if state.session.span else " as loaded"
        name = wording.shortened(state.session.loaded.settings.model.name, width // 3)
        time = tables.totals(self.found)[0] if self.found else ""
        return [spread(Text.assemble((name, styles.title), when), Text(time), width)]

    def draw_body(self, width: int, height: int) -> list[Text]:
        styles, found = styles_of(self.app), self.found
        if self.tab == _MICRO_TAB and self.micro:
            lines = self.micro.draw(self.index, width, height * 2 // 3, styles)
        elif found:
            _, computation, memory = map(printable, tables.totals(found))
            lines = [Text(computation), Text(f"Live {memory}", styles.dim)]
            lines += self._memory(found, width, max(height // 6, 2), styles)
        else:
            return self.waiting("Timing")
        tabs = Text()
        for number, tab in enumerate(_TABS, 1):
            tabs.append(f"{number} {tab}", styles.tab if tab == self.tab else styles.dim)
            tabs.append("  ")
        order = Text(f"by {self.order}" if self.tab in _ORDERS else "", styles.dim)
        lines.append(spread(tabs, order, width))
        return lines + self._rows(len(lines), width, height - len(lines), styles)

    def _memory(self, found: Profile, width: int, height: int, styles: Styles) -> list[Text]:
        """A column that stands for several ops shows the most that is live in any."""
        live = np.array(found.activations.live)
        starts = np.arange(width) * len(live) // width
        bars = charts.bars(np.maximum.reduceat(live, starts) / max(live.max(), 1), height)
        lines = [Text(bar, styles.value) for bar in bars]
        axis = Text("─" * width, styles.dim)
        if (place := self.place) is not None:
            left, right = np.searchsorted(starts, [place, place + 1])
            left = min(left, right - 1)
            for line in lines:
                line.stylize(styles.warning, left, right)
            middle = (left + right - 1) // 2
            axis = Text.assemble(axis[:middle], ("▲", styles.warning), axis[middle + 1 :])
        return [*lines, axis]

    def _rows(self, y: int, width: int, height: int, styles: Styles) -> list[Text]:
        if (table := self.table) is None:
            return []
        if (key := (self.tab, self.order, width)) not in self._widths:
            self._widths[key] = table.widths(width)

        def line(cells: Sequence[str]) -> Text:
            return Text(table.line(cells, self._widths[key]))

        heading = line(table.headings)
        heading.stylize(styles.title)
        return [heading, *self.list_lines(lambda i: line(table.rows[i]), y + 1, width, height - 1)]


for _number, _tab in enumerate(_TABS, 1):
    PROFILE_KEYS(_GROUP, str(_number), _tab[0].upper() + _tab[1:])(
        functools.partial(ProfilePage.show, tab=_tab)
    )

add_list_keys(PROFILE_KEYS, _GROUP)


@PROFILE_KEYS(_GROUP, "tab", "Next table")
def next_table(page: ProfilePage) -> None:
    page.show(_TABS[(_TABS.index(page.tab) + 1) % len(_TABS)])


@PROFILE_KEYS(_GROUP, "s", "Sort by the next column")
def next_order(page: ProfilePage) -> None:
    if not (orders := _ORDERS.get(page.tab)):
        raise Error("This table has a fixed order.")
    page.order, page.index = orders[(orders.index(page.order) + 1) % len(orders)], 0


@PROFILE_KEYS(_GROUP, "enter", "Show the op in the IR")
def show_op(page: ProfilePage) -> None:
    if page.place is not None:
        page.dismiss(page.graph.nodes[page.place])


@PROFILE_KEYS(_GROUP, "w", "Export CSV or a Chrome trace")
def export(page: ProfilePage) -> None:
    writers = {".csv": costs.write_csv, ".json": costs.write_trace}
    if (found := page.found) is None:
        raise Error("There is no profile to export.")

    def write(path: Path) -> None:
        if path.suffix.lower() not in writers:
            raise Error("Name a .csv file for a table, or a .json file for a Chrome trace.")
        writers[path.suffix.lower()](found, path)
        page.say(f"Saved {path}")

    suggestion = f"{page.state.session.loaded.settings.model.stem}.csv"
    heading = "Export as .csv, or as .json for a Chrome trace"
    ask_where(page, heading, suggestion, write)


PROFILE_KEYS(_GROUP, "escape $", "Back to the IR")(lambda page: page.dismiss(None))
add_common_keys(PROFILE_KEYS, _GROUP)
