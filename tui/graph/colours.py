"""Gets the data that the graph view is coloured by, in the background where that is slow."""

from __future__ import annotations

import functools
from collections.abc import Callable, Hashable
from dataclasses import replace
from typing import Any

from onetui.graph import colouring
from onetui.graph.colouring import Colouring
from onetui.tui.explorer.state import ExplorerState
from onetui.tui.jobs import Jobs

MODES = ("changes", "time", "error", "placement")


class ColourSource:
    def __init__(self, state: ExplorerState, jobs: Jobs) -> None:
        self.mode = MODES[0]
        self._state, self._jobs = state, jobs
        self._known: tuple[Hashable, Colouring[Any]] | None = None
        self._timed: tuple[Hashable, Colouring[float]] | None = None

    def next_mode(self) -> None:
        self.mode = MODES[(MODES.index(self.mode) + 1) % len(MODES)]

    @property
    def displayed(self) -> Hashable:
        """It changes whenever the graph does."""
        return self._state.graph, self._state.session.span, self._state.session.history

    @property
    def current(self) -> Colouring[Any]:
        """It stays the same object until the mode, the graph or a job's result changes."""
        state, session = self._state, self._state.session
        checked = len(session.history.verdicts.known) if session.history else 0
        is_compared = session.loaded.baseline is not None and session.comparer.is_done
        makers: dict[str, tuple[Callable[[], Colouring[Any]], object]] = {
            "changes": (functools.partial(Colouring, ""), None),
            "time": (self._time, self._timed),
            "error": (self._error, (min(checked, session.span.stop), is_compared)),
            "placement": (self._placement, state.placement),
        }
        make, progress = makers[self.mode]
        basis = self.mode, self.displayed, progress
        if self._known is None or self._known[0] != basis:
            self._known = basis, make()
        return self._known[1]

    def _time(self) -> Colouring[float]:
        session, graph, displayed = self._state.session, self._state.graph, self.displayed
        if not graph.is_main:
            return Colouring("Only the main graph is timed: the calling op has this graph's time.")
        if self._timed and self._timed[0] == displayed:
            return self._timed[1]
        given = session.arrays_at(session.span.stop)
        timed = graph.keys.copy(), session.module.main, given, session.settings.arithmetic

        def done(found: Colouring[float]) -> None:
            self._timed = displayed, found

        self._jobs.start(
            "timing", lambda stop: colouring.by_time(*timed, stop=stop), done, urgent=False
        )
        return Colouring("Timing…")

    def _error(self) -> Colouring[Any]:
        session, graph = self._state.session, self._state.graph
        span, baseline = session.span, session.loaded.baseline
        if span and session.history:
            verdicts = session.history.verdicts.known[span.start : span.stop]
            steps = session.steps[span.start : span.stop]
            found = colouring.by_verdict(graph, zip(steps, verdicts, strict=False))
            return found if len(verdicts) == len(span) else replace(found, legend="Checking…")
        if not baseline:
            return Colouring("] shows a pass's errors, and d in the IR compares two models.")
        if not session.pairs:
            return Colouring("No tensor is paired." if session.comparer.is_done else "Comparing…")
        return colouring.by_comparison(graph, session.pairs.values(), baseline.name)

    def _placement(self) -> Colouring[Any]:
        if (labels := self._state.placement) is None:
            return Colouring("There is no target: choose one with @ in the IR.")
        if labels.fit is None:
            return Colouring(labels.error or "Placing the ops…")
        found = colouring.by_placement(self._state.graph, labels.ops, labels.target)
        return replace(found, legend=labels.fit.problem or found.legend)
