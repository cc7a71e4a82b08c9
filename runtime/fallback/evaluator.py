"""Runs one node on `onnx.reference`."""

from __future__ import annotations

import contextlib
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
from onnx import OptionalProto, ValueInfoProto, helper, numpy_helper
from onnx.reference import ReferenceEvaluator

from onetui.ir import Array, DType, InvalidNode, Node, Value
from onetui.ir.onnx import tensors
from onetui.ir.onnx.schemas import domain_and_type, newest_opset, opset
from onetui.ir.onnx.to_proto import lone_node


@contextlib.contextmanager
def _failing_in_one_line() -> Iterator[None]:
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except Exception as error:  # it raises every kind
        reason = str(error).partition("\n")[0] or type(error).__name__
        raise InvalidNode(f"ONNX's reference evaluator failed: {reason[:200]}") from error


class Evaluator:
    def __init__(self, node: Node) -> None:
        self._node = node
        proto, operands = lone_node(node)
        self._names = list(operands)
        inputs = [
            ValueInfoProto(name=n, type=tensors.type_proto(v.type)) for n, v in operands.items()
        ]
        outputs = [ValueInfoProto(name=name) for name in proto.output]
        inner = (n for graph in node.graphs for callee in graph.walk() for n in callee.nodes)
        opsets = {"": newest_opset("")} | {
            domain_and_type(n.op)[0]: opset(n) for n in (*inner, node)
        }
        with _failing_in_one_line():
            graph = helper.make_graph([proto], "node", inputs, outputs)
            self._evaluator = ReferenceEvaluator(graph, opsets)

    def __call__(self, *arrays: Array | None) -> list[Array]:
        present = (array for array in arrays if array is not None)
        with _failing_in_one_line():
            given = map(_for_onnx, self._node.operands, present)
            results = self._evaluator.run(None, dict(zip(self._names, given, strict=True)))
            return list(map(_from_onnx, self._node.outputs, results))


def _for_onnx(value: Value, array: Array) -> Any:
    if value.dtype is DType.VARIANT:
        return numpy_helper.to_optional(OptionalProto.FromString(array.tobytes()))
    if value.dtype is DType.STRING:
        return np.array([tensors.text(item) for item in array.flat], object).reshape(array.shape)
    return array.copy()  # some of its ops work in place


def _from_onnx(value: Value, result: Any) -> Array:
    """A sequence or an optional travels between nodes as the bytes of its protobuf."""
    if value.dtype is DType.VARIANT:
        return np.frombuffer(numpy_helper.from_optional(result).SerializeToString(), np.uint8)
    array = np.asarray(result)
    if (array.dtype.kind in "OSU") != (value.dtype is DType.STRING) and array.size:
        raise InvalidNode(f"{value} is declared {value.dtype}, not {array.dtype}")
    return array.astype(value.dtype.numpy)
