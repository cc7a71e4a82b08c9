"""Keeps the placement of the displayed model up to date, in the background."""

from __future__ import annotations

import threading
from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple

from onetui.ir import Error, Module, Node
from onetui.passes.engine.history import Step
from onetui.passes.targets import find_target

if TYPE_CHECKING:
    from onetui.targets.fit import Fit, PlacedOp
    from onetui.tui.explorer.screen import Explorer

PLACING = "placing ops"
_REMEMBERED = 32


class Placed(NamedTuple):
    """A fit, or why there is none."""

    fit: Fit | None
    ops: Mapping[Node, PlacedOp]  # by the nodes that the rows hold
    error: str = ""


class _Question(NamedTuple):
    target: str
    loaded: Module
    last_step: Step | None


class Placer:
    def __init__(self, screen: Explorer) -> None:
        self._screen = screen
        self._answers: dict[_Question, Placed] = {}
        self._asked: _Question | None = None

    def follow(self) -> None:
        """Sets the state's placement if it is known, and otherwise starts to compute it."""
        screen, session = self._screen, self._screen.session
        if not (target := session.loaded.settings.target):
            screen.state.placed = None
            return
        last_step = session.steps[session.span.stop - 1] if session.span else None
        question = _Question(target, session.loaded.module, last_step)
        screen.state.placed = self._answers.get(question)
        is_asked = question == self._asked and screen.jobs.is_running(PLACING)
        if screen.state.placed is None and not is_asked:
            self._ask(question)

    def _ask(self, question: _Question) -> None:
        screen, session = self._screen, self._screen.session
        history = session.history
        # Only the final model has the metadata that passes write, such as an arena plan.
        is_final = session.span and session.span.stop == len(session.steps)
        module = history.module if history and is_final else session.module
        # A snapshot has its own copy of an op that calls a changed graph, so they pair by position.
        nodes = [node for id in module.graphs for node in session.working.graphs[id].nodes]

        def job(stop: threading.Event) -> Placed:
            from onetui.targets.checking import check  # the first frame does not need it

            try:
                fit = check(module, find_target(question.target), stop)
            except Error as error:
                return Placed(None, {}, str(error))
            return Placed(fit, dict(zip(nodes, fit.ops, strict=True)))

        def done(placed: Placed) -> None:
            self._answers[question] = placed
            if len(self._answers) > _REMEMBERED:
                del self._answers[next(iter(self._answers))]
            self.follow()
            screen.ir.refresh()
            screen.title_bar.redraw()
            screen.note.redraw()
            problem = placed.fit.problem if placed.fit else placed.error
            if problem and screen.state.placed is placed:
                screen.say(problem, bad=True)

        self._asked = question
        screen.jobs.start(PLACING, job, done, urgent=False)
