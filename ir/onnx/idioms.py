"""Small constructions that lowerings share, in the forms that LiteRT runs."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from onetui.ir.builder import Builder
from onetui.ir.dims import Dim, Dynamic, expression_of, is_nonnegative, same_size
from onetui.ir.dtypes import DType
from onetui.ir.errors import InvalidNode, NotKnown, require
from onetui.ir.expressions import Call, Expression
from onetui.ir.geometry import normal_axis
from onetui.ir.graph import Node, Value, constant

_LARGEST_LITERAL = 1024  # a larger tensor of one value is a `fill`
_SIZE_OPS = {"//": "floor_div", "min": "minimum", "max": "maximum"}


def int32(numbers: Any) -> Value:
    try:
        return constant(np.array(numbers, np.int32))
    except OverflowError:
        raise InvalidNode(f"{numbers} does not fit in 32 bits") from None


def scalar(number: Any, like: Value) -> Value:
    is_finite = not isinstance(number, float) or math.isfinite(number)
    require(is_finite or like.dtype.kind not in "iu", f"{like.dtype} cannot hold {number}")
    with np.errstate(over="ignore"):
        return constant(np.array(number).astype(like.dtype.numpy))


def zero_scalar(like: Value) -> Value:
    """Returns 0 in the dtype of `like`, or the empty string."""
    return scalar("" if like.dtype is DType.STRING else 0, like)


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
    return sizes_along(b, x, [axis])


def sizes_along(b: Builder, x: Value, axes: int | Iterable[int]) -> Value:
    """Returns the sizes of some axes as an int32 vector, or that of one axis as a scalar."""
    listed = normal_axes([axes] if isinstance(axes, int) else axes, x.rank)
    sizes = [shape_of(x)[axis] for axis in listed]
    if not any(isinstance(size, Dynamic) for size in sizes):
        return int32(sizes[0] if isinstance(axes, int) else sizes)
    if isinstance(axes, int):
        return b.gather(b.shape(x), int32(listed[0]))
    return b.shape(x) if listed == list(range(x.rank)) else b.gather(b.shape(x), int32(listed))


def element_count(b: Builder, x: Value, axes: Iterable[int]) -> Value:
    """Returns the product of the sizes of some axes as an int32 scalar."""
    sizes = sizes_along(b, x, axes)
    return int32(math.prod(sizes.ints)) if sizes.constant else b.reduce_prod(sizes, int32([0]))


def joined(b: Builder, *parts: Value | int) -> Value:
    """Joins int32 scalars and vectors into one vector."""
    values = [part if isinstance(part, Value) else int32(part) for part in parts]
    vectors = [reshaped(b, value, (value.type.size,)) for value in values if value.type.size]
    return b.concatenation(*vectors, axis=0) if vectors else int32([])


def size_vector(b: Builder, dims: Sequence[Dim], *sources: Value) -> Value:
    """Returns sizes as an int32 vector. Dynamic ones are read or computed from the sources'."""
    parts: list[Value] = []
    # Each run of sizes has one `source`: a tensor, None if they are computed, or False if static.
    found = [(dim, isinstance(dim, Dynamic) and _find_size(dim, sources)) for dim in dims]
    for source, group in itertools.groupby(found, lambda item: item[1] and item[1][0]):
        run = list(group)
        if source:
            parts.append(sizes_along(b, source, [place[1] for _, place in run if place]))
        elif source is None:
            parts += [_computed_size(b, expression_of(dim), sources) for dim, _ in run]
        else:
            parts.append(int32([dim for dim, _ in run]))
    if len(parts) == 1:
        return parts[0]
    return b.concatenation(*parts, axis=0) if parts else int32([])


def _find_size(dim: Dim, sources: Sequence[Value]) -> tuple[Value, int] | None:
    """An unnamed dimension is found only as the very object that a source's shape holds."""
    for source in sources:
        axes = [a for a, own in enumerate(shape_of(source)) if own is dim or same_size(own, dim)]
        if len(axes) == 1 or (axes and same_size(dim, dim)):
            return source, axes[0]
    return None


def _computed_size(b: Builder, size: Expression | None, sources: Sequence[Value]) -> Value:
    """Returns arithmetic on named sizes as an int32 vector of one element."""
    if size is None:
        raise NotKnown("a size is not known until run time")
    if size.constant is not None:
        return int32([size.constant])
    for source in sources:
        for axis, own in enumerate(shape_of(source)):
            if expression_of(own) == size:
                return runtime_size(b, source, axis)
    if isinstance(call := size.factor, Call):
        operands = (_computed_size(b, side, sources) for side in (call.left, call.right))
        return b.op(_SIZE_OPS[call.function], *operands)
    if size.factor is not None:
        raise NotKnown(f"the size {size} is not known until run time")
    terms = []
    for product, coefficient in size.terms:
        factors = [_computed_size(b, Expression.of(factor), sources) for factor in product]
        if coefficient != 1 or not factors:
            factors.append(int32([coefficient]))
        terms.append(functools.reduce(b.mul, factors))
    return functools.reduce(b.add, terms)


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


def trimmed(b: Builder, x: Value, crops: Mapping[int, Sequence[int]]) -> Value:
    """Drops this many positions from the start and from the end of some axes."""
    crops = {axis: crop for axis, crop in crops.items() if any(crop)}
    if not any(isinstance(shape_of(x)[axis], Dynamic) for axis in crops):
        spans = {a: range(start, size_along(x, a) - end) for a, (start, end) in crops.items()}
        return sliced(b, x, spans)
    starts, ends = np.array([crops.get(axis, (0, 0)) for axis in range(x.rank)]).T
    open_ended = sum(1 << axis for axis, end in enumerate(ends) if not end)
    return b.strided_slice(x, int32(starts), int32(-ends), int32([1] * x.rank), end_mask=open_ended)


def filled(b: Builder, dims: Sequence[int], value: Value) -> Value:
    """A tensor that holds the one-element constant `value` throughout."""
    if 0 <= math.prod(dims) <= _LARGEST_LITERAL:
        return constant(np.full(dims, value.array.reshape(()), value.dtype.numpy))
    return b.fill(int32(dims), reshaped(b, value, ()))


def counting(b: Builder, count: int | Value) -> Value:
    """Returns 0, 1, …, count − 1 as int32. A Value is an int32 scalar."""
    if isinstance(count, Value) and not count.constant:
        return b.range(0, count, 1)
    count = count.item if isinstance(count, Value) else count
    return int32(np.arange(count)) if count <= _LARGEST_LITERAL else b.range(0, count, 1)


def are_nonnegative(value: Value) -> bool:
    """Whether an integer tensor is known to have no negative element."""
    if value.constant:
        return bool((value.array >= 0).all())
    return value.sizes is not None and all(map(is_nonnegative, value.sizes.flat))


def as_indices(b: Builder, indices: Value, sizes: int | Sequence[int] | Value) -> Value:
    """Converts indices to int32, counting negative ones from the end.

    If `sizes` is a vector, it has one size for each coordinate along the last axis.
    """
    sizes = sizes if isinstance(sizes, Value) else int32(sizes)
    if indices.constant:
        if indices.dtype.kind not in "iu":  # OneHot takes floats
            require((abs(indices.array.astype(np.float64)) < 2**63).all(), "an index is no integer")
        given = indices.array.astype(np.int64)
        if given.size == 1 and 0 <= given.item() < 2**31:  # by far the commonest
            return int32(given)
        if sizes.constant or are_nonnegative(indices):
            found = np.where(given < 0, given + sizes.array, given) if sizes.constant else given
            return int32(found.clip(-1, np.iinfo(np.int32).max))
        offsets = sizes if (given < 0).all() else b.mul(int32(given < 0), sizes)
        return b.add(int32(given.clip(-(2**31), 2**31 - 1)), offsets)
    if are_nonnegative(indices):
        return b.cast(indices, dtype=DType.I32)
    if indices.dtype is not DType.I32:  # so that a huge index stays out of range
        bounded = b.maximum(b.minimum(indices, 2**31 - 1), -(2**31))
        indices = b.cast(bounded, dtype=DType.I32)
    return b.select_v2(b.less(indices, 0), b.add(indices, sizes), indices)
