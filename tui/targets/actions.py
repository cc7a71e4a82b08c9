"""The keys that choose a target and list where the ops run on it."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from rich.text import Text

from onetui.ir import Error
from onetui.ir.text.literals import printable
from onetui.passes.targets import DEVICES
from onetui.targets import report
from onetui.targets.fit import Fit, PlacedOp
from onetui.tui.keys import action
from onetui.tui.session import reopening
from onetui.tui.style import Styles
from onetui.tui.targets.labels import style_of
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
    placed = screen.state.placed
    if not screen.session.settings.target:
        raise Error("Choose a target with @ first.")
    if placed is None:
        screen.placer.follow()
        raise Error("The ops are still being placed.")
    if (fit := placed.fit) is None:
        raise Error(placed.error)
    screen.app.push_screen(TextDialog(fit.target, lambda width, styles: _summary(fit, styles)))


def _summary(fit: Fit, styles: Styles) -> list[Text]:
    """Returns the verdict and the memory, then each reason once, with the ops that it is for."""
    lines = [Text(printable(report.headline(fit)), styles.good if fit.runs else styles.bad)]
    lines += (Text(printable(sentence)) for sentence in report.details(fit))
    by_reason: dict[str, list[PlacedOp]] = {}
    for op in fit.ops:
        if op.reason:
            by_reason.setdefault(op.reason, []).append(op)
    for reason, ops in by_reason.items():
        where = (f"{report.where(ops[0])}: ", style_of(ops[0].placement, styles))
        nodes = ", ".join(str(op.node) for op in ops)
        lines += (Text(), Text.assemble(where, printable(nodes)))
        lines.append(Text(printable(reason), styles.dim))
    return lines
