"""Comparing with another runtime, or with what a device dumped."""

import numpy as np
import pytest

from onetui import Model, load
from onetui.compare import runtimes
from onetui.ir import Builder, DType, Module, Quantization, TensorType, constant
from onetui.ir.numbering import renumbered
from onetui.ir.quantization import dequantize
from onetui.samples import sample_file
from support.commanding import SHAPES, TRIANGLE, assert_refused, onetui

INT8 = sample_file("shapes_int8.tflite")


def outcome(*arguments):
    return onetui("compare", *arguments, "--json").json["verdict"]["outcome"]


def test_litert_s_reference_kernels_give_our_bits():
    pytest.importorskip("ai_edge_litert")
    found = onetui("compare", INT8, "--against", "litert-reference", "--json").json
    assert (found["verdict"]["outcome"], found["unpaired"]) == ("identical", [])


def test_onnx_runtime_gives_every_tensor():
    pytest.importorskip("onnxruntime")
    result = onetui("compare", sample_file("shapes.onnx"), "--against", "onnxruntime", "--json")
    assert (result.status, result.json["unpaired"]) == (0, [])


def test_xnnpack_s_arithmetic_explains_every_off_by_one(tmp_path):
    pytest.importorskip("ai_edge_litert")
    b, rng = Builder(), np.random.default_rng(0)

    def int8(scale, zero):
        return {"dtype": DType.I8, "quant": Quantization(scale, zero)}

    x, y = (
        b.quantize(b.input(TensorType(DType.F32, (1, 128, 128, 8))), **int8(scale, 3))
        for scale in (0.0081, 0.0123)
    )
    weights = constant(rng.integers(-127, 128, (8, 1, 1, 8), np.int8), Quantization(0.011))
    bias = constant(np.zeros(8, np.int32), Quantization(0.011 * 0.0081))
    results = [
        b.conv_2d(x, weights, bias, **int8(0.03, -5)),
        b.add(x, y, act="relu", **int8(0.0162, -9)),
        b.sub(x, y, **int8(0.017, 1)),
        b.mul(x, y, **int8(0.009, 7)),
    ]
    Model(renumbered(Module((b.graph(results),)))).save(path := tmp_path / "ops.tflite")
    assert outcome(path, "--against", "litert") == "rounding"
    assert outcome(path, "--against", "litert", "--arithmetic", "xnnpack") == "identical"


def test_a_missing_runtime_gives_the_install_command(monkeypatch):
    monkeypatch.setitem(
        runtimes.RUNTIMES, "litert", runtimes.RUNTIMES["litert"]._replace(package="absent")
    )
    assert_refused("compare", INT8, "--against", "litert", saying="pip install ai-edge-litert")


@pytest.fixture
def tensors():
    """As a device would dump them, on an input of its own."""
    model = load(INT8)
    run = model.run({"image": np.random.default_rng(5).integers(-128, 128, (1, 3, 32, 32))})
    values = (value for value in model.module.main.values.values() if not value.constant)
    return {value.name: run[value.name].copy() for value in values}


def test_a_dump_brings_its_input_and_shows_the_op_that_went_wrong(tensors, tmp_path):
    np.savez(path := tmp_path / "device.npz", **tensors)
    assert outcome(INT8, "--against", path) == "identical"
    tensors["mix/relu"][0, 3] = 100
    np.savez(path, **tensors)
    result = onetui("compare", INT8, "--against", path, "--json")
    assert (result.status, result.json["first_divergence"]["name"]) == (1, "mix/relu")


def test_a_folder_may_hold_raw_files_real_values_and_another_layout(tensors, tmp_path):
    graph = load(INT8).module.main
    types = {value.name: value.type for value in graph.values.values()}
    tensors["image"].tofile(tmp_path / "image.BIN")
    dequantize(types["edges/relu"], tensors["edges/relu"]).tofile(tmp_path / "edges_relu.raw")
    np.save(tmp_path / "mix_relu.npy", tensors["mix/relu"].transpose(0, 3, 1, 2))
    np.save(tmp_path / "0007.npy", dequantize(types["parts/relu"], tensors["parts/relu"]))
    found = onetui("compare", INT8, "--against", tmp_path, "--json").json
    assert found["verdict"]["outcome"] == "identical"
    assert len(found["pairs"]) == 4


def test_a_useless_dump_is_refused(tmp_path):
    assert_refused("compare", INT8, "--against", tmp_path, saying="holds no tensors")
    (tmp_path / "pool.bin").write_bytes(b"123")
    assert_refused("compare", INT8, "--against", tmp_path, saying="pool.bin: it has 3 bytes")
    np.savez(path := tmp_path / "other.npz", stranger=np.ones(3))
    status, _, err = onetui("compare", INT8, "--against", path, "-i", TRIANGLE)
    assert (status, "No computed tensor could be paired" in err) == (2, True)


def test_a_dump_s_tensors_go_by_its_own_names(tmp_path):
    run = load(SHAPES).run()
    layers = {"layer.2": run["edges/relu"], "layer.stray": np.ones(5, np.float32)}
    np.savez(path := tmp_path / "hooks.npz", image=run["image"], **layers)
    lines = onetui("compare", SHAPES, "--against", path).out.splitlines()
    assert lines[0].startswith("A: shapes.tflite in onetui   B: hooks.npz")
    assert lines[lines.index("Unpaired") + 1].startswith("  B layer.stray: ")
    assert any(line.startswith("%12 layer.2 ") for line in lines)
