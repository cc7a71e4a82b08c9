import numpy as np
import pytest

from onetui import load
from onetui.runtime import oracles
from onetui.samples import sample_file
from support import assert_same, litert_outputs
from support.commanding import SHAPES, assert_refused, onetui

ONNX = sample_file("shapes.onnx")


@pytest.fixture
def written(tmp_path):
    def write(text):
        (tmp_path / "model.ir").write_text(f"onetui-ir 1\n{text}")
        return tmp_path / "model.ir"

    return write


def outcomes(result):
    return {check["check"]: check["outcome"] for check in result.json["checks"]}


def test_onnx_becomes_a_clean_file_that_litert_runs(tmp_path):
    result = onetui("convert", ONNX, tmp_path / "my net.TFLite", "--json")
    assert (result.status, result.json["transposes"]) == (0, 1)
    assert len(outcomes(result)) == 3
    assert set(outcomes(result).values()) <= {"identical", "rounding"}
    source, model = load(ONNX), load(tmp_path / "my net.TFLite")
    (old,), (new,) = source.module.main.inputs, model.module.main.inputs
    assert (new.name, new.type) == (old.name, old.type)
    image = np.random.default_rng(0).uniform(-1, 1, old.dims).astype(np.float32)
    assert_same(*litert_outputs(model, [image]), source(image))


def test_without_the_other_runtimes_it_says_what_is_unchecked(tmp_path, monkeypatch):
    monkeypatch.setattr(oracles, "is_installed", lambda package: False)
    result = onetui("convert", ONNX, tmp_path / "a.tflite")
    assert result.status == 0
    assert result.out.count("is not installed") == 2


def test_a_round_through_every_format_loses_nothing(tmp_path):
    source = SHAPES
    for name in ("a.circle", "a.recipe", "a.ir", "a.tflite"):
        result = onetui("convert", source, tmp_path / name, "--json")
        assert outcomes(result)["against the original"] == "identical"
        source = tmp_path / name
    assert load(source).text(weights=True) == load(SHAPES).text(weights=True)


def test_a_recipe_can_leave_its_weights_out(tmp_path):
    assert onetui("convert", SHAPES, tmp_path / "a.recipe", "--no-weights").status == 0
    assert '"gaussian"' in (tmp_path / "a.recipe").read_text()
    assert load(tmp_path / "a.recipe").module.op_count == load(SHAPES).module.op_count
    assert_refused(
        "convert", SHAPES, tmp_path / "a.circle", "--no-weights", saying="only a .recipe"
    )


def test_what_cannot_be_converted_is_refused_by_name(tmp_path, written):
    model = written('graph(%x: f32[3,3]) {\n%y "my volume" = onnx.Det %x\nreturn %y\n}')
    assert_refused(
        "convert", model, tmp_path / "a.tflite", saying="(my volume) cannot be converted"
    )
    assert_refused("convert", SHAPES, tmp_path / "a.pt", saying="a.pt: a model's name must end")
    assert [path.name for path in tmp_path.iterdir()] == ["model.ir"]


def test_an_op_that_litert_refuses_is_named(tmp_path, written):
    model = written('graph(%x: c64[3]) {\n%y "wide" = add %x, %x\nreturn %y\n}')
    assert_refused("convert", model, tmp_path / "a.tflite", saying="(wide) cannot be converted")


def test_a_wrong_result_is_not_saved(tmp_path):
    arguments = ("convert", SHAPES, tmp_path / "a.circle", "-p", "O1")
    arguments += ("--plugin", sample_file("wrong_rule.py"))
    assert onetui(*arguments).status == 1
    assert not (tmp_path / "a.circle").exists()
    assert onetui(*arguments, "--force").status == 1
    assert (tmp_path / "a.circle").exists()


def test_random_indices_are_kept_inside_a_small_table(tmp_path, written):
    model = written("graph(%i: i32[9]) {\n%y = gather [1.0,2.0], %i\nreturn %y\n}")
    result = onetui("convert", model, tmp_path / "a.tflite", "--json")
    assert outcomes(result) == {
        "against the original": "identical",
        "the new file on LiteRT": "identical",
    }


def test_the_interface_can_become_channels_last(tmp_path):
    passes = "O1,nchw_to_nhwc_input_shape"
    result = onetui("convert", ONNX, tmp_path / "a.tflite", "-p", passes, "--json")
    assert (result.status, result.json["transposes"]) == (0, 0)
    assert result.json["inputs"][0]["shape"] == [1, 32, 32, 3]
    assert result.json["lossy"] == ["nchw_to_nhwc_input_shape"]


@pytest.mark.parametrize("command", [("convert",), ("opt", "-o")])
def test_a_tiny_sigmoid_raises_no_false_alarm(command, tmp_path, written):
    model = written("""graph(%x: f32[500]) {
        %low = onnx.Sub %x, 12.0
        %y = onnx.Sigmoid %low
        return %y
    }""")
    assert onetui(command[0], model, *command[1:], tmp_path / "a.tflite").status == 0
