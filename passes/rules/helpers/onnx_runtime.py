"""Runs one node in ONNX Runtime. onetui runs it through its lowering, so cannot verify that."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from onetui.ir import Array, DType, Error, Graph, Module, Node, TensorType, Value
from onetui.ir.caching import StructureCache
from onetui.ir.structure import structure_of

_OLDEST_OPSET = 7
_MOST_STORED = 64 << 10  # bytes
_SESSION_BYTES = 64 << 10  # roughly, without its model
_sessions: StructureCache[tuple[Any, list[int]]] = StructureCache(16 << 20)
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


def in_onnx_runtime(node: Node, arrays: Sequence[Array | None]) -> list[Array]:
    """Returns the node's results. An op that may saturate runs on uint8, which never does."""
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
    return list(map(_shifted, results)) if result.dtype is DType.I8 else results


def _shifted(array: Array) -> Array:
    """Adds 128 to int8 values, or takes it from uint8 ones, and swaps the two types."""
    dtype = np.uint8 if array.dtype == np.int8 else np.int8
    return np.asarray(array.view(np.uint8) ^ np.uint8(128)).view(dtype)


def _run(node: Node, arrays: Sequence[Array | None]) -> list[Array]:
    try:
        session, places = _session(node)
        inputs = {_operand_name(i): np.asarray(arrays[i], order="C") for i in places}
        results = session.run(None, inputs)
    except Error:
        raise
    except Exception as error:  # its errors share no base class
        reason = str(error).strip().splitlines()[0].split(" : ")[-1]
        raise Error(f"ONNX Runtime cannot run this op: {reason}") from error
    for value, result in zip(node.outputs, results, strict=True):
        if not isinstance(result, np.ndarray) or result.dtype != value.dtype.numpy:
            raise Error(f"ONNX Runtime does not return {value.dtype} tensors")
    return list(results)


def _session(node: Node) -> tuple[Any, list[int]]:
    """Returns a session, which equal nodes share, and the positions of the operands it takes."""
    try:
        import onnxruntime
    except ImportError:
        raise Error("only ONNX Runtime can verify a lowering, and it is not installed") from None
    key = structure_of(node)
    if key is not None and (found := _sessions.get(key)):
        return found
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    options.enable_cpu_mem_arena = options.enable_mem_pattern = False
    model = _single_node_model(node)
    session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
    taken = {slot.name for slot in session.get_inputs()}
    found = session, [i for i in range(len(node.inputs)) if _operand_name(i) in taken]
    if key is not None:
        weights = sum(value.type.nbytes for value in node.operands if value.constant)
        _sessions.put(key, found, _SESSION_BYTES + len(model) + weights)
    return found


def _operand_name(position: int) -> str:
    return f"operand{position}"


def _single_node_model(node: Node) -> bytes:
    """Returns an ONNX file that contains only this node."""
    from onetui.formats.onnx.model import to_model
    from onetui.ir.onnx.schemas import domain_and_type, find_schema
    from onetui.ir.onnx.to_proto import inline_tensor

    results = {value.id for value in node.outputs}
    ids = [value and value.id for value in node.inputs]

    def named(value: Value) -> Value:
        if value.id in results:
            return Value(value.id, value.type.with_shape(None), f"result{value.id}")
        # Large weights become inputs, which are read in place; stored ones would be copied.
        can_be_input = value.dtype.numpy.isbuiltin == 1 and value.dtype.kind in "fiu"
        as_input = value.constant and can_be_input and value.type.nbytes > _MOST_STORED
        name = _operand_name(ids.index(value.id))
        return Value(value.id, value.type, name, None if as_input else value.constant)

    node = node.mapped(named)
    inputs = {value.id: value for value in node.operands if not value.constant}
    # ONNX Runtime may not know the newest opset, so the oldest with this meaning is asked for.
    schema = find_schema(node.op, node.version)
    domain, _ = domain_and_type(node.op)
    opsets = {"": _OLDEST_OPSET, domain: node.version or (schema.since_version if schema else 1)}
    graph = Graph(tuple(inputs.values()), (node,), node.outputs)
    module = Module((graph,), properties={"onnx.opsets": tuple(opsets.items())})
    return bytes(to_model(module, inline_tensor).SerializeToString())
