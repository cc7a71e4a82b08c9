"""Ops that read or write at computed positions."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from onetui.ir.dims import Dynamic
from onetui.ir.dtypes import DType
from onetui.ir.graph import Node, Value, constant
from onetui.ir.onnx.initializers import setting
from onetui.ir.onnx.raising import Reads, raising
from onetui.ir.onnx.raising_builder import RaisingBuilder, Size
from onetui.ir.onnx.raisings.elementwise import selected
from onetui.ir.ops.indexing import gather_axes
from onetui.ir.types import TensorType


def _gathered(b: RaisingBuilder, x: Value, indices: Value, axis: int) -> Value:
    """Of a quantized table, only the rows that are picked are dequantized."""
    indices = indices if indices.dtype is DType.I32 else b.int64(indices)
    table = b.stored(x)
    if table is None or table.dtype.bits < 8:
        return b.Gather(x, indices, axis=axis)
    rows, quant = b.Gather(table, indices, axis=axis), table.type.quant
    if quant is None or quant.scales.size <= 1:
        return b.real(b.relabelled(rows, type=table.type.with_shape(rows.type.shape)))
    if quant.block or quant.axis != axis % table.rank or quant.zero_points.any():
        return b.Gather(x, indices, axis=axis)
    scales = constant(quant.laid_out(quant.scales, table.dims)[1])
    return b.Mul(b.Cast(rows, to=DType.F32), b.Gather(scales, indices, axis=axis))


@raising("gather", reads=Reads.MOVED)
def gather(b: RaisingBuilder, node: Node) -> Value:
    x, indices = node.operands
    if not node["batch_dims"]:
        return _gathered(b, x, indices, node["axis"])
    axis, batch = gather_axes(node)
    # GatherND picks along the axis after the batch.
    x = b.transposed(x, (*range(batch), axis, *range(batch, axis), *range(axis + 1, x.rank)))
    y = b.GatherND(x, b.Unsqueeze(b.int64(indices), [-1]), batch_dims=batch)
    picked, skipped = indices.rank, indices.rank + axis - batch
    order = (*range(batch), *range(picked, skipped), *range(batch, picked), *range(skipped, y.rank))
    return b.transposed(y, order)


@raising("embedding_lookup", reads=Reads.MOVED)
def embedding_lookup(b: RaisingBuilder, node: Node) -> Value:
    return _gathered(b, node.input(1), node.input(0), 0)


@raising("embedding_lookup_sparse")
def embedding_lookup_sparse(b: RaisingBuilder, node: Node) -> Value:
    ids, indices, dense_shape, weights, table = node.operands
    bags, owners = (b.Slice(b.int64(each), [0], [-1], [-1]) for each in (dense_shape, indices))
    weights = b.reshaped(weights, [-1, *[1] * (table.rank - 1)])

    def summed(rows: Value) -> Value:
        shape = b.Concat(bags, b.vector(b.sizes(rows)[1:]), axis=0)
        return b.ScatterND(b.filled(shape, setting(0, rows.dtype)), owners, rows, reduction="add")

    total = summed(b.Mul(b.Gather(table, ids), weights))
    if node["combiner"] == "sum":
        return total
    norm = (
        summed(weights) if node["combiner"] == "mean" else b.Sqrt(summed(b.Mul(weights, weights)))
    )
    is_empty = b.Equal(summed(b.Pow(weights, 0)), 0)
    return b.Where(is_empty, total, b.Div(total, norm))


@raising("hashtable_lookup", reads=Reads.STORED)
def hashtable_lookup(b: RaisingBuilder, node: Node) -> Sequence[Value]:
    lookups, keys, values = node.operands
    matches = b.Cast(b.Equal(b.Unsqueeze(lookups, [1]), keys), to=DType.I32)
    hits = b.reduced("ReduceMax", matches, [1])
    rows = b.Gather(values, b.ArgMax(matches, axis=1, keepdims=0))
    is_hit = b.reshaped(b.Cast(hits, to=DType.BOOL), [-1, *[1] * (values.rank - 1)])
    missing = setting(b"" if values.dtype is DType.STRING else 0, values.dtype)
    return selected(b, is_hit, rows, missing), hits


@raising("gather_nd", reads=Reads.MOVED)
def gather_nd(b: RaisingBuilder, node: Node) -> Value:
    return b.GatherND(node.input(0), b.int64(node.input(1)))


@raising("scatter_nd", reads=Reads.STORED, widen=True)
def scatter_nd(b: RaisingBuilder, node: Node) -> Value:
    indices, updates, shape = node.operands
    zeros = b.filled(b.int64(shape), setting(0, updates.dtype))
    return b.ScatterND(zeros, b.int64(indices), updates, reduction="add")


@raising("sparse_to_dense")
def sparse_to_dense(b: RaisingBuilder, node: Node) -> Value:
    indices, shape, values, default = node.operands
    indices = b.int64(b.reshaped(indices, [-1, shape.type.size]))
    values = b.Expand(values, b.vector(b.sizes(indices)[:1]))
    return b.ScatterND(b.filled(b.int64(shape), default), indices, values)


_SEGMENT_REDUCTIONS = {"sum": "add", "prod": "mul", "max": "max", "min": "min"}


@raising("segment_sum", *(f"unsorted_segment_{name}" for name in _SEGMENT_REDUCTIONS), widen=True)
def segments(b: RaisingBuilder, node: Node) -> Value:
    x, numbers = node.input(0), b.int64(node.input(1))
    if node.op == "segment_sum":
        count = b.Add(b.reduced("ReduceMax", numbers, [0], keep=True), 1)
    else:
        count = b.vector(b.elements(node.input(2)))
    reduction, dtype = _SEGMENT_REDUCTIONS[node.op.rpartition("_")[2]], node.output.dtype
    largest = float(np.finfo(dtype.numpy).max) if dtype.kind == "f" else 0
    low, high = (-largest, largest) if largest else dtype.limits
    neutral = setting({"add": 0, "mul": 1, "max": low, "min": high}[reduction], x.dtype)
    # Rows with a negative number go to one more segment, which is then cut off.
    start = b.filled(b.vector([b.Add(count, 1), *b.sizes(x)[numbers.rank :]]), neutral)
    places = b.Unsqueeze(b.Max(numbers, -1), [-1])
    return b.Slice(b.ScatterND(start, places, x, reduction=reduction), [0], [-1])


def _positions(b: RaisingBuilder, count: Size) -> Value:
    return b.Range(0, b.reshaped(b.vector([count]), []), 1)


@raising("one_hot")
def one_hot(b: RaisingBuilder, node: Node) -> Value:
    """ONNX's OneHot would count a negative index from the end."""
    indices, depth, on, off = node.operands
    axis = node["axis"] % (indices.rank + 1)
    positions = b.reshaped(_positions(b, *b.elements(depth)), [-1, *[1] * (indices.rank - axis)])
    is_hot = b.Equal(b.Unsqueeze(b.int64(indices), [axis]), positions)
    return selected(b, is_hot, b.reshaped(on, []), b.reshaped(off, []))


def _offsets(b: RaisingBuilder, rows: Size, columns: Size) -> Value:
    """Returns, for each element of a matrix, how far above the diagonal it is."""
    return b.Sub(_positions(b, columns), b.Unsqueeze(_positions(b, rows), [1]))


@raising("matrix_diag", reads=Reads.STORED)
def matrix_diag(b: RaisingBuilder, node: Node) -> Value:
    x = node.input(0)
    size = b.sizes(x)[-1]
    return selected(
        b, b.Equal(_offsets(b, size, size), 0), b.Unsqueeze(x, [-1]), setting(0, x.dtype)
    )


@raising("matrix_set_diag")
def matrix_set_diag(b: RaisingBuilder, node: Node) -> Value:
    x, diagonal = node.operands
    rows, columns = x.dims[-2:]
    diagonal = b.Unsqueeze(diagonal, [-1 if rows <= columns else -2])
    return selected(b, b.Equal(_offsets(b, rows, columns), 0), diagonal, x)


@raising("custom.MatrixBandPart", reads=Reads.STORED)
def band_part(b: RaisingBuilder, node: Node) -> Value:
    x = node.input(0)
    offsets = _offsets(b, *b.sizes(x)[-2:])
    lower, upper = (b.int64(b.reshaped(value, [])) for value in node.operands[1:])
    above = b.Or(b.Less(lower, 0), b.LessOrEqual(b.Neg(offsets), lower))
    below = b.Or(b.Less(upper, 0), b.LessOrEqual(offsets, upper))
    return selected(b, b.And(above, below), x, setting(0, x.dtype))


@raising("where")
def where(b: RaisingBuilder, node: Node) -> Value:
    return b.transposed(b.NonZero(b.as_dtype(node.input(0), DType.BOOL)), (1, 0))


@raising("unique")
def unique(b: RaisingBuilder, node: Node) -> Sequence[Value]:
    x = node.input(0)

    x = b.int64(x) if x.dtype.kind in "iu" else x  # ONNX Runtime has few integer types for it
    types = [TensorType(dtype, (Dynamic(),)) for dtype in (x.dtype, DType.I64, DType.I64)]
    values, _, places = b.onnx("Unique", [x], {"sorted": 0}, types)
    return values, places
