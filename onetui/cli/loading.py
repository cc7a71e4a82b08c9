"""The first steps of most commands."""

from __future__ import annotations

from dataclasses import replace

from onetui.cli.output import progress
from onetui.session.loaded import LoadedModel
from onetui.session.pipeline import Pipeline
from onetui.settings import Settings


def opened(settings: Settings) -> LoadedModel:
    with progress("Loading"):
        return LoadedModel.open(settings)


def optimized(settings: Settings) -> LoadedModel:
    """The model after --passes, if there are any."""
    loaded = opened(settings)
    if not settings.runs_passes:
        return loaded
    with progress("Running passes"):
        history = Pipeline(settings).finished(loaded.model.module)
    if not any(rewritten.change.refeed for rewritten in history.rewrites):
        return LoadedModel.open(settings, history.model)
    # Inputs are given as the file's model takes them, here as on the screen.
    result = LoadedModel.open(replace(settings, inputs=()), history.model)
    ends = zip(loaded.feeds, result.feeds, history.fed(loaded.arrays), strict=True)
    fed = tuple(replace(old, value=new.value, array=array) for old, new, array in ends)
    return replace(result, settings=settings, feeds=fed)
