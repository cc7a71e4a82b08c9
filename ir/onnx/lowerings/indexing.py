"""Ops that read or write elements at positions given by another tensor."""

from __future__ import annotations

import math

from onetui.ir.builder import Builder
from onetui.ir.dtypes import DType
from onetui.ir.errors import require
from onetui.ir.geometry import normal_axis
from onetui.ir.graph import Node, Value
from onetui.ir.onnx.dialect import lowering
from onetui.ir.onnx.idioms import (
    as_indices,
    counting,
    filled,
    int32,
    moved,
    reshaped,
    scalar,
    size_along,
    sliced,
    transposed,
)
from onetui.ir.onnx.schemas import opset

_SEGMENT_OPS = {"add": "sum", "mul": "prod", "max": "max", "min": "min"}


@lowering("Gather")
def gather(b: Builder, node: Node) -> Value:
    x, indices = node.operands
    axis = normal_axis(node["axis"], x.rank)
    from_start = indices.constant and (indices.array >= 0).all()
    return b.gather(x, as_indices(b, indices, 0 if from_start else size_along(x, axis)), axis=axis)


def _along_axis(b: Builder, x: Value, indices: Value, axis: int) -> Value:
    """y[i, j] = x[indices[i, j], j], for any axis."""
    axis = normal_axis(axis, x.rank)
    require(indices.rank == x.rank, f"the indices must have {x.rank} dimensions")
    x = sliced(b, x, {a: range(size) for a, size in enumerate(indices.dims) if a != axis})
    rows = moved(b, as_indices(b, indices, x.dims[axis]), axis, -1)
    last = x.rank - 1
    return moved(b, b.gather(moved(b, x, axis, -1), rows, axis=last, batch_dims=last), -1, axis)


@lowering("GatherElements")
def gather_elements(b: Builder, node: Node) -> Value:
    return _along_axis(b, node.input(0), node.input(1), node["axis"])


@lowering("GatherND")
def gather_nd(b: Builder, node: Node) -> Value:
    x, indices = node.operands
    shared = node.attrs.get("batch_dims", 0)
    *listed, depth = indices.dims
    indices = as_indices(b, indices, x.dims[shared : shared + depth])
    if shared:  # the batch becomes one more coordinate
        require(x.dims[:shared] == indices.dims[:shared], "the operands' batch axes differ")
        batches = math.prod(x.dims[:shared])
        batch = reshaped(b, counting(b, batches), listed[:shared] + [1] * (indices.rank - shared))
        indices = b.concatenation(
            b.broadcast_to(batch, int32([*listed, 1])), indices, axis=len(listed)
        )
        x = reshaped(b, x, (batches, *x.dims[shared:]))
    return b.gather_nd(x, indices)


def _numbered(b: Builder, dims: tuple[int, ...]) -> Value:
    """Each element's position in row-major order. Gathering from it also checks the bounds."""
    return reshaped(b, counting(b, math.prod(dims)), dims)


def _scattered(
    b: Builder, x: Value, leading: int, positions: Value, updates: Value, reduction: str = "none"
) -> Value:
    """Writes to the slices that the first `leading` axes hold, by their row-major positions."""
    count = math.prod(x.dims[:leading])
    written = positions.type.size
    width = math.prod(x.dims[leading:])
    wanted = (*positions.dims, *x.dims[leading:])
    require(updates.dims == wanted, f"the updates must have the shape {list(wanted)}")
    if not updates.type.size:
        return x
    rows = b.concatenation(reshaped(b, x, (count, width)), reshaped(b, updates, (written, width)))
    targets = b.concatenation(counting(b, count), reshaped(b, positions, (written,)))
    if reduction == "none":  # each slice takes the last row that is meant for it
        last = b.unsorted_segment_max(counting(b, count + written), targets, count)
        return reshaped(b, b.gather(rows, last), x.dims)
    if reduction == "mean":
        return reshaped(b, _segment_means(b, rows, targets, count), x.dims)
    require(reduction in _SEGMENT_OPS, f"there is no reduction {reduction}")
    numbers = b.cast(rows, dtype=DType.I32) if x.dtype is DType.BOOL else rows
    result = b.op(f"unsorted_segment_{_SEGMENT_OPS[reduction]}", numbers, targets, int32(count))
    if reduction in ("max", "min") and x.dtype.kind == "f":  # the core starts from a finite number
        beyond = scalar(-math.inf if reduction == "max" else math.inf, x)
        others = b.cast(b.not_equal(rows, beyond), dtype=DType.I32)
        found = b.unsorted_segment_max(others, targets, int32(count))
        result = b.select_v2(b.equal(found, 0), beyond, result)
    return reshaped(b, b.cast(result, dtype=x.dtype), x.dims)


def _segment_means(b: Builder, rows: Value, targets: Value, count: int) -> Value:
    def total(x: Value) -> Value:
        return b.unsorted_segment_sum(x, targets, int32(count))

    real = rows.dtype.kind == "f"
    wide = rows if rows.dtype.bits == 64 else b.cast(rows, dtype=DType.F32 if real else DType.I64)
    sizes = total(filled(b, (rows.dims[0], 1), scalar(1, wide)))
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
    positions = _along_axis(b, _numbered(b, x.dims), indices, node["axis"])
    return _scattered(b, x, x.rank, positions, updates, node.attrs.get("reduction", "none"))


@lowering("ScatterND", unless=_combines_complex)
def scatter_nd(b: Builder, node: Node) -> Value:
    x, indices, updates = node.operands
    leading = x.dims[: indices.dims[-1]]
    positions = b.gather_nd(_numbered(b, leading), as_indices(b, indices, leading))
    return _scattered(b, x, len(leading), positions, updates, node.attrs.get("reduction", "none"))


@lowering("TensorScatter")
def tensor_scatter(b: Builder, node: Node) -> Value:
    cache, update, starts = node.input(0), node.input(1), node.optional(2)
    axis = normal_axis(node["axis"], cache.rank)
    require(axis > 0, "the axis cannot be the batch's")
    steps = counting(b, update.dims[axis])
    if starts:
        steps = b.add(reshaped(b, b.cast(starts, dtype=DType.I32), (-1, *[1] * axis)), steps)
    if node["mode"] == "circular":
        steps = b.floor_mod(steps, cache.dims[axis])
    steps = b.broadcast_to(steps, int32(update.dims[: axis + 1]))
    positions = b.gather(_numbered(b, cache.dims[: axis + 1]), steps, axis=axis, batch_dims=axis)
    return _scattered(b, cache, axis + 1, positions, update)


@lowering("OneHot")
def one_hot(b: Builder, node: Node) -> Value:
    indices, depth, values = node.operands
    indices = b.cast(indices, dtype=DType.I32 if indices.dtype is DType.I32 else DType.I64)
    off, on = (b.gather(values, int32(index)) for index in (0, 1))
    axis = normal_axis(node["axis"], indices.rank + 1)
    indices = as_indices(b, indices, depth.item if opset(node) >= 11 else 0)
    return b.one_hot(indices, int32(depth.item), on, off, axis=axis)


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
