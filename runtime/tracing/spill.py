"""Moves arrays out of memory into a temporary file that the system pages in on demand."""

from __future__ import annotations

import mmap
import tempfile

import numpy as np

from onetui.ir import Array, Error

_SEGMENT = 1 << 30  # each map holds a file descriptor, so arrays share them
_ALIGNMENT = 64


class Spill:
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
