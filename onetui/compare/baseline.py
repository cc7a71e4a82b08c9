"""What a model is compared with, and how both come to have the same input."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from onetui.compare.codes import QUANTIZE, onnx_quantizations, quantize
from onetui.compare.layout import layouts
from onetui.compare.pairing import matched_inputs
from onetui.compare.runtimes import RUNTIMES, check_runtime
from onetui.formats import images
from onetui.formats.dumps import read_dump
from onetui.formats.files import naming_errors
from onetui.formats.inputs import ModelInput, is_image, read_inputs, split_input
from onetui.ir import Array, Error, Graph, Module, TensorType, Value
from onetui.ir.errors import did_you_mean
from onetui.ir.shapes import with_fixed_shapes
from onetui.model import Model, load
from onetui.runtime.inputs import RANDOM, checked_input, random_input
from onetui.settings import Settings


@dataclass(frozen=True)
class Baseline:
    """A second model, dumped tensors, or with neither the run time of that name."""

    name: str
    model: Model | None = None
    dump: Mapping[Value, Array] = field(default_factory=dict)

    @staticmethod
    def open(settings: Settings, module: Module) -> Baseline:
        if settings.other and settings.against:
            raise Error("give a second model or --against, not both")
        if path := settings.other:
            other = load(path)
            if settings.signature and other.signatures:
                other = Model(other.module.entered(settings.signature))
            names = {value.name for value in other.module.main.inputs}
            if shapes := {name: dims for name, dims in settings.shapes.items() if name in names}:
                other = Model(with_fixed_shapes(other.module, shapes))
            counts = len(module.main.inputs), len(other.module.main.inputs)
            if counts[0] != counts[1]:
                raise Error(
                    f"the models take different numbers of inputs: {counts[0]} and {counts[1]}"
                )
            return Baseline(path.name, other)
        assert settings.against
        if settings.against in RUNTIMES:
            check_runtime(settings.against, module)
            return Baseline(settings.against)
        if not (path := Path(settings.against)).exists():
            hint = did_you_mean(settings.against, RUNTIMES) or f"; there is {', '.join(RUNTIMES)}"
            raise Error(f"--against: there is no run time or file {settings.against}{hint}")
        return Baseline(path.absolute().name, dump=read_dump(path, module.main))

    def feeds(self, module: Module, settings: Settings) -> list[ModelInput]:
        """For the first model. Inputs that are left out are to be seeded."""
        specs = input_sets(settings.inputs)[0]
        found = {feed.value.id: feed for feed in read_inputs(module, specs, settings.pixels)}
        for value, array in self.dump.items():
            for own in (v for v in module.main.inputs if v.id == value.id and v.id not in found):
                with naming_errors(self.name):
                    found[own.id] = ModelInput(own, _converted(array, value, own), self.name)
        if self.model:
            other, files = self.model.module, {p.name: p for _, p in map(split_input, specs)}
            for index, (own, theirs) in enumerate(
                matched_inputs(*(m.main.inputs for m in (module, other)))
            ):
                telling = _telling(_as_stored(module, own), _as_stored(other, theirs))
                given = found.get(own.id)
                if telling is None or telling is own:
                    continue
                if given is None:
                    array, how = random_input(telling, index), f"random values for {telling.type}"
                elif is_image(path := files[given.source]):
                    with naming_errors(path):
                        array, how = images.read_image(path, telling, settings.pixels, None)
                else:
                    continue
                source = given.source if given else RANDOM
                found[own.id] = ModelInput(own, _converted(array, telling, own), source, how)
        return list(found.values())

    def arrays(self, given: Sequence[ModelInput]) -> list[Array]:
        """The same real numbers, as the second model's inputs take them."""
        assert self.model
        inputs, by_id = self.model.module.main.inputs, {f.value.id: f.array for f in given}
        ends = matched_inputs([feed.value for feed in given], inputs)
        with naming_errors(self.name):
            found = {theirs.id: _converted(by_id[own.id], own, theirs) for own, theirs in ends}
        return [found[value.id] for value in inputs]


def _as_stored(module: Module, input: Value) -> Value:
    """An input that is quantized as it arrives, with the type that it then has."""
    readers = [node for node in module.main.nodes if any(v.id == input.id for v in node.operands)]
    if input.dtype.kind != "f" or len(readers) != 1 or readers[0].op not in QUANTIZE:
        return input
    result = readers[0].output
    alone = Graph((), tuple(readers), ())
    stated = onnx_quantizations(alone, lambda value: value.array if value.constant else None)
    quant = stated.get(result.id, result.type.quant)
    type = TensorType(result.dtype, input.type.shape, quant)
    return input.with_type(type) if quant and quant.per_tensor and type.is_quantized else input


def _telling(own: Value, theirs: Value) -> Value | None:
    """The input that says more about what the network expects: a range of numbers, or a size."""
    if own.type.is_quantized != theirs.type.is_quantized:
        return own if own.type.is_quantized else theirs
    sizes = (np.prod(value.type.default_dims) for value in (own, theirs))
    return theirs if not own.type.is_static and next(sizes) < next(sizes) else None


def _converted(array: Array, source: Value, target: Value) -> Array:
    """Through quantization, and between channels first and last."""
    if (source.dtype, source.type.quant) != (target.dtype, target.type.quant):
        if array.dtype.hasobject or target.dtype.kind in "OV":
            return checked_input(target, array)
        array = quantize(target.type, source.type.real(array))
    if target.type.admits(array.shape):
        return array
    turned = [np.moveaxis(array, *axes) for axes in ((1, -1), (-1, 1)) if array.ndim > 2]
    dims = target.type.default_dims
    turned += (layout.to_a(array, dims) for layout in layouts(dims, array.shape)[:1])
    fitting = next((each for each in turned if target.type.admits(each.shape)), array)
    return checked_input(target, np.asarray(fitting, order="C"))


def input_sets(specs: Sequence[str]) -> list[tuple[str, ...]]:
    """A folder stands for each of its files in turn. Several folders go in step, by sorted name."""
    columns: dict[int, list[str]] = {}
    for index, (name, path) in enumerate(map(split_input, specs)):
        if path.is_dir():
            with naming_errors(path):
                files = sorted(f for f in path.iterdir() if f.is_file() and f.name[0] != ".")
                if not files:
                    raise Error("the folder has no files")
            columns[index] = [f"{name}={file}" if name else str(file) for file in files]
    counts = {len(files) for files in columns.values()} or {1}
    if len(counts) > 1:
        raise Error("the folders of inputs hold different numbers of files")
    return [
        tuple(columns[i][row] if i in columns else spec for i, spec in enumerate(specs))
        for row in range(counts.pop())
    ]
