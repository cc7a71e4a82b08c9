"""What an op costs on any machine: multiply-adds and parameters."""

from __future__ import annotations

import math
from collections.abc import Iterator

from onetui.ir import DType, Error, Node, Value
from onetui.ir.builder import expansion


def count_macs(node: Node) -> int:
    """Of convolutions, matrix products and recurrent layers, padding included.

    The node's shapes must be static. An op that stands for others has the sum of theirs.
    """

    def shape(index: int) -> tuple[int, ...]:
        return node.input(index).dims

    def each_result(*terms: int) -> int:
        return math.prod((*node.output.dims, *terms))

    match node.op:
        case "conv_2d" | "fully_connected":
            return each_result(*shape(1)[1:])
        case "depthwise_conv_2d" | "conv_3d":
            return each_result(*shape(1)[:-1])
        case "batch_matmul":
            return each_result(shape(0)[-2 if node["adj_x"] else -1])
        case "transpose_conv" | "conv_3d_transpose":
            return math.prod((*shape(2)[:-1], *shape(1)))
        case "custom.Convolution2DTransposeBias":
            return math.prod((*shape(0)[:-1], *shape(1)))
        case op if op.endswith(("lstm", "rnn", "gru", "svdf")):
            matrices = (v for v in node.operands[1:] if v.rank == 2 and not v.variable)
            weights = sum(math.prod(v.dims) for v in matrices if v.constant)
            return math.prod(shape(0)[:-1]) * weights
    if node.decl and node.decl.expand and not node.graphs:
        try:
            return sum(map(count_macs, expansion(node).nodes))
        except Error:
            return 0  # it has no lowering
    return 0


def parameters(node: Node) -> Iterator[Value]:
    """Its constants and those of its subgraphs, without the ones that are axes, sizes or flags."""
    called = (graph for callee in node.graphs for graph in callee.walk())
    for value in (*node.operands, *(v for graph in called for v in graph.values.values())):
        structural = value.dtype in (DType.I32, DType.I64, DType.BOOL, DType.STRING)
        if value.is_fixed and (value.type.is_quantized or not structural):
            yield value
