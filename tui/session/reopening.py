"""Opens a model again under the user's feet: after an edit, a change on disk or another input."""

from __future__ import annotations

import contextlib
import re
import threading
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from onetui.formats.files import typed_path
from onetui.formats.inputs import ModelInput, read_inputs, split_input
from onetui.ir import Error, Value
from onetui.model import History, Model
from onetui.runtime.inputs import RANDOM
from onetui.session.loaded import IN_MEMORY, LoadedModel
from onetui.session.pipeline import Pipeline
from onetui.tui.explorer.state import ExplorerState, Job
from onetui.tui.session.bookmarks import bookmark, return_to


class Reopened(NamedTuple):
    loaded: LoadedModel
    pipeline: Pipeline
    history: History


def reopening(
    state: ExplorerState, read: Callable[[], Model | None], *, branches: bool = True
) -> Job[Reopened]:
    """`read` gives the model, or None for the file's. The state stays as it is if this fails."""
    old, settings = state.loaded, replace(state.settings, step=None)
    given = {feed.value.id: feed for feed in old.feeds if feed.source == IN_MEMORY}

    def job(stop: threading.Event) -> Reopened:
        model = read()
        loaded = LoadedModel.open(settings, model)
        edited = model is not None and (old.edited or model is not old.model)
        loaded = replace(loaded, edited=edited, feeds=tuple(_kept(f, given) for f in loaded.feeds))
        pipeline = Pipeline(settings)

        def run() -> Reopened:
            history = pipeline.run(loaded.model.module, loaded.arrays, stop=stop)
            _ = history.stages  # a replay, which is better done off the screen's thread
            return Reopened(loaded, pipeline, history)

        if branches and settings.branches:
            with contextlib.suppress(Error):  # they count steps, which may be others now
                return run()
        pipeline.settings = replace(settings, branches=())
        return run()

    return job


def _kept(feed: ModelInput, given: dict[int, ModelInput]) -> ModelInput:
    old = given.get(feed.value.id)
    return replace(old, value=feed.value) if old and old.value.type == feed.value.type else feed


def take(state: ExplorerState, reopened: Reopened, *, from_start: bool = False) -> None:
    step, mark = state.span.stop, bookmark(state)
    state.reopen(*reopened)
    return_to(state, *((0, replace(mark, whole_pass=None)) if from_start else (step, mark)))


def feeding(state: ExplorerState, input: Value, source: str) -> Job[LoadedModel]:
    """The loaded with a file, or `RANDOM` values, for one input of the loaded model."""
    loaded, settings = state.loaded, state.pipeline.settings
    module, inputs = loaded.model.module, loaded.model.module.main.inputs

    def job(stop: threading.Event) -> LoadedModel:
        # The other inputs keep their files, by name, since a file without one takes the first.
        files = {path.name: path for _, path in map(split_input, settings.inputs)}
        specs = {f.value.id: files[f.source] for f in loaded.feeds if f.source in files}
        specs.pop(input.id, None)
        if source != RANDOM:
            specs[input.id] = path = typed_path(source)
            if not path.is_dir():  # an .npz may bring several
                filled = read_inputs(module, [f"%{input.id}={path}"], settings.pixels)
                specs = {id: p for id, p in specs.items() if id not in {f.value.id for f in filled}}
                specs[input.id] = path
        names = {v.id: f"{_key(v)}=" * (len(inputs) > 1) for v in inputs}
        order = sorted(specs, key=lambda id: id == input.id)  # the new file has the last word
        fed = loaded.fed(replace(settings, inputs=tuple(f"{names[i]}{specs[i]}" for i in order)))
        given = {
            f.value.id: f for f in loaded.feeds if f.source == IN_MEMORY and f.value is not input
        }
        return replace(fed, feeds=tuple(_kept(feed, given) for feed in fed.feeds))

    return job


def _key(input: Value) -> str:
    return input.name if re.fullmatch("[^=]+", input.name) else str(input)
