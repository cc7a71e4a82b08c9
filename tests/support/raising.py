"""Raisings are tested by running the saved file on ONNX Runtime."""

import tempfile
from pathlib import Path

import numpy as np
import onnx
import pytest

from onetui.runtime.inputs import complete_inputs
from support import assert_same


def as_onnx(model, opset=None):
    with tempfile.TemporaryDirectory() as folder:
        model.save(path := Path(folder) / "model.onnx", opset=opset)
        proto = onnx.load(path)
    onnx.checker.check_model(proto, full_check=True)
    return proto


def op_types(proto):
    return [node.op_type for node in proto.graph.node]


def onnx_runtime_outputs(proto, arrays):
    onnxruntime = pytest.importorskip("onnxruntime")
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    session = onnxruntime.InferenceSession(proto.SerializeToString(), options)
    names = [value.name for value in proto.graph.input]
    return session.run(None, dict(zip(names, map(np.array, arrays), strict=True)))


def assert_raises_well(model, inputs=None, opset=None):
    """Quantized outputs may be one LSB apart. Returns the file's contents."""
    graph, proto = model.module.main, as_onnx(model, opset)
    arrays = complete_inputs(graph, inputs or {})
    ours = model.run({value.label: a for value, a in zip(graph.inputs, arrays, strict=True)})
    theirs = onnx_runtime_outputs(proto, arrays)
    for value, got, want in zip(graph.outputs, theirs, ours.outputs, strict=True):
        if value.type.is_quantized:
            assert (got.dtype, got.shape) == (want.dtype, want.shape)
            assert np.abs(got.astype(int) - want).max(initial=0) <= 1
        else:
            assert_same(got, np.asarray(want))
    return proto
