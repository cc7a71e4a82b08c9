"""Reads a model's inputs from `.npy`, `.npz`, `.pb` or raw `.bin` files, images or numbers."""

from __future__ import annotations

import contextlib
import math
import os
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from onetui.formats import images
from onetui.formats.arrays import read_arrays
from onetui.formats.files import naming_errors, reject_lfs_pointer
from onetui.formats.images import PixelRange
from onetui.formats.tflite import metadata
from onetui.ir import Array, Error, Module, Value
from onetui.ir.input_sizes import sized_inputs
from onetui.ir.limits import require_memory

_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
_WHOLE_NUMBER = re.compile(r"[-+]?\d{1,18}")
_ARRAY_SUFFIXES = (".npy", ".npz", ".pb", ".bin", ".raw")


@dataclass(frozen=True, eq=False)
class ArraySource:
    """An array that is not a whole file: one row of a file, or an array passed through the API."""

    label: str
    read: Callable[[], Array]


@dataclass(frozen=True)
class InputSpec:
    """One `--input`. Without a name, it goes to the first input that has nothing yet."""

    source: Path | float | ArraySource
    name: str = ""

    def __str__(self) -> str:
        text = self.source.as_posix() if isinstance(self.source, Path) else self.label
        return f"{self.name}={text}" if self.name else text

    @staticmethod
    def parse(text: str) -> InputSpec:
        """Reads `[NAME=]FILE`. A number in place of the file fills the whole input."""
        name, equals, rest = text.partition("=")
        if not equals or os.path.lexists(text):
            name, rest = "", text
        return InputSpec.of_text(Path(rest), name)

    @staticmethod
    def of_text(path: Path, name: str = "") -> InputSpec:
        if _WHOLE_NUMBER.fullmatch(str(path)):
            return InputSpec(int(str(path)), name)
        return InputSpec(float(str(path)) if _NUMBER.fullmatch(str(path)) else path, name)

    @property
    def label(self) -> str:
        if isinstance(self.source, ArraySource):
            return self.source.label
        return self.source.name if isinstance(self.source, Path) else str(self.source)

    @property
    def image(self) -> Path | None:
        """The file, if it is read as an image; otherwise None."""
        if isinstance(self.source, Path) and self.source.suffix.lower() not in _ARRAY_SUFFIXES:
            return self.source
        return None

    def naming_errors(self) -> contextlib.AbstractContextManager[None]:
        return naming_errors(self.source if isinstance(self.source, Path) else self.label)


@dataclass(frozen=True)
class ModelInput:
    """The array for one input, with a description of its source to show to the user."""

    value: Value
    array: Array
    source: str  # such as a file's name
    how: str = ""
    spec: InputSpec | None = None  # the `--input` that it came from
    is_random: bool = False

    def __str__(self) -> str:
        return f"{self.source}, {self.how}" if self.how else self.source


def read_inputs(
    module: Module, specs: Sequence[InputSpec], pixels: PixelRange | None = None
) -> list[ModelInput]:
    """Reads one sample. Inputs that it does not name are left out."""
    found: dict[int, ModelInput] = {}
    for spec in sorted(specs, key=lambda spec: not spec.name):
        with spec.naming_errors():
            free = (value for value in module.main.inputs if value.id not in found)
            target = module.find_input(spec.name) if spec.name else next(free, None)
            if target is None:
                raise Error("the model has no input left for it")
            for value, array, how in _read(module, target, spec, pixels):
                found[value.id] = ModelInput(value, array, spec.label, how, spec)
    return list(found.values())


def read_input(
    module: Module, target: Value, spec: InputSpec, pixels: PixelRange | None = None
) -> ModelInput:
    """Reads an array for any one tensor. In an `.npz` with several, it has the tensor's name."""
    path = spec.source
    if (
        isinstance(path, Path)
        and path.suffix.lower() == ".npz"
        and len(arrays := read_arrays(path)) > 1
    ):
        for key in (target.name, str(target)):
            if key in arrays:
                return ModelInput(target, arrays[key], path.name)
        raise Error(f"it has no array named {target.label}")
    _, array, how = next(_read(module, target, spec, pixels))
    return ModelInput(target, array, spec.label, how, spec)


def _read(
    module: Module, target: Value, spec: InputSpec, pixels: PixelRange | None
) -> Iterator[tuple[Value, Array, str]]:
    """Yields each input that a source fills, with its array and how it was preprocessed."""
    source = spec.source
    if isinstance(source, Path):
        reject_lfs_pointer(source)
    if isinstance(source, ArraySource):
        yield target, source.read(), ""
    elif not isinstance(source, Path):
        sized = {value.id: value for value in sized_inputs(module.main, {})}
        dims = sized.get(target.id, target).type.default_dims
        require_memory(8 * math.prod(dims), f"the input {target.label}")
        yield target, np.full(dims, source), "in every element" if dims else ""
    elif spec.image:
        ids = [value.id for value in module.main.inputs]
        stated = metadata.normalization(module, ids.index(target.id)) if target.id in ids else None
        yield target, *images.read_image(source, target, pixels, stated)
    elif source.suffix.lower() in (".npy", ".npz"):
        arrays = read_arrays(source)
        if not arrays:
            raise Error("it holds no arrays")
        for name, array in arrays.items():
            yield target if len(arrays) == 1 else module.find_input(name), array, ""
    elif source.suffix.lower() == ".pb":
        from onetui.formats.onnx import read_tensor

        yield target, read_tensor(source), ""
    else:
        type = target.type.with_shape(target.type.default_dims)
        if (size := source.stat().st_size) != type.nbytes or type.dtype.kind == "O":
            raise Error(f"it has {size} bytes, but {target.label} is {type}: {type.nbytes} bytes")
        yield target, np.fromfile(source, type.dtype.numpy).reshape(type.dims), ""
