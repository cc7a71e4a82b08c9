"""Ops that change a tensor's shape or order, and ops that make tensors from shapes."""

from __future__ import annotations

import math

from onetui.ir.graph import Node, Value
from onetui.ir.onnx.idioms import shape_of
from onetui.ir.onnx.initializers import setting
from onetui.ir.onnx.raising import Reads, raising
from onetui.ir.onnx.raising_builder import RaisingBuilder, reshape_sizes
from onetui.ir.ops.layout import permutation


@raising("reshape", reads=Reads.MOVED)
def reshape(b: RaisingBuilder, node: Node) -> Value:
    x, shape = node.input(0), node.optional(1)
    if shape is None or (shape.type.shape is not None and shape.rank != 1):
        sizes = reshape_sizes(node.output.type.shape)
        return b.reshaped(x, node["new_shape"] if sizes is None else sizes)
    if shape.constant:
        return b.reshaped(x, shape.ints)
    sizes = None if shape.sizes is None else reshape_sizes(shape.symbolic_ints)
    return b.reshaped(x, b.int64(shape) if sizes is None else sizes)


@raising("squeeze", reads=Reads.MOVED)
def squeeze(b: RaisingBuilder, node: Node) -> Value:
    x = node.input(0)
    if node.output.type.is_static and x.type.is_static:
        return b.reshaped(x, node.output.dims)
    return b.Squeeze(x, sorted({axis % x.rank for axis in node["squeeze_dims"]}) or None)


@raising("expand_dims", reads=Reads.MOVED)
def expand_dims(b: RaisingBuilder, node: Node) -> Value:
    return b.Unsqueeze(node.input(0), b.vector(b.elements(node.input(1))))


@raising("transpose", reads=Reads.MOVED)
def transpose(b: RaisingBuilder, node: Node) -> Value:
    return b.transposed(node.input(0), permutation(node))


@raising("broadcast_to", "tile", reads=Reads.MOVED)
def repeated(b: RaisingBuilder, node: Node) -> Value:
    return b.op("Tile" if node.op == "tile" else "Expand", node.input(0), b.int64(node.input(1)))


@raising("shape", reads=Reads.STORED)
def shape(b: RaisingBuilder, node: Node) -> Value:
    x = node.input(0)
    if x.type.is_static:
        return setting(x.dims)
    if (order := b.order_of(x)) and (source := b.producer(x, "Transpose")):
        return b.Gather(b.Shape(source.input(0)), list(order))
    return b.Shape(x)


@raising("broadcast_args")
def broadcast_args(b: RaisingBuilder, node: Node) -> Value:
    rank = node.output.type.size
    first, second = (b.vector([*[1] * (rank - v.type.size), *b.elements(v)]) for v in node.operands)
    return b.Where(b.Equal(first, 1), second, first)


@raising("fill", reads=Reads.MOVED)
def fill(b: RaisingBuilder, node: Node) -> Value:
    return b.filled(b.int64(node.input(0)), node.input(1))


@raising("zeros_like", reads=Reads.STORED)
def zeros_like(b: RaisingBuilder, node: Node) -> Value:
    return b.filled(b.Shape(node.input(0)), setting(0, node.input(0).dtype))


@raising("range")
def range_(b: RaisingBuilder, node: Node) -> Value:
    return b.Range(*(b.reshaped(value, []) for value in node.operands))


@raising("random_uniform", "random_standard_normal")
def random(b: RaisingBuilder, node: Node) -> Value:
    op = "RandomUniformLike" if node.op == "random_uniform" else "RandomNormalLike"
    return b.op(op, b.filled(b.int64(node.input(0)), setting(0, node.output.dtype)))


@raising("multinomial")
def multinomial(b: RaisingBuilder, node: Node) -> Value:
    attrs = {"sample_size": node.input(1).item, "dtype": node.output.dtype}
    return b.onnx("Multinomial", [node.input(0)], attrs, [node.output.type])[0]


def _spatial_sizes(x: Value, count: int) -> tuple[list[int], list[int]]:
    """Returns the sizes of the axes that are cut into blocks, and of those after them."""
    sizes = list(x.type.with_shape(shape_of(x)[1:]).dims)
    return sizes[:count], sizes[count:]


@raising("space_to_batch_nd")
def space_to_batch(b: RaisingBuilder, node: Node) -> Value:
    x, blocks = node.input(0), node.input(1).ints
    count, margins = len(blocks), node.input(2).array.reshape(-1, 2).tolist()
    sizes, rest = _spatial_sizes(x, count)
    x = b.pad(x, [[0, 0], *margins, *[[0, 0]] * len(rest)])
    outer = [(size + sum(m)) // n for size, m, n in zip(sizes, margins, blocks, strict=True)]
    parts = [size for pair in zip(outer, blocks, strict=True) for size in pair]
    x = b.reshaped(x, [-1, *parts, math.prod(rest)])
    order = (*range(2, 2 * count + 1, 2), 0, *range(1, 2 * count + 2, 2))
    return b.reshaped(b.transposed(x, order), [-1, *outer, *rest])


@raising("batch_to_space_nd", reads=Reads.MOVED)
def batch_to_space(b: RaisingBuilder, node: Node) -> Value:
    x, blocks = node.input(0), node.input(1).ints
    count, crops = len(blocks), node.input(2).array.reshape(-1, 2)
    sizes, rest = _spatial_sizes(x, count)
    x = b.reshaped(x, [*blocks, -1, *sizes, math.prod(rest)])
    pairs = (axis for index in range(count) for axis in (count + 1 + index, index))
    whole = [size * block for size, block in zip(sizes, blocks, strict=True)]
    x = b.reshaped(b.transposed(x, (count, *pairs, 2 * count + 1)), [-1, *whole, *rest])
    if not crops.any():
        return x
    return b.Slice(x, crops[:, 0].tolist(), (whole - crops[:, 1]).tolist(), [*range(1, count + 1)])
