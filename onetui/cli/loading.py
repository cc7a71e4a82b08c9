"""The first steps of most commands."""

from __future__ import annotations

from onetui.cli.output import progress
from onetui.pipeline import Pipeline
from onetui.settings import Settings
from onetui.subject import Subject


def opened(settings: Settings) -> Subject:
    with progress("Loading"):
        return Subject.open(settings)


def optimized(settings: Settings) -> Subject:
    """The model after --passes, if there are any."""
    subject = opened(settings)
    if not (settings.passes or settings.plugins or settings.branches):
        return subject
    with progress("Running passes"):
        model = Pipeline(settings).finished(subject.model.module).model
    return Subject.open(settings, model)
