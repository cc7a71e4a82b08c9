"""A cache of work on nodes that compute the same thing; structure.pyx gives the keys.

Models repeat a few kinds of node many times, and verification runs each node on several inputs.
"""

from __future__ import annotations

import sys
import threading
from collections import OrderedDict
from collections.abc import Hashable
from typing import Any, Generic, TypeVar

_ENTRY_BYTES = 4096  # roughly what the Python objects of an entry take

T = TypeVar("T")


class _Entry(Generic[T]):
    __slots__ = ("found", "is_used", "size")

    def __init__(self, found: T, size: int) -> None:
        self.found, self.size, self.is_used = found, size, False


class StructureCache(Generic[T]):
    """Keeps the entries that fit in a number of bytes. One that was read gets a second chance."""

    instances: list[StructureCache[Any]] = []  # noqa: RUF012
    largest_entry = sys.maxsize  # bytes; lower it where memory counts for more than time

    def __init__(self, budget: int) -> None:
        self._budget = budget
        self._size = 0
        self._entries: OrderedDict[Hashable, _Entry[T]] = OrderedDict()
        self._lock = threading.Lock()  # for changes; reading makes none
        self.instances.append(self)

    def get(self, key: Hashable) -> T | None:
        entry = self._entries.get(key)
        if entry is None:
            return None
        entry.is_used = True
        return entry.found

    def put(self, key: Hashable, found: T, size: int = 0) -> None:
        """`size` is the bytes of the arrays that the key and the entry keep alive."""
        size += _ENTRY_BYTES
        if size > min(self._budget // 16, self.largest_entry):
            return
        with self._lock:
            if old := self._entries.pop(key, None):
                self._size -= old.size
            self._size += size
            while self._size > self._budget:
                self._drop_oldest()
            self._entries[key] = _Entry(found, size)

    def _drop_oldest(self) -> None:
        key, entry = self._entries.popitem(last=False)
        if entry.is_used:
            entry.is_used = False
            self._entries[key] = entry
        else:
            self._size -= entry.size

    def clear(self) -> None:
        with self._lock:
            self._entries.clear()
            self._size = 0


def clear_caches() -> None:
    """Forgets all cached work. Call it after replacing a lowering, a binder or the kernels."""
    for cache in StructureCache.instances:
        cache.clear()
