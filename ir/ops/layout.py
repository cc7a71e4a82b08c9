"""Ops that give the same elements another shape or order."""

from __future__ import annotations

import math

from onetui.ir.declaration import op
from onetui.ir.errors import require
from onetui.ir.graph import Node
from onetui.ir.types import Shape, TensorType


@op(
    "reshape",
    "input shape?:integral",
    "Gives the same elements, in the same order, another shape. One size may be −1.",
    "y.flat[i] = x.flat[i]",
    attrs={"new_shape": ()},
)
def reshape(node: Node) -> Shape:
    shape = node.optional(1)
    if shape is not None and shape.rank == 1:
        sizes = shape.ints
    else:  # Old files keep the shape in the attribute, and spell a scalar's as [0].
        sizes = [] if node["new_shape"] == (0,) else list(node["new_shape"])
    dims = node.input(0).dims
    if sizes.count(-1) == 1:
        # With an empty input, the other sizes decide as if its empty axes were not there.
        total = math.prod(filter(None, dims)) if 0 in sizes else math.prod(dims)
        sizes[sizes.index(-1)] = total // -math.prod(filter(None, sizes))
    require(
        math.prod(sizes) == math.prod(dims) and min(sizes, default=0) >= 0,
        f"{node.input(0).type} cannot take the shape {sizes}",
    )
    return tuple(sizes)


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
)
def transpose(node: Node) -> Shape:
    dims = node.input(0).dims
    return tuple(dims[axis] for axis in permutation(node))
