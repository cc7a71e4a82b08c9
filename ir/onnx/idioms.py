"""Small constructions that lowerings share, in the forms that LiteRT runs."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from onetui.ir.builder import Builder
from onetui.ir.dims import Dim, Dynamic, same_size
from onetui.ir.dtypes import DType
from onetui.ir.errors import NotKnown
from onetui.ir.geometry import normal_axis
from onetui.ir.graph import Node, Value, constant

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


def runtime_size(b: Builder, x: Value, axis: int) -> Value:
    """Returns the size of one axis as an int32 vector of one element."""
    return b.slice(b.shape(x), int32([normal_axis(axis, x.rank)]), int32([1]))


def size_vector(b: Builder, dims: Sequence[Dim], *sources: Value) -> Value:
    """Returns sizes as an int32 vector. Each dynamic one must be a dimension of a source."""
    parts: list[Value] = []
    for is_open, group in itertools.groupby(dims, lambda dim: isinstance(dim, Dynamic)):
        run = list(group)
        parts += [_read_size(b, dim, sources) for dim in run] if is_open else [int32(run)]
    return b.concatenation(*parts, axis=0) if parts else int32([])


def _find_size(dim: Dim, sources: Sequence[Value]) -> tuple[Value, int] | None:
    """An unnamed dimension is found only as the very object that a source's shape holds."""
    for source in sources:
        axes = [a for a, own in enumerate(shape_of(source)) if own is dim or same_size(own, dim)]
        if len(axes) == 1 or (axes and same_size(dim, dim)):
            return source, axes[0]
    return None


def _read_size(b: Builder, dim: Dim, sources: Sequence[Value]) -> Value:
    if (found := _find_size(dim, sources)) is None:
        raise NotKnown("a size is not known until run time")
    return runtime_size(b, *found)


def reshaped(b: Builder, x: Value, dims: Iterable[Dim]) -> Value:
    """One dynamic size becomes −1. Any others are read from the shape of `x` at run time."""
    sizes = list(dims)
    dynamic = [axis for axis, size in enumerate(sizes) if isinstance(size, Dynamic)]
    if dynamic and -1 not in sizes and 0 not in sizes:
        missing = (axis for axis in dynamic if not _find_size(sizes[axis], [x]))
        sizes[next(missing, dynamic[-1])] = -1
    return b.reshape(x, size_vector(b, sizes, x))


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
