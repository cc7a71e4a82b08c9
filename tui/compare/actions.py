"""Comparing with a second model or a runtime."""

from __future__ import annotations

import functools
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from onetui.formats.files import typed_path
from onetui.ir import Value
from onetui.session.loaded import LoadedModel
from onetui.tui.keys import action
from onetui.tui.widgets.dialogs import ask

if TYPE_CHECKING:
    from onetui.compare.result import Comparison
    from onetui.tui.explorer.screen import Explorer


@action("Running", "d", "Compare with another model")
def show_comparison(screen: Explorer) -> None:
    if screen.session.loaded.baseline:
        open_comparison(screen, screen.state.cursor.value)
    else:
        choose_baseline(screen)


def open_comparison(screen: Explorer, start: Value | None = None) -> None:
    from onetui.tui.compare.page import ComparePage

    screen.app.push_screen(ComparePage(screen.state, start), functools.partial(_show, screen))


@action("Running", "D", "Go to the first divergence")
def first_divergence(screen: Explorer) -> None:
    def arrived(found: Comparison) -> None:
        from onetui.compare.summary import summarize  # the first frame does not need it

        _show(screen, found.first_value)
        screen.say(summarize(found).closing, bad=bool(found.first))

    if screen.session.loaded.baseline:
        screen.jobs.start("comparing", screen.session.comparer, arrived)
    else:
        choose_baseline(screen)


@action("Running", "", "Choose what to compare with")
def choose_baseline(screen: Explorer) -> None:
    example = "a model, litert, litert-reference, onnxruntime, tflite-micro, or dumped tensors"
    ask(
        screen, "Compare with", lambda text: compare_with(screen, typed_path(text)), example=example
    )


def compare_with(screen: Explorer, other: Path) -> None:
    def opened(loaded: LoadedModel) -> None:
        # The baseline can change the input, so everything is computed again.
        loaded = replace(loaded, edited=screen.session.loaded.edited)
        screen.jobs.stop()
        screen.session.change_inputs(loaded)
        screen.model_changed("")
        if screen.is_active:
            open_comparison(screen)

    current = screen.session.loaded
    settings = current.settings.compared_with(str(other))
    screen.jobs.start("loading", lambda _: LoadedModel.open(settings, current.module), opened)


def keep_compared(screen: Explorer) -> None:
    """Compares again if needed, so that the tensor pane shows errors for the current input."""
    state, jobs = screen.state, screen.jobs
    if state.session.loaded.baseline and not (
        state.session.comparer.is_done or jobs.is_running("comparing")
    ):
        jobs.start("comparing", state.session.comparer, lambda _: screen.changed())


def _show(screen: Explorer, value: Value | None) -> None:
    if value:
        screen.state.show_loaded(value)
        screen.show_pane(screen.ir)
    screen.changed()
