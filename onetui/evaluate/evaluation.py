"""Runs each model on each sample, and keeps only the scores."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from onetui.evaluate.truth import class_numbers, true_labels
from onetui.formats.datasets import Sample, sample_name
from onetui.formats.files import naming_errors
from onetui.ir import Array, Error, Graph
from onetui.runtime.checking.quality import Quality, QualityMeter, real_outputs
from onetui.runtime.context import Context
from onetui.runtime.parallel import over_samples
from onetui.runtime.plan import execute
from onetui.runtime.progress import counting
from onetui.session.loaded import LoadedModel, Progress, no_progress


class ChangedSample(NamedTuple):
    """A sample on which a model decides otherwise than the first model."""

    number: int  # its position in the data set, from 0
    name: str
    before: str | None  # the first model's class; None unless the models are classifiers
    after: str | None
    truth: str | None


@dataclass(frozen=True)
class ModelScores:
    name: str
    preprocessing: str
    top1: float | None  # None without labels
    top5: float | None
    # Against the first model; None for that one, and where the outputs do not correspond.
    quality: Quality | None = field(repr=False)
    changed: Sequence[ChangedSample] = field(repr=False)

    @property
    def agreement(self) -> float | None:
        return self.quality.agreement if self.quality else None

    @property
    def sqnr_db(self) -> float | None:
        return self.quality.sqnr_db if self.quality else None


@dataclass(frozen=True)
class Evaluation:
    models: Sequence[ModelScores]
    samples: Sequence[Sample] = field(repr=False)


def evaluate_loaded(
    models: Sequence[LoadedModel], table: Path | None = None, progress: Progress = no_progress
) -> Evaluation:
    """Each model reads the samples in its own way, so their inputs may differ in size and type."""
    scorers = [_Scorer(model, table) for model in models]
    first, count = scorers[0], len(scorers[0].samples)
    for scorer in scorers:
        if len(scorer.samples) != count:
            raise Error(
                f"the data is {count} samples for {first.name}, "
                f"but {len(scorer.samples)} for {scorer.name}"
            )
    progress("Evaluating")
    results = over_samples(lambda number: [each.run(number) for each in scorers], range(count))
    for number, row in enumerate(counting(results, "sample", count)):
        for scorer, result in zip(scorers, row, strict=True):
            scorer.add(result)
            if scorer is not first:
                scorer.compare(number, row[0], result, first.graph)
    return Evaluation([scorer.scores(scorer is not first) for scorer in scorers], first.samples)


class _Result(NamedTuple):
    """What one model makes of one sample."""

    outputs: list[Array]  # real values
    preprocessing: str
    decision: str | None = None
    rank: int | None = None  # of the true class


class _Scorer:
    def __init__(self, loaded: LoadedModel, table: Path | None) -> None:
        self._loaded, self.graph = loaded, loaded.module.main
        self.name = loaded.settings.model.name
        data = loaded.settings.data
        if not data:
            raise Error("there is nothing to evaluate on; give a data set with --input")
        self.samples = data.single_samples(loaded.module)
        self._labels = true_labels(data, self.samples, table)
        self._ranks: list[int] = []  # of each sample's true class
        self._meter: QualityMeter | None = QualityMeter(len(self.graph.outputs))
        self._changed: list[ChangedSample] = []
        self._preprocessing = ""
        self._classes = loaded.classes or self._numbered_classes()
        with naming_errors(self.name):
            if table and not self._classes:
                raise Error("its first output is no list of scores, so labels do not apply")
            # A folder's name is a label only for a model that has names or numbers for it.
            is_named = bool(table or loaded.classes) or all(map(str.isdecimal, self._labels or ()))
            self._labels = self._labels if self._classes and is_named else None
            self._numbers = class_numbers(self._labels or (), self._classes)

    def _numbered_classes(self) -> list[str]:
        dims = self.graph.outputs[0].type.default_dims
        count = max(dims, default=0)
        is_scores = bool(self._labels) and 1 < count == np.prod(dims)
        return [f"class {number}" for number in range(count)] if is_scores else []

    def run(self, number: int) -> _Result:
        """Changes nothing, so that several threads may call it."""
        given = self._loaded.with_sample(self.samples[number])
        preprocessing = "; ".join(
            dict.fromkeys(e.how for e in given.inputs if e.how and not e.is_random)
        )
        with naming_errors(f"{self.name} on {sample_name(self.samples[number])}"):
            if missing := [each.value.label for each in given.inputs if each.is_random]:
                raise Error(f"the data has nothing for the input {missing[0]}")
            frame = execute(self.graph, given.arrays, Context(arithmetic=given.settings.arithmetic))
            result = _Result(real_outputs(self.graph, frame), preprocessing)
            return self._classified(number, result) if self._classes else result

    def _classified(self, number: int, result: _Result) -> _Result:
        scores = result.outputs[0].reshape(-1)
        if len(scores) != len(self._classes):
            raise Error(f"it gives {len(scores)} scores for {len(self._classes)} classes")
        if np.isnan(scores).any():
            raise Error("its scores hold a NaN")
        order = np.argsort(-scores.astype(np.float64), kind="stable")
        rank = None
        if self._labels:
            rank = int(np.isin(order, list(self._numbers[self._labels[number]])).argmax())
        return result._replace(decision=self._classes[order[0]], rank=rank)

    def add(self, result: _Result) -> None:
        self._preprocessing = result.preprocessing
        if result.rank is not None:
            self._ranks.append(result.rank)

    def compare(self, number: int, exact: _Result, result: _Result, first: Graph) -> None:
        rough = _aligned(first, exact.outputs, self.graph, result.outputs)
        if rough is None or self._meter is None:
            self._meter = None
        elif self._meter.add(exact.outputs, rough) not in (None, 1):
            truth = (
                self._classes[min(self._numbers[self._labels[number]])] if self._labels else None
            )
            name = sample_name(self.samples[number])
            self._changed.append(
                ChangedSample(number, name, exact.decision, result.decision, truth)
            )

    def scores(self, is_compared: bool) -> ModelScores:
        top1, top5 = (
            float(np.mean(np.less(self._ranks, k))) if self._ranks else None for k in (1, 5)
        )
        quality = self._meter.quality if self._meter and is_compared else None
        return ModelScores(
            self.name, self._preprocessing, top1, top5, quality, self._changed if quality else []
        )


def _aligned(
    first: Graph, exact: list[Array], graph: Graph, outputs: list[Array]
) -> list[Array] | None:
    """Puts outputs in the first model's order and layout; None if they do not correspond."""
    if len(outputs) != len(exact):
        return None
    by_name = {value.name: array for value, array in zip(graph.outputs, outputs, strict=True)}
    if len(by_name) == len(outputs) and by_name.keys() == {value.name for value in first.outputs}:
        outputs = [by_name[value.name] for value in first.outputs]
    found = []
    for value, wanted, array in zip(first.outputs, exact, outputs, strict=True):
        layouts = [
            array,
            *((np.moveaxis(array, 1, -1), np.moveaxis(array, -1, 1)) if array.ndim > 2 else ()),
        ]
        fitting = [each for each in layouts if each.squeeze().shape == wanted.squeeze().shape]
        if not fitting and value.type.is_static:
            return None
        found.append(fitting[0].reshape(wanted.shape) if fitting else array)
    return found
