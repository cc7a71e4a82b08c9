"""Each scheme gives a file that its real runtime runs, with results near the float model's."""

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

import onetui
from onetui.ir import DType, Dynamic
from support.commanding import SHAPES, assert_refused
from support.commanding import onetui as run
from support.quantizing import DRAWINGS, built, normal, on_runtime, sqnr, sqnr_of

SAMPLES = normal(24, 1, 8, 8, 4)
UNSEEN = normal(8, 1, 8, 8, 4, seed=1)


def network(b, x):
    y = b.conv_2d(x, normal(16, 3, 3, 4) / 6, normal(16) / 4, padding="same", act="relu")
    z = b.depthwise_conv_2d(y, normal(1, 3, 3, 16) / 3, normal(16, seed=2) / 4, padding="same")
    joined = b.concatenation(b.add(y, z), b.hard_swish(z), axis=3)
    pooled = b.max_pool_2d(joined, filter=(4, 4), stride=(4, 4))
    return b.fully_connected(b.reshape(pooled, [1, 128]), normal(10, 128) / 11, normal(10))


MODEL = built((1, 8, 8, 4), network)
LEAST_SQNR = {"int8": 28, "int16": 35, "dynamic": 35, "int4": 15, "float16": 60, "uint8": 27}


@pytest.mark.parametrize("format", ["tflite", "onnx"])
@pytest.mark.parametrize("scheme", LEAST_SQNR)
def test_a_scheme_runs_on_its_runtime(scheme, format, tmp_path):
    done = MODEL.quantize({"x": SAMPLES}, scheme, format=format)
    done.model.save(path := tmp_path / f"net.{format}")
    exact = [MODEL(x) for x in UNSEEN]
    for xnnpack in (True, False) if format == "tflite" else (True,):
        assert sqnr(exact, on_runtime(path, UNSEEN, xnnpack)) > LEAST_SQNR[scheme]
    assert abs(done.sqnr_db - sqnr_of(MODEL, done.model, UNSEEN)) < 6


@pytest.mark.parametrize(
    ("scheme", "activations", "weights", "bias"),
    [
        ("int8", DType.I8, DType.I8, DType.I32),
        ("int16", DType.I16, DType.I8, DType.I64),
        ("dynamic", DType.F32, DType.I8, DType.F32),
    ],
)
def test_layers_get_the_types_of_their_scheme(scheme, activations, weights, bias):
    graph = MODEL.quantize({"x": SAMPLES}, scheme, fast=True).module.main
    layers = [node for node in graph.nodes if node.traits.weights]
    assert [[v.dtype for v in node.operands] for node in layers] == [
        [activations, weights, bias]
    ] * 3
    assert [len(node.input(1).type.quant.scales) for node in layers] == [16, 16, 10]


def test_int4_weights_can_share_a_scale_by_block(tmp_path):
    done = MODEL.quantize({"x": SAMPLES}, "int4", block=32)
    weights = done.module.main.nodes[-1].input(1)
    assert (weights.dtype, weights.type.quant.block) == (DType.I4, 32)
    done.model.save(path := tmp_path / "net.tflite")
    assert sqnr([MODEL(x) for x in UNSEEN], on_runtime(path, UNSEEN)) > 15


@pytest.mark.parametrize("dtype", ["int8", "uint8"])
def test_inputs_and_outputs_can_be_quantized(dtype, tmp_path):
    flags = "--input-type", dtype, "--output-type", dtype, "--calibrate", DRAWINGS, "--json"
    found = run("quantize", SHAPES, "-o", tmp_path / "out.tflite", *flags).json
    short = f"{dtype[0]}8"
    assert [(v["name"], v["dtype"]) for v in (*found["inputs"], *found["outputs"])] == [
        ("image", short),
        ("probabilities", short),
    ]
    graph = onetui.load(found["saved"]).module.main
    assert not any(value.dtype is DType.F32 for value in graph.values.values())
    assert found["sqnr_db"] > 35


def test_every_stage_is_a_pass_with_verdicts_in_decibels(tmp_path):
    found = run(
        "quantize", SHAPES, "-o", tmp_path / "a.tflite", "--calibrate", DRAWINGS, "--json"
    ).json
    names = [each["pass"] for each in found["passes"]]
    assert names == [
        "equalize_channels",
        "select_ranges",
        "convert_layers",
        "compensate_rounding",
        "correct_biases",
    ]
    converted = [step for step in found["steps"] if step["rule"] == "quantize_op"]
    layers = [step for step in converted if "conv_2d" in "".join(step["diff"])]
    assert len(layers) == 5
    assert all(25 < step["verdict"]["sqnr_db"] < 60 for step in layers)
    assert found["passes"][0]["sqnr_db"] > 100  # equalization keeps the outputs
    assert found["sqnr_db"] == found["passes"][-1]["sqnr_db"]


def test_the_same_data_gives_the_same_file_on_any_number_of_cores(tmp_path, monkeypatch):
    monkeypatch.setattr("onetui.runtime.parallel._WORTH_A_THREAD", -1)
    for name, cores in ("a.tflite", 1), ("b.tflite", 5):
        monkeypatch.setattr("onetui.runtime.threads.cores", lambda cores=cores: cores)
        with threadpool_limits(cores, "blas"):
            done = run("quantize", SHAPES, "-o", tmp_path / name, "--calibrate", DRAWINGS)
        assert done.status == 0
    assert (tmp_path / "a.tflite").read_bytes() == (tmp_path / "b.tflite").read_bytes()


def test_an_op_without_an_integer_kernel_is_listed_and_stays_float():
    model = built((1, 4), lambda b, x: b.tanh(b.sin(b.fully_connected(x, normal(6, 4), normal(6)))))
    done = model.quantize({"x": normal(16, 1, 4)})
    assert list(done.left_in_float) == ["t2"]
    assert [node.op for node in done.module.main.nodes] == [
        "quantize", "fully_connected", "dequantize", "sin", "quantize", "tanh", "dequantize",
    ]  # fmt: skip


def test_weights_alone_need_no_data_but_activations_do(tmp_path):
    out = tmp_path / "out.tflite"
    assert run("quantize", SHAPES, "-o", out, "--scheme", "dynamic").status == 0
    assert_refused("quantize", SHAPES, "-o", out, saying="int8 needs calibration data")


def test_a_quantized_model_is_refused(tmp_path):
    int8 = SHAPES.with_name("shapes_int8.tflite")
    flags = "-o", tmp_path / "out.tflite", "--calibrate", DRAWINGS
    assert_refused("quantize", int8, *flags, saying="quantized already")


def test_a_batch_for_a_dynamic_axis_is_taken_as_samples(tmp_path):
    model = built((Dynamic("n"), 4), lambda b, x: b.fully_connected(x, normal(6, 4), normal(6)))
    model.save(path := tmp_path / "net.onnx")
    np.savez(data := tmp_path / "data.npz", x=normal(20, 4))
    found = run("quantize", path, "-o", tmp_path / "out.onnx", "--calibrate", data, "--json").json
    assert found["samples"] == 20


def test_run_time_noise_on_a_generated_input_does_not_stop_a_save(tmp_path):
    def one_huge_pixel(b, x):
        """Large inputs give one pixel an outlier, which only XNNPACK keeps to that pixel."""
        gain = np.zeros((1, 8, 8, 8), np.float32)
        gain[0, 0, 0, 0] = 1000
        y = b.add(b.tanh(x), b.mul(b.relu(b.sub(b.abs(x), 6)), gain))
        weights = normal(8, 1, 1, 8)
        weights[..., 0] = 0
        return b.conv_2d(y, weights, np.zeros(8, np.float32))

    built((1, 8, 8, 8), one_huge_pixel).save(path := tmp_path / "net.tflite")
    done = run("quantize", path, "-o", tmp_path / "out.tflite", "--scheme", "dynamic")
    assert done.status == 0
    assert "XNNPACK quantizes a layer's input otherwise" in done.out


def test_an_op_that_the_target_lacks_is_not_rounded_at_each_step_of_its_formula():
    model = built((1, 8), lambda b, x: b.gelu(b.fully_connected(x, normal(8, 8), normal(8))))
    done = model.quantize({"x": normal(16, 1, 8)}, target="tflite-micro", fast=True)
    assert "gelu" in [node.op for node in done.module.main.nodes]


def test_a_block_size_that_the_flag_refuses_is_refused_in_the_api_too():
    with pytest.raises(onetui.Error, match="a block has one of the sizes"):
        MODEL.quantize({"x": SAMPLES}, "int4", block=7)


def normalized(b, x):
    variance = b.mean(b.mul(x, x), [1], keep_dims=True)
    return b.mul(x, b.rsqrt(b.add(variance, 1e-6)))


@pytest.mark.parametrize(("quiet", "in_float"), [(1, 0), (0.01, 4)])
def test_a_variance_that_would_round_to_zero_stays_float(quiet, in_float, tmp_path):
    model = built((2, 16), normalized)
    samples = [normal(2, 16, seed=seed) * np.float32([[1], [quiet]]) for seed in range(8)]
    done = model.quantize([{"x": x} for x in samples])
    assert len(done.left_in_float) == in_float
    assert all(step.verdict.outcome != "different" for step in done.steps)
    done.model.save(saved := tmp_path / "norm.tflite")
    loud = [result[0] for result in on_runtime(saved, samples)]
    assert sqnr([model(x)[0] for x in samples], loud) > 5


def test_int16_divides_by_a_constant():
    def halved(b, x):
        y = b.conv_2d(x, normal(16, 3, 3, 4) / 6, normal(16) / 4)
        # The ReLU's range is narrower than the quotient's, so the result's scale is finer.
        half = b.div(b.sub(y, 1.0), 2.0, act="relu")
        return b.conv_2d(half, normal(4, 1, 1, 16) / 4, normal(4))

    model = built((1, 8, 8, 4), halved)
    small = model.quantize({"x": SAMPLES}, "int16").model
    assert "div" not in [node.op for node in small.module.main.nodes]
    assert sqnr_of(model, small, UNSEEN) > 25
