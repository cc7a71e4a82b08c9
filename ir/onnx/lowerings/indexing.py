"""Ops that read or write elements at positions given by another tensor."""

from __future__ import annotations

import math

from onetui.ir.builder import Builder
from onetui.ir.dims import same_size
from onetui.ir.dtypes import DType
from onetui.ir.errors import require
from onetui.ir.geometry import normal_axis
from onetui.ir.graph import Node, Value
from onetui.ir.onnx.dialect import lowering
from onetui.ir.onnx.idioms import (
    as_indices,
    counting,
    element_count,
    int32,
    joined,
    moved,
    reshaped,
    runtime_size,
    scalar,
    shape_of,
    size_along,
    sizes_along,
    transposed,
)
from onetui.ir.onnx.schemas import opset

_SEGMENT_OPS = {"add": "sum", "mul": "prod", "max": "max", "min": "min"}


@lowering("Gather")
def gather(b: Builder, node: Node) -> Value:
    x, indices = node.operands
    axis = normal_axis(node["axis"], x.rank)
    return b.gather(x, as_indices(b, indices, sizes_along(b, x, axis)), axis=axis)


def _along_axis(b: Builder, x: Value, indices: Value, axis: int) -> Value:
    """y[i, j] = x[indices[i, j], j], for any axis."""
    axis = normal_axis(axis, x.rank)
    require(indices.rank == x.rank, f"the indices must have {x.rank} dimensions")
    others = [a for a in range(x.rank) if a != axis]
    if not all(same_size(shape_of(x)[a], shape_of(indices)[a]) for a in others):
        sizes = [-1 if a == axis else runtime_size(b, indices, a) for a in range(x.rank)]
        x = b.slice(x, int32([0] * x.rank), joined(b, *sizes))
    rows = moved(b, as_indices(b, indices, sizes_along(b, x, axis)), axis, -1)
    last = x.rank - 1
    return moved(b, b.gather(moved(b, x, axis, -1), rows, axis=last, batch_dims=last), -1, axis)


@lowering("GatherElements")
def gather_elements(b: Builder, node: Node) -> Value:
    return _along_axis(b, node.input(0), node.input(1), node["axis"])


@lowering("GatherND")
def gather_nd(b: Builder, node: Node) -> Value:
    x, indices = node.operands
    shared = node.attrs.get("batch_dims", 0)
    depth = size_along(indices, -1)
    indices = as_indices(b, indices, sizes_along(b, x, range(shared, shared + depth)))
    if shared:  # the batch becomes one more coordinate
        batch_axes = x.type.with_shape(shape_of(x)[:shared])
        require(batch_axes.admits(shape_of(indices)[:shared]), "the operands' batch axes differ")
        batch = _numbered(b, x, shared)
        batch = reshaped(b, batch, shape_of(batch) + (1,) * (indices.rank - shared))
        column = b.broadcast_to(
            batch, joined(b, sizes_along(b, indices, range(indices.rank - 1)), 1)
        )
        indices = b.concatenation(column, indices, axis=indices.rank - 1)
        batches = element_count(b, x, range(shared))
        x = b.reshape(x, joined(b, batches, sizes_along(b, x, range(shared, x.rank))))
    return b.gather_nd(x, indices)


def _numbered(b: Builder, x: Value, leading: int) -> Value:
    """Numbers the positions of the first axes, row by row. Gathering from it checks the bounds."""
    axes = range(leading)
    return b.reshape(counting(b, element_count(b, x, axes)), sizes_along(b, x, axes))


def _scattered(
    b: Builder, x: Value, leading: int, positions: Value, updates: Value, reduction: str = "none"
) -> Value:
    """Writes to the slices that the first `leading` axes hold, by their row-major positions."""
    wanted = updates.type.with_shape((*shape_of(positions), *shape_of(x)[leading:]))
    require(wanted.admits(updates.type.shape), f"the updates must be {wanted}")
    if 0 in shape_of(updates):
        return x
    count = element_count(b, x, range(leading))
    written = element_count(b, positions, range(positions.rank))
    width = element_count(b, x, range(leading, x.rank))
    rows = b.concatenation(
        b.reshape(x, joined(b, count, width)), b.reshape(updates, joined(b, written, width))
    )
    targets = b.concatenation(counting(b, count), b.reshape(positions, joined(b, written)))
    if reduction == "none":  # each slice takes the last row that is meant for it
        last = b.unsorted_segment_max(counting(b, b.add(count, written)), targets, count)
        return b.reshape(b.gather(rows, last), b.shape(x))
    if reduction == "mean":
        return b.reshape(_segment_means(b, rows, targets, count), b.shape(x))
    require(reduction in _SEGMENT_OPS, f"there is no reduction {reduction}")
    numbers = b.cast(rows, dtype=DType.I32) if x.dtype is DType.BOOL else rows
    result = b.op(f"unsorted_segment_{_SEGMENT_OPS[reduction]}", numbers, targets, count)
    if reduction in ("max", "min") and x.dtype.kind == "f":  # the core starts from a finite number
        beyond = scalar(-math.inf if reduction == "max" else math.inf, x)
        others = b.cast(b.not_equal(rows, beyond), dtype=DType.I32)
        found = b.unsorted_segment_max(others, targets, count)
        result = b.select_v2(b.equal(found, 0), beyond, result)
    return b.reshape(b.cast(result, dtype=x.dtype), b.shape(x))


def _segment_means(b: Builder, rows: Value, targets: Value, count: Value) -> Value:
    def total(x: Value) -> Value:
        return b.unsorted_segment_sum(x, targets, count)

    real = rows.dtype.kind == "f"
    wide = rows if rows.dtype.bits == 64 else b.cast(rows, dtype=DType.F32 if real else DType.I64)
    sizes = total(b.fill(joined(b, runtime_size(b, rows, 0), 1), scalar(1, wide)))
    if real:
        return b.cast(b.div(total(wide), sizes), dtype=rows.dtype)
    # Integers round down. Each is divided first, so that no sum overflows.
    each = b.gather(sizes, targets)
    rest = b.floor_div(total(b.floor_mod(wide, each)), sizes)
    return b.cast(b.add(total(b.floor_div(wide, each)), rest), dtype=rows.dtype)


def _combines_complex(node: Node) -> bool:
    return node.input(0).dtype.kind == "c" and node.attrs.get("reduction", "none") != "none"


@lowering("Scatter", "ScatterElements", unless=_combines_complex)
def scatter_elements(b: Builder, node: Node) -> Value:
    x, indices, updates = node.operands
    positions = _along_axis(b, _numbered(b, x, x.rank), indices, node["axis"])
    return _scattered(b, x, x.rank, positions, updates, node.attrs.get("reduction", "none"))


@lowering("ScatterND", unless=_combines_complex)
def scatter_nd(b: Builder, node: Node) -> Value:
    x, indices, updates = node.operands
    leading = size_along(indices, -1)
    indices = as_indices(b, indices, sizes_along(b, x, range(leading)))
    positions = b.gather_nd(_numbered(b, x, leading), indices)
    return _scattered(b, x, leading, positions, updates, node.attrs.get("reduction", "none"))


@lowering("TensorScatter")
def tensor_scatter(b: Builder, node: Node) -> Value:
    cache, update, starts = node.input(0), node.input(1), node.optional(2)
    axis = normal_axis(node["axis"], cache.rank)
    require(axis > 0, "the axis cannot be the batch's")
    steps = counting(b, sizes_along(b, update, axis))
    if starts:
        steps = b.add(reshaped(b, b.cast(starts, dtype=DType.I32), (-1, *[1] * axis)), steps)
    if node["mode"] == "circular":
        steps = b.floor_mod(steps, sizes_along(b, cache, axis))
    steps = b.broadcast_to(steps, sizes_along(b, update, range(axis + 1)))
    positions = b.gather(_numbered(b, cache, axis + 1), steps, axis=axis, batch_dims=axis)
    return _scattered(b, cache, axis + 1, positions, update)


@lowering("OneHot")
def one_hot(b: Builder, node: Node) -> Value:
    indices, depth, values = node.operands
    indices = b.cast(indices, dtype=DType.I32 if indices.dtype is DType.I32 else DType.I64)
    off, on = (b.gather(values, int32(index)) for index in (0, 1))
    axis = normal_axis(node["axis"], indices.rank + 1)
    depth = int32(depth.item) if depth.constant else b.cast(reshaped(b, depth, ()), dtype=DType.I32)
    indices = as_indices(b, indices, depth if opset(node) >= 11 else 0)
    return b.one_hot(indices, depth, on, off, axis=axis)


@lowering("NonZero")
def non_zero(b: Builder, node: Node) -> Value:
    x = node.input(0)
    x = b.not_equal(x, scalar("", x)) if x.dtype is DType.STRING else x
    return transposed(b, b.where(x), (1, 0))


@lowering("Compress")
def compress(b: Builder, node: Node) -> Value:
    x, condition = node.operands
    x = reshaped(b, x, (-1,)) if node["axis"] is None else x
    chosen = reshaped(b, b.where(condition), (-1,))
    return b.gather(x, chosen, axis=normal_axis(node["axis"] or 0, x.rank))
