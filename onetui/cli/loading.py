"""The first steps of most commands."""

from __future__ import annotations

from dataclasses import replace

from onetui.cli.output import progress
from onetui.session.loaded import Subject
from onetui.session.pipeline import Pipeline
from onetui.settings import Settings


def opened(settings: Settings) -> Subject:
    with progress("Loading"):
        return Subject.open(settings)


def optimized(settings: Settings) -> Subject:
    """The model after --passes, if there are any."""
    subject = opened(settings)
    if not settings.runs_passes:
        return subject
    with progress("Running passes"):
        history = Pipeline(settings).finished(subject.model.module)
    if not any(rewritten.change.refeed for rewritten in history.rewrites):
        return Subject.open(settings, history.model)
    # Inputs are given as the file's model takes them, here as on the screen.
    result = Subject.open(replace(settings, inputs=()), history.model)
    ends = zip(subject.feeds, result.feeds, history.fed(subject.arrays), strict=True)
    fed = tuple(replace(old, value=new.value, array=array) for old, new, array in ends)
    return replace(result, settings=settings, feeds=fed)
