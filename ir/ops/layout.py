"""Ops that give the same elements another shape or order."""

from __future__ import annotations

import math

from onetui.ir.declaration import op
from onetui.ir.dims import is_dynamic
from onetui.ir.errors import require
from onetui.ir.geometry import dims_of_rank, normal_axis
from onetui.ir.graph import Node
from onetui.ir.traits import MOVES_DATA, SELECTS_DATA
from onetui.ir.types import Shape, TensorType


@op(
    "reshape",
    "input shape?:integral",
    "Gives the same elements, in the same order, another shape. One size may be −1.",
    "y.flat[i] = x.flat[i]",
    attrs={"new_shape": ()},
    traits=MOVES_DATA,
)
def reshape(node: Node) -> Shape:
    shape = node.optional(1)
    if shape is not None and shape.rank == 1:
        sizes = shape.ints
    else:  # Old files keep the shape in the attribute, and write a scalar's as [0].
        sizes = [] if node["new_shape"] == (0,) else list(node["new_shape"])
    dims = node.input(0).dims
    if sizes.count(-1) == 1:
        # With an empty input, the other sizes decide as if its empty axes were not there.
        total = math.prod(filter(None, dims)) if 0 in sizes else math.prod(dims)
        sizes[sizes.index(-1)] = total // -math.prod(filter(None, sizes))
    fits = any(map(is_dynamic, (*sizes, *dims))) or math.prod(sizes) == math.prod(dims)
    require(
        fits and min(sizes, default=0) >= 0,
        f"{node.input(0).type} cannot take the shape {sizes}",
    )
    return tuple(sizes)


@op(
    "squeeze",
    "input",
    "Drops the listed axes of size 1, or all of them if none is listed.",
    "y.flat[i] = x.flat[i]",
    attrs={"squeeze_dims": ()},
    traits=MOVES_DATA,
)
def squeeze(node: Node) -> Shape:
    dims = node.input(0).dims
    listed = {normal_axis(axis, len(dims)) for axis in node["squeeze_dims"]}
    for axis in listed:
        size = dims[axis]
        require(size == 1 or is_dynamic(size), f"axis {axis} has size {size}, not 1")
    dropped = listed or {axis for axis, size in enumerate(dims) if size == 1}
    return tuple(size for axis, size in enumerate(dims) if axis not in dropped)


@op(
    "expand_dims",
    "input axis:integral",
    "Inserts an axis of size 1.",
    "y.flat[i] = x.flat[i]",
    traits=MOVES_DATA,
)
def expand_dims(node: Node) -> Shape:
    dims = node.input(0).dims
    axis = normal_axis(node.input(1).item, len(dims) + 1)
    return (*dims[:axis], 1, *dims[axis:])


def permutation(node: Node) -> list[int]:
    """A transpose's axes, none negative."""
    given, rank = node.input(1).ints, node.input(0).rank
    axes = [axis + rank if axis < 0 else axis for axis in given]
    require(sorted(axes) == list(range(rank)), f"{given} is not a permutation of {rank} axes")
    return axes


def _transposed_elements(node: Node) -> TensorType:
    type = node.input(0).type
    if type.quant is None or type.quant.per_tensor or node.input(1).constant is None:
        return type
    moved = permutation(node).index(type.quant.axis) if type.quant.axis < type.rank else 0
    return TensorType(type.dtype, None, type.quant.along(moved))


@op(
    "transpose",
    "input permutation:integral",
    "Reorders the axes: axis i of the result is axis permutation[i] of the input.",
    "y.shape[i] = x.shape[permutation[i]]",
    result=_transposed_elements,
    traits=MOVES_DATA,
)
def transpose(node: Node) -> Shape:
    dims = node.input(0).dims
    return tuple(dims[axis] for axis in permutation(node))


def reversed_axes(node: Node) -> set[int]:
    given = node.input(1).ints
    axes = {normal_axis(axis, node.input(0).rank) for axis in given}
    require(len(axes) == len(given), f"{given} names an axis twice")
    return axes


@op(
    "reverse_v2",
    "input axes:integral",
    "Reverses the listed axes.",
    "y[i] = x[n − 1 − i]",
    traits=SELECTS_DATA,
)
def reverse_v2(node: Node) -> Shape:
    if node.input(1).constant:
        reversed_axes(node)
    return node.input(0).dims


@op(
    "reverse_sequence",
    "input lengths:integral",
    "Reverses the start of each sequence in a batch, up to that sequence's length.",
    "y[b, t] = x[b, lengths[b] − 1 − t] if t < lengths[b], else x[b, t]",
    attrs={"seq_dim": 1, "batch_dim": 0},
)
def reverse_sequence(node: Node) -> Shape:
    dims = node.input(0).dims
    time, batch = (normal_axis(node[name], len(dims)) for name in ("seq_dim", "batch_dim"))
    require(time != batch, "seq_dim and batch_dim must differ")
    require(node.input(1).dims == (dims[batch],), f"there must be {dims[batch]} lengths")
    return dims


@op(
    "depth_to_space",
    "input",
    "Spreads each pixel's channels over a square of pixels.",
    "y[n, h·B + i, w·B + j, c] = x[n, h, w, (i·B + j)·C + c]",
    attrs={"block_size": 2},
    traits=SELECTS_DATA,
)
def depth_to_space(node: Node) -> Shape:
    batch, height, width, depth = dims_of_rank(node.input(0), 4, "input")
    block = node["block_size"]
    require(block > 0 and depth % block**2 == 0, f"{depth} channels do not fill blocks of {block}")
    return batch, height * block, width * block, depth // block**2


@op(
    "space_to_depth",
    "input",
    "Stacks each square of pixels into the channels of one pixel.",
    "y[n, h, w, (i·B + j)·C + c] = x[n, h·B + i, w·B + j, c]",
    attrs={"block_size": 2},
    traits=SELECTS_DATA,
)
def space_to_depth(node: Node) -> Shape:
    batch, height, width, depth = dims_of_rank(node.input(0), 4, "input")
    block = node["block_size"]
    require(
        block > 0 and height % block == width % block == 0,
        f"blocks of {block} do not tile {height}×{width} pixels",
    )
    return batch, height // block, width // block, depth * block**2


def blocks_and_margins(node: Node) -> tuple[list[int], list[tuple[int, int]]]:
    """For each spatial axis: its block size, and what is padded or cropped at either end."""
    blocks, margins = node.input(1).ints, node.input(2).ints
    require(len(blocks) < node.input(0).rank, f"there are no {len(blocks)} spatial axes")
    require(min(blocks, default=1) > 0, "block sizes must be positive")
    require(len(margins) == 2 * len(blocks), "each spatial axis needs two margins")
    require(min(margins, default=0) >= 0, "margins cannot be negative")
    return blocks, list(zip(margins[::2], margins[1::2], strict=True))


@op(
    "space_to_batch_nd",
    "input block_shape:integral paddings:integral",
    "Pads an image, then distributes the pixels of each block to separate images.",
    "y[(i·B + j)·N + n, h, w] = padded[n, h·B + i, w·B + j]",
    traits=SELECTS_DATA,
)
def space_to_batch_nd(node: Node) -> Shape:
    blocks, margins = blocks_and_margins(node)
    batch, *sizes = node.input(0).dims
    for axis, (block, margin) in enumerate(zip(blocks, margins, strict=True)):
        padded = sizes[axis] + sum(margin)
        require(padded % block == 0, f"blocks of {block} do not tile a padded size of {padded}")
        sizes[axis] = padded // block
    return batch * math.prod(blocks), *sizes


@op(
    "batch_to_space_nd",
    "input block_shape:integral crops:integral",
    "Interleaves separate images into the blocks of one, then crops it.",
    "uncropped[n, h·B + i, w·B + j] = x[(i·B + j)·N + n, h, w]",
    traits=SELECTS_DATA,
)
def batch_to_space_nd(node: Node) -> Shape:
    blocks, margins = blocks_and_margins(node)
    batch, *sizes = node.input(0).dims
    require(batch % math.prod(blocks) == 0, f"a batch of {batch} does not fill blocks of {blocks}")
    for axis, (block, margin) in enumerate(zip(blocks, margins, strict=True)):
        sizes[axis] = sizes[axis] * block - sum(margin)
    return batch // math.prod(blocks), *sizes
