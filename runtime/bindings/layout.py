"""Ops that give the same elements another shape or order."""

from __future__ import annotations

import math

import numpy as np

from onetui.ir import Array, Builder, Node, Value, require
from onetui.ir.builder import expansion
from onetui.ir.ops.layout import blocks_and_margins, permutation, reversed_axes
from onetui.runtime.binding import Binding, Function, View, kernel
from onetui.runtime.binding_support.moves import box, moved


@kernel("reshape", "squeeze", "expand_dims")
def same_bytes(node: Node) -> Binding:
    return View()


@kernel("transpose")
def transpose(node: Node) -> Binding:
    axes, dims = permutation(node), node.input(0).dims
    if (wide := [axis for axis in axes if dims[axis] > 1]) == sorted(wide):
        return View()
    return moved(node, lambda x, y: [(y, x.transpose(axes))])


@kernel("reverse_v2")
def reverse(node: Node) -> Binding:
    axes = reversed_axes(node)
    ranges = [range(n)[:: -1 if axis in axes else 1] for axis, n in enumerate(node.output.dims)]
    return moved(node, lambda x, y: [(y, box(x, ranges))])


@kernel("reverse_sequence")
def reverse_sequence(node: Node) -> Binding:
    axes = node["batch_dim"], node["seq_dim"]
    steps = node.output.dims[node["seq_dim"]]

    def run(input: Array, lengths: Array) -> Array:
        result = input.copy()
        for sequence, length in zip(np.moveaxis(result, axes, (0, 1)), lengths, strict=True):
            require(0 <= length <= steps, f"a length of {length} is outside {steps} steps")
            sequence[:length] = sequence[:length][::-1]
        return result

    return Function(run)


@kernel("depth_to_space", "space_to_depth")
def regroup_blocks(node: Node) -> Binding:
    block = node["block_size"]

    def views(deep: Array, wide: Array) -> tuple[Array, Array]:
        shape = *deep.shape[:3], block, block, wide.shape[3]
        return deep.reshape(shape), wide.reshape(*shape[:2], block, shape[2], *shape[4:])

    def to_space(x: Array, y: Array) -> list[tuple[Array, Array]]:
        deep, wide = views(x, y)
        return [(wide, deep.swapaxes(2, 3))]

    def to_depth(x: Array, y: Array) -> list[tuple[Array, Array]]:
        deep, wide = views(y, x)
        return [(deep, wide.swapaxes(2, 3))]

    return moved(node, to_space if node.op == "depth_to_space" else to_depth)


def _block_layout(deep: tuple[int, ...], blocks: list[int]) -> tuple[list[int], list[int]]:
    """Returns the shape [*blocks, batch, *sizes, rest] and the axes that pair sizes with blocks."""
    count = len(blocks)
    shape = [*blocks, deep[0] // math.prod(blocks), *deep[1 : count + 1]]
    pairs = (axis for i in range(count) for axis in (count + 1 + i, i))
    return [*shape, math.prod(deep[count + 1 :])], [count, *pairs, len(shape)]


@kernel("space_to_batch_nd")
def space_to_batch(node: Node) -> Binding:
    blocks, margins = blocks_and_margins(node)
    shape, axes = _block_layout(node.output.dims, blocks)
    borders = [(0, 0), *margins] + [(0, 0)] * (node.output.rank - 1 - len(blocks))

    def expand(b: Builder, node: Node) -> Value:
        padded = b.pad(node.input(0), borders, quant=node.output.type.quant)
        paired = b.reshape(padded, [shape[axis] for axis in axes])
        return b.reshape(b.transpose(paired, np.argsort(axes)), node.output.dims)

    return expansion(node, expand)


@kernel("batch_to_space_nd")
def batch_to_space(node: Node) -> Binding:
    blocks, margins = blocks_and_margins(node)
    shape, axes = _block_layout(node.input(0).dims, blocks)
    crops = [(0, 0), *margins] + [(0, 0)] * (node.output.rank - 1 - len(blocks))

    def expand(b: Builder, node: Node) -> Value:
        paired = b.transpose(b.reshape(node.input(0), shape), axes)
        whole = [size + sum(crop) for size, crop in zip(node.output.dims, crops, strict=True)]
        return b.slice(b.reshape(paired, whole), [crop[0] for crop in crops], node.output.dims)

    return expansion(node, expand)
