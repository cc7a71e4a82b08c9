"""The keys that choose a target and list where the ops run on it."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from onetui.ir import Error
from onetui.passes.targets import DEVICES
from onetui.tui.keys import action
from onetui.tui.session import reopening
from onetui.tui.widgets.dialogs import TextDialog, choose

if TYPE_CHECKING:
    from onetui.tui.explorer.screen import Explorer


@action("View", "@", "Choose the target device")
def choose_target(screen: Explorer) -> None:
    choices = [*((name, name) for name in DEVICES), ("no target", "")]
    choose(screen, "Target", choices, lambda name: _take_target(screen, name or None))


def _take_target(screen: Explorer, name: str | None) -> None:
    """Runs the passes again, since what they do depends on the target."""
    session = screen.session
    module, settings = session.loaded.module, replace(session.settings, target=name)

    def done(reopened: reopening.Reopened) -> None:
        screen.jobs.stop()
        reopening.take(screen.state, reopened)
        screen.model_changed("")

    job = reopening.reopening(session, lambda: module, settings=settings)
    screen.jobs.start("changing the target", job, done)


@action("View", "C", "Check: the fit on the target")
def show_fit(screen: Explorer) -> None:
    from onetui.tui.targets.labels import summary  # the first frame does not need it

    if (labels := screen.state.placement) is None:
        raise Error("Choose a target with @ first.")
    if (fit := labels.fit) is None:
        screen.placer.follow()
        raise Error(labels.error or "The ops are still being placed.")
    screen.app.push_screen(TextDialog(fit.target, lambda width, styles: summary(fit, styles)))
