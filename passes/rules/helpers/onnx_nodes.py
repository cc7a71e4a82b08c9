"""Reading and building ONNX nodes in the opset of the model."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from onetui.ir import DType, Node, TensorType, Value, constant
from onetui.ir.graph import provisional_id
from onetui.ir.inference import infer
from onetui.passes.engine.match import Match
from onetui.passes.engine.pattern import Either, Op, Pattern


def BothWays(ops: str, a: Pattern, b: Pattern, shared: bool = False) -> Pattern:
    """An ONNX op with its two operands in either order."""
    return Either(Op(ops, a, b, shared=shared), Op(ops, b, a, shared=shared))


def has_opset(m: Match, opset: int) -> bool:
    """Whether the model is at least this new. A node without a version is of the newest opset."""
    return m.root.version is None or m.root.version >= opset


def require_opset(m: Match, opset: int) -> None:
    m.require(has_opset(m, opset), f"the model is older than opset {opset}")


def require_lowered_caller(m: Match) -> None:
    m.require(not m.graph.stays_onnx, "the op that calls this graph runs it as ONNX")


def int64(numbers: int | Sequence[int]) -> Value:
    return constant(np.array(numbers, np.int64))


def listed(node: Node, attribute: str, operand: int) -> list[int]:
    """Returns integers that early opsets hold in an attribute and later ones in an operand."""
    value = node.optional(operand)
    return value.ints if value else list(node.attrs.get(attribute) or ())


def onnx_op(m: Match, op_type: str, *inputs: Value | None, **attrs: Any) -> Value:
    """Adds a node of ONNX's default domain, in the opset of the root."""
    dtype = DType.I64 if op_type == "Shape" else m.root.output.dtype
    result = Value(provisional_id(), TensorType(dtype, None))
    node = Node(f"onnx.{op_type}", inputs, (result,), attrs, version=m.root.version)
    result = result.with_type(infer(node)[0])
    m.build.nodes.append(node.with_values(inputs, (result,)))
    return result
