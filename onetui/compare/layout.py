"""The ways in which two tensors can hold the same elements in a different order."""

from __future__ import annotations

import itertools
import math
from dataclasses import dataclass

import numpy as np

from onetui.ir import Array

_Dims = tuple[int, ...]
_MOST_AXES = 5  # beyond which only channels-first and channels-last are tried


def _squeezed(shape: _Dims) -> _Dims:
    return tuple(size for size in shape if size != 1)


@dataclass(frozen=True)
class Layout:
    """Transposing B's tensor by `axes`, then reshaping it, gives A's. No axes: the same order."""

    axes: _Dims = ()

    def to_a(self, b: Array, shape: _Dims) -> Array:
        return (b.transpose(self.axes) if self.axes else b).reshape(shape)

    def to_b(self, a: Array, shape: _Dims) -> Array:
        if not self.axes:
            return a.reshape(shape)
        return a.reshape([shape[axis] for axis in self.axes]).transpose(np.argsort(self.axes))

    def sample(self, b: Array, positions: Array) -> Array:
        """Returns B's elements at the given flat positions of A's order."""
        return np.asarray((b.transpose(self.axes) if self.axes else b).flat[positions])

    def __str__(self) -> str:
        return f"transposed by [{','.join(map(str, self.axes))}]" if self.axes else ""


def layouts(a: _Dims, b: _Dims) -> list[Layout]:
    """Returns the layouts that the two shapes allow, the most likely first."""
    if math.prod(a) != math.prod(b):
        return []
    axes = tuple(range(len(b)))
    usual = [axes]
    for first in (1, 0) if len(b) > 1 else ():  # the channels move, after any batch axis
        kept, rest = axes[:first], axes[first:]
        usual += (*kept, rest[-1], *rest[:-1]), (*kept, *rest[1:], rest[0])
    any_order = itertools.permutations(axes) if len(b) <= _MOST_AXES else ()
    found: dict[_Dims, Layout] = {}
    orders = [o for o in (*usual, *any_order) if _squeezed(tuple(b[i] for i in o)) == _squeezed(a)]
    for order in orders or usual[:3]:
        moved = tuple(axis for axis in order if b[axis] != 1)
        found.setdefault(moved, Layout() if list(moved) == sorted(moved) else Layout(order))
    return list(found.values())
