import shlex

import numpy as np
import pytest

import onetui as api
from onetui.samples import sample_file
from support.commanding import SHAPES, TRIANGLE, assert_refused, onetui
from support.looping import written

BLOCK = sample_file("residual_block.recipe")


def again(result):
    return onetui(*shlex.split(result.json["command"])[1:], "--json")


@pytest.mark.parametrize("suffix", [".tflite", ".circle", ".recipe", ".ir"])
def test_a_piece_takes_in_what_joins_it(tmp_path, suffix):
    piece = tmp_path / f"a piece{suffix}"
    result = onetui("extract", BLOCK, "--from", "relu1", "--to", "sum", "-o", piece, "--json")
    assert (result.status, result.json["ops"], again(result).status) == (0, 2, 0)
    inputs, whole = dict(np.load(result.json["files"][1])), api.load(BLOCK).run()
    assert list(inputs) == ["relu1", "image"]
    assert np.array_equal(api.load(piece).run(inputs).outputs[0], whole["sum"])


def test_a_piece_may_lie_inside_a_loop(tmp_path):
    model = written(tmp_path).model
    result = onetui("extract", model, "--to", "gap", "-o", tmp_path / "p.ir", "--json")
    assert again(result).json["outputs"][0]["min"] == -3


@pytest.mark.parametrize("first", ["shapes.tflite", "shapes.onnx"])
def test_a_divergence_shrinks_to_its_layer(tmp_path, first):
    models = sample_file(first), sample_file("shapes_int8.tflite")
    result = onetui(
        "extract", *models, "-i", TRIANGLE, "-o", tmp_path / f"p{models[0].suffix}", "--json"
    )
    assert result.status == 1
    assert [n.op for n in api.load(tmp_path / "p.other.tflite").module.main.nodes] == [
        "depthwise_conv_2d"
    ]
    assert again(result).json["verdict"]["outcome"] == "different"


def test_a_divergence_from_a_dump_brings_its_tensor(tmp_path):
    run = api.load(BLOCK).run()
    np.savez(dump := tmp_path / "device.npz", relu1=run["relu1"], conv2=run["conv2"] * 2)
    result = onetui("extract", BLOCK, "--against", dump, "-o", tmp_path / "p.tflite", "--json")
    assert (result.status, result.json["ops"]) == (1, 1)
    assert again(result).json["first_divergence"]["name"] == "conv2"


def test_without_a_divergence_nothing_is_written(tmp_path):
    assert onetui("extract", BLOCK, BLOCK, "-o", tmp_path / "p.tflite").status == 0
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("flags", "saying"),
    [
        ((), "give either"),
        (("--to", "logitz"), "did you mean logits"),
        (("--from", "logits", "--to", "pool"), "logits does not lead to pool"),
        (("--to", "image"), "image"),
    ],
)
def test_mistakes_are_refused(tmp_path, flags, saying):
    assert_refused("extract", SHAPES, *flags, "-o", tmp_path / "p.tflite", saying=saying)
    assert not list(tmp_path.iterdir())
