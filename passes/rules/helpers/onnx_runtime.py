"""Runs one node in ONNX Runtime. onetui runs it through its lowering, so cannot verify that."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np

from onetui.ir import Array, DType, Dynamic, Error, Graph, Module, Node, TensorType, Value
from onetui.ir.caching import StructureCache
from onetui.ir.structure import structure_of
from onetui.passes.engine.rule import PendingResults
from onetui.runtime import oracles
from onetui.runtime.invoking import has_weights
from onetui.runtime.oracle_batches import run_op_later

_OLDEST_OPSET = 7
_MOST_STORED = 64 << 10  # bytes
_models: StructureCache[bytes] = StructureCache(16 << 20)
_results: StructureCache[list[Array]] = StructureCache(16 << 20)  # of nodes that read constants
# On x86 without VNNI, ONNX Runtime sums pairs of products with int8 weights in 16 bits, which
# saturates. These are such ops, with the positions of each factor and its zero point.
_INTEGER_PRODUCTS = {
    "onnx.QLinearConv": {0: 2, 3: 5},
    "onnx.QLinearMatMul": {0: 2, 3: 5},
    "onnx.ConvInteger": {0: 2, 1: 3},
    "onnx.MatMulInteger": {0: 2, 1: 3},
    "onnx.com.microsoft.QGemm": {0: 2, 3: 5},
    "onnx.com.microsoft.MatMulIntegerToFloat": {0: 4, 1: 5},
    "onnx.com.microsoft.DynamicQuantizeMatMul": {1: 3},
    "onnx.com.microsoft.DynamicQuantizeLSTM": {1: 9, 2: 11},
    "onnx.com.microsoft.QAttention": {0: 6, 1: 7},
}


def may_saturate(node: Node) -> bool:
    """Whether ONNX Runtime's result for this node is wrong on some CPUs."""
    return node.op in _INTEGER_PRODUCTS and any(v.dtype is DType.I8 for v in node.operands)


def in_onnx_runtime(node: Node, arrays: Sequence[Array | None]) -> PendingResults:
    """Asks for the node's results. An op that may saturate runs on uint8, which never does."""
    if (given := _handed_back(node, arrays)) is not None:
        return lambda: [given]
    if not may_saturate(node):
        return _run(node, arrays)
    factors = _INTEGER_PRODUCTS[node.op]
    operands = [*arrays, *[None] * (max(factors.values()) + 1 - len(arrays))]
    for factor, zero_point in factors.items():
        if operands[zero_point] is None:
            operands[zero_point] = np.zeros((), node.input(factor).dtype.numpy)
    operands = [_shifted(a) if a is not None and a.dtype == np.int8 else a for a in operands]
    inputs = tuple(
        None if array is None else Value(id, TensorType(DType.of(array), array.shape))
        for id, array in enumerate(operands)
    )
    result = node.output
    dtype = DType.U8 if result.dtype is DType.I8 else result.dtype
    ids = itertools.count(len(inputs))
    outputs = tuple(Value(next(ids), TensorType(dtype, None)) for _ in node.outputs)
    results = _run(node.with_values(inputs, outputs), operands)
    return (lambda: list(map(_shifted, results()))) if result.dtype is DType.I8 else results


def _handed_back(node: Node, arrays: Sequence[Array | None]) -> Array | None:
    """Returns the array that ONNX Runtime would be given, only to give it back as the result."""
    if node.op == "onnx.Constant" and isinstance(value := node.attrs.get("value"), np.ndarray):
        return value
    return arrays[0] if node.op == "onnx.Identity" and node.output.dtype.kind != "V" else None


def _shifted(array: Array) -> Array:
    """Adds 128 to int8 values, or takes it from uint8 ones, and swaps the two types."""
    dtype = np.uint8 if array.dtype == np.int8 else np.int8
    return np.asarray(array.view(np.uint8) ^ np.uint8(128)).view(dtype)


def _run(node: Node, arrays: Sequence[Array | None]) -> PendingResults:
    key = structure_of(node) if all(value.constant for value in node.operands) else None
    if known := _results.get(key):
        return lambda: known
    if not oracles.is_installed("onnxruntime"):
        raise Error("only ONNX Runtime can verify a lowering, and it is not installed")
    general = _generalized(node)
    inputs = {v.id: a for v, a in zip(general.inputs, arrays, strict=True) if v and not v.constant}
    asked = run_op_later(_model_of(general), [np.asarray(a, order="C") for a in inputs.values()])
    return lambda: _received(node, asked, key)


def _received(node: Node, asked: Callable[[], list[Any]], key: Hashable | None) -> list[Array]:
    try:
        results = asked()
    except oracles.Crashed as crash:
        raise Error(f"ONNX Runtime crashed on this op: {crash}") from None
    except Error as error:
        reason = str(error).split(" : ")[-1]
        raise Error(f"ONNX Runtime cannot run this op: {reason[:400]}") from None
    for value, result in zip(node.outputs, results, strict=True):
        if not isinstance(result, np.ndarray) or result.dtype != value.dtype.numpy:
            raise Error(f"ONNX Runtime does not return {value.dtype} tensors")
    if key is not None:
        size = sum([value.type.nbytes for value in node.operands])
        _results.put(key, results, size + sum([array.nbytes for array in results]))
    return results


def _generalized(node: Node) -> Node:
    """Returns the node as its model holds it.

    Where it can, it takes every operand as an input of any size, so that one session serves many.
    """
    is_general = _takes_any_size(node)
    results = {value.id for value in node.outputs}
    places = {value.id: place for place, value in enumerate(node.inputs) if value}

    def general(value: Value) -> Value:
        if value.id in results:
            return Value(value.id, value.type.with_shape(None), f"result{value.id}")
        type, name = value.type, f"operand{places[value.id]}"
        if value.constant:
            # Large weights are read in place as inputs; stored ones would be copied.
            can_be_input = value.dtype.numpy.isbuiltin == 1 and value.dtype.kind in "fiub"
            if not (can_be_input and (is_general or type.nbytes > _MOST_STORED)):
                return Value(value.id, type, name, value.constant)
        if is_general and len(type.shape or ()) > 1:  # a vector's length may be another's rank
            type = type.with_shape([Dynamic()] * type.rank)
        return Value(value.id, type, name)

    return node.mapped(general)


def _takes_any_size(node: Node) -> bool:
    """When ONNX Runtime makes a session, it packs weights and may expand an op for its sizes."""
    from onetui.ir.onnx.functions import has_body

    is_standard = node.op.count(".") == 1
    return is_standard and not (node.graphs or has_weights(node) or has_body(node))


def _model_of(node: Node) -> bytes:
    key = structure_of(node)
    if (model := _models.get(key)) is None:
        model = _single_node_model(node)
        if key is not None:
            _models.put(key, model, 2 * len(model))
    return model


def _single_node_model(node: Node) -> bytes:
    from onetui.formats.onnx.model import to_model
    from onetui.ir.onnx.schemas import domain_and_type, find_schema

    inputs = {value.id: value for value in node.operands if not value.constant}
    # ONNX Runtime may not know the newest opset, so the oldest with this meaning is asked for.
    schema = find_schema(node.op, node.version)
    domain, _ = domain_and_type(node.op)
    opsets = {"": _OLDEST_OPSET, domain: node.version or (schema.since_version if schema else 1)}
    graph = Graph(tuple(inputs.values()), (node,), node.outputs)
    module = Module((graph,), properties={"onnx.opsets": tuple(opsets.items())})
    return to_model(module).SerializeToString()
