"""Small constructions that lowerings share, in the forms that LiteRT runs."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from onetui.ir.builder import Builder
from onetui.ir.dtypes import DType
from onetui.ir.geometry import normal_axis
from onetui.ir.graph import Node, Value, constant
from onetui.ir.types import Dim, Dynamic

_LARGEST_LITERAL = 1024  # a larger tensor of one value is a `fill`


def int32(numbers: Any) -> Value:
    return constant(np.array(numbers, np.int32))


def scalar(number: Any, like: Value) -> Value:
    with np.errstate(over="ignore"):
        return constant(np.array(number).astype(like.dtype.numpy))


def given_ints(node: Node, attribute: str, operand: int) -> list[int] | None:
    """Returns integers that early opsets hold in an attribute and later ones in an operand."""
    if (value := node.optional(operand)) is not None:
        return value.ints
    found = node.attrs.get(attribute)
    return None if found is None else list(found)


def normal_axes(axes: Iterable[int], rank: int) -> list[int]:
    return [normal_axis(axis, rank) for axis in axes]


def shape_of(value: Value) -> tuple[Dim, ...]:
    """Returns a value's dimensions, some of which may be dynamic."""
    return value.type.shape or value.dims


def size_along(value: Value, axis: int) -> int:
    size = shape_of(value)[axis]
    return value.dims[axis] if isinstance(size, Dynamic) else size


def reshaped(b: Builder, x: Value, dims: Iterable[int]) -> Value:
    return b.reshape(x, int32(list(dims)))


def transposed(b: Builder, x: Value, order: Iterable[int]) -> Value:
    return b.transpose(x, int32(list(order)))


def moved(b: Builder, x: Value, source: int, target: int) -> Value:
    """Moves one axis to another position."""
    order = list(range(x.rank))
    order.insert(normal_axis(target, x.rank), order.pop(normal_axis(source, x.rank)))
    return transposed(b, x, order)


def sliced(b: Builder, x: Value, ranges: Mapping[int, range]) -> Value:
    """Slices the axes in `ranges`, and keeps the other axes whole."""
    spans = {normal_axis(axis, x.rank): span for axis, span in ranges.items()}
    spans = {a: s or range(0) for a, s in spans.items() if s != range(size_along(x, a))}
    if not spans:
        return x
    every = [spans.get(axis) for axis in range(x.rank)]
    begin = int32([span[0] if span else 0 for span in every])
    if all(span.step == 1 or len(span) == 1 for span in spans.values()):
        whole = [-1 if isinstance(size, Dynamic) else size for size in shape_of(x)]
        return b.slice(
            x, begin, int32([len(spans[a]) if a in spans else n for a, n in enumerate(whole)])
        )
    steps = [span.step if span and len(span) > 1 else 1 for span in every]
    ends = [
        s[-1] + (1 if step > 0 else -1) if s else 0 for s, step in zip(every, steps, strict=True)
    ]
    open_ended = sum(1 << axis for axis, end in enumerate(ends) if end < 0 or axis not in spans)
    return b.strided_slice(x, begin, int32(ends), int32(steps), end_mask=open_ended)


def filled(b: Builder, dims: Sequence[int], value: Value) -> Value:
    """A tensor that holds the one-element constant `value` throughout."""
    if 0 <= math.prod(dims) <= _LARGEST_LITERAL:
        return constant(np.full(dims, value.array.reshape(()), value.dtype.numpy))
    return b.fill(int32(dims), reshaped(b, value, ()))


def counting(b: Builder, count: int) -> Value:
    """Returns 0, 1, …, count − 1 as int32."""
    return int32(np.arange(count)) if count <= _LARGEST_LITERAL else b.range(0, count, 1)


def as_indices(b: Builder, indices: Value, sizes: int | Sequence[int]) -> Value:
    """Converts indices to int32, counting negative ones from the end.

    If `sizes` is a sequence, it has one size for each coordinate along the last axis.
    """
    if indices.constant:
        given = indices.array
        found = np.where(given < 0, given + np.array(sizes), given)
        return int32(found.clip(-1, np.iinfo(np.int32).max))
    if indices.dtype is not DType.I32:  # so that a huge index stays out of range
        bounded = b.maximum(b.minimum(indices, 2**31 - 1), -(2**31))
        indices = b.cast(bounded, dtype=DType.I32)
    return b.select_v2(b.less(indices, 0), b.add(indices, int32(sizes)), indices)
