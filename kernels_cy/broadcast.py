"""Lays out broadcasting as the few axes that micro/broadcast.h walks."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

_SHORT_ROW, _MANY_ROWS, _LONG_ROW = 8, 32, 1024


class Axis(NamedTuple):
    size: int
    strides: tuple[int, ...]  # of each operand, in elements; 0 where it is stretched


def repeats(axes: Sequence[Axis]) -> int:
    """How many short rows to take as one, once each per-channel operand is repeated that often."""
    row, outer = axes[:2]
    if len(axes) > 2 or any(a < bool(b) for a, b in zip(row.strides, outer.strides, strict=True)):
        return 1
    most = min(_LONG_ROW // max(row.size, 1), outer.size // 8)
    return next((count for count in range(most, 0, -1) if outer.size % count == 0), 1)


def has_short_rows(shapes: Sequence[Sequence[int]], result: Sequence[int]) -> bool:
    """Whether a walk would spend its time between rows rather than in them."""
    row, *outer = axes = merged_axes(shapes, result)
    many = math.prod(axis.size for axis in outer) >= _MANY_ROWS
    return many and 0 < row.size * repeats(axes) < _SHORT_ROW


def merged_axes(shapes: Sequence[Sequence[int]], result: Sequence[int]) -> list[Axis]:
    """At least two axes, innermost first. Neighbours that stretch the same operands become one."""
    return list(_merged_axes(tuple(map(tuple, shapes)), tuple(result)))


@functools.lru_cache(1024)
def _merged_axes(shapes: tuple[tuple[int, ...], ...], result: tuple[int, ...]) -> list[Axis]:
    if any(len(shape) > len(result) for shape in shapes):
        raise ValueError(f"an operand has more axes than the result {list(result)}")
    axes: list[Axis] = []
    inner = [1] * len(shapes)
    for place, size in enumerate(reversed(result), 1):
        sizes = [shape[-place] if place <= len(shape) else 1 for shape in shapes]
        if not set(sizes) <= {1, size}:
            raise ValueError(f"an operand does not stretch to {list(result)}")
        if size == 1:
            continue
        strides = tuple(step if own != 1 else 0 for step, own in zip(inner, sizes, strict=True))
        if axes and strides == tuple(step * axes[-1].size for step in axes[-1].strides):
            axes[-1] = Axis(axes[-1].size * size, axes[-1].strides)
        else:
            axes.append(Axis(size, strides))
        inner = [step * own for step, own in zip(inner, sizes, strict=True)]
    return axes + [Axis(1, (1,) * len(shapes))] * (2 - len(axes))
