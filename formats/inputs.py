"""A model's inputs from files: `.npy`, `.npz`, `.pb`, raw `.bin`, a picture, or a number."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from tokenize import TokenError

import numpy as np

from onetui.formats import images
from onetui.formats.files import naming_errors, read_text
from onetui.formats.tflite import archive, metadata
from onetui.ir import Array, Error, Module, Value
from onetui.ir.limits import require_memory


@dataclass(frozen=True)
class ModelInput:
    """What an input is given, in words too, since users must know what they are looking at."""

    value: Value
    array: Array
    source: str  # a file's name, or "seeded"
    how: str = ""

    def __str__(self) -> str:
        return f"{self.source}, {self.how}" if self.how else self.source


def read_inputs(
    module: Module, specs: Sequence[str], pixels: str | None = None
) -> list[ModelInput]:
    """Reads `[NAME=]FILE`s. One without a name goes to the first input that has nothing yet."""
    inputs, feeds = module.main.inputs, dict[int, ModelInput]()
    for name, path in sorted(map(split_input, specs), key=lambda spec: not spec[0]):
        with naming_errors(path):
            free = [value for value in inputs if value.id not in feeds]
            target = module.find_input(name) if name else next(iter(free), None)
            if target is None:
                raise Error("the model has no input left for it")
            feeds.update((feed.value.id, feed) for feed in _read(module, target, path, pixels))
    return list(feeds.values())


def read_input(module: Module, target: Value, path: Path, pixels: str | None = None) -> ModelInput:
    """An array for any one tensor. Of an `.npz` with several, the one under the tensor's name."""
    if path.suffix.lower() == ".npz" and len(arrays := read_arrays(path)) != 1:
        for key in (target.name, str(target)):
            if key in arrays:
                return ModelInput(target, arrays[key], path.name)
        raise Error(f"it has no array named {target.label}")
    return next(_read(module, target, path, pixels))


def split_input(spec: str) -> tuple[str, Path]:
    name, equals, file = spec.partition("=")
    return (name, Path(file)) if equals and not Path(spec).exists() else ("", Path(spec))


def is_number(path: Path) -> bool:
    """A number may stand where a file's name would: a sample rate, say, or a mask of ones."""
    return bool(re.fullmatch(r"-?\d{1,18}(\.\d+)?", str(path)))


def is_image(path: Path) -> bool:
    arrays = (".npy", ".npz", ".pb", ".bin", ".raw")
    return path.suffix.lower() not in arrays and not is_number(path)


def _read(module: Module, target: Value, path: Path, pixels: str | None) -> Iterator[ModelInput]:
    suffix = path.suffix.lower()
    if is_number(path):
        number = float(path.name) if "." in path.name else int(path.name)
        dims = target.type.default_dims
        require_memory(8 * math.prod(dims), f"the input {target.label}")
        yield ModelInput(target, np.full(dims, number), path.name, "in every element" * bool(dims))
    elif suffix in (".npy", ".npz"):
        arrays = read_arrays(path)
        for name, array in arrays.items():
            value = target if len(arrays) == 1 else module.find_input(name)
            yield ModelInput(value, array, path.name)
    elif suffix == ".pb":
        from onetui.formats.onnx import read_tensor

        yield ModelInput(target, read_tensor(path), path.name)
    elif suffix in (".bin", ".raw"):
        type = target.type.with_shape(target.type.default_dims)
        if (size := path.stat().st_size) != type.nbytes or type.dtype.kind == "O":
            raise Error(f"it has {size} bytes, but {target.label} is {type}: {type.nbytes} bytes")
        yield ModelInput(target, np.fromfile(path, type.dtype.numpy).reshape(type.dims), path.name)
    else:
        ids = [value.id for value in module.main.inputs]
        stated = metadata.normalization(module, ids.index(target.id)) if target.id in ids else None
        array, how = images.read_image(path, target, pixels, stated)
        yield ModelInput(target, array, path.name, how)


def read_arrays(path: Path) -> dict[str, Array]:
    """The arrays of an `.npz` by name, or that of an `.npy` under the file's stem."""
    with path.open("rb") as file:
        try:
            loaded = np.load(file)
            return {path.stem: loaded} if isinstance(loaded, np.ndarray) else dict(loaded)
        except (*archive.DAMAGE, SyntaxError, TypeError, OverflowError, TokenError) as error:
            raise Error("this is not a whole NumPy file of plain arrays") from error


def read_labels(module: Module, path: Path | None, classes: int) -> list[str]:
    """A name for each class, from a file or from within the model; none if it has none."""
    if path is None:
        packed = (
            archive.files(module.properties["archive"]) if "archive" in module.properties else {}
        )
        listed = (data for key, data in module.metadata if key == "labels")
        texts = (data.decode("utf-8-sig", errors="replace") for data in (*packed.values(), *listed))
        return next((lines for lines in map(_lines, texts) if len(lines) == classes), [])
    with naming_errors(path):
        lines = _lines(read_text(path))
        if len(lines) == classes + 1 and "background" in lines[0].lower():
            return lines[1:]
        if len(lines) != classes:
            raise Error(f"it has {len(lines)} labels, but the model has {classes} classes")
        return lines


def _lines(text: str) -> list[str]:
    return [line.strip() for line in text.rstrip().splitlines()]
