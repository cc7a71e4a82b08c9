"""Gathers, scatters and lookups."""

from __future__ import annotations

import math

import numpy as np

from onetui.ir import Array, Builder, DType, Node, Value, constant, require
from onetui.ir.builder import expansion
from onetui.ir.geometry import normal_axis
from onetui.ir.limits import require_table
from onetui.ir.ops.indexing import gather_axes
from onetui.kernels_cy.elementwise import Elementwise
from onetui.kernels_cy.indexing import Gather, ScatterAdd
from onetui.runtime.binding import Binding, Function, Native, kernel
from onetui.runtime.binding_support.moves import Moves, along, moved, real_zero, stored_zero


def _index_dtype(indices: Value) -> np.dtype[np.generic]:
    require(indices.dtype.bits >= 8, f"indices cannot be {indices.dtype}")
    return indices.dtype.numpy


def _gathered(node: Node, batch: int, first: int, last: int, count: int) -> Binding:
    """Each of `count` indices addresses the axes from `first` up to `last`."""
    input, indices = node.operands
    dims, strings = input.dims, input.dtype is DType.STRING
    size = math.prod(dims[last:]) * (8 if strings else input.dtype.numpy.itemsize)
    outer = math.prod(dims[:batch]), math.prod(dims[batch:first])
    gather = Gather(*outer, dims[first:last], size, count, _index_dtype(indices))

    def gather_strings(input: Array, indices: Array) -> Array:
        positions = np.empty(node.output.dims, np.int64)
        gather(np.arange(input.size, dtype=np.int64), np.asarray(indices, order="C"), positions)
        return input.take(positions.reshape(-1)).reshape(positions.shape)

    return Function(gather_strings) if strings else Native(gather, (0, 1))


def _as_slice(indices: Value, size: int) -> slice | None:
    """Returns the slice that takes the same positions, if they are fixed and rise evenly."""
    if not indices.is_fixed or not indices.type.size:
        return None
    listed = indices.array.reshape(-1).astype(np.int64)
    first, last = int(listed[0]), int(listed[-1])
    step = int(listed[1]) - first if listed.size > 1 else 1
    even = step > 0 and listed.min() >= 0 and (np.diff(listed) == step).all()
    return slice(first, last + 1, step) if even and last < size else None


@kernel("gather")
def gather(node: Node) -> Binding:
    axis, batch = gather_axes(node)
    table, indices = node.operands
    of_bytes = table.dtype in (DType.I8, DType.U8) and indices.dtype is DType.U8
    if of_bytes and table.constant and not table.variable and table.dims == (256,):
        each = indices.dims, 1
        return Native(Elementwise("lookup_8_8", [each], each, table=table.array), (1,))
    if not batch and (part := _as_slice(indices, table.dims[axis])):
        shape = *table.dims[:axis], indices.type.size, *table.dims[axis + 1 :]
        return moved(node, lambda x, y: [(y.reshape(shape), along(x, axis, part))])
    return _gathered(node, batch, axis, axis + 1, math.prod(node.input(1).dims[batch:]))


@kernel("gather_nd")
def gather_nd(node: Node) -> Binding:
    *listed, coordinates = node.input(1).dims
    return _gathered(node, 0, 0, coordinates, math.prod(listed))


_SUMMABLE = [d for d in DType if d.kind in "iucb" and d.bits >= 8] + [DType.F32, DType.F64]


@kernel("scatter_nd", on=_SUMMABLE, by=1)
def scatter_nd(node: Node) -> Binding:
    indices, result = node.input(0), node.output
    *listed, coordinates = indices.dims
    cells, width = result.dims[:coordinates], math.prod(result.dims[coordinates:])
    scatter = ScatterAdd(cells, width, result.dtype.numpy, math.prod(listed), _index_dtype(indices))
    return Native(scatter, (0, 1))


@kernel("sparse_to_dense", by=2)
def sparse_to_dense(node: Node) -> Binding:
    dims = node.output.dims

    def run(indices: Array, _: Array, values: Array, default: Array) -> Array:
        coordinates = indices.reshape(-1, len(dims))
        inside = (coordinates >= 0) & (coordinates < dims)
        require(inside.all(), f"an index is outside the shape {list(dims)}")
        result = np.full(dims, default.reshape(()))
        result[tuple(coordinates.T)] = values
        return result

    return Function(run)


@kernel("one_hot", by=2)
def one_hot(node: Node) -> Binding:
    rank = node.output.rank
    axis = normal_axis(node["axis"], rank)
    require_table(node.output.dims[axis])
    positions = np.arange(node.output.dims[axis]).reshape(-1, *[1] * (rank - 1 - axis))

    def run(indices: Array, _: Array, on: Array, off: Array) -> Array:
        return np.where(np.expand_dims(indices, axis) == positions, on.reshape(()), off.reshape(()))

    return Function(run)


@kernel("where")
def where(node: Node) -> Binding:
    return Function(lambda condition: np.argwhere(condition).astype(np.int64))


@kernel("unique")
def unique(node: Node) -> Binding:
    def run(input: Array) -> list[Array]:
        _, firsts, ranks = np.unique(input, return_index=True, return_inverse=True, equal_nan=False)
        order = np.argsort(firsts)
        return [input[firsts[order]], np.argsort(order)[ranks].astype(node["idx_out_type"].numpy)]

    return Function(run)


def _diagonal(matrices: Array) -> Array:
    rows, columns = matrices.shape[-2:]
    flat = matrices.reshape(*matrices.shape[:-2], rows * columns)
    return flat[..., :: columns + 1][..., : min(rows, columns)]


@kernel("matrix_diag")
def matrix_diag(node: Node) -> Binding:
    zero = stored_zero(node.output)  # as in LiteRT, whatever the zero point
    return moved(node, lambda x, y: [(y, zero), (_diagonal(y), x)])


@kernel("matrix_set_diag")
def matrix_set_diag(node: Node) -> Binding:
    return moved(node, lambda x, diagonal, y: [(y, x), (_diagonal(y), diagonal)], (0, 1))


@kernel("custom.MatrixBandPart")
def matrix_band_part(node: Node) -> Binding:
    lower, upper = node.input(1).item, node.input(2).item

    def moves(x: Array, y: Array) -> Moves:
        yield y, real_zero(node.output)
        for row in range(x.shape[-2] if x.size else 0):
            start = max(row - lower, 0) if lower >= 0 else 0
            band = slice(start, row + upper + 1 if upper >= 0 else None)
            yield y[..., row, band], x[..., row, band]

    return moved(node, moves)


def _real_rows(b: Builder, node: Node) -> Value:
    ids, table = node.operands
    quant, (rows, *rest) = table.type.quant, table.dims
    assert quant is not None
    stored = b.gather(table, ids, dtype=table.dtype)
    if table.dtype is DType.U8:  # old converters wrote signed weights under this name
        stored = b.bitcast(stored, dtype=DType.I8)
    else:
        require(not quant.zero_points.any(), "the table's zero points must be 0")
    real = b.cast(stored, dtype=DType.F32)
    if quant.per_tensor:
        return b.mul(real, table.scale)
    require(quant.block or quant.axis == 0, "the table's scales must be per row or per block")
    scales = quant.scales.reshape(rows, -1, 1)
    blocks = b.reshape(real, [*ids.dims, scales.shape[1], math.prod(rest) // scales.shape[1]])
    return b.reshape(b.mul(blocks, b.gather(scales, ids)), node.output.dims)


@kernel("embedding_lookup", by=1)
def embedding_lookup(node: Node) -> Binding:
    if node.output.dtype is node.input(1).dtype:
        return expansion(node, lambda b, node: b.gather(node.input(1), node.input(0)))
    return expansion(node, lambda b, node: b.cast(_real_rows(b, node), dtype=node.output.dtype))


def _combined_rows(b: Builder, node: Node) -> Value:
    ids, indices, _, weights, table = node.operands
    count, coordinates = indices.dims
    bags, width = node.output.dims[: coordinates - 1], math.prod(table.dims[1:])
    owners = b.slice(indices, [0, 0], [count, len(bags)])
    weights = b.reshape(weights, [count, 1])
    rows = b.mul(b.reshape(b.gather(table, ids), [count, width]), weights)
    total = b.scatter_nd(owners, rows, [*bags, width])
    if node["combiner"] != "sum":
        mean = node["combiner"] == "mean"
        norm = b.scatter_nd(owners, weights if mean else b.mul(weights, weights), [*bags, 1])
        members = b.scatter_nd(owners, constant(np.ones((count, 1), bool)), [*bags, 1])
        one = constant(np.ones((), table.dtype.numpy))
        total = b.div(total, b.select_v2(members, norm if mean else b.sqrt(norm), one))
    return b.reshape(total, node.output.dims)


@kernel("embedding_lookup_sparse", on=[DType.F32, DType.F64], by=4)
def embedding_lookup_sparse(node: Node) -> Binding:
    return expansion(node, _combined_rows)


@kernel("hashtable_lookup", by=2)
def hashtable_lookup(node: Node) -> Binding:
    def run(lookups: Array, keys: Array, values: Array) -> list[Array]:
        require((keys[:-1] <= keys[1:]).all(), "the keys must be sorted")
        hits = np.isin(lookups, keys)
        rows = np.full(node.output.dims, stored_zero(node.output), values.dtype)
        rows[hits] = values[np.searchsorted(keys, lookups[hits])]
        return [rows, hits.astype(np.uint8)]

    return Function(run)
