"""Ops on more axes than a kernel takes, computed on fewer. Dynamic sizes are read at run time."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence

import numpy as np

from onetui.ir import Builder, Node, Value, constant
from onetui.ir.declaration import Expansion
from onetui.ir.geometry import normal_axis
from onetui.ir.ops.reductions import reduced_axes
from onetui.ir.ops.slicing import strided_ranges


def _vector(numbers: Sequence[int]) -> Value:
    return constant(np.array(numbers, np.int32))


def _sizes(b: Builder, x: Value, axes: Sequence[int]) -> Value:
    """Returns the sizes of some axes as a vector."""
    shape = x.type.shape or ()
    known = [size for axis in axes if isinstance(size := shape[axis], int)]
    return _vector(known) if len(known) == len(axes) else b.gather(b.shape(x), _vector(axes))


def _product(b: Builder, sizes: Value) -> Value:
    if sizes.constant:
        return _vector([math.prod(sizes.ints)])
    return b.reduce_prod(sizes, [0], keep_dims=True)


def _reshaped(b: Builder, x: Value, *parts: Value) -> Value:
    """Reshapes to the concatenation of some vectors of sizes."""
    if all(part.constant for part in parts):
        return b.reshape(x, _vector([size for part in parts for size in part.ints]))
    return b.reshape(x, b.concatenation(*(part for part in parts if part.type.size)))


def _merged(b: Builder, x: Value, *cuts: int) -> Value:
    """Merges the axes before the first cut, between two cuts, and after the last cut."""
    groups = map(range, (0, *cuts), (*cuts, x.rank))
    return _reshaped(b, x, *(_product(b, _sizes(b, x, axes)) for axes in groups))


def _around(b: Builder, x: Value, axis: int) -> Value:
    """Returns a view with three axes, of which `axis` is the middle one."""
    return _merged(b, x, axis, axis + 1)


def _restored(b: Builder, y: Value, x: Value, axis: int) -> Value:
    """Undoes `_around(x, axis)` for a result whose middle axis may have another size."""
    outer, inner = _sizes(b, x, range(axis)), _sizes(b, x, range(axis + 1, x.rank))
    return _reshaped(b, y, outer, _sizes(b, y, [1]), inner)


def _pad(b: Builder, node: Node) -> Value:
    x, amounts, *value = node.operands
    for axis, margins in enumerate(amounts.array.reshape(-1, 2).tolist()):
        if any(margins):
            padded = b.op(node.op, _around(b, x, axis), [[0, 0], margins, [0, 0]], *value)
            x = _restored(b, padded, x, axis)
    return x


def _reduction(b: Builder, node: Node) -> Value:
    x = y = node.input(0)
    axes = reduced_axes(node)
    for axis in axes:
        quant = node.output.type.quant
        reduced = b.op(node.op, _around(b, y, axis), [1], keep_dims=True, quant=quant)
        y = _restored(b, reduced, y, axis)
    if node["keep_dims"]:
        return y
    return _reshaped(b, y, _sizes(b, x, [axis for axis in range(x.rank) if axis not in axes]))


def reversed_axis_by_axis(b: Builder, node: Node) -> Value:
    x = node.input(0)
    for axis in sorted({normal_axis(axis, x.rank) for axis in node.input(1).ints}):
        x = _restored(b, b.reverse_v2(_around(b, x, axis), [1]), x, axis)
    return x


def _along_last_axis(b: Builder, node: Node) -> Value:
    x = node.input(0)
    y = b.op(node.op, _merged(b, x, x.rank - 1), quant=node.output.type.quant, **node.attrs)
    return _reshaped(b, y, _sizes(b, x, range(x.rank)))


def _concatenation(b: Builder, node: Node) -> Value:
    first = node.input(0)
    axis = normal_axis(node["axis"], first.rank)
    parts = [_around(b, x, axis) for x in node.operands]
    joined = b.concatenation(*parts, axis=1, act=node["act"], quant=node.output.type.quant)
    return _restored(b, joined, first, axis)


def _split(b: Builder, node: Node) -> Sequence[Value]:
    x = node.input(1)
    axis = normal_axis(node.input(0).item, x.rank)
    parts = b.results("split", 1, _around(b, x, axis), **node.attrs)
    return [_restored(b, part, x, axis) for part in parts]


def _squeeze(b: Builder, node: Node) -> Value:
    x = node.input(0)
    named = [normal_axis(axis, x.rank) for axis in node["squeeze_dims"]]
    dropped = named or [axis for axis, size in enumerate(x.dims) if size == 1]
    return _reshaped(b, x, _sizes(b, x, [axis for axis in range(x.rank) if axis not in dropped]))


def _transpose(b: Builder, node: Node) -> Value:
    """Moves each axis forward to its place, past the axes in between merged into one."""
    x = node.input(0)
    current = list(range(x.rank))
    for place, axis in enumerate(node.input(1).ints):
        found = current.index(normal_axis(axis, x.rank))
        if found > place:
            swapped = b.transpose(_merged(b, x, place, found, found + 1), [0, 2, 1, 3])
            order = [*range(place), found, *range(place, found), *range(found + 1, x.rank)]
            x = _reshaped(b, swapped, _sizes(b, x, order))
            current.insert(place, current.pop(found))
    return x


def _common_sizes(b: Builder, shapes: Sequence[Value]) -> Value:
    """Returns the shape that some shapes broadcast to."""
    if all(shape.constant for shape in shapes):
        return _vector(np.broadcast_shapes(*(shape.ints for shape in shapes)))
    return functools.reduce(b.broadcast_args, shapes)


def _stretched(b: Builder, x: Value, *parts: Value) -> Value:
    if not all(part.constant for part in parts):
        return b.broadcast_to(x, b.concatenation(*parts) if len(parts) > 1 else parts[0])
    sizes = tuple(size for part in parts for size in part.ints)
    return x if x.type.shape == sizes else b.broadcast_to(x, _vector(sizes))


def _batch_matmul(b: Builder, node: Node) -> Value:
    batch = _common_sizes(b, [_sizes(b, x, range(x.rank - 2)) for x in node.operands])

    def stack(x: Value) -> Value:
        if x.rank == 2:
            return x
        matrix = _sizes(b, x, [x.rank - 2, x.rank - 1])
        return _reshaped(b, _stretched(b, x, batch, matrix), _product(b, batch), matrix)

    result = node.output
    product = b.batch_matmul(
        *map(stack, node.operands), dtype=result.dtype, quant=result.type.quant, **node.attrs
    )
    return _reshaped(b, product, batch, _sizes(b, product, [1, 2]))


def without_broadcasting(b: Builder, node: Node) -> Value:
    """Stretches each operand of an elementwise op first, and computes on vectors."""
    shape = _common_sizes(b, [_sizes(b, x, range(x.rank)) for x in node.operands])
    vectors = [b.reshape(_stretched(b, x, shape), [-1]) for x in node.operands]
    return b.reshape(b.op(node.op, *vectors, quant=node.output.type.quant, **node.attrs), shape)


def _broadcast_to(b: Builder, node: Node) -> Value:
    sizes = node.output.dims
    x = node.input(0)
    x = b.reshape(x, _vector((1,) * (len(sizes) - x.rank) + x.dims))
    for axis, size in enumerate(sizes):
        if x.dims[axis] != size:
            view = _around(b, x, axis)
            x = _restored(b, b.broadcast_to(view, [view.dims[0], size, view.dims[2]]), x, axis)
    return x


def _cut(b: Builder, x: Value, kept: Sequence[range], result: Value) -> Value:
    """Keeps some positions of each axis, one axis at a time."""
    for axis, positions in enumerate(kept):
        if positions != range(x.dims[axis]):
            view = _around(b, x, axis)
            part = b.strided_slice(
                view,
                [0, positions.start, 0],
                [view.dims[0], max(positions.stop, 0), view.dims[2]],
                [1, positions.step, 1],
                end_mask=0b010 if positions.stop < 0 else 0,
            )
            x = _restored(b, part, x, axis)
    return b.reshape(x, _vector(result.dims))


def _slice(b: Builder, node: Node) -> Value:
    pairs = zip(node.input(1).ints, node.output.dims, strict=True)
    return _cut(b, node.input(0), [range(at, at + size) for at, size in pairs], node.output)


def sliced_axis_by_axis(b: Builder, node: Node) -> Value:
    """Writes any strided_slice with ones that have three axes and insert or drop none."""
    return _cut(b, node.input(0), strided_ranges(node)[0], node.output)


ON_FEWER_AXES: dict[str, Expansion] = {
    "pad": _pad,
    "padv2": _pad,
    **dict.fromkeys(("mean", "sum", "reduce_max", "reduce_min"), _reduction),
    "reverse_v2": reversed_axis_by_axis,
    "softmax": _along_last_axis,
    "concatenation": _concatenation,
    "split": _split,
    "squeeze": _squeeze,
    "transpose": _transpose,
    "batch_matmul": _batch_matmul,
    "l2_normalization": _along_last_axis,
    "broadcast_to": _broadcast_to,
    "slice": _slice,
    "strided_slice": sliced_axis_by_axis,
}
