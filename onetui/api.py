"""The public functions that take whole models."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from onetui.formats.datasets import Data, DataSet
from onetui.ir import Error
from onetui.model import Model, load
from onetui.runtime.arithmetic import find_arithmetic
from onetui.session.loaded import LoadedModel
from onetui.settings import Settings

if TYPE_CHECKING:
    from onetui.compare.result import Comparison
    from onetui.evaluate.evaluation import Evaluation


def compare(
    a: Model | str | os.PathLike[str],
    b: Model | str | os.PathLike[str],
    inputs: Data = None,
    *,
    arithmetic: str = "reference",
) -> Comparison:
    """Finds the layer where `a` and `b` diverge.

    `b` is a model, a model's file, a runtime's name, or a file or folder of dumped tensors.
    """
    from onetui.compare.baseline import Baseline  # most programs do not need these
    from onetui.session.comparer import comparison_of

    model, name = (a, "A") if isinstance(a, Model) else (load(a), os.fspath(a))
    module = model.module
    settings = Settings(Path(), DataSet.of(inputs), arithmetic=find_arithmetic(arithmetic))
    settings = _for_model(settings, model, name)
    if isinstance(b, Model):
        baseline = Baseline.of_model("B", b.module, module)
        loaded = LoadedModel(settings, module, None, baseline).with_data(settings.data)
    else:
        loaded = LoadedModel.open(settings.compared_with(os.fspath(b)), module)
    return comparison_of(loaded)


def evaluate(
    models: Sequence[Model | str | os.PathLike[str]],
    inputs: Data,
    truth: str | os.PathLike[str] | None = None,
    *,
    labels: str | os.PathLike[str] | None = None,
    arithmetic: str = "reference",
) -> Evaluation:
    """Runs models over a data set, and scores each against the labels and against the first.

    `truth` is a table of files and labels, and `labels` a file with the classes' names.
    """
    from onetui.evaluate.evaluation import evaluate_loaded  # most programs do not need it

    if isinstance(models, str | os.PathLike | Model) or not models:
        raise Error("evaluate takes a list of one or more models")
    settings = Settings(
        Path(),
        DataSet.of(inputs),
        labels=Path(labels) if labels else None,
        arithmetic=find_arithmetic(arithmetic),
    )
    loaded: list[LoadedModel] = []
    for number, model in enumerate(models, 1):
        if isinstance(model, Model):
            own, module = _for_model(settings, model, f"model {number}"), model.module
        else:
            own, module = replace(settings, model=Path(model)), None
        own = own.falling_back_on(loaded[0].settings) if loaded else own
        loaded.append(LoadedModel.open(own, module))
    return evaluate_loaded(loaded, Path(truth) if truth else None)


def explore(model: Model, inputs: Data = None, passes: str = "O1") -> None:
    """Opens the TUI on a model, and returns when the user quits."""
    from onetui.session.session import Session  # Textual is slow to import
    from onetui.tui.app import OneTui

    settings = Settings(Path(), DataSet.of(inputs), passes=(passes,))
    settings = _for_model(settings, model, f"{model.module.main.name or 'model'}.ir")
    session = Session(LoadedModel.open(settings, model.module))
    session.pipeline.check(settings)
    OneTui(session).run()


def _for_model(settings: Settings, model: Model, name: str) -> Settings:
    """Returns settings that read audio and text as the model does, under another name."""
    own = model._settings
    return replace(
        settings,
        model=Path(name),
        model_folder=own.model_folder,
        tokenizer=own.tokenizer,
        sample_rate=own.sample_rate,
    )
