"""Gives offsets to buffers, so that no two which are live together overlap."""

from __future__ import annotations

import bisect
import itertools
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Protocol

import numpy as np

from onetui.runtime.progress import counting

_BUDGET = 1_000_000  # how many pairs of buffers the search compares, beyond its first round
_PLACEMENT_COST = 30  # in such pairs
_MAX_ROUNDS = 50


class Allocation(Protocol):
    """A number of bytes that is live from one time to another, both included."""

    @property
    def bytes(self) -> int: ...
    @property
    def first(self) -> int: ...
    @property
    def last(self) -> int: ...


def live_bytes(buffers: Iterable[Allocation], duration: int) -> list[int]:
    """Returns the bytes that are live at each time from 0."""
    changes = [0] * (duration + 1)
    for buffer in buffers:
        changes[max(buffer.first, 0)] += buffer.bytes
        changes[buffer.last + 1] -= buffer.bytes
    return list(itertools.accumulate(changes[:-1]))


def height(buffers: Sequence[Allocation], offsets: Sequence[int]) -> int:
    return max((at + buffer.bytes for buffer, at in zip(buffers, offsets, strict=True)), default=0)


def first_fit(
    buffers: Sequence[Allocation], order: Iterable[int], fixed: Mapping[int, int] | None = None
) -> list[int]:
    """Puts each buffer in turn into the lowest gap. `fixed` has the offsets of all others."""
    firsts, lasts = np.array([(b.first, b.last) for b in buffers], np.int64).reshape(-1, 2).T
    offsets = [0] * len(buffers)
    is_placed = np.zeros(len(buffers), bool)
    for index, offset in (fixed or {}).items():
        offsets[index], is_placed[index] = offset, True
    for index in order:
        buffer = buffers[index]
        others = np.flatnonzero(is_placed & (firsts <= buffer.last) & (lasts >= buffer.first))
        offset = 0
        for other in sorted(others.tolist(), key=offsets.__getitem__):
            if offset + buffer.bytes <= offsets[other]:
                break
            offset = max(offset, offsets[other] + buffers[other].bytes)
        offsets[index], is_placed[index] = offset, True
    return offsets


def greedy(buffers: Sequence[Allocation], fixed: Mapping[int, int]) -> list[int]:
    """Packs as TFLite Micro does: the largest first, and of two equal buffers the later."""
    free = (index for index in range(len(buffers)) if index not in fixed)
    order = sorted(free, key=lambda index: (-buffers[index].bytes, -index))
    return first_fit(buffers, order, fixed)


def packings(buffers: Sequence[Allocation]) -> Iterator[list[int]]:
    """Yields different packings of at least one buffer, always the same ones.

    It starts from several orders. In each round, the buffer that ended highest goes first.
    """
    priorities = (
        [(-b.bytes, b.first) for b in buffers],
        [(-b.bytes, -b.last) for b in buffers],
        [(-b.bytes * (b.last - b.first + 1), b.first) for b in buffers],
        [(b.first - b.last, -b.bytes) for b in buffers],
        [(b.first, -b.bytes) for b in buffers],
    )
    orders = [sorted(range(len(buffers)), key=keys.__getitem__) for keys in priorities]
    round_cost = len(orders) * (_PLACEMENT_COST * len(buffers) + _pairs_live_together(buffers))
    for _ in counting(range(1 + min(_BUDGET // round_cost, _MAX_ROUNDS)), "packing round"):
        for order in orders:
            yield (offsets := first_fit(buffers, order))
            ends = [offsets[index] + buffers[index].bytes for index in order]
            order.insert(0, order.pop(ends.index(max(ends))))


def _pairs_live_together(buffers: Sequence[Allocation]) -> int:
    lasts = sorted(buffer.last for buffer in buffers)
    apart = sum(bisect.bisect_left(lasts, buffer.first) for buffer in buffers)
    return math.comb(len(buffers), 2) - apart
