"""Reads one sample: an array for each input that the user gave something for."""

from __future__ import annotations

import itertools
import math
import os
import weakref
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from onetui.formats import images, tables, tokens, ultralytics
from onetui.formats.arrays import read_arrays
from onetui.formats.audio import read_audio
from onetui.formats.audio_model import AudioModel
from onetui.formats.files import read_text, reject_lfs_pointer
from onetui.formats.images import Normalization
from onetui.formats.input_specs import (
    TEXT_PREFIX,
    TEXT_SUFFIX,
    ArraySource,
    InputSpec,
    NumberList,
    Text,
)
from onetui.formats.preprocessing import Filled, Preprocessing
from onetui.formats.tflite import metadata
from onetui.ir import Array, Error, Module, Value
from onetui.ir.input_sizes import sized_inputs
from onetui.ir.limits import require_memory


@dataclass(frozen=True)
class ModelInput:
    """The array for one input, with a description of its source to show to the user."""

    value: Value
    array: Array
    source: str  # such as a file's name
    how: str = ""
    spec: InputSpec | None = None  # the `--input` that it came from
    is_random: bool = False
    is_implied: bool = False  # by another input, as a text implies its attention mask
    tokens: int | None = None  # how many token ids it holds before any padding

    def __str__(self) -> str:
        return f"{self.source}, {self.how}" if self.how else self.source


def read_inputs(
    module: Module, specs: Sequence[InputSpec], preprocessing: Preprocessing
) -> list[ModelInput]:
    """Reads one sample. Inputs that it neither names nor implies are left out."""
    found: dict[int, ModelInput] = {}
    implied: dict[int, ModelInput] = {}
    recordings: dict[int, tuple[Value, InputSpec]] = {}

    def read(target: Value, spec: InputSpec) -> None:
        arrays = {id: each.array for id, each in found.items()}
        for value, array, how, count in _read(module, target, spec, preprocessing, arrays):
            if value is target or spec.suffix == ".npz":
                found[value.id] = ModelInput(value, array, spec.label, how, spec, tokens=count)
            else:
                implied[value.id] = ModelInput(value, array, how, is_implied=True)

    for spec in sorted(specs, key=lambda spec: not spec.name):
        with spec.naming_errors():
            free = [v for v in module.main.inputs if v.id not in found and v.id not in recordings]
            if (target := target_of(module, spec, free)) is None:
                raise Error("the model has no input left for it")
            if spec.audio:  # it is read last, as another input may give its sample rate
                recordings[target.id] = target, spec
            else:
                read(target, spec)
    for target, spec in recordings.values():
        with spec.naming_errors():
            read(target, spec)
    return list((implied | found).values())


def target_of(module: Module, spec: InputSpec, free: Sequence[Value]) -> Value | None:
    """Returns the input that a spec names, or the first that suits it, or else the first."""
    if spec.name:
        return module.find_input(spec.name)
    suited: Iterable[Value] = ()
    ids = [value for value in free if tokens.is_named_for_ids(module, value)]
    if spec.audio:
        models = (AudioModel(module, value, Preprocessing(), {}) for value in free)
        suited = (each.input for each in models if each.whisper_dims or each.is_surely_waveform)
    elif isinstance(spec.source, NumberList) or spec.suffix in tables.SUFFIXES:
        suited = ids
    elif isinstance(spec.source, Text) or spec.suffix == TEXT_SUFFIX:
        suited = ids or (value for value in free if tokens.takes_text(module, value))
    return next(itertools.chain(suited, free), None)


def read_input(
    module: Module, target: Value, spec: InputSpec, preprocessing: Preprocessing
) -> ModelInput:
    """Reads an array for any one tensor. In an `.npz` with several, it has the tensor's name."""
    path = spec.source
    if isinstance(path, Path) and spec.suffix == ".npz" and len(arrays := read_arrays(path)) > 1:
        for key in (target.name, str(target)):
            if key in arrays:
                return ModelInput(target, arrays[key], path.name)
        raise Error(f"it has no array named {target.label}")
    _, array, how, _ = _read(module, target, spec, preprocessing, {})[0]
    return ModelInput(target, array, spec.label, how, spec)


def _read(
    module: Module,
    target: Value,
    spec: InputSpec,
    preprocessing: Preprocessing,
    given: Mapping[int, Array],
) -> list[Filled]:
    """Returns each input that a source fills. `given` has the arrays read so far, by id."""
    source = spec.source
    if spec.audio:
        return read_audio(spec.audio, AudioModel(module, target, preprocessing, given))
    if isinstance(source, Path):
        return _read_file(module, target, spec, source, preprocessing)
    if isinstance(source, ArraySource):
        return [Filled(target, source.read(), source.how)]
    if isinstance(source, Text):
        first, *others = tokens.read_text_input(source.text, module, target, preprocessing)
        how = [source.label if spec.origin else "", first.how]
        return [first._replace(how=", ".join(filter(None, how))), *others]
    if isinstance(source, NumberList):
        return _from_numbers(tables.parse_list(source.text), module, target, preprocessing)
    sized = {value.id: value for value in sized_inputs(module.main, {})}
    dims = sized.get(target.id, target).type.default_dims
    require_memory(8 * math.prod(dims), f"the input {target.label}")
    return [Filled(target, np.full(dims, source), "in every element" if dims else "")]


# By the input's id. Decoding the metadata for each image would hold the GIL longer than all else.
_stated: weakref.WeakKeyDictionary[Module, dict[int, Normalization | None]] = (
    weakref.WeakKeyDictionary()
)


def stated_normalization(module: Module, input: Value) -> Normalization | None:
    """Returns how a model's metadata says that images are scaled for an input."""
    known = _stated.setdefault(module, {})
    if input.id not in known:
        known[input.id] = metadata.normalization(module, input) or ultralytics.normalization(module)
    return known[input.id]


def _read_file(
    module: Module, target: Value, spec: InputSpec, path: Path, preprocessing: Preprocessing
) -> list[Filled]:
    takes_ids = any(tokens.is_named_for_ids(module, value) for value in module.main.inputs)
    if takes_ids and spec.image and not os.path.lexists(path):
        raise Error(f"there is no such file; to give a text, use --text or -i {TEXT_PREFIX}...")
    reject_lfs_pointer(path)
    if spec.image:
        stated = stated_normalization(module, target)
        return [Filled(target, *images.read_image(path, target, preprocessing.pixels, stated))]
    if spec.suffix == TEXT_SUFFIX and tokens.takes_text(module, target):
        return tokens.read_text_input(read_text(path).strip(), module, target, preprocessing)
    if spec.suffix in (*tables.SUFFIXES, TEXT_SUFFIX):
        return _from_numbers(tables.read_table(path), module, target, preprocessing)
    if spec.suffix in (".npy", ".npz"):
        if not (arrays := read_arrays(path)):
            raise Error("it holds no arrays")
        return [
            Filled(target if len(arrays) == 1 else module.find_input(name), array)
            for name, array in arrays.items()
        ]
    if spec.suffix == ".pb":
        from onetui.formats.onnx import read_tensor

        return [Filled(target, read_tensor(path))]
    type = target.type.with_shape(target.type.default_dims)
    if (size := path.stat().st_size) != type.nbytes or type.dtype.kind == "O":
        raise Error(f"it has {size} bytes, but {target.label} is {type}: {type.nbytes} bytes")
    return [Filled(target, np.fromfile(path, type.dtype.numpy).reshape(type.dims))]


def _from_numbers(
    numbers: Array, module: Module, target: Value, preprocessing: Preprocessing
) -> list[Filled]:
    is_one_row = numbers.dtype.kind == "i" and numbers.size == numbers.shape[-1]
    if is_one_row and tokens.is_named_for_ids(module, target):
        return tokens.read_ids(numbers.ravel().tolist(), module, target, preprocessing)
    return [Filled(target, *tables.stored(tables.shaped(numbers, target), target))]
