"""What the rows of blocks say about the ops inside: their size, time, changes and worst error."""

from __future__ import annotations

import bisect
import math
import threading
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from operator import itemgetter
from typing import TYPE_CHECKING

from rich.style import Style
from rich.text import Text

from onetui import wording
from onetui.hierarchy.outline import Block
from onetui.ir import Error, Graph
from onetui.ir.text.literals import printable
from onetui.passes.engine.working import Key
from onetui.runtime.checking.verdict import Outcome, Reason, Verdict, worst
from onetui.runtime.context import Job
from onetui.tui.explorer.rows import Row
from onetui.tui.hierarchy.folding import bounds
from onetui.tui.style import VERDICT_SIGNS, Styles

if TYPE_CHECKING:
    from onetui.hierarchy.totals import RunningTotals
    from onetui.tui.explorer.state import ExplorerState
    from onetui.tui.jobs import Jobs

_COUNTING, _TIMING = "counting parameters", "timing the ops"
_TIMING_SECONDS = 0.05
_QUIET_TICKS = 4  # of a tenth of a second without work, before the ops are timed
_NOISY = (Reason.QUANTIZATION_NOISE, Reason.CLIPPING)
_LEAST_LABEL = 12


class Summaries:
    """It shows numbers only for the graph that they were measured on."""

    def __init__(self, state: ExplorerState) -> None:
        self._state = state
        self._totals: RunningTotals | None = None
        self._counted: Graph | None = None
        self._timed: Graph | None = None
        self._quiet = 0
        self._errors: Sequence[tuple[Key, Verdict]] = ()
        self._errors_of: object = None

    @property
    def totals(self) -> RunningTotals | None:
        is_current = self._totals and self._totals.graph is self._state.graph.snapshot()
        return self._totals if is_current else None

    def follow(self, jobs: Jobs, redraw: Callable[[], object]) -> None:
        """Counts the displayed graph's parameters, if it is folded and that is still to do."""
        self._quiet = 0
        if not self._state.folding.is_on:
            return
        graph = self._state.graph.snapshot()
        if self._counted is not graph:
            self._counted = graph
            jobs.forget(_TIMING)
            self._start(jobs, _COUNTING, lambda stop: _running_totals(graph), redraw)

    def tick(self, jobs: Jobs, redraw: Callable[[], object]) -> None:
        """Times the ops once nothing else has run for a moment, as other work would slow them."""
        state, totals = self._state, self.totals
        self._quiet = self._quiet + 1 if jobs.idle else 0
        if self._quiet < _QUIET_TICKS or not state.folding.is_on or not totals:
            return
        if self._timed is totals.graph or state.graph_id != state.session.loaded.module.main.id:
            return
        self._timed = totals.graph
        traces, arithmetic = state.traces(), state.session.cache.arithmetic

        def job(stop: threading.Event) -> RunningTotals:
            from onetui.profile.timing import profile  # the first frame does not need it

            graph = traces.module.main
            try:
                arrays = list(map(traces.of(graph.id, stop).tensor, graph.inputs))
                return totals.timed(profile(graph, arrays, _TIMING_SECONDS, stop, arithmetic))
            except Error:  # the note says why it does not run
                return totals

        self._start(jobs, _TIMING, job, redraw)

    def _start(
        self, jobs: Jobs, name: str, job: Job[RunningTotals], redraw: Callable[[], object]
    ) -> None:
        def show(totals: RunningTotals) -> None:
            self._totals = totals
            redraw()

        jobs.start(name, job, show, urgent=False)

    def block_line(self, row: Row, width: int, is_roomy: bool, styles: Styles) -> tuple[Text, Text]:
        """Returns the left and right part of a block's row."""
        assert row.heading is not None
        block, ops = row.heading.block, self._state.positions_in(row.heading.block)
        totals, is_open, session = self.totals, row.heading.is_open, self._state.session
        cells = [f"{wording.counted(len(ops), 'op'):>9}"]
        # Without room for everything, changes and errors matter more than sizes.
        if is_roomy or not (session.span or session.pairs):
            cells.append(f"{totals.parameters_text(ops) if totals else '':>13}")
        cells.append(f"{totals.time_text(ops) if totals else '':>13}")
        parts = _marks(row, styles), Text() if is_open else self._worst(block, styles)
        right = Text("  ").join(filter(None, (*parts, Text(" ".join(cells), styles.dim))))
        room = width - right.cell_len - 3
        label = wording.shortened(block.title, max(room, _LEAST_LABEL))
        left = Text.assemble(
            ("▾ " if is_open else "▸ ", styles.key),
            (label, styles.title if block.label else styles.dim),
        )
        for repetition in (printable(block.repetition), block.repetition.partition(",")[0]):
            if len(label) + len(repetition) + 2 <= room:
                left.append(f"  {repetition}", styles.attribute)
                break
        return left, right

    def op_note(self, key: Key, styles: Styles) -> Text:
        """Returns an op's share of the time, when the ops are folded."""
        totals = self.totals if self._state.folding.is_on else None
        position = self._state.graph.index(key)
        return Text(totals.share_text(range(position, position + 1)) if totals else "", styles.dim)

    def _worst(self, block: Block, styles: Styles) -> Text:
        errors = self._current_errors()
        first, last = (bisect.bisect_left(errors, end, key=itemgetter(0)) for end in bounds(block))
        if first == last:
            return Text()
        verdict = worst(verdict for _, verdict in errors[first:last])
        sqnr = verdict.sqnr_db if verdict.differs or verdict.reason in _NOISY else None
        text = f"{sqnr:.0f} dB" if sqnr is not None and math.isfinite(sqnr) else verdict.outcome
        return Text(f"{VERDICT_SIGNS[verdict.outcome]} {text}", styles.verdict(verdict.outcome))

    def _current_errors(self) -> Sequence[tuple[Key, Verdict]]:
        """Returns the verdicts other than `identical`, sorted by key."""
        session = self._state.session
        checked = len(session.history.verdicts.known) if session.history else 0
        progress = min(checked, session.span.stop), len(session.pairs)
        if self._errors_of != (now := (self._state.graph, session.history, session.span, progress)):
            errors = (each for each in self._verdicts() if each[1].outcome is not Outcome.IDENTICAL)
            self._errors, self._errors_of = sorted(errors, key=itemgetter(0)), now
        return self._errors

    def _verdicts(self) -> Iterable[tuple[Key, Verdict]]:
        """Returns the verdicts on the displayed rewrites, or else those of the comparison."""
        session, graph = self._state.session, self._state.graph
        if session.span and session.history:
            from onetui.graph.changes import placed_verdicts  # the first frame does not need it

            shown = slice(session.span.start, session.span.stop)
            checked = zip(session.steps[shown], session.history.verdicts.known[shown], strict=False)
            return placed_verdicts(graph.id, checked).items()
        nodes = ((graph.producer(pair.a), pair.verdict) for pair in session.pairs.values())
        return ((graph.key_of[node], verdict) for node, verdict in nodes if node)


def _running_totals(graph: Graph) -> RunningTotals:
    from onetui.hierarchy.totals import RunningTotals  # the first frame does not need it

    return RunningTotals.of(graph)


def _marks(row: Row, styles: Styles) -> Text:
    kinds = {"+": styles.good, "-": styles.bad, "~": styles.warning}
    counts = row.marks or Counter()
    parts = (
        Text(f"{mark.replace('-', '−')}{counts[mark]}", style + Style(bold=True))
        for mark, style in kinds.items()
        if mark in counts
    )
    return Text(" ").join(parts)
