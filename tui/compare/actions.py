"""Comparing with a second model or a run time."""

from __future__ import annotations

import functools
from dataclasses import replace
from typing import TYPE_CHECKING

from onetui import wording
from onetui.formats import is_model
from onetui.formats.files import typed_path
from onetui.ir import Value
from onetui.session.loaded import Subject
from onetui.tui.keys import action
from onetui.tui.widgets.dialogs import ask

if TYPE_CHECKING:
    from onetui.compare.result import Comparison
    from onetui.tui.explorer.screen import Explorer


@action("Running", "d", "Compare with another model")
def show_comparison(screen: Explorer) -> None:
    if screen.bench.subject.counterpart:
        open_comparison(screen, screen.bench.cursor.value)
    else:
        choose_counterpart(screen)


def open_comparison(screen: Explorer, start: Value | None = None) -> None:
    from onetui.tui.compare.page import ComparisonScreen

    screen.app.push_screen(ComparisonScreen(screen.bench, start), functools.partial(_show, screen))


@action("Running", "D", "Go to the first divergence")
def first_divergence(screen: Explorer) -> None:
    def arrived(found: Comparison) -> None:
        _show(screen, found.first_value)
        sentence = found.sentence(lambda name: wording.shortened(name, 24))
        screen.say(sentence.removeprefix("The first tensor to diverge is "), bad=bool(found.first))

    if screen.bench.subject.counterpart:
        screen.jobs.start("comparing", screen.bench.comparer, arrived)
    else:
        choose_counterpart(screen)


@action("Running", "", "Choose what to compare with")
def choose_counterpart(screen: Explorer) -> None:
    def opened(subject: Subject) -> None:
        # The counterpart has a say in the input, so everything is computed afresh.
        subject = replace(subject, edited=screen.bench.subject.edited)
        screen.jobs.stop()
        screen.bench.feed(subject)
        screen.model_changed("")
        if screen.is_active:
            open_comparison(screen)

    def named(text: str) -> None:
        path, bench = typed_path(text), screen.bench
        other, against = (path, None) if is_model(path) else (None, str(path))
        settings = replace(bench.pipeline.settings, other=other, against=against)
        screen.jobs.start("loading", lambda _: Subject.open(settings, bench.subject.model), opened)

    example = "a model, litert, litert-reference, onnxruntime, or dumped tensors"
    ask(screen, "Compare with", named, example=example)


def keep_compared(screen: Explorer) -> None:
    """The tensor pane shows each pair's error, which a new input outdates."""
    bench, jobs = screen.bench, screen.jobs
    if bench.subject.counterpart and not (bench.comparer.is_done or jobs.is_running("comparing")):
        jobs.start("comparing", bench.comparer, lambda _: screen.changed())


def _show(screen: Explorer, value: Value | None) -> None:
    if value:
        screen.bench.show_loaded(value)
        screen.show_pane(screen.ir)
    screen.changed()
