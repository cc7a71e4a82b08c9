"""From settings to a model that is ready to use: what every command starts with."""

from __future__ import annotations

import functools
from dataclasses import replace

from onetui.formats.datasets import DataSet, Sample
from onetui.formats.inputs import ModelInput
from onetui.ir import Module
from onetui.passes.engine.history import RewriteHistory
from onetui.session.loaded import LoadedModel, Progress, no_progress
from onetui.session.pipeline import Pipeline
from onetui.settings import Settings


class Prepared:
    """A loaded model, and the result of the passes in its settings."""

    def __init__(self, loaded: LoadedModel, history: RewriteHistory | None) -> None:
        self.loaded = loaded
        self._history = history

    @functools.cached_property
    def history(self) -> RewriteHistory:
        """The history of the passes. It has no steps if no passes were requested."""
        loaded, settings = self.loaded, self.loaded.settings
        return self._history or RewriteHistory(
            loaded.module, None, loaded.arrays, settings.new_cache(), context=settings.context
        )

    @functools.cached_property
    def result(self) -> LoadedModel:
        """The model after the passes. Its inputs are still given as the file's model takes them."""
        loaded = self.loaded
        history = self._history
        if history is None:
            return loaded
        if not any(rewritten.change.adapt_input for rewritten in history.rewrites):
            return LoadedModel.open(loaded.settings, history.module)

        def read_sample(sample: Sample) -> tuple[ModelInput, ...]:
            given = loaded.with_sample(sample)
            arrays = history.adapted_inputs(given.arrays)
            parts = zip(given.inputs, history.module.main.inputs, arrays, strict=True)
            return tuple(replace(old, value=value, array=array) for old, value, array in parts)

        result = LoadedModel.open(replace(loaded.settings, data=DataSet()), history.module)
        result = replace(
            result, settings=loaded.settings, samples=loaded.samples, read_sample=read_sample
        )
        return result.with_sample(loaded.samples[0])


def prepare(
    settings: Settings, progress: Progress = no_progress, module: Module | None = None
) -> Prepared:
    """Loads the model, unless `module` is given, and runs its passes as far as --step."""
    progress("Loading")
    loaded = LoadedModel.open(settings, module)
    if not settings.runs_passes:
        return Prepared(loaded, None)
    progress("Running passes")
    history = Pipeline(settings.plugins).run(loaded)
    if settings.step not in (None, len(history.steps)):
        history = history.branched(settings.step or 0, None)
    return Prepared(loaded, history)
