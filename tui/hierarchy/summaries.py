"""What the rows of blocks say about the ops inside: their size, time, changes and worst error."""

from __future__ import annotations

import bisect
import threading
from collections import Counter
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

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


class _Error(NamedTuple):
    key: Key
    verdict: Verdict


class Summaries:
    """It shows numbers only for the graph that they were measured on."""

    def __init__(self, state: ExplorerState) -> None:
        self._state = state
        self._totals: RunningTotals | None = None
        self._counted: Graph | None = None
        self._timed: Graph | None = None
        self._quiet = 0
        self._errors: Sequence[_Error] = ()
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
        block, ops = row.heading.block, self._state.keys_in(row.heading.block)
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
        first, last = (
            bisect.bisect_left(errors, end, key=lambda e: e.key) for end in bounds(block)
        )
        if first == last:
            return Text()
        verdict = worst(error.verdict for error in errors[first:last])
        has_sqnr = verdict.sqnr_db is not None and (verdict.differs or verdict.reason in _NOISY)
        text = f"{verdict.sqnr_db:.0f} dB" if has_sqnr else str(verdict.outcome)
        return Text(f"{VERDICT_SIGNS[verdict.outcome]} {text}", styles.verdict(verdict.outcome))

    def _current_errors(self) -> Sequence[_Error]:
        """Returns the verdicts of the displayed rewrites, or else of the comparison, by key."""
        state, session = self._state, self._state.session
        known = session.history.verdicts.known if session.history else []
        span = range(session.span.start, min(session.span.stop, len(known)))
        pairs, graph = session.pairs, state.graph
        if self._errors_of != (now := (graph, session.span, span, id(known), len(pairs))):
            patches = ((session.steps[index].patch, known[index]) for index in span)
            found = [
                _Error((patch.added or patch.removed)[0][0], verdict)
                for patch, verdict in patches
                if patch.graph == graph.id and (patch.added or patch.removed)
            ]
            nodes = ((graph.producer(pair.a), pair.verdict) for pair in pairs.values())
            found += (_Error(graph.key_of[node], verdict) for node, verdict in nodes if node)
            inexact = (error for error in found if error.verdict.outcome is not Outcome.IDENTICAL)
            self._errors, self._errors_of = sorted(inexact, key=lambda error: error.key), now
        return self._errors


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
