"""Reads and writes NumPy's `.npy` and `.npz` files."""

from __future__ import annotations

import contextlib
import math
import threading
import weakref
import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from tokenize import TokenError
from typing import IO

import numpy as np

from onetui.formats.files import naming_errors, reject_lfs_pointer, replacing
from onetui.formats.tflite import archive
from onetui.ir import Array, DType, Error, Value


def unique_labels(values: Iterable[Value]) -> dict[str, Value]:
    """Returns the values by name. If a name is already taken, the value's id is used."""
    labelled: dict[str, Value] = {}
    for value in values:
        labelled[str(value) if value.label in labelled else value.label] = value
    return labelled


def write_array(path: Path, name: str, array: Array) -> None:
    """Writes the array as an `.npy`, or as the only array of an `.npz`."""
    if path.suffix.lower() != ".npy":
        write_arrays(path, [(name, array)])
        return
    with naming_errors(path), replacing(path) as file:
        np.save(file, _portable(array), allow_pickle=False)


def write_arrays(path: Path, arrays: Iterable[tuple[str, Array]]) -> int:
    """Writes an `.npz` one array at a time, and returns the number of arrays."""
    with naming_errors(path):
        if path.suffix.lower() != ".npz":
            raise Error("one tensor is saved as .npy or .npz, and several as .npz")
        with replacing(path) as file, zipfile.ZipFile(file, "w") as members:
            for name, array in arrays:
                with members.open(f"{name}.npy", "w", force_zip64=True) as member:
                    np.save(member, _portable(array), allow_pickle=False)
            return len(members.namelist())


def _portable(array: Array) -> Array:
    """Converts the array to a dtype that NumPy reads without extensions or pickles."""
    if array.dtype.hasobject:
        return np.array(array.tolist() if array.size else array.astype(str))
    if array.dtype.isbuiltin == 2:  # from ml_dtypes
        return array.astype({"f": np.float32, "i": np.int8, "u": np.uint8}[DType.of(array).kind])
    return array


def read_arrays(path: Path) -> dict[str, Array]:
    """Returns the arrays of an `.npz` by name, or that of an `.npy` under the file's stem."""
    reject_lfs_pointer(path)
    with path.open("rb") as file, _reporting_damage():
        loaded = np.load(file)
        arrays = {path.stem: loaded} if isinstance(loaded, np.ndarray) else dict(loaded)
        if not all(isinstance(array, np.ndarray) for array in arrays.values()):
            raise TypeError("NumPy gives the other files of a ZIP archive as bytes")
        return arrays


@contextlib.contextmanager
def _reporting_damage() -> Iterator[None]:
    try:
        yield
    except (*archive.DAMAGE, SyntaxError, TypeError, OverflowError, TokenError) as error:
        raise Error("this is not a whole NumPy file of plain arrays") from error


class StoredArray:
    """An array in a NumPy file that is read one row at a time."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._lock = threading.Lock()
        weakref.finalize(self, file.close)
        is_first_version = np.lib.format.read_magic(file) == (1, 0)
        header = (
            np.lib.format.read_array_header_1_0
            if is_first_version
            else np.lib.format.read_array_header_2_0
        )
        self.shape, self._fortran_order, self._dtype = header(file)
        self._start = file.tell()

    def row(self, index: int) -> Array:
        with self._lock, _reporting_damage():
            if self._fortran_order:  # a row is spread over the whole file
                self._file.seek(0)
                return np.array(np.load(self._file)[index], order="C")
            size = math.prod(self.shape[1:]) * self._dtype.itemsize
            self._file.seek(self._start + index * size)
            return np.frombuffer(self._file.read(size), self._dtype).reshape(self.shape[1:])


def open_arrays(path: Path) -> dict[str, StoredArray]:
    """Reads only the headers of the arrays that `read_arrays` would give."""
    path.stat()  # a missing file is not a damaged one
    reject_lfs_pointer(path)
    with _reporting_damage():
        if not zipfile.is_zipfile(path):
            return {path.stem: StoredArray(path.open("rb"))}
        with zipfile.ZipFile(path) as members:  # the file stays open for as long as a member is
            names = members.namelist()
            return {name.removesuffix(".npy"): StoredArray(members.open(name)) for name in names}
