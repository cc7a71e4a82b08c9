"""`compare A B` names the layer that was broken, and no other."""

import json
from dataclasses import replace

import numpy as np
import pytest
from spoil_shapes import with_scaled_ranges

from onetui import Model, load
from onetui.compare.layout import layouts
from onetui.ir import Builder, DType, Module, Quantization, TensorType, Value
from onetui.ir.graph import provisional_id
from onetui.ir.numbering import renumbered
from onetui.runtime.checking.distance import Distance
from onetui.samples import sample_file
from support import model_of, spoiling
from support.commanding import SHAPES, TRIANGLE, assert_refused, onetui
from support.spoiling import fused, in_int8, layer, nameless, replaced, scaled_weights

ONNX = sample_file("shapes.onnx")
LAYERS = "edges/relu", "corners/relu", "shrink/relu", "mix/relu", "parts/relu", "logits"


@pytest.fixture
def compare(tmp_path):
    def run(a, b, *flags):
        files = []
        for name, model in (("a.tflite", a), ("b.tflite", b)):
            if isinstance(model, Model):
                model.save(tmp_path / name)
            files.append(tmp_path / name if isinstance(model, Model) else model)
        result = onetui("compare", *files, "--json", *flags)
        return result.status, result.json

    return run


def faults(found):
    return [p["a"]["name"] for p in found["pairs"] if p["verdict"]["outcome"] == "different"]


def built(build, *shapes):
    b = Builder()
    inputs = [b.input(TensorType(DType.F32, shape), f"in{i}") for i, shape in enumerate(shapes)]
    return Model(renumbered(Module((b.graph(build(b, *inputs)),))))


def test_the_statistics_match_their_definitions():
    a, b = np.random.default_rng(0).normal(size=(2, 300_000))
    found = Distance.between(a, b := a + b / 10)
    assert found.largest == np.abs(a - b).max()
    assert found.cosine == pytest.approx(a @ b / np.linalg.norm(a) / np.linalg.norm(b))
    assert found.sqnr == pytest.approx(10 * np.log10((a @ a) / ((a - b) @ (a - b))))


@pytest.mark.parametrize(("a", "b"), [((1, 3, 4, 4), (1, 4, 4, 3)), ((2, 60), (2, 3, 4, 5))])
def test_a_layout_goes_both_ways(a, b):
    array = np.arange(np.prod(b)).reshape(b)
    assert len(layouts(a, b)) > 1
    for layout in layouts(a, b):
        assert np.array_equal(layout.to_b(layout.to_a(array, a), b), array)


@pytest.mark.parametrize("original", [SHAPES, ONNX])
@pytest.mark.parametrize("form", [fused, in_int8])
def test_a_sound_conversion_pairs_every_layer_without_names(compare, original, form):
    status, found = compare(original, nameless(form()), "-i", TRIANGLE)
    assert (status, found["verdict"]["outcome"]) == (0, "rounding")
    assert set(LAYERS) <= {pair["a"]["name"] for pair in found["pairs"]}
    assert "edges/conv" in {left["name"] for left in found["unpaired"]}


@pytest.mark.parametrize("name", LAYERS[::2])
@pytest.mark.parametrize(
    ("original", "spoil"),
    [
        (lambda: ONNX, lambda name: scaled_weights(fused(), name, 1.002)),
        (lambda: ONNX, lambda name: nameless(spoiling.reversed_weights(fused(), name))),
        (lambda: SHAPES, lambda name: scaled_weights(in_int8(), name, 1.1)),
        (in_int8, lambda name: scaled_weights(in_int8(), name, 1.02)),
    ],
)
def test_spoiled_weights_are_the_only_fault(compare, original, spoil, name):
    status, found = compare(original(), spoil(name), "-i", TRIANGLE)
    assert (status, faults(found), found["first_divergence"]["name"]) == (1, [name], name)


@pytest.mark.parametrize("original", [fused, in_int8])
@pytest.mark.parametrize("factor", [1.05, 8])
def test_a_changed_scale_is_blamed_on_its_tensor_not_on_the_consumer(compare, original, factor):
    scale = spoiling.rescaled(layer(in_int8(), "corners/relu").output, factor)
    status, found = compare(original(), replaced(in_int8(), scale), "-i", TRIANGLE)
    assert (status, found["first_divergence"]["name"]) == (1, "corners/relu")


def test_two_calibrations_differ_by_rounding_and_a_wasteful_one_does_not(compare):
    names = (*LAYERS, "image", "pool")
    assert (
        compare(in_int8(), with_scaled_ranges(fused(), dict.fromkeys(names, 1.1)), "-i", TRIANGLE)[
            0
        ]
        == 0
    )
    _, found = compare(fused(), with_scaled_ranges(fused(), {"mix/relu": 100}), "-i", TRIANGLE)
    assert faults(found) == ["mix/relu"]
    assert "its scale is too large" in found["verdict"]["detail"]


def test_the_samples_faults_are_named_in_the_last_sentence():
    status, out, _ = onetui("compare", SHAPES, sample_file("shapes_int8.tflite"), "-i", TRIANGLE)
    assert status == 1
    assert "is shrink/relu (%40, depthwise_conv_2d): its scale is too small" in out.splitlines()[-1]
    status, out, _ = onetui("compare", sample_file("nan.tflite"), SHAPES, "-i", TRIANGLE)
    assert status == 1
    assert "NaN or infinite on one side only" in out.splitlines()[-1]


def test_error_is_added_at_the_fault_and_inherited_after_it(compare):
    _, found = compare(fused(), scaled_weights(fused(), "mix/relu", 2))
    pairs = {pair["a"]["name"]: pair for pair in found["pairs"]}
    fault, after = pairs["mix/relu"], pairs["parts/relu"]
    assert (fault["added"], fault["inherited"]["differing"]) == (fault["error"], 0)
    assert (after["inherited"], after["added"]["differing"]) == (after["error"], 0)
    assert "2 times as large" in fault["changes"][0]["text"]


def test_a_changed_attribute_is_named(compare):
    graph, old = fused().module.main, layer(fused(), "mix/relu")
    nodes = tuple(replace(n, attrs={"act": "none"}) if n is old else n for n in graph.nodes)
    _, found = compare(fused(), spoiling.with_graph(fused(), replace(graph, nodes=nodes)))
    assert "act relu6 → none" in found["verdict"]["detail"]


def test_a_scale_that_the_next_layer_undoes_is_no_fault(compare):
    def scaled(factor):
        model = built(lambda b, x: b.mul(b.mul(x, factor), 1 / factor), (4, 8))
        return replaced(model, replace(model.module.main.nodes[0].output, name="between"))

    status, found = compare(scaled(2.0), scaled(8.0))
    assert (status, [left["name"] for left in found["unpaired"]]) == (0, ["between"] * 2)


def test_outputs_may_be_reordered_but_not_transposed_or_lost(compare):
    both = built(lambda b, x: [b.tanh(x), b.abs(x)], (4, 4))
    assert compare(both, built(lambda b, x: [b.abs(x), b.tanh(x)], (4, 4)))[0] == 0
    turned = built(lambda b, x: [b.tanh(x), b.transpose(b.abs(x), [1, 0])], (4, 4))
    assert compare(both, turned)[0] == 1
    status, found = compare(both, built(lambda b, x: b.tanh(x), (4, 4)))
    assert (status, "has no such output" in found["verdict"]["detail"]) == (1, True)


def test_an_input_is_given_channels_last_where_the_model_wants_that(compare):
    first = built(lambda b, x: b.tanh(x), (1, 3, 4, 4))
    status, found = compare(first, built(lambda b, x: b.tanh(x), (1, 4, 4, 3)))
    assert (status, [pair["transpose"] for pair in found["pairs"]]) == (0, [[0, 3, 1, 2]] * 2)


def test_a_folder_finds_a_fault_that_only_one_input_shows(compare, tmp_path):
    (folder := tmp_path / "my inputs").mkdir()
    for name, top in (("low", 1), ("spike", 9), ("tame", 2)):
        np.save(folder / name, np.linspace(0, top, 16, dtype=np.float32))
    models = built(lambda b, x: b.relu(x), (16,)), built(lambda b, x: b.relu6(x), (16,))
    assert compare(*models, "-i", folder / "low.npy")[0] == 0
    status, found = compare(*models, "-i", folder)
    last = found["pairs"][-1]
    assert (status, last["worst_input"], last["error"]["elements"]) == (1, "spike.npy", 48)


def test_an_op_with_state_starts_afresh_when_it_runs_again(compare):
    def svdf(b, x):
        state = Value(provisional_id(), TensorType(DType.F32, (1, 6)), variable=True)
        weights = np.linspace(-1, 1, 8, dtype=np.float32).reshape(2, 4)
        return b.svdf(x, weights, np.ones((2, 3), np.float32), None, state)

    _, found = compare(built(svdf, (1, 4)), built(svdf, (1, 4)))
    assert [pair["verdict"]["outcome"] for pair in found["pairs"]] == ["identical"] * 2


def test_passes_stand_in_for_the_second_model():
    assert onetui("compare", SHAPES, "--passes", "O1").status == 0
    assert onetui("compare", SHAPES, "--plugin", sample_file("wrong_rule.py")).status == 1


def test_an_op_that_cannot_run_is_not_called_a_difference(tmp_path):
    model = load(SHAPES)
    graph, last = model.module.main, model.module.main.nodes[-1]
    nodes = (*graph.nodes[:-1], replace(last, op="custom.Mystery", attrs={}))
    spoiling.with_graph(model, replace(graph, nodes=nodes)).save(path := tmp_path / "b.tflite")
    status, out, err = onetui("compare", SHAPES, path, "--json")
    assert (status, json.loads(out)["verdict"]["outcome"]) == (2, "unchecked")
    assert "b.tflite cannot run custom.Mystery" in err


def test_what_cannot_be_compared_is_refused(tmp_path):
    built(lambda b, x: b.abs(x), (5,)).save(small := tmp_path / "small.tflite")
    assert_refused("compare", SHAPES, saying="nothing to compare with")
    assert_refused("compare", SHAPES, small, saying="small.tflite: the input in0 is f32[5]")
    assert_refused("compare", SHAPES, SHAPES, "--against", "litert", saying="not both")
    assert_refused("compare", SHAPES, "--against", "litrt", saying="litert")
    assert_refused("compare", ONNX, "--against", "litert", saying="does not run ONNX")


def test_mild_clipping_is_told_from_rounding(compare):
    narrow = {"dtype": DType.I8, "quant": Quantization(0.875 / 128, 0)}
    rounded = built(lambda b, x: b.quantize(b.tanh(b.mul(x, 1.5)), **narrow), (500,))
    status, found = compare(built(lambda b, x: b.tanh(b.mul(x, 1.5)), (500,)), rounded)
    assert (status, found["pairs"][-1]["verdict"]["reason"]) == (0, "clipping")
    assert "holds only -0.875..0.868" in found["verdict"]["detail"]


def test_changed_decisions_are_counted(compare, tmp_path):
    (folder := tmp_path / "scores").mkdir()
    for name, scores in (("clear", [0, 5]), ("close", [1, 1.2])):
        np.save(folder / name, np.float32([scores]))
    biased = built(lambda b, x: b.softmax(b.add(x, np.float32([0.5, 0]))), (1, 2))
    _, found = compare(built(lambda b, x: b.softmax(x), (1, 2)), biased, "-i", folder)
    assert found["changed_decisions"] == ["close.npy"]
    assert "changes on 1 of 2 samples" in found["verdict"]["detail"]


def test_an_image_is_fitted_to_each_model(compare):
    small, large = (built(lambda b, x: b.mean(x, [1, 2]), (1, n, n, 3)) for n in (16, 32))
    _, found = compare(small, large, "-i", TRIANGLE)
    assert found["pairs"][-1]["error"]["cosine"] > 0.99


def test_a_transposed_tensor_is_paired_by_its_name_and_not_with_its_neighbour(compare):
    def normalizing(suffix, order):
        return model_of(f"""graph(%x "x": f32[4,6]) {{
            %t = transpose %x, {order}
            %v "variance{suffix}" = square %t
            %s "sum{suffix}" = add %v, 1e-09
            %r = transpose %s, {order}
            %y "y" = tanh %r
            return %y
        }}""")

    _, found = compare(normalizing("", [0, 1]), normalizing("/transposed", [1, 0]))
    pairs = {p["a"]["name"]: (p["b"]["name"], p["paired_by"]) for p in found["pairs"]}
    assert pairs["variance"] == ("variance/transposed", "name")
    assert pairs["sum"] == ("sum/transposed", "name")
    assert not faults(found)
