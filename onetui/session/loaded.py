"""A model with its inputs and labels: what the screen and the commands work on."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from onetui.formats.files import naming_errors
from onetui.formats.images import image_axes
from onetui.formats.inputs import ModelInput, read_inputs, read_labels
from onetui.ir import Array, Error, Graph, Module, Value
from onetui.model import Model, load
from onetui.runtime.inputs import RANDOM, checked_input, random_input
from onetui.runtime.tracing.trace import ModuleTrace
from onetui.settings import Settings
from onetui.tensors.statistics import as_numbers

if TYPE_CHECKING:
    from onetui.compare.baseline import Baseline

IN_MEMORY = "an array"  # the source of an input that no file holds
_LEAST_SIDE = 8  # of a picture that a classifier is assumed to look at


class Prediction(NamedTuple):
    number: int
    label: str
    score: float


@dataclass(frozen=True)
class LoadedModel:
    settings: Settings
    model: Model
    feeds: tuple[ModelInput, ...]  # one for each input, in order
    classes: Sequence[str]  # a classifier's labels; empty for any other model
    baseline: Baseline | None = None  # what it is compared with
    edited: bool = False  # so that the model is no longer the file's

    @staticmethod
    def open(settings: Settings, model: Model | None = None) -> LoadedModel:
        model = model or load(settings.model, settings.shapes, settings.signature)
        baseline = None
        if settings.compares:
            from onetui.compare.baseline import Baseline

            baseline = Baseline.open(settings, model.module)
        classes = _classes(model.module, settings)
        return LoadedModel(settings, model, (), classes, baseline).fed(settings)

    def fed(self, settings: Settings) -> LoadedModel:
        """With the inputs that these settings name."""
        module, other = self.model.module, self.baseline
        if other:
            read = other.feeds(module, settings)
        else:
            read = read_inputs(module, settings.inputs, settings.pixels)
        given = {feed.value.id: feed for feed in read}
        fed = (_feed(v, given.get(v.id), index) for index, v in enumerate(module.main.inputs))
        loaded = replace(self, settings=settings, feeds=tuple(fed))
        if other and other.model:
            other.arrays(loaded.feeds)  # models that cannot share an input are refused at once
        return loaded

    @staticmethod
    def in_memory(model: Model, inputs: Mapping[str, ArrayLike], passes: str) -> LoadedModel:
        module = model.module
        loaded = LoadedModel.open(
            Settings(Path(f"{module.main.name or 'model'}.ir"), passes=(passes,)), model
        )
        given = {module.find_input(k).id: a for k, a in inputs.items()}
        fed = (
            ModelInput(f.value, checked_input(f.value, given[f.value.id]).copy(), IN_MEMORY)
            if f.value.id in given
            else f
            for f in loaded.feeds
        )
        return replace(loaded, feeds=tuple(fed))

    @property
    def arrays(self) -> list[Array]:
        return [feed.array for feed in self.feeds]

    @property
    def inputs(self) -> dict[str, Array]:
        """As `Model.run` takes them."""
        return {f"%{feed.value.id}": feed.array for feed in self.feeds}

    @property
    def sources(self) -> str:
        """The names of the files that the inputs came from."""
        return ", ".join(dict.fromkeys(feed.source for feed in self.feeds))

    def traces(self) -> ModuleTrace:
        return ModuleTrace(self.model.module, self.arrays, self.settings.new_cache())

    @property
    def inputs_description(self) -> str:
        """The sources, with what was done to each; files first."""
        words = [str(feed) for feed in self.feeds if feed.source != "seeded"]
        seeded = [feed for feed in self.feeds if feed.source == "seeded"]
        if guessed := [feed.array for feed in seeded if not feed.value.type.is_static]:
            words.append(f"seeded, {_random_values(guessed)}")
        else:
            words += map(str, seeded)
        return "; ".join(dict.fromkeys(words)) or "nothing"

    @property
    def advice(self) -> str:
        """For a model that does not run, if a size that nobody chose may be why."""
        for feed in (f for f in self.feeds if f.how and not f.value.type.is_static):
            flag = f"--shape {feed.value.label}={_spelled(feed.array)}"
            return f"Its input may not suit it: change {flag}, or give --input."
        return ""

    @contextlib.contextmanager
    def advising(self) -> Iterator[None]:
        try:
            yield
        except Error as error:
            if not self.advice:
                raise
            raise Error(f"{error}. {self.advice}") from error

    def predictions(self, output: Value, array: Array, count: int = 5) -> list[Prediction]:
        """A classifier's top classes. Scores that are all alike, or hold a NaN, have no order."""
        if not self.classes or array.size != len(self.classes):
            return []
        scores = as_numbers(array, output.type).reshape(-1)
        if np.isnan(scores).any() or (scores == scores[0]).all():
            return []
        best = np.argsort(-scores, kind="stable")[:count]
        return [Prediction(int(i), self.classes[i], float(scores[i])) for i in best]


def _spelled(array: Array) -> str:
    return "x".join(map(str, array.shape))


def _random_values(arrays: Sequence[Array]) -> str:
    shapes = ", ".join(dict.fromkeys(map(_spelled, arrays)))
    return f"random values of shape {shapes} (the default; see --shape)"


def _feed(value: Value, given: ModelInput | None, seed: int) -> ModelInput:
    if given:
        with naming_errors(given.source):
            return replace(given, array=checked_input(value, given.array))
    array = random_input(value, seed)
    how = "random values" if value.type.is_static else _random_values([array])
    return ModelInput(value, array, RANDOM, how)


def _classes(module: Module, settings: Settings) -> list[str]:
    graph = module.main
    dims = graph.outputs[0].type.default_dims if len(graph.outputs) == 1 else ()
    count = max(dims, default=0)
    if count < 2 or count != np.prod(dims) or count > 1 << 20:
        return []
    labels = read_labels(module, settings.labels, count)
    if not labels and _classifies(graph):
        return [f"class {index}" for index in range(count)]
    return labels


def _is_image(input: Value) -> bool:
    axes, shape = image_axes(input.type), input.type.shape or ()
    sides = [shape[axis] for axis in axes[:2] if axis is not None] if axes else [0]
    return all(not isinstance(side, int) or side >= _LEAST_SIDE for side in sides)


def _classifies(graph: Graph) -> bool:
    # A matrix could be a grey picture, but is more often a batch of tokens or features.
    sees_a_picture = any(_is_image(v) and v.rank > 2 for v in graph.inputs[:1])
    return sees_a_picture or any("softmax" in node.op.lower() for node in graph.nodes[-3:])
