"""Tensors out, as NumPy's files."""

from __future__ import annotations

import zipfile
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from onetui.formats.files import naming_errors, replacing
from onetui.ir import Array, DType, Error, Value


def unique_labels(values: Iterable[Value]) -> dict[str, Value]:
    """Values by name. One whose name is taken goes by its number."""
    labelled: dict[str, Value] = {}
    for value in values:
        labelled[str(value) if value.label in labelled else value.label] = value
    return labelled


def write_array(path: Path, name: str, array: Array) -> None:
    """As an `.npy`, or as the only array of an `.npz`."""
    if path.suffix.lower() != ".npy":
        write_arrays(path, [(name, array)])
        return
    with naming_errors(path), replacing(path) as file:
        np.save(file, _portable(array), allow_pickle=False)


def write_arrays(path: Path, arrays: Iterable[tuple[str, Array]]) -> int:
    """Writes an `.npz` one array at a time, and says how many there were."""
    with naming_errors(path):
        if path.suffix.lower() != ".npz":
            raise Error("one tensor is saved as .npy or .npz, and several as .npz")
        with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
            for name, array in arrays:
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    np.save(member, _portable(array), allow_pickle=False)
            return len(archive.namelist())


def _portable(array: Array) -> Array:
    """In a dtype that NumPy reads without extensions or pickles."""
    if array.dtype.hasobject:
        return np.array(array.tolist() if array.size else array.astype(str))
    if array.dtype.isbuiltin == 2:  # from ml_dtypes
        return array.astype({"f": np.float32, "i": np.int8, "u": np.uint8}[DType.of(array).kind])
    return array
