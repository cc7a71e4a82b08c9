"""Moves arrays out of memory into temporary files."""

from __future__ import annotations

import contextlib
import mmap
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from onetui.ir import Array, Error

_SEGMENT = 1 << 30  # each map holds a file descriptor, so arrays share them
_ALIGNMENT = 64
_SMALL = 16 << 10  # bytes that are not worth a file


class Spill:
    """Keeps weights in a file that the system pages in on demand."""

    def __init__(self) -> None:
        self._map: mmap.mmap | None = None
        self._used = 0

    def copy(self, array: Array) -> Array:
        """Returns a read-only copy of the array that is backed by the file."""
        try:
            if self._map is None or self._used + array.nbytes > len(self._map):
                self._file = tempfile.TemporaryFile()  # noqa: SIM115 - it lives as long as this does
                self._file.truncate(max(_SEGMENT, array.nbytes))
                self._map = mmap.mmap(self._file.fileno(), 0, access=mmap.ACCESS_READ)
                self._used = 0
            # Through the file: writing to a map would make a full disk a crash.
            self._file.seek(start := self._used)
            self._file.write(array.reshape(-1).view(np.uint8).data)
            self._file.flush()
        except OSError as error:
            raise Error(
                f"weights past --memory cannot be moved to disk: {error.strerror}"
            ) from error
        self._used += array.nbytes + -array.nbytes % _ALIGNMENT
        return np.frombuffer(self._map, array.dtype, array.size, start).reshape(array.shape)


class Shelf:
    """Keeps results in files, up to `budget` bytes. What is dropped can be computed again."""

    def __init__(self, budget: int) -> None:
        self._budget = budget
        self._size = 0
        self._folder = tempfile.TemporaryDirectory(prefix="onetui-")
        self._entries: dict[int, list[Array | _Stored]] = {}

    def __contains__(self, key: int) -> bool:
        return key in self._entries

    def put(self, key: int, arrays: list[Array]) -> None:
        with contextlib.suppress(OSError):
            self._entries[key] = [self._stored(a, f"{key}-{i}") for i, a in enumerate(arrays)]
            self._size += sum(array.nbytes for array in arrays)
        while self._size > self._budget:
            self.drop(next(iter(self._entries)))

    def _stored(self, array: Array, name: str) -> Array | _Stored:
        if array.nbytes <= _SMALL or array.dtype.hasobject:
            return array
        path = Path(self._folder.name, name)
        path.write_bytes(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
        return _Stored(path, array.dtype, array.shape, array.nbytes)

    def get(self, key: int) -> list[Array] | None:
        if key not in self._entries:
            return None
        return [each.read() if isinstance(each, _Stored) else each for each in self._entries[key]]

    def drop(self, key: int) -> None:
        for each in self._entries.pop(key, ()):
            self._size -= each.nbytes
            if isinstance(each, _Stored):
                each.path.unlink()

    def close(self) -> None:
        self._folder.cleanup()


class _Stored(NamedTuple):
    path: Path
    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    nbytes: int

    def read(self) -> Array:
        return np.fromfile(self.path, np.uint8).view(self.dtype).reshape(self.shape)
