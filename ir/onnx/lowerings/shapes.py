"""Ops that read a tensor's shape, or give its elements another shape or order."""

from __future__ import annotations

import contextlib
import math

import numpy as np

from onetui.ir.builder import Builder
from onetui.ir.dims import same_size
from onetui.ir.dtypes import DType
from onetui.ir.errors import NotKnown, require
from onetui.ir.geometry import broadcast, normal_axis
from onetui.ir.graph import Node, Value, constant
from onetui.ir.onnx.dialect import lowering
from onetui.ir.onnx.idioms import (
    given_ints,
    int32,
    normal_axes,
    reshaped,
    shape_of,
    size_along,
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
    return constant(np.int64(math.prod(node.input(0).dims)))


@lowering("Reshape")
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
    columns = math.prod(size_along(x, later) for later in range(x.rank)[axis:])
    return reshaped(b, x, (math.prod(x.dims[:axis]) if x.type.is_static else -1, columns))


@lowering("Squeeze")
def squeeze(b: Builder, node: Node) -> Value:
    x, given = node.input(0), given_ints(node, "axes", 1)
    axes = normal_axes(given, x.rank) if given else [a for a, n in enumerate(x.dims) if n == 1]
    if not x.type.is_static:
        return b.squeeze(x, squeeze_dims=axes)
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


@lowering("Expand")
def expand(b: Builder, node: Node) -> Value:
    x = node.input(0)
    dims = broadcast(x.dims, tuple(node.input(1).ints))
    if math.prod(dims) == x.type.size:
        return reshaped(b, x, dims)
    return b.broadcast_to(x, int32(dims))


@lowering("Tile")
def tile(b: Builder, node: Node) -> Value:
    return b.tile(node.input(0), b.cast(node.input(1), dtype=DType.I32))


@lowering("ReverseSequence")
def reverse_sequence(b: Builder, node: Node) -> Value:
    time, batch = (normal_axis(node[name], 2) for name in ("time_axis", "batch_axis"))
    return b.reverse_sequence(*node.inputs, seq_dim=time, batch_dim=batch)
