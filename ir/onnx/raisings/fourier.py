"""ONNX computes with no complex dtype, so a transform is raised with the op that makes it real."""

from __future__ import annotations

import numpy as np

from onetui.ir.dtypes import DType
from onetui.ir.errors import InvalidNode
from onetui.ir.graph import Node, Value, provisional_id
from onetui.ir.onnx.idioms import shape_of
from onetui.ir.onnx.raising import raising
from onetui.ir.onnx.raising_builder import RaisingBuilder
from onetui.ir.types import TensorType


def _transformed(b: RaisingBuilder, node: Node) -> Value:
    """Returns the result of an rfft2d, with the real and imaginary parts along one more axis."""
    x, (height, width) = node.input(0), node.input(1).ints

    def along(y: Value, axis: int, length: int, **attrs: int) -> Value:
        if b.opset >= 20:
            return b.DFT(y, np.int64(length), np.int64(axis), **attrs)
        return b.DFT(y, np.int64(length), axis=axis, **attrs)

    # Before opset 20 the first axis must be a batch.
    y = along(b.Unsqueeze(x, [0, x.rank + 1]), x.rank, width, onesided=1)
    if not height == 1 == shape_of(x)[-2]:
        y = along(y, x.rank - 1, height)
    return b.Squeeze(y, [0])


def _part(b: RaisingBuilder, z: Value, op: str) -> Value:
    source = b.source(z)
    if source and source.traits.only_moves:
        moved = Value(provisional_id(), TensorType(DType.F32, z.type.shape))
        b.nodes.append(
            source.with_values((_part(b, source.input(0), op), *source.inputs[1:]), (moved,))
        )
        return moved
    if source is None or source.op != "rfft2d":
        raise InvalidNode("ONNX does not compute with complex numbers")
    pairs = _transformed(b, source)
    if op == "complex_abs":
        return b.reduced("ReduceL2", pairs, [-1])
    return b.Gather(pairs, np.int64(op == "imag"), axis=-1)


@raising("real", "imag", "complex_abs")
def real_part(b: RaisingBuilder, node: Node) -> Value:
    return _part(b, node.input(0), node.op)
