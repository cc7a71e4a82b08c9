"""Ops that read or write elements at positions given by another tensor."""

from __future__ import annotations

from onetui.ir.declaration import OneOf, always, like, op
from onetui.ir.dims import Dynamic
from onetui.ir.dtypes import DType
from onetui.ir.errors import require
from onetui.ir.geometry import dims_of_rank, normal_axis
from onetui.ir.graph import Node
from onetui.ir.ops.padding import require_filler
from onetui.ir.traits import SELECTS_DATA
from onetui.ir.types import Shape, TensorType


def gather_axes(node: Node) -> tuple[int, int]:
    """The axis that is indexed, and how many leading axes the input and the indices share."""
    input, indices = node.operands
    axis, batch = normal_axis(node["axis"], input.rank), node["batch_dims"]
    batch += indices.rank if batch < 0 else 0
    require(0 <= batch <= min(axis, indices.rank), f"batch_dims cannot be {node['batch_dims']}")
    require(input.dims[:batch] == indices.dims[:batch], "the operands' batch axes differ")
    return axis, batch


@op(
    "gather",
    "input indices:integral",
    "Picks positions along one axis. The first batch_dims axes have their own indices each.",
    "y[a, i, b] = x[a, indices[i], b]",
    attrs={"axis": 0, "batch_dims": 0},
    traits=SELECTS_DATA,
)
def gather(node: Node) -> Shape:
    axis, batch = gather_axes(node)
    dims = node.input(0).dims
    return (*dims[:axis], *node.input(1).dims[batch:], *dims[axis + 1 :])


def _addressed(dims: tuple[int, ...], indices: tuple[int, ...]) -> tuple[int, ...]:
    require(indices, "the indices need at least one axis")
    require(indices[-1] <= len(dims), f"{indices[-1]} coordinates cannot address {list(dims)}")
    return (*indices[:-1], *dims[indices[-1] :])


@op(
    "gather_nd",
    "input indices:integral",
    "Picks elements or slices by their coordinates, which lie along the indices' last axis.",
    "y[i] = x[indices[i, 0], indices[i, 1], …]",
    traits=SELECTS_DATA,
)
def gather_nd(node: Node) -> Shape:
    return _addressed(node.input(0).dims, node.input(1).dims)


@op(
    "scatter_nd",
    "indices:integral updates:number|bool shape:integral",
    "Adds elements or slices into a tensor of zeros, at the given coordinates.",
    "y[indices[i, 0], indices[i, 1], …] += updates[i]",
    result=like(1),
)
def scatter_nd(node: Node) -> Shape:
    shape = tuple(node.input(2).ints)
    wanted = _addressed(shape, node.input(0).dims)
    require(node.input(1).dims == wanted, f"the updates must have the shape {list(wanted)}")
    return shape


@op(
    "sparse_to_dense",
    "indices:integral shape:integral values default",
    "Writes values at the given coordinates of a tensor that holds a default elsewhere.",
    "y[indices[i]] = values[i]",
    attrs={"validate_indices": False},
    result=like(2),
)
def sparse_to_dense(node: Node) -> Shape:
    indices, shape, values, default = node.operands
    require_filler(default, values)
    require(indices.rank <= 2, "the indices can have at most 2 axes")
    count, coordinates = (*indices.dims, 1, 1)[:2]
    require(coordinates == shape.type.size, f"each index needs {shape.type.size} coordinates")
    require(values.dims in ((), (count,)), f"there must be one value, or {count}")
    return tuple(shape.ints)


@op(
    "one_hot",
    "indices:integral depth:integral on off",
    "Turns each index into a vector that is `on` at that position and `off` elsewhere.",
    "y[i, k] = on if indices[i] = k, else off",
    attrs={"axis": -1},
    result=like(2),
)
def one_hot(node: Node) -> Shape:
    indices, depth, on, off = node.operands
    require_filler(on, off)
    require_filler(off, on)
    axis = normal_axis(node["axis"], indices.rank + 1)
    return (*indices.dims[:axis], depth.item, *indices.dims[axis:])


@op(
    "where",
    "condition:bool|number",
    "Lists the coordinates of the elements that are not zero.",
    "y = [i for i if condition[i] ≠ 0]",
    result=always(DType.I64),
)
def where(node: Node) -> Shape:
    return Dynamic(), node.input(0).rank


def _unique_elements(node: Node) -> list[TensorType]:
    require(node["idx_out_type"].kind in "iu", "idx_out_type must be an integer type")
    return [node.input(0).type, TensorType(node["idx_out_type"], None)]


@op(
    "unique",
    "input",
    "Lists a vector's distinct elements as they first appear, and where each element is in that.",
    "y[index[i]] = x[i]",
    attrs={"idx_out_type": DType.I32},
    result=_unique_elements,
    several=True,
)
def unique(node: Node) -> list[Shape]:
    return [(Dynamic(),), dims_of_rank(node.input(0), 1, "input")]


@op(
    "matrix_diag",
    "diagonal",
    "Makes square matrices with the given diagonals.",
    "y[i, j] = x[i] if i = j, else 0",
)
def matrix_diag(node: Node) -> Shape:
    dims = node.input(0).dims
    require(dims, "the diagonal needs at least one axis")
    return (*dims, dims[-1])


def _matrices(node: Node) -> tuple[int, ...]:
    require(node.input(0).rank >= 2, "the input needs at least two axes")
    return node.input(0).dims


@op(
    "matrix_set_diag",
    "input diagonal",
    "Replaces the diagonals of matrices.",
    "y[i, j] = diagonal[i] if i = j, else x[i, j]",
)
def matrix_set_diag(node: Node) -> Shape:
    dims, diagonal = _matrices(node), node.input(1)
    wanted = TensorType(node.input(0).dtype, (*dims[:-2], min(dims[-2:])))
    require(
        (diagonal.dtype, diagonal.dims) == (wanted.dtype, wanted.shape),
        f"the diagonal must be {wanted}",
    )
    return dims


@op(
    "custom.MatrixBandPart",
    "input lower:integral upper:integral",
    "Keeps a band around the diagonal of matrices. A negative width keeps that whole triangle.",
    "y[i, j] = x[i, j] if −lower ≤ j − i ≤ upper, else 0",
    attrs={"options": b""},
)
def matrix_band_part(node: Node) -> Shape:
    return _matrices(node)


def _looked_up_elements(node: Node) -> TensorType:
    table = node.input(1).type
    wants_reals = node.outputs and node.output.dtype in (DType.F32, DType.F16)
    return TensorType(node.output.dtype, None) if wants_reals and table.is_quantized else table


@op(
    "embedding_lookup",
    "ids:integral table:number",
    "Picks rows of a table. Quantized rows become real numbers if the result is float.",
    "y[i] = table[ids[i]]",
    result=_looked_up_elements,
)
def embedding_lookup(node: Node) -> Shape:
    ids, table = node.operands
    require(table.rank >= 2, "the table needs at least two axes")
    return (*dims_of_rank(ids, 1, "ids"), *table.dims[1:])


@op(
    "embedding_lookup_sparse",
    "ids:integral indices:integral dense_shape:integral weights:floating table:floating",
    "Combines weighted rows of a table: those whose indices agree in all but the last coordinate.",
    "y[bag] = Σ weights[i]·table[ids[i]], over Σ weights (mean) or √Σ weights² (sqrtn)",
    attrs={"combiner": OneOf("sum", "mean", "sqrtn")},
    result=like(4),
)
def embedding_lookup_sparse(node: Node) -> Shape:
    ids, indices, dense_shape, weights, table = node.operands
    count, coordinates = dims_of_rank(indices, 2, "indices")
    require(ids.dims == weights.dims == (count,), f"there must be {count} ids and weights")
    require(dense_shape.dims == (coordinates,), f"the dense shape needs {coordinates} elements")
    require(coordinates and table.rank >= 2, "the table needs two axes and the dense shape one")
    return (*dense_shape.ints[:-1], *table.dims[1:])


@op(
    "hashtable_lookup",
    "lookups:integral keys:integral values",
    "Picks the rows of values whose keys match, or zeros, and says which keys were found.",
    "y[i] = values[k] where keys[k] = lookups[i]",
    result=lambda node: [node.input(2).type, TensorType(DType.U8, None)],
    several=True,
)
def hashtable_lookup(node: Node) -> list[Shape]:
    lookups, keys, values = node.operands
    require(dims_of_rank(keys, 1, "keys") == values.dims[:1], "each key needs one row of values")
    return [(*dims_of_rank(lookups, 1, "lookups"), *values.dims[1:]), lookups.dims]
