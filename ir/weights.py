"""The data of a constant tensor."""

from __future__ import annotations

import functools
import hashlib
from collections.abc import Callable

import numpy as np

from onetui.ir.dtypes import Array
from onetui.ir.limits import require_memory


class Constant:
    """A read-only array. Given a function, it decodes on first use, so opening reads no weights."""

    def __init__(self, data: Array | Callable[[], Array]) -> None:
        self._data = data
        if isinstance(data, np.ndarray) and data.flags.c_contiguous:
            self._data = self.array = _read_only(data)

    @functools.cached_property
    def array(self) -> Array:
        source = self._data
        data = np.asarray(source() if callable(source) else source)
        if not data.flags.c_contiguous:  # such as one number that stands for every element
            require_memory(data.nbytes, "a constant")
        self._data = array = _read_only(data)  # what it was decoded from can go
        return array

    @property
    def own_bytes(self) -> int:
        """The bytes of memory that it uses, not counting the file's own bytes."""
        data = self._data
        while isinstance(data, np.ndarray) and data.base is not None:
            data = data.base
        return data.nbytes if isinstance(data, np.ndarray) else 0

    def move(self, copy: Callable[[Array], Array]) -> None:
        """Keeps a read-only copy of its array in place of the array."""
        self._data = self.array = copy(self.array)

    @functools.cached_property
    def digest(self) -> bytes:
        """A hash that is equal for arrays with the same dtype, shape and content."""
        return digest(self.array)


def _read_only(data: Array) -> Array:
    array = np.asarray(data, order="C").view()
    array.setflags(write=False)
    return array


def digest(array: Array) -> bytes:
    hasher = hashlib.sha256(f"{_dtype_name(array.dtype)}{array.shape}".encode())
    if array.dtype.hasobject:
        hasher.update(repr(array.tolist()).encode())
    else:
        hasher.update(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
    return hasher.digest()


_dtype_name = functools.cache(str)  # NumPy takes longer to print a dtype than to hash a small array
