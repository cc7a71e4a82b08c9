"""Reasoning about reshapes, with sizes that may be named dynamic dimensions."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

from onetui.ir import Dynamic, InvalidNode, NotKnown
from onetui.ir.dims import Dim, same_size
from onetui.passes.engine.match import Declined, Match

Dims: TypeAlias = Sequence[Dim]


def same_shape(a: Dims, b: Dims) -> bool:
    """Whether two shapes are equal in every run."""
    return len(a) == len(b) and all(map(same_size, a, b))


def reshapes_to_itself(old: Dims, new: Dims) -> bool:
    """Like `same_shape`, for equal numbers of elements. That count decides one unknown size."""
    if len(old) != len(new):
        return False
    unsure = [pair for pair in zip(old, new, strict=True) if not same_size(*pair)]
    if not unsure:
        return True
    return len(unsure) == 1 and 0 not in old and all(isinstance(d, Dynamic) for d in unsure[0])


def constant_target(shape: Dims) -> list[int] | None:
    """Returns a reshape's operand for this shape, if one −1 is enough for its dynamic sizes."""
    sizes = [-1 if isinstance(size, Dynamic) else size for size in shape]
    allowed = 0 if 0 in sizes else 1
    return sizes if sizes.count(-1) <= allowed else None


def inferred_shape(m: Match) -> Dims:
    """Returns the shape that the root's operands give its result, whatever the file declares."""
    try:
        shape = m.inferred(m.root)[0].type.shape
    except InvalidNode as error:
        m.decline(f"{m.root} is invalid: {error}")
    if shape is None:
        raise NotKnown(f"the rank of {m.root.output} is not known until run time")
    return shape


@dataclass(frozen=True)
class Shuffle:
    """Transposes and reshapes in a row, as one transpose of a tensor of the shape `sizes`."""

    sizes: Dims
    order: Sequence[int]

    @staticmethod
    def of(first: Sequence[int], old: Dims, new: Dims, second: Sequence[int]) -> Shuffle:
        """Merges a transpose that gives `old`, a reshape to `new`, and a second transpose."""
        sizes, in_old, in_new = _common_factors(old, new)
        source = [factor for axis in range(len(old)) for factor in in_old[first.index(axis)]]
        runs: list[list[int]] = []  # factors that stay neighbours move as one axis
        for place in (source.index(factor) for axis in second for factor in in_new[axis]):
            if not runs or runs[-1][-1] != place - 1:
                runs.append([])
            runs[-1].append(place)
        before = sorted(runs)
        joined = [product([sizes[source[place]] for place in run]) for run in before]
        return Shuffle(joined, [before.index(run) for run in runs])


def product(sizes: Dims) -> Dim:
    return math.prod(sizes)


def _divides(a: Dim, b: Dim) -> bool:
    return same_size(b // a * a, b)


def _common_factors(old: Dims, new: Dims) -> tuple[Dims, list[list[int]], list[list[int]]]:
    """Returns a shape that splits the axes of both, and which of its axes make each of theirs."""
    if 0 in old or 0 in new:
        raise Declined("the tensor is empty")
    sizes: list[Dim] = []
    in_old: list[list[int]] = [[] for _ in old]
    in_new: list[list[int]] = [[] for _ in new]
    left_old = {axis: size for axis, size in enumerate(old) if size != 1}
    left_new = {axis: size for axis, size in enumerate(new) if size != 1}
    while left_old and left_new:
        a, b = left_old[min(left_old)], left_new[min(left_new)]
        if not (_divides(a, b) or _divides(b, a)):
            break
        factor = a if _divides(a, b) else b
        for left, groups in ((left_old, in_old), (left_new, in_new)):
            axis = min(left)
            groups[axis].append(len(sizes))
            left[axis] //= factor
            if left[axis] == 1:
                del left[axis]
        sizes.append(factor)
    if left_old or left_new:
        raise Declined("the reshape may cut across axes")
    return sizes, in_old, in_new
