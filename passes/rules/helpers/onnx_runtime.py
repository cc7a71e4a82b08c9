"""Runs one node in ONNX Runtime. onetui runs it through its lowering, so cannot verify that."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from onetui.ir import Array, Error, Graph, Module, Node, Value

_OLDEST_OPSET = 7
_MOST_STORED = 64 << 10  # bytes


def in_onnx_runtime(node: Node, arrays: Sequence[Array | None]) -> list[Array]:
    try:
        import onnxruntime
    except ImportError:
        raise Error("only ONNX Runtime can verify a lowering, and it is not installed") from None
    given = {v.id: array for v, array in zip(node.inputs, arrays, strict=True) if v}
    inputs = {f"operand{id}": np.asarray(array, order="C") for id, array in given.items()}
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    model = _single_node_model(node)
    try:
        session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
        results = session.run(None, {slot.name: inputs[slot.name] for slot in session.get_inputs()})
    except Exception as error:  # its errors share no base class
        reason = str(error).strip().splitlines()[0].split(" : ")[-1]
        raise Error(f"ONNX Runtime cannot run this op: {reason}") from error
    for value, result in zip(node.outputs, results, strict=True):
        if not isinstance(result, np.ndarray) or result.dtype != value.dtype.numpy:
            raise Error(f"ONNX Runtime does not return {value.dtype} tensors")
    return list(results)


def _single_node_model(node: Node) -> bytes:
    """Returns an ONNX file that contains only this node."""
    from onetui.formats.onnx.model import to_model
    from onetui.ir.onnx.schemas import domain_and_type, find_schema
    from onetui.ir.onnx.to_proto import inline_tensor

    results = {value.id for value in node.outputs}

    def named(value: Value) -> Value:
        if value.id in results:
            return Value(value.id, value.type.with_shape(None), f"result{value.id}")
        # Large weights become inputs, which are read in place; stored ones would be copied.
        can_be_input = value.dtype.numpy.isbuiltin == 1 and value.dtype.kind in "fiu"
        as_input = value.constant and can_be_input and value.type.nbytes > _MOST_STORED
        return Value(
            value.id, value.type, f"operand{value.id}", None if as_input else value.constant
        )

    node = node.mapped(named)
    inputs = {value.id: value for value in node.operands if not value.constant}
    # ONNX Runtime may not know the newest opset, so the oldest with this meaning is asked for.
    schema = find_schema(node.op, node.version)
    domain, _ = domain_and_type(node.op)
    opsets = {"": _OLDEST_OPSET, domain: node.version or (schema.since_version if schema else 1)}
    graph = Graph(tuple(inputs.values()), (node,), node.outputs)
    module = Module((graph,), properties={"onnx.opsets": tuple(opsets.items())})
    return bytes(to_model(module, inline_tensor).SerializeToString())
