"""Asks ONNX Runtime about one node. Our own run of it is its lowering, which proves nothing."""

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
        raise Error("only ONNX Runtime can vouch for a lowering, and it is not installed") from None
    given = {v.id: array for v, array in zip(node.inputs, arrays, strict=True) if v}
    fed = {f"operand{id}": np.asarray(array, order="C") for id, array in given.items()}
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    model = _alone(node)
    try:
        session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
        results = session.run(None, {given.name: fed[given.name] for given in session.get_inputs()})
    except Exception as error:  # its errors share no base class
        reason = str(error).strip().splitlines()[0].split(" : ")[-1]
        raise Error(f"ONNX Runtime cannot run this op: {reason}") from error
    for value, result in zip(node.outputs, results, strict=True):
        if not isinstance(result, np.ndarray) or result.dtype != value.dtype.numpy:
            raise Error(f"ONNX Runtime does not hand over {value.dtype} tensors")
    return list(results)


def _alone(node: Node) -> bytes:
    """An ONNX file of just this node."""
    from onetui.formats.onnx.model import to_model
    from onetui.ir.onnx.schemas import domain_and_type, find_schema
    from onetui.ir.onnx.to_proto import inline_tensor

    results = {value.id for value in node.outputs}

    def named(value: Value) -> Value:
        if value.id in results:
            return Value(value.id, value.type.with_shape(None), f"result{value.id}")
        # A file would hold weights several times over; what is fed is read where it lies.
        feedable = value.dtype.numpy.isbuiltin == 1 and value.dtype.kind in "fiu"
        fed = value.constant and feedable and value.type.nbytes > _MOST_STORED
        return Value(value.id, value.type, f"operand{value.id}", None if fed else value.constant)

    node = node.mapped(named)
    inputs = {value.id: value for value in node.operands if not value.constant}
    # ONNX Runtime may not know the newest opset, so the oldest with this meaning is asked for.
    schema = find_schema(node.op, node.version)
    domain, _ = domain_and_type(node.op)
    opsets = {"": _OLDEST_OPSET, domain: node.version or (schema.since_version if schema else 1)}
    graph = Graph(tuple(inputs.values()), (node,), node.outputs)
    module = Module((graph,), properties={"onnx.opsets": tuple(opsets.items())})
    return bytes(to_model(module, inline_tensor).SerializeToString())
