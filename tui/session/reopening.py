"""Reopens the model of a running session after an edit, a change on disk or a new input."""

from __future__ import annotations

import contextlib
import re
import threading
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from onetui.formats import load_module
from onetui.formats.datasets import DataSet
from onetui.formats.files import typed_path
from onetui.formats.inputs import ArraySource, InputSpec, read_inputs
from onetui.ir import Error, Module, Value
from onetui.passes.engine.history import RewriteHistory
from onetui.runtime.context import Job
from onetui.runtime.inputs import RANDOM
from onetui.session.loaded import LoadedModel
from onetui.session.pipeline import Pipeline
from onetui.session.session import Session
from onetui.settings import Branch, Settings
from onetui.tui.explorer.state import ExplorerState
from onetui.tui.session.bookmarks import bookmark, return_to


class Reopened(NamedTuple):
    loaded: LoadedModel
    pipeline: Pipeline
    history: RewriteHistory


def reopening(
    session: Session,
    read: Callable[[], Module | None],
    *,
    branches: bool = True,
    settings: Settings | None = None,
) -> Job[Reopened]:
    """`read` gives the module, or None for the file's. The session stays as it is if this fails."""
    old, settings = session.loaded, replace(settings or session.settings, step=None)

    def job(stop: threading.Event) -> Reopened:
        module = read()
        edited = module is not None and (old.edited or module is not old.module)
        module = module or load_module(settings.model, settings.shapes, settings.signature)
        data = _still_usable(old, module)
        pipeline = Pipeline(settings.plugins)

        def run(kept: tuple[Branch, ...]) -> Reopened:
            loaded = LoadedModel.open(replace(settings, data=data, branches=kept), module)
            history = pipeline.run(loaded, stop=stop)
            _ = history.stages  # a replay, which is better done off the TUI's thread
            return Reopened(replace(loaded, edited=edited), pipeline, history)

        if branches and settings.branches:
            with contextlib.suppress(Error):  # they count steps, which may be others now
                return run(settings.branches)
        return run(())

    return job


def _still_usable(old: LoadedModel, module: Module) -> DataSet:
    """Leaves out arrays that a program gave for inputs that the edited model no longer has."""
    now = {(value.id, value.name, value.type) for value in module.main.inputs}
    stale = [e.spec for e in old.inputs if (e.value.id, e.value.name, e.value.type) not in now]
    data = old.settings.data
    kept = (s for s in data.specs if not (isinstance(s.source, ArraySource) and s in stale))
    return replace(data, specs=tuple(kept))


def take(state: ExplorerState, reopened: Reopened, *, from_start: bool = False) -> None:
    step, mark = state.session.span.stop, bookmark(state)
    state.session.reopen(*reopened)
    state.enter(reopened.loaded.module.main.id)
    return_to(state, *((0, replace(mark, whole_pass=None)) if from_start else (step, mark)))


def changing_input(loaded: LoadedModel, input: Value, source: str) -> Job[LoadedModel]:
    """Gives one input of the model a file, a folder, a number or `RANDOM` values."""
    data, inputs = loaded.settings.data, loaded.module.main.inputs

    def named(spec: InputSpec, value: Value) -> InputSpec:
        return replace(spec, name=_key(value) if len(inputs) > 1 else "")

    def job(stop: threading.Event) -> LoadedModel:
        # The others keep their sources by name, since a source without one takes the first input.
        specs = {each.value.id: named(each.spec, each.value) for each in loaded.inputs if each.spec}
        specs.pop(input.id, None)
        if source != RANDOM:
            spec = named(InputSpec.of_text(typed_path(source)), input)
            first = DataSet((spec,)).samples(loaded.module)[0]
            for filled in read_inputs(
                loaded.module, first, data.pixels
            ):  # an .npz may fill several
                specs.pop(filled.value.id, None)
            specs[input.id] = spec
        return loaded.with_data(DataSet(tuple(specs.values()), data.pixels))

    return job


def _key(input: Value) -> str:
    return input.name if re.fullmatch("[^=]+", input.name) else str(input)
