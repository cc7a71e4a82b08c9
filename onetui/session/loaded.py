"""A model with its inputs and labels: what the TUI and the commands work on."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, TypeAlias

from onetui.formats import load_module
from onetui.formats.datasets import DataSet, Sample
from onetui.formats.files import naming_errors
from onetui.formats.inputs import ModelInput, read_inputs
from onetui.ir import Array, Error, Graph, Module, Value
from onetui.outputs.meaning import Meaning, find_meaning
from onetui.outputs.spec import OutputSpec
from onetui.runtime.inputs import RANDOM, checked_input, with_random_inputs
from onetui.runtime.progress import counting
from onetui.runtime.tracing.trace import ModuleTrace
from onetui.settings import Settings
from onetui.tensors.regions import Tensor

if TYPE_CHECKING:
    from onetui.compare.baseline import Baseline
    from onetui.outputs.findings import Reading

Progress: TypeAlias = Callable[[str], None]  # receives a description of the current work


def no_progress(doing: str) -> None:
    pass


@dataclass(frozen=True)
class LoadedModel:
    """A model, its settings, and the `inputs` of one sample (by default the first)."""

    settings: Settings
    module: Module
    meaning: Meaning | None = None  # what its outputs are, if that is known
    baseline: Baseline | None = None  # what it is compared with
    samples: Sequence[Sample] = ((),)
    inputs: tuple[ModelInput, ...] = ()  # one for each input of the main graph, in order
    sample: Sample = ()  # the one that `inputs` are from
    edited: bool = False  # so that the model is no longer the file's
    # Reads a sample in place of this model, if passes have changed the model's inputs.
    read_sample: Callable[[Sample], tuple[ModelInput, ...]] | None = None

    @staticmethod
    def open(settings: Settings, module: Module | None = None) -> LoadedModel:
        module = module or load_module(settings.model, settings.shapes, settings.signature)
        baseline = None
        if settings.compares:
            from onetui.compare.baseline import Baseline  # most starts do not need it

            baseline = Baseline.open(settings, module)
        loaded = LoadedModel(settings, module, baseline=baseline)
        return loaded.with_outputs(settings.outputs).with_data(settings.data)

    def with_outputs(self, spec: OutputSpec | None) -> LoadedModel:
        settings = replace(self.settings, outputs=spec)
        meaning = find_meaning(self.module, spec, settings.labels)
        return replace(self, settings=settings, meaning=meaning)

    def with_data(self, data: DataSet) -> LoadedModel:
        samples = data.samples(self.module)
        loaded = replace(self, settings=replace(self.settings, data=data), samples=samples)
        return loaded.with_sample(samples[0])

    def with_sample(self, sample: Sample) -> LoadedModel:
        inputs = (self.read_sample or self._read)(sample)
        if self.baseline and self.baseline.module:
            # Models that cannot share an input are refused at once.
            self.baseline.arrays(inputs, self.settings.preprocessing)
        return replace(self, inputs=inputs, sample=sample)

    def _read(self, sample: Sample) -> tuple[ModelInput, ...]:
        read = self.baseline.inputs if self.baseline else read_inputs
        found = read(self.module, sample, self.settings.preprocessing)
        given = {each.value.id: each for each in found}
        graph = self.module.main
        given = {v.id: _checked(v, given[v.id]) for v in graph.inputs if v.id in given}
        arrays = with_random_inputs(graph, {id: each.array for id, each in given.items()})
        pairs = zip(graph.inputs, arrays, strict=True)
        return tuple(given.get(value.id) or _random(value, array) for value, array in pairs)

    def each_sample(
        self, progress: Progress = no_progress, doing: str = "Running"
    ) -> Iterator[LoadedModel]:
        """Yields this model with the inputs of each sample in turn."""
        count = len(self.samples)
        progress(doing)
        for sample in counting(self.samples, "sample"):
            yield self.with_sample(sample) if count > 1 else self

    @property
    def arrays(self) -> list[Array]:
        return [each.array for each in self.inputs]

    @property
    def named_arrays(self) -> dict[str, Array]:
        """The inputs as `Run` takes them."""
        return {f"%{each.value.id}": each.array for each in self.inputs}

    @property
    def sources(self) -> str:
        """The names of the files that the inputs came from."""
        return ", ".join(dict.fromkeys(each.source for each in self.inputs if not each.is_implied))

    def traces(self) -> ModuleTrace:
        return ModuleTrace(self.module, self.arrays, self.settings.new_cache())

    @property
    def inputs_description(self) -> str:
        """Describes where the inputs came from and how they were preprocessed; files first."""
        words = [str(each) for each in self.inputs if not (each.is_random or each.is_implied)]
        random = [each for each in self.inputs if each.is_random]
        if dynamic := [each.array for each in random if not each.value.type.is_static]:
            words.append(f"{RANDOM}, {_of_default_shape(dynamic)}")
        else:
            words += map(str, random)
        return "; ".join(dict.fromkeys(words)) or "nothing"

    @property
    def advice(self) -> str:
        """A hint for when the model fails and a default input shape may be the cause."""
        for each in self.inputs:
            if each.how and not each.value.type.is_static:
                flag = f"--shape {each.value.label}={_shape_text(each.array)}"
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

    @property
    def classes(self) -> Sequence[str]:
        """A classifier's labels; empty for any other model."""
        return self.meaning.classes if self.meaning else ()

    def reading(self, graph: Graph, arrays: Sequence[Array]) -> Reading | None:
        """Interprets the outputs of `graph`, which is this model's before or after passes."""
        if self.meaning is None:
            return None
        from onetui.outputs.reading import read_outputs  # the first frame does not need it

        outputs = [Tensor(a, v.type) for v, a in zip(graph.outputs, arrays, strict=True)]
        return read_outputs(self.meaning, outputs, self.inputs, self.settings.tokenizer_file)


def _shape_text(array: Array) -> str:
    return "x".join(map(str, array.shape))


def _of_default_shape(arrays: Sequence[Array]) -> str:
    shapes = ", ".join(dict.fromkeys(map(_shape_text, arrays)))
    return f"fixed seed, shape {shapes} (the default; see --shape)"


def _checked(value: Value, given: ModelInput) -> ModelInput:
    with naming_errors(given.source):
        return replace(given, array=checked_input(value, given.array))


def _random(value: Value, array: Array) -> ModelInput:
    how = "fixed seed" if value.type.is_static else _of_default_shape([array])
    return ModelInput(value, array, RANDOM, how, is_random=True)
