"""Hand edits, the search for mixed precision, saved plans, and ONE's config."""

import json

import numpy as np
import pytest

import onetui
from onetui.ir import DType
from onetui.ir.quantization import held_range
from support import ROOT
from support.commanding import SHAPES, TRIANGLE, assert_refused
from support.commanding import onetui as run
from support.quantizing import DRAWINGS, UNEVEN, built, normal, on_runtime, sqnr

INT8 = SHAPES.with_name("shapes_int8.tflite")


def layer(module, name):
    return module.main.producers[module.find_tensor(name).id]


def assert_bias_follows(node):
    input, weights, bias = node.operands
    np.testing.assert_allclose(
        bias.type.quant.scales, input.scale * weights.type.quant.scales, 1e-6
    )


def quantize(tmp_path, *flags, model=SHAPES, out="out.tflite"):
    return run("quantize", model, "-o", tmp_path / out, "--json", *flags)


def test_a_layer_gets_another_precision_and_its_neighbours_convert(tmp_path):
    model = onetui.load(SHAPES)
    done = model.quantize(DRAWINGS, precisions={"mix/relu": "int16", "logits": "float"})
    dtypes = [node.output.dtype for node in done.module.main.nodes if node.traits.weights]
    assert dtypes == [DType.I8, DType.I8, DType.I8, DType.I16, DType.I8, DType.F32]
    done.model.save(path := tmp_path / "mixed.tflite")
    samples = [each["image"] for each in model.samples(DRAWINGS)]
    assert sqnr([model(x) for x in samples], on_runtime(path, samples)) > 35


def test_a_range_is_set_and_the_next_bias_follows():
    module = onetui.load(SHAPES).quantize(DRAWINGS, ranges={"shrink/relu": (0, 2.55)}).module
    assert held_range(module.find_tensor("shrink/relu").type) == pytest.approx((0, 2.55))
    assert_bias_follows(layer(module, "mix/relu"))


def test_a_range_edit_repairs_a_model_that_is_int8_already():
    broken = onetui.load(INT8)
    history = broken.optimize("set_range=shrink/relu:0..6", TRIANGLE)
    assert_bias_follows(layer(history.module, "mix/relu"))
    assert history.steps[0].verdict.sqnr_db < 10  # it changes the values a lot
    assert history.steps[0].verdict.outcome == "different"
    scores = onetui.evaluate([broken, history.model], DRAWINGS).models
    assert (scores[0].top1 < 0.5, scores[1].top1) == (True, 1)


def test_a_range_edit_moves_tensors_that_share_the_scale():
    module = onetui.load(INT8).optimize("set_range=pool:0..5.1").module
    assert module.find_tensor("flatten").scale == pytest.approx(0.02)
    assert_bias_follows(layer(module, "logits"))


@pytest.mark.parametrize(
    ("argument", "saying"),
    [
        ("edges/to_nhwc:-2..2", "callers rely on its scale"),
        ("pool:1..0", "a range is LOW..HIGH"),
        ("pool:0..1e-9", "would overflow"),
        ("nothing:0..1", "no tensor named nothing"),
    ],
)
def test_a_range_edit_that_cannot_be_made_is_refused(argument, saying):
    assert_refused("opt", INT8, "-p", f"set_range={argument}", saying=saying)


def test_the_search_promotes_only_the_layers_around_the_worst_tensor(tmp_path):
    flags = "--calibrate", DRAWINGS, "--fast", "--goal", "25dB"
    found = quantize(tmp_path, *flags, model=UNEVEN).json
    assert set(found["precisions"]) == {"mix/relu", "parts/relu"}
    assert found["sqnr_db"] >= 25
    [chosen] = [point for point in found["search"] if point["chosen"]]
    assert chosen["bytes"] == (tmp_path / "out.tflite").stat().st_size


def test_a_size_goal_is_kept(tmp_path):
    found = quantize(
        tmp_path, "--calibrate", DRAWINGS, "--fast", "--goal", "20K", model=UNEVEN
    ).json
    assert (tmp_path / "out.tflite").stat().st_size <= 20 * 1024
    assert max(point["bytes"] for point in found["search"]) > 20 * 1024


def test_a_goal_out_of_reach_saves_nothing(tmp_path):
    done = quantize(tmp_path, "--calibrate", DRAWINGS, "--fast", "--goal", "1K")
    assert (done.status, done.json["saved"], list(tmp_path.iterdir())) == (1, None, [])


def test_a_plan_repeats_the_file_without_the_data(tmp_path):
    plan = tmp_path / "my plan.npz"
    quantize(
        tmp_path, "--calibrate", DRAWINGS, "--precision", "mix/relu=int16", "--save-plan", plan
    )
    assert quantize(tmp_path, "--plan", plan, out="again.tflite").status == 0
    assert (tmp_path / "again.tflite").read_bytes() == (tmp_path / "out.tflite").read_bytes()
    flags = "-o", tmp_path / "x.tflite", "--plan"
    assert_refused("quantize", UNEVEN, *flags, plan, saying="a model with other weights")
    np.savez(other := tmp_path / "other.npz", a=[1])
    assert_refused("quantize", SHAPES, *flags, other, saying="not a saved quantization plan")


def test_a_plan_of_version_1_still_opens():
    model = onetui.load(SHAPES)
    done = model.quantize(plan=ROOT / "tests/quantize/shapes_version_1.npz")
    assert "correct_biases" in {step.pass_name for step in done.steps}
    assert onetui.evaluate([model, done.model], DRAWINGS).models[1].sqnr_db > 35


def test_ones_config_chooses_the_schemes(tmp_path):
    config = {
        "default_quantization_dtype": "uint8",
        "default_granularity": "channel",
        "layers": [
            {"names": ["mix/relu", "parts/relu"], "dtype": "int16", "granularity": "channel"}
        ],
    }
    (path := tmp_path / "config.json").write_text(json.dumps(config), "utf-8-sig")
    found = quantize(tmp_path, "--calibrate", DRAWINGS, "--config", path, out="out.circle").json
    layers = [n for n in onetui.load(found["saved"]).module.main.nodes if n.traits.weights]
    assert [(n.output.dtype, n.input(1).dtype) for n in layers] == [
        *[(DType.U8, DType.U8)] * 3,
        *[(DType.I16, DType.I16)] * 2,
        (DType.U8, DType.U8),
    ]
    assert len(layers[0].input(1).type.quant.scales) == 8
    assert found["sqnr_db"] > 35


@pytest.mark.parametrize("masked", [-3.4e38, -np.inf])
def test_a_plan_of_a_model_with_a_mask_opens(tmp_path, masked):
    mask = np.float32([0, 0, 0, masked])
    model = built((1, 8), lambda b, x: b.softmax(b.add(b.fully_connected(x, normal(4, 8)), mask)))
    done = model.quantize({"x": normal(8, 1, 8)})
    done.save_plan(tmp_path / "plan.npz")
    again = model.quantize(plan=tmp_path / "plan.npz")
    assert (again.model(x := normal(1, 8)) == done.model(x)).all()
