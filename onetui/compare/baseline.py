"""The baseline that a model is compared with, and how both get the same input."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from onetui.compare.layout import layouts
from onetui.compare.pairing import matched_inputs
from onetui.compare.runtimes import RUNTIMES, check_runtime
from onetui.formats import configured, images, read_module
from onetui.formats.datasets import Sample
from onetui.formats.dumps import read_dump
from onetui.formats.files import naming_errors
from onetui.formats.inputs import ModelInput, read_input, read_inputs, stated_normalization
from onetui.formats.preprocessing import Preprocessing
from onetui.ir import Array, Error, Graph, Module, TensorType, Value
from onetui.ir.errors import did_you_mean
from onetui.ir.onnx.scale_operands import QUANTIZE, onnx_quantizations
from onetui.ir.quantization import dequantize, quantize
from onetui.runtime.inputs import RANDOM, checked_input, random_input
from onetui.settings import Settings


@dataclass(frozen=True)
class Baseline:
    """A second model, dumped tensors, or (if it has neither) the runtime called `name`."""

    name: str
    module: Module | None = None
    dump: Mapping[Value, Array] = field(default_factory=dict)

    @staticmethod
    def open(settings: Settings, module: Module) -> Baseline:
        if settings.other and settings.against:
            raise Error("give a second model or --against, not both")
        if path := settings.other:
            other = read_module(path)
            other = configured(other, None, settings.signature if other.signatures else None)
            names = {value.name for value in other.main.inputs}
            shapes = {name: dims for name, dims in settings.shapes.items() if name in names}
            return Baseline.of_model(path.name, configured(other, shapes, None), module)
        if isinstance(settings.against, str):
            check_runtime(settings.against, module)
            return Baseline(settings.against)
        assert settings.against
        if not (path := settings.against).exists():
            hint = did_you_mean(str(path), RUNTIMES) or f"; the runtimes are {', '.join(RUNTIMES)}"
            raise Error(f"--against: there is no runtime or file {path}{hint}")
        return Baseline(path.absolute().name, dump=read_dump(path, module.main))

    @staticmethod
    def of_model(name: str, other: Module, module: Module) -> Baseline:
        ours, theirs = len(module.main.inputs), len(other.main.inputs)
        if ours != theirs:
            raise Error(f"the models take different numbers of inputs: {ours} and {theirs}")
        return Baseline(name, other)

    def inputs(
        self, module: Module, sample: Sample, preprocessing: Preprocessing
    ) -> list[ModelInput]:
        """Reads a sample for the first model, in a way that suits both sides."""
        found = {given.value.id: given for given in read_inputs(module, sample, preprocessing)}
        for value, array in self.dump.items():
            for own in (v for v in module.main.inputs if v.id == value.id and v.id not in found):
                with naming_errors(self.name):
                    found[own.id] = ModelInput(own, _converted(array, value, own), self.name)
        if self.module is None:
            return list(found.values())
        pairs = matched_inputs(module.main.inputs, self.module.main.inputs)
        for index, (own, theirs) in enumerate(pairs):
            guide = _more_specific(_as_stored(module, own), _as_stored(self.module, theirs))
            if guide is None or guide is own:
                continue
            if (given := found.get(own.id)) is None:
                array = _converted(random_input(guide, index), guide, own)
                how = f"values for {guide.type} (fixed seed)"
                found[own.id] = ModelInput(own, array, RANDOM, how, is_random=True)
            elif given.spec and (path := given.spec.image) and not _has_other_size(own, theirs):
                stated = stated_normalization(module, own)
                if stated and own.type.is_static:
                    continue  # the model says how, so it gets what `run` would give it
                stated = stated or stated_normalization(self.module, theirs)
                with naming_errors(path):
                    array, how = images.read_image(path, guide, preprocessing.pixels, stated)
                found[own.id] = replace(given, array=_converted(array, guide, own), how=how)
        return list(found.values())

    def arrays(self, given: Sequence[ModelInput], preprocessing: Preprocessing) -> list[Array]:
        """Converts the first model's inputs to the second model's types and layouts.

        An image is fitted to the second model separately if that takes another size.
        """
        module = self.module
        assert module
        inputs = module.main.inputs
        by_id = {each.value.id: each for each in given}

        def array(own: ModelInput, theirs: Value) -> Array:
            if own.spec and own.spec.image and _has_other_size(own.value, theirs):
                return read_input(module, theirs, own.spec, preprocessing).array
            return _converted(own.array, own.value, theirs)

        pairs = matched_inputs([each.value for each in given], inputs)
        with naming_errors(self.name):
            found = {theirs.id: array(by_id[own.id], theirs) for own, theirs in pairs}
        return [found[value.id] for value in inputs]


def _has_other_size(own: Value, theirs: Value) -> bool:
    return own.type.is_static and theirs.type.is_static and own.type.size != theirs.type.size


def _as_stored(module: Module, input: Value) -> Value:
    """If an input is quantized by its only consumer, returns it with the quantized type."""
    consumers = [node for node in module.main.nodes if any(v.id == input.id for v in node.operands)]
    if input.dtype.kind != "f" or len(consumers) != 1 or consumers[0].op not in QUANTIZE:
        return input
    result = consumers[0].output
    alone = Graph((), tuple(consumers), ())
    stated = onnx_quantizations(alone, lambda value: value.array if value.constant else None)
    quant = stated.get(result.id, result.type.quant)
    type = TensorType(result.dtype, input.type.shape, quant)
    return input.with_type(type) if quant and quant.per_tensor and type.is_quantized else input


def _more_specific(own: Value, theirs: Value) -> Value | None:
    """Returns the input that says more about the expected data: its range or its size."""
    if own.type.is_quantized != theirs.type.is_quantized:
        return own if own.type.is_quantized else theirs
    is_smaller = np.prod(own.type.default_dims) < np.prod(theirs.type.default_dims)
    return theirs if is_smaller and not own.type.is_static else None


def _converted(array: Array, source: Value, target: Value) -> Array:
    """Converts an array to the target's quantization and layout (channels first or last)."""
    if (source.dtype, source.type.quant) != (target.dtype, target.type.quant):
        if array.dtype.hasobject or target.dtype.kind in "OV":
            return checked_input(target, array)
        array = quantize(target.type, dequantize(source.type, array))
    if target.type.admits(array.shape):
        return array
    transposed = [np.moveaxis(array, *axes) for axes in ((1, -1), (-1, 1)) if array.ndim > 2]
    dims = target.type.default_dims
    transposed += (layout.to_a(array, dims) for layout in layouts(dims, array.shape)[:1])
    fitting = next((each for each in transposed if target.type.admits(each.shape)), array)
    return checked_input(target, np.asarray(fitting, order="C"))
