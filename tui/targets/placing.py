"""Keeps the placement of the displayed model up to date, in the background."""

from __future__ import annotations

import threading
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from onetui.ir import Error, Module
from onetui.passes.engine.history import Step
from onetui.passes.targets import find_target

if TYPE_CHECKING:
    from onetui.tui.explorer.screen import Explorer
    from onetui.tui.targets.labels import PlacementLabels

_PLACING = "placing ops"
_REMEMBERED = 32


class _Question(NamedTuple):
    target: str
    loaded: Module
    last_step: Step | None


class Placer:
    def __init__(self, screen: Explorer) -> None:
        self._screen = screen
        self._answers: dict[_Question, PlacementLabels] = {}
        self._asked: _Question | None = None

    def follow(self) -> None:
        """Sets the state's placement if it is known, and otherwise starts to compute it."""
        screen, session = self._screen, self._screen.session
        if not (target := session.loaded.settings.target):
            screen.state.placement = None
            return
        from onetui.tui.targets.labels import PlacementLabels  # only needed with a target

        last_step = session.steps[session.span.stop - 1] if session.span else None
        question = _Question(target, session.loaded.module, last_step)
        waiting = PlacementLabels(target)
        screen.state.placement = self._answers.get(question, waiting)
        is_asked = question == self._asked and screen.jobs.is_running(_PLACING)
        if question not in self._answers and not is_asked:
            self._ask(question, waiting)

    def _ask(self, question: _Question, waiting: PlacementLabels) -> None:
        screen, session = self._screen, self._screen.session
        history = session.history
        # Only the final model has the metadata that passes write, such as an arena plan.
        is_final = session.span and session.span.stop == len(session.steps)
        module = history.module if history and is_final else session.module
        # A snapshot has its own copy of an op that calls a changed graph, so they pair by position.
        nodes = [node for id in module.graphs for node in session.working.graphs[id].nodes]

        def job(stop: threading.Event) -> PlacementLabels:
            from onetui.targets.checking import check  # the first frame does not need it

            try:
                fit = check(module, find_target(question.target), stop)
            except Error as error:
                return replace(waiting, error=str(error))
            return replace(waiting, fit=fit, ops=dict(zip(nodes, fit.ops, strict=True)))

        def done(labels: PlacementLabels) -> None:
            self._answers[question] = labels
            if len(self._answers) > _REMEMBERED:
                del self._answers[next(iter(self._answers))]
            self.follow()
            screen.ir.refresh()
            screen.title_bar.redraw()
            screen.note.redraw()
            problem = labels.fit.problem if labels.fit else labels.error
            if problem and screen.state.placement is labels:
                screen.say(problem, bad=True)

        self._asked = question
        screen.jobs.start(_PLACING, job, done, urgent=False)
