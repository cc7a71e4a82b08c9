"""Tensors that a device dumped: NumPy files, `.pb`, raw bytes or printed numbers, or a folder."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from onetui.formats.arrays import read_arrays
from onetui.formats.dump_pairing import Size, paired, role_of
from onetui.formats.files import naming_errors
from onetui.formats.printed_numbers import read_printed
from onetui.ir import Array, DType, Error, Graph, TensorType, Value
from onetui.ir.graph import provisional_id

_RAW = (".bin", ".raw")
_TEXT = (".txt", ".csv", ".log")
_SUFFIXES = (".npy", ".pb", *_RAW, *_TEXT)


class _Entry(NamedTuple):
    """Raw bytes and printed numbers get their dtype and shape from the tensor they pair with."""

    name: str
    label: str  # for errors
    array: Array
    form: Literal["typed", "raw", "printed"] = "typed"

    @property
    def size(self) -> Size | None:
        """None for a float array whose name says nothing: its values pair it more surely."""
        if self.form == "typed" and self.array.dtype.kind not in "iu" and not role_of(self.name):
            return None
        return Size(self.array.size, self.form == "raw")


def read_dump(path: Path, graph: Graph) -> dict[Value, Array]:
    """Returns the dumped arrays, keyed by value.

    Each key has the array's own type and the id of the graph's tensor that it pairs with.
    """
    found: dict[int, tuple[Value, Array]] = {}
    with naming_errors(path):
        entries = list(_in_folder(path) if path.is_dir() else _in_file(path))
        if not entries:
            raise Error(f"it holds no tensors; their files must end in {' '.join(_SUFFIXES)}")
        values = paired(graph, {entry.name: entry.size for entry in entries})
        for entry in entries:
            with naming_errors(entry.label):
                array = _elements(entry, values.get(entry.name), graph)
            value = _typed(entry.name, array, values.get(entry.name))
            found[value.id] = value, array
    return dict(found.values())


def _in_folder(folder: Path) -> Iterator[_Entry]:
    # macOS puts a hidden file beside each one that it copies to a memory card.
    files = (file for file in folder.rglob("[!.]*") if file.suffix.lower() in _SUFFIXES)
    for file in sorted(files, key=_natural_order):
        with naming_errors(file.name):
            entries = _in_file(file)
        if len(entries) != 1:
            yield from entries
            continue
        # A file's only tensor takes its path, unless only a printed label says what it is.
        name = file.relative_to(folder).with_suffix("").as_posix()
        if entries[0].name != file.stem and entries[0].form == "printed" and not role_of(name):
            name = entries[0].name
        yield entries[0]._replace(name=name, label=file.name)


def _natural_order(file: Path) -> str:
    return re.sub(r"\d+", lambda number: number[0].zfill(20), file.as_posix())


def _in_file(file: Path) -> list[_Entry]:
    suffix = file.suffix.lower()
    if suffix in _RAW:
        return [_Entry(file.stem, file.stem, np.fromfile(file, np.uint8), "raw")]
    if suffix in _TEXT:
        return [_Entry(name, name, array, "printed") for name, array in read_printed(file).items()]
    if suffix == ".pb":
        from onetui.formats.onnx import read_tensor

        return [_Entry(file.stem, file.stem, read_tensor(file))]
    return [_Entry(name, name, array) for name, array in read_arrays(file).items()]


def _elements(entry: _Entry, value: Value | None, graph: Graph) -> Array:
    array = entry.array
    if entry.form == "typed":
        return array.astype(object) if array.dtype.kind in "SU" else array
    if value is None:
        _require_no_lost_input(entry, graph)
        return array
    type = value.type.with_shape(value.type.default_dims)
    convert = _from_bytes if entry.form == "raw" else _from_numbers
    return convert(array, type, value.label).reshape(type.dims)


def _require_no_lost_input(entry: _Entry, graph: Graph) -> None:
    """A dumped input that pairs with nothing would silently be replaced by a random one."""
    if entry.name.lower() in ("input", "in"):
        unit = "bytes" if entry.form == "raw" else "numbers"
        takes = ", ".join(str(value.type) for value in graph.inputs)
        raise Error(f"it has {entry.array.size} {unit}, but the model takes {takes}")


def _from_bytes(data: Array, type: TensorType, label: str) -> Array:
    dtype = DType.F32 if data.size == 4 * type.size != type.nbytes else type.dtype
    if data.size != TensorType(dtype, type.shape).nbytes or dtype.kind in "OV":
        raise Error(f"it has {data.size} bytes, but {label} is {type}: {type.nbytes} bytes")
    return data.view(dtype.numpy)


def _from_numbers(numbers: Array, type: TensorType, label: str) -> Array:
    if numbers.size != type.size or type.dtype.kind in "OV":
        raise Error(f"it has {numbers.size} numbers, but {label} is {type}: {type.size} elements")
    if type.dtype.kind not in "iu":
        return numbers.astype(type.dtype.numpy)
    if numbers.dtype.kind == "f":
        return numbers
    # A signed tensor may be printed as unsigned or hexadecimal numbers.
    low, high = type.dtype.limits
    if numbers.min() < low or numbers.max() > (high if numbers.min() < 0 else high - low):
        raise Error(f"its numbers span {numbers.min()} to {numbers.max()}, but {label} is {type}")
    return numbers.astype(type.dtype.numpy)


def _typed(name: str, array: Array, value: Value | None) -> Value:
    """Returns a value for a dumped array. Integers are quantized values; floats are real values."""
    dtype = DType.of(array)
    if value is None:
        return Value(provisional_id(), TensorType(dtype, array.shape), name)
    quant = value.type.quant if dtype.kind in "iu" else None
    return Value(value.id, TensorType(dtype, array.shape, quant), value.name)
