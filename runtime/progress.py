"""How far long work is. A loop counts its items, and whoever started the work may display that."""

from __future__ import annotations

import contextlib
import threading
import time
from collections.abc import Iterable, Iterator, Sized
from dataclasses import dataclass
from typing import TypeVar

T = TypeVar("T")

_SHOWN = 2  # of nested counts, the outermost


@dataclass(eq=False)
class _Count:
    noun: str
    total: int | None
    number: int = 0  # of the item that is being worked on, from 1

    def __str__(self) -> str:
        return f"{self.noun} {self.number:,}" + (f" of {self.total:,}" if self.total else "")


class Status:
    """What one thread is doing, such as `Comparing: sample 3 of 12`. Any thread may read it."""

    def __init__(self, doing: str) -> None:
        self.report(doing)
        self.counts: list[_Count] = []

    def report(self, doing: str) -> None:
        self.doing, self._since = doing, time.monotonic()

    def __str__(self) -> str:
        """Work with nothing to count, such as another runtime's, shows its seconds."""
        counts = ", ".join(map(str, self.counts[:_SHOWN]))
        if not counts and (seconds := int(time.monotonic() - self._since)):
            counts = f"{seconds} s"
        return f"{self.doing}: {counts}" if counts else self.doing

    @contextlib.contextmanager
    def following(self) -> Iterator[Status]:
        """Takes the counts of the calling thread."""
        before, _thread.status = _thread.status, self
        try:
            yield self
        finally:
            _thread.status = before


class _Thread(threading.local):
    status: Status | None = None


_thread = _Thread()


def current_status() -> Status | None:
    return _thread.status


def report(doing: str) -> None:
    """Says what this thread does next, if somebody follows it."""
    if _thread.status:
        _thread.status.report(doing)


def counting(items: Iterable[T], noun: str, total: int | None = None, done: int = 0) -> Iterator[T]:
    """Yields the items, and counts them if somebody follows this thread.

    `total` is by default their number, if they know it. `done` others came before them.
    """
    if total is None and isinstance(items, Sized):
        total = done + len(items)
    status = _thread.status
    if status is None or total == 1:
        return iter(items)
    return _counted(items, status, _Count(noun, total, done + 1))


def _counted(items: Iterable[T], status: Status, count: _Count) -> Iterator[T]:
    status.counts.append(count)
    try:
        for item in items:
            yield item
            if count.number != count.total:
                count.number += 1
    finally:
        status.counts.remove(count)
