"""Moves and cuts axes, for lowerings whose core ops want them in another place."""

from __future__ import annotations

from collections.abc import Sequence

from onetui.ir.builder import Builder
from onetui.ir.errors import require
from onetui.ir.geometry import normal_axis
from onetui.ir.graph import Value, constant
from onetui.ir.onnx.idioms import moved, size_along, sliced


def with_axis(b: Builder, x: Value, axis: int) -> Value:
    if not x.type.is_static:
        return b.expand_dims(x, axis)
    axis = normal_axis(axis, x.rank + 1)
    return b.reshape(x, [*x.dims[:axis], 1, *x.dims[axis:]])


def without_axis(b: Builder, x: Value, axis: int) -> Value:
    axis = normal_axis(axis, x.rank)
    if not x.type.is_static:
        return b.squeeze(x, squeeze_dims=(axis,))
    return b.reshape(x, [*x.dims[:axis], *x.dims[axis + 1 :]])


def along(b: Builder, vector: Value, axis: int, rank: int) -> Value:
    """Reshapes a vector to broadcast along one axis. A single element becomes a scalar."""
    if (size := vector.type.size) == 1:
        return b.reshape(vector, [])
    return b.reshape(vector, [size, *[1] * (rank - 1 - normal_axis(axis, rank))])


def cut(b: Builder, x: Value, axis: int, start: int, count: int) -> Value:
    """Slices `count` positions along an axis. A slice of a constant is a constant."""
    axis = normal_axis(axis, x.rank)
    size = size_along(x, axis)
    require(0 <= start <= start + count <= size, f"{x.type} is too small along axis {axis}")
    if count == size:
        return x
    if x.constant and x.type.quant is None:
        return constant(x.array[(slice(None),) * axis + (slice(start, start + count),)])
    return sliced(b, x, {axis: range(start, start + count)})


def parts(b: Builder, x: Value, axis: int, count: int) -> Sequence[Value]:
    """Splits a tensor into equal parts along an axis."""
    size = size_along(x, axis)
    require(count > 0 and size % count == 0, f"a size of {size} has no {count} equal parts")
    if x.constant or count == 1:
        return [cut(b, x, axis, index * size // count, size // count) for index in range(count)]
    return b.results("split", normal_axis(axis, x.rank), x, num_splits=count)


def channels_last(b: Builder, x: Value) -> Value:
    """Transposes [n, c, …] to [n, …, c]. A 1D signal becomes an image one row high."""
    require(x.rank >= 3, f"{x.type} needs a batch, channels and at least one more axis")
    last = moved(b, x, 1, -1)
    return with_axis(b, last, 1) if x.rank == 3 else last


def channels_first(b: Builder, y: Value, rank: int) -> Value:
    """Undoes `channels_last` of a tensor that had this rank."""
    return moved(b, without_axis(b, y, 1) if rank == 3 else y, -1, 1)
