"""Reopens the model of a running session after an edit, a change on disk or a new input."""

from __future__ import annotations

import contextlib
import os
import re
import threading
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from onetui.formats import load_module
from onetui.formats.datasets import DataSet
from onetui.formats.files import typed_path
from onetui.formats.input_specs import ArraySource, InputSpec, Text
from onetui.formats.inputs import read_inputs
from onetui.formats.tokens import takes_text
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
    """Gives one input of the model a file, a folder, numbers, a text or `RANDOM` values."""
    data, inputs = loaded.settings.data, loaded.module.main.inputs

    def named(spec: InputSpec, value: Value) -> InputSpec:
        return replace(spec, name=_key(value) if len(inputs) > 1 else "")

    def job(stop: threading.Event) -> LoadedModel:
        # The others keep their sources by name, since a source without one takes the first input.
        specs = {each.value.id: named(each.spec, each.value) for each in loaded.inputs if each.spec}
        specs.pop(input.id, None)
        if source != RANDOM:
            spec = named(_typed(source, takes_text(loaded.module, input)), input)
            first = DataSet((spec,)).samples(loaded.module)[0]
            # An .npz fills several inputs. A text replaces a given mask that no longer fits it.
            shapes = {each.value.id: each.array.shape for each in loaded.inputs}
            for filled in read_inputs(loaded.module, first, loaded.settings.preprocessing):
                if not filled.is_implied or filled.array.shape != shapes[filled.value.id]:
                    specs.pop(filled.value.id, None)
            specs[input.id] = spec
        return loaded.with_data(DataSet(tuple(specs.values()), data.pixels))

    return job


def _typed(source: str, may_be_text: bool) -> InputSpec:
    """For a language model, words that do not look like a file's name are a text."""
    spec = InputSpec.of_text(source)
    if not isinstance(spec.source, Path):
        return spec
    path = typed_path(source)
    is_file = os.path.lexists(path) or re.search(r"\w\.\w{2,4}$|^\S*/\S*$", source)
    return InputSpec(Text(source) if may_be_text and not is_file else path)


def _key(input: Value) -> str:
    return input.name if re.fullmatch("[^=]+", input.name) else str(input)
