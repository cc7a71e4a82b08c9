"""Reshapes to sizes that may be read from other tensors at run time."""

from __future__ import annotations

from onetui.ir.builder import Builder
from onetui.ir.dims import Dynamic
from onetui.ir.graph import Value
from onetui.ir.onnx.idioms import joined, reshaped, sizes_along


def reshaped_to(b: Builder, x: Value, *sizes: Value | int) -> Value:
    """Reshapes to numbers, int32 scalars and vectors. A lone dynamic size is written as −1."""
    target = joined(b, *sizes)
    dims = target.symbolic_ints
    unknown = [dim for dim in dims if isinstance(dim, Dynamic) or dim == -1]
    if len(unknown) < 2 and 0 not in dims:
        return reshaped(b, x, dims)
    return b.reshape(x, target)


def reshaped_like(b: Builder, x: Value, like: Value) -> Value:
    return reshaped_to(b, x, sizes_along(b, like, range(like.rank)))


def leading_sizes(b: Builder, x: Value, end: int) -> Value:
    """Returns the sizes of the axes before `end` as an int32 vector."""
    return sizes_along(b, x, range(x.rank)[:end])
