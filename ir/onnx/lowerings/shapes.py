"""Ops that read a tensor's shape, or give its elements another shape or order."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Sequence

import numpy as np

from onetui.ir.builder import Builder
from onetui.ir.dims import Dim, Dynamic, same_size
from onetui.ir.dtypes import DType
from onetui.ir.errors import NotKnown, require
from onetui.ir.geometry import broadcast, normal_axis
from onetui.ir.graph import Node, Value, constant
from onetui.ir.onnx.dialect import lowering
from onetui.ir.onnx.idioms import (
    element_count,
    given_ints,
    int32,
    joined,
    normal_axes,
    reshaped,
    shape_of,
    sliced,
    transposed,
)


@lowering("Identity")
def identity(b: Builder, node: Node) -> Value:
    return node.input(0)


@lowering("Shape")
def shape(b: Builder, node: Node) -> Value:
    x, part = node.input(0), slice(node.attrs.get("start"), node.attrs.get("end"))
    sizes = shape_of(x)[part]
    if all(isinstance(size, int) for size in sizes):
        return constant(np.array(sizes, np.int64))
    return sliced(b, b.shape(x, out_type=DType.I64), {0: range(x.rank)[part]})


@lowering("Size")
def size(b: Builder, node: Node) -> Value:
    x = node.input(0)
    if x.type.is_static:
        return constant(np.int64(x.type.size))
    return b.cast(b.reduce_prod(b.shape(x), int32([0])), dtype=DType.I64)


@lowering("Reshape", sizes=slice(1, None))
def reshape(b: Builder, node: Node) -> Value:
    x, given = node.input(0), node.input(1)
    sizes, copies = given.symbolic_ints, not node.attrs.get("allowzero")
    if copies:
        sizes = [shape_of(x)[axis] if size == 0 else size for axis, size in enumerate(sizes)]
    # A size with no name may be data that holds a 0 or a −1, which only the run can tell.
    if given.constant or all(same_size(size, size) for size in given.symbolic_ints):
        with contextlib.suppress(NotKnown):
            return reshaped(b, x, sizes)
    target = b.cast(given, dtype=DType.I32)
    if copies and not all(size != 0 and same_size(size, size) for size in given.symbolic_ints):
        own = b.shape(x)
        own = b.pad(own, int32([[0, max(len(sizes) - x.rank, 0)]]))
        own = b.slice(own, int32([0]), int32([len(sizes)]))
        target = b.select_v2(b.equal(target, 0), own, target)
    return b.reshape(x, target)


@lowering("Flatten")
def flatten(b: Builder, node: Node) -> Value:
    x, axis = node.input(0), node["axis"]
    require(abs(axis) <= x.rank, f"axis {axis} is outside a tensor of rank {x.rank}")
    sizes = [math.prod(part) for part in (shape_of(x)[:axis], shape_of(x)[axis:])]
    if not all(isinstance(size, Dynamic) for size in sizes):
        return reshaped(b, x, sizes)
    return b.reshape(x, joined(b, element_count(b, x, range(x.rank)[:axis]), -1))


@lowering("Squeeze")
def squeeze(b: Builder, node: Node) -> Value:
    x, given = node.input(0), given_ints(node, "axes", 1)
    if not x.type.is_static:
        return b.squeeze(x, squeeze_dims=normal_axes(given, x.rank) if given else ())
    axes = normal_axes(given, x.rank) if given else [a for a, n in enumerate(x.dims) if n == 1]
    require(all(x.dims[axis] == 1 for axis in axes), f"the axes {given} of {x.type} must be 1")
    return reshaped(b, x, (size for axis, size in enumerate(x.dims) if axis not in axes))


@lowering("Unsqueeze")
def unsqueeze(b: Builder, node: Node) -> Value:
    x, given = node.input(0), given_ints(node, "axes", 1) or []
    axes = sorted(set(normal_axes(given, x.rank + len(given))))
    require(len(axes) == len(given), f"the axes {given} repeat")
    if x.type.is_static:
        sizes = iter(x.dims)
        return reshaped(b, x, [1 if a in axes else next(sizes) for a in range(x.rank + len(axes))])
    for axis in axes:
        x = b.expand_dims(x, axis)
    return x


@lowering("Transpose")
def transpose(b: Builder, node: Node) -> Value:
    x = node.input(0)
    return transposed(b, x, node["perm"] or reversed(range(x.rank)))


@lowering("Expand", sizes=slice(1, None))
def expand(b: Builder, node: Node) -> Value:
    x, given = node.operands
    wanted = given.symbolic_ints
    dims = broadcast(shape_of(x), wanted)  # type: ignore[arg-type]
    if _same_sizes(dims, (1,) * (len(dims) - x.rank) + shape_of(x)):
        return x if len(dims) == x.rank else reshaped(b, x, dims)
    if not any(isinstance(size, Dynamic) for size in dims):
        return b.broadcast_to(x, int32(dims))
    target = b.cast(given, dtype=DType.I32)
    if not _same_sizes(dims, wanted):
        target = b.broadcast_args(b.shape(x), target)
    return b.broadcast_to(x, target)


def _same_sizes(first: Sequence[Dim], second: Sequence[Dim]) -> bool:
    pairs = zip(first, second, strict=False)
    return len(first) == len(second) and all(a is b or same_size(a, b) for a, b in pairs)


@lowering("Tile", sizes=slice(1, None))
def tile(b: Builder, node: Node) -> Value:
    return b.tile(node.input(0), b.cast(node.input(1), dtype=DType.I32))


@lowering("ReverseSequence")
def reverse_sequence(b: Builder, node: Node) -> Value:
    time, batch = (normal_axis(node[name], 2) for name in ("time_axis", "batch_axis"))
    return b.reverse_sequence(*node.inputs, seq_dim=time, batch_dim=batch)
