"""Stepping through passes and rewrites."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from onetui.tui.keys import action

if TYPE_CHECKING:
    from onetui.tui.explorer.screen import Explorer


def _step(screen: Explorer, step: Callable[[int], bool], direction: int) -> None:
    def go() -> None:
        if step(direction):
            screen.changed(show_changes=True)
        elif direction > 0:
            screen.say("No pass changes this model any further.")

    screen.once_optimized(go)


@action("Passes", "]", "Next pass")
def next_pass(screen: Explorer) -> None:
    _step(screen, screen.session.step_pass, +1)


@action("Passes", "[", "Previous pass")
def previous_pass(screen: Explorer) -> None:
    _step(screen, screen.session.step_pass, -1)


@action("Passes", ".", "Next single rewrite")
def next_rewrite(screen: Explorer) -> None:
    _step(screen, screen.session.step_rewrite, +1)


@action("Passes", ",", "Previous single rewrite")
def previous_rewrite(screen: Explorer) -> None:
    _step(screen, screen.session.step_rewrite, -1)


@action("Passes", "}", "Last pass")
def last_pass(screen: Explorer) -> None:
    screen.once_optimized(lambda: screen.show_stage(len(screen.session.stages)))


@action("Passes", "{", "The model as loaded")
def as_loaded(screen: Explorer) -> None:
    screen.show_stage(0)
