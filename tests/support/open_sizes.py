"""Converts a model of one ONNX node with named dimensions, and runs it at several sizes."""

import tempfile
from pathlib import Path

import numpy as np
import pytest

from support import assert_same
from support.onnx_text import opened


def assert_converts_with_open_sizes(*cases):
    """The cases differ only in their inputs. Each axis whose size differs becomes dynamic."""
    litert = pytest.importorskip("ai_edge_litert.interpreter")
    proto = type(cases[0].proto)()
    proto.CopyFrom(cases[0].proto)
    for given in proto.graph.input:
        for axis, dim in enumerate(given.type.tensor_type.shape.dim):
            sizes = [case.inputs[given.name].shape[axis] for case in cases]
            if len(set(sizes)) > 1:
                dim.dim_param = "n" + "_".join(map(str, sizes))
    model = opened(proto)
    lowered = model.optimize("O1").model
    assert not any(node.is_onnx for node in lowered.module.main.nodes)
    with tempfile.TemporaryDirectory() as folder:
        lowered.save(path := Path(folder) / "model.tflite")
        content = path.read_bytes()
    for case in cases:
        runner = litert.Interpreter(model_content=content)
        slots = {slot["name"]: slot["index"] for slot in runner.get_input_details()}
        for name, index in slots.items():
            runner.resize_tensor_input(index, case.inputs[name].shape)
        runner.allocate_tensors()
        for name, index in slots.items():
            runner.set_tensor(index, case.inputs[name])
        runner.invoke()
        deployed = [runner.get_tensor(slot["index"]) for slot in runner.get_output_details()]
        ours = [form.run(case.inputs, fallback=False).outputs for form in (model, lowered)]
        for outputs in (*ours, deployed):
            for got, want in zip(outputs, case.expected(), strict=True):
                assert_same(np.asarray(got), want)
