"""Passes that change a model's inputs and outputs."""

import numpy as np
import pytest

from onetui import load
from onetui.ir import Error
from support import assert_matches_litert, assert_same, model_of
from support.commanding import SHAPES, TRIANGLE, assert_refused, onetui

CHANNELS_LAST = "convert_nchw_to_nhwc,nchw_to_nhwc_input_shape,nchw_to_nhwc_output_shape"


@pytest.mark.parametrize("channels", [2, 3])
def test_inputs_and_outputs_become_channels_last(channels):
    model = model_of(f"""graph(%a: f32[1,{channels},3,3], %b: f32[1,{channels},3,3]) {{
        %sum = sub %a, %b
        %y = pad %sum, [[0,0],[0,0],[1,0],[0,2]]
        return %sum, %y
    }}""")
    result = model.optimize(CHANNELS_LAST).model
    assert [node.op for node in result.module.main.nodes] == ["sub", "pad"]
    assert [value.name for value in result.module.main.outputs] == ["sum", "y"]
    images = np.random.default_rng(0).normal(size=(2, 1, channels, 3, 3)).astype(np.float32)
    for got, want in zip(result(*np.moveaxis(images, 2, -1)), model(*images), strict=True):
        assert_same(got, np.moveaxis(want, 1, -1))
    assert_matches_litert(result)


def test_the_given_input_follows_the_change_and_a_branch_does_not_repeat_it():
    passes = "nchw_to_nhwc_input_shape"
    result = onetui(
        "opt", SHAPES, "-i", TRIANGLE, "-p", passes, "--branch", f"1:{passes}", "--json"
    )
    assert [step["rule"] for step in result.json["steps"]] == ["take_channels_last"]
    assert result.json["outputs"]["outcome"] == "identical"


def test_a_dynamic_batch_becomes_one():
    text = "graph(%x: f32[?,2,3]) {\n%flat = reshape %x, [-1,6]\n%y = tanh %flat\nreturn %y\n}"
    graph = model_of(text).optimize("dynamic_batch_to_single_batch").module.main
    assert [value.dims for value in (*graph.inputs, *graph.outputs)] == [(1, 2, 3), (1, 6)]


def test_named_tensors_become_the_outputs(tmp_path):
    model = model_of("""signature "serve" @0 [[x,0]] [[last,0],[middle,1]]
    graph @0(%x: f32[4]) {
        %a = abs %x
        %b = neg %a
        %c = tanh %b
        return %c, %b
    }""")
    model.optimize("change_outputs=b+a").model.save(tmp_path / "cut.tflite")
    cut = load(tmp_path / "cut.tflite")
    assert cut.module.op_count == 2
    assert {k: v.name for k, v in cut.module.output_aliases.items()} == {"middle": "b", "a": "a"}
    assert_same(cut.run().outputs[0], model.run()["b"])
    with pytest.raises(Error, match="no tensor named d"):
        model.optimize("change_outputs=d")


def test_change_outputs_needs_names():
    assert_refused("opt", SHAPES, "-p", "change_outputs", saying="change_outputs=NAME")
