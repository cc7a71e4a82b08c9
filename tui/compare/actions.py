"""Comparing with a second model or a run time."""

from __future__ import annotations

import functools
from dataclasses import replace
from typing import TYPE_CHECKING

from onetui import wording
from onetui.formats import is_model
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
    if screen.state.loaded.baseline:
        open_comparison(screen, screen.state.cursor.value)
    else:
        choose_baseline(screen)


def open_comparison(screen: Explorer, start: Value | None = None) -> None:
    from onetui.tui.compare.page import ComparePage

    screen.app.push_screen(ComparePage(screen.state, start), functools.partial(_show, screen))


@action("Running", "D", "Go to the first divergence")
def first_divergence(screen: Explorer) -> None:
    def arrived(found: Comparison) -> None:
        _show(screen, found.first_value)
        sentence = found.sentence(lambda name: wording.shortened(name, 24))
        screen.say(sentence.removeprefix("The first tensor to diverge is "), bad=bool(found.first))

    if screen.state.loaded.baseline:
        screen.jobs.start("comparing", screen.state.comparer, arrived)
    else:
        choose_baseline(screen)


@action("Running", "", "Choose what to compare with")
def choose_baseline(screen: Explorer) -> None:
    def opened(loaded: LoadedModel) -> None:
        # The baseline has a say in the input, so everything is computed afresh.
        loaded = replace(loaded, edited=screen.state.loaded.edited)
        screen.jobs.stop()
        screen.state.feed(loaded)
        screen.model_changed("")
        if screen.is_active:
            open_comparison(screen)

    def named(text: str) -> None:
        path, state = typed_path(text), screen.state
        other, against = (path, None) if is_model(path) else (None, str(path))
        settings = replace(state.pipeline.settings, other=other, against=against)
        screen.jobs.start(
            "loading", lambda _: LoadedModel.open(settings, state.loaded.model), opened
        )

    example = "a model, litert, litert-reference, onnxruntime, or dumped tensors"
    ask(screen, "Compare with", named, example=example)


def keep_compared(screen: Explorer) -> None:
    """The tensor pane shows each pair's error, which a new input outdates."""
    state, jobs = screen.state, screen.jobs
    if state.loaded.baseline and not (state.comparer.is_done or jobs.is_running("comparing")):
        jobs.start("comparing", state.comparer, lambda _: screen.changed())


def _show(screen: Explorer, value: Value | None) -> None:
    if value:
        screen.state.show_loaded(value)
        screen.show_pane(screen.ir)
    screen.changed()
