"""Tensors that a device dumped: an `.npz`, or a folder of `.npy`, `.pb` or raw `.bin` files."""

from __future__ import annotations

import re
from collections import Counter
from pathlib import Path

import numpy as np

from onetui.formats.arrays import read_arrays
from onetui.formats.files import naming_errors
from onetui.ir import Array, DType, Error, Graph, TensorType, Value
from onetui.ir.graph import provisional_id

_RAW = (".bin", ".raw")
_SUFFIXES = (".npy", ".pb", *_RAW)


def read_dump(path: Path, graph: Graph) -> dict[Value, Array]:
    """Returns the dumped arrays, keyed by value.

    Each key has the array's own type and the id of the graph's tensor with the same name.
    """
    find = _Names(graph)
    found: dict[int, tuple[Value, Array]] = {}
    with naming_errors(path):
        if path.is_dir():
            files = sorted(f for f in path.rglob("*") if f.suffix.lower() in _SUFFIXES)
            names = (file.relative_to(path).with_suffix("").as_posix() for file in files)
            arrays = {name: _read(f, find(name)) for name, f in zip(names, files, strict=True)}
        else:
            arrays = read_arrays(path)
        if not arrays:
            raise Error(f"it holds no tensors; their files must end in {' '.join(_SUFFIXES)}")
        for name, array in arrays.items():
            array = array.astype(object) if array.dtype.kind in "SU" else array
            value = _typed(name, array, find(name))
            found[value.id] = value, array
    return dict(found.values())


class _Names:
    """Finds a tensor by name. Punctuation may differ, since file names cannot hold all of it."""

    def __init__(self, graph: Graph) -> None:
        values = graph.values.values()
        counts = Counter(_loose(value.name) for value in values)
        self._loose = {_loose(v.name): v for v in values if counts[_loose(v.name)] == 1}
        self._exact = {str(v): v for v in values} | {v.name: v for v in reversed(list(values))}

    def __call__(self, name: str) -> Value | None:
        return self._exact.get(name) or self._loose.get(_loose(name))


def _loose(name: str) -> str:
    return re.sub(r"[\W_]+", "_", name).strip("_")


def _read(file: Path, value: Value | None) -> Array:
    with naming_errors(file.name):
        if file.suffix.lower() == ".pb":
            from onetui.formats.onnx import read_tensor

            return read_tensor(file)
        if file.suffix.lower() not in _RAW:
            return next(iter(read_arrays(file).values()))
        if value is None:
            return np.fromfile(file, np.uint8)
        type, size = value.type.with_shape(value.type.default_dims), file.stat().st_size
        dtype = DType.F32 if size == 4 * type.size != type.nbytes else type.dtype
        if size != TensorType(dtype, type.shape).nbytes or dtype.kind in "OV":
            raise Error(f"it has {size} bytes, but {value.label} is {type}: {type.nbytes} bytes")
        return np.fromfile(file, dtype.numpy).reshape(type.dims)


def _typed(name: str, array: Array, value: Value | None) -> Value:
    """Returns a value for a dumped array. Integers are quantized values; floats are real values."""
    dtype = DType.of(array)
    if value is None:
        return Value(provisional_id(), TensorType(dtype, array.shape), name)
    quant = value.type.quant if dtype.kind in "iu" else None
    return Value(value.id, TensorType(dtype, array.shape, quant), value.name)
