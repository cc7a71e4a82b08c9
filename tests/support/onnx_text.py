"""ONNX models written in ONNX's own text syntax."""

import tempfile
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
import pytest

import onetui
from support import assert_same


def proto_of(text, opset=21):
    return onnx.parser.parse_model(
        f'<ir_version: 10, opset_import: ["": {opset}, "local": 1]>{text}'
    )


def opened(proto, **options):
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder) / "model.onnx").write_bytes(proto.SerializeToString())
        return onetui.load(path, **options)


def saved(model):
    """As a file that ONNX's checker accepts."""
    with tempfile.TemporaryDirectory() as folder:
        model.save(path := Path(folder) / "model.onnx")
        proto = onnx.load(path)
    onnx.checker.check_model(proto, full_check=True)
    return proto


def ops_of(model):
    return [node.op.removeprefix("onnx.") for node in model.module.main.nodes]


def runtime_outputs(proto, inputs):
    ort = pytest.importorskip("onnxruntime")
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    return ort.InferenceSession(proto.SerializeToString(), options).run(None, inputs)


def assert_agrees_in_every_form(proto, **inputs):
    """As loaded, lowered and optimized on our kernels, and saved again on ONNX Runtime."""
    inputs = {name: np.asarray(array) for name, array in inputs.items()}
    model, expected = opened(proto), runtime_outputs(proto, inputs)
    assert "invalid" not in model.text()
    lowered, optimized, simplified = (
        model.optimize(passes).model for passes in ("lower_onnx", "O1", "simplify")
    )
    found = [form.run(inputs, fallback=False).outputs for form in (model, lowered, optimized)]
    found += [runtime_outputs(saved(form), inputs) for form in (model, simplified)]
    for outputs in found:
        for got, want in zip(outputs, expected, strict=True):
            assert_same(got, want)
