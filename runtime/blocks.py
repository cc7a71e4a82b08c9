"""Where in a run's arena each block of bytes lies."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

_ALIGNMENT = 64


@dataclass(eq=False, slots=True)
class Block:
    """The bytes of a tensor and its views."""

    size: int
    first: int  # the tasks that use it
    last: int
    kept: bool = False  # someone may look at it after those
    offset: int = 0


def lay_out(blocks: Iterable[Block]) -> int:
    """Sets the offsets of blocks given in order of first use, and returns the arena's size.

    Those that are not kept are the steps inside an op. They take each other's places, which are
    still in the cache.
    """
    end = 0
    busy: list[tuple[int, Block]] = []  # with the size of its place
    free: dict[int, list[int]] = {}  # offsets, by that size
    for block in blocks:
        size = -(-block.size // _ALIGNMENT) * _ALIGNMENT
        if not block.kept:
            for room, other in busy:
                if other.last < block.first:
                    free.setdefault(room, []).append(other.offset)
            busy = [pair for pair in busy if pair[1].last >= block.first]
            room = min((room for room in free if room >= size and free[room]), default=None)
            busy.append((room or size, block))
            if room:
                block.offset = free[room].pop()
                continue
        block.offset, end = end, end + size
    return end
