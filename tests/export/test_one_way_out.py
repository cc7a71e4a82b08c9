"""No command saves a wrong file with exit 0, and generated inputs raise no false alarm."""

import numpy as np
import onnx
import pytest

from onetui.compare import runtimes
from onetui.export.sizes import other_shapes
from onetui.ir.text import parse
from support.commanding import assert_refused, onetui
from support.onnx_text import proto_of

RULE = '''
from onetui.passes import Any, Op, rule

@rule({pattern})
def wrong(m):
    """Wrong on purpose."""
    return {result}
'''
UNARY = 'Op("{}", Any("x"))'.format


@pytest.fixture
def model(tmp_path):
    def write(inputs, *lines):
        (path := tmp_path / "model.ir").write_text(
            "\n".join([f"graph({inputs}) {{", *lines, "return %y", "}"])
        )
        return path

    return write


@pytest.fixture
def plugin(tmp_path):
    def write(pattern, result):
        (path := tmp_path / "rule.py").write_text(RULE.format(pattern=pattern, result=result))
        return "--plugin", path

    return write


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out.tflite"


def problem(*arguments):
    result = onetui("convert", *arguments, "--json")
    assert (result.status, result.json["saved"]) == (1, None)
    return result.json["problem"]


@pytest.mark.parametrize(
    "passes", ["wrong,nchw_to_nhwc_input_shape", "nchw_to_nhwc_output_shape,wrong"]
)
def test_a_change_of_layout_does_not_hide_a_wrong_rule(model, plugin, out, passes):
    source = model("%x: f32[1,3,4,5]", "%y = relu6 %x")
    flags = *plugin(UNARY("relu6"), "m.build.relu(m.x)"), "-p", passes
    assert "on large values" in problem(source, out, *flags)


def test_a_rule_that_is_wrong_only_for_zeros(model, plugin, out):
    source = model("%x: f32[8]", "%y = sign %x")
    flags = *plugin(UNARY("sign"), "m.build.div(m.x, m.build.abs(m.x))"), "-p", "wrong"
    assert "on zeros" in problem(source, out, *flags)


def test_a_rule_that_is_wrong_only_for_another_batch(model, plugin, out):
    source = model("%x: f32[batch,8]", "%y = mean %x, [0] keep_dims=true")
    rule = plugin('Op("mean", Any("x"), Any("a"))', "m.build.sum(m.x, m.a, keep_dims=True)")
    assert "on size 2x8" in problem(source, out, *rule, "-p", "wrong")


@pytest.mark.parametrize("command", [("convert",), ("opt", "-o")])
def test_a_wrong_step_blocks_even_if_the_outputs_agree(model, plugin, out, command):
    source = model("%x: f32[8]", "%t = tanh %x", "%y = sign %t")
    flags = *plugin(UNARY("tanh"), "m.build.mul(m.x, 2.0)"), "-p", "wrong"
    arguments = command[0], source, *command[1:], out, *flags
    out.write_text("the old file")
    assert (onetui(*arguments).status, out.read_text()) == (1, "the old file")
    assert onetui(*arguments, "--force").status == 1
    assert out.read_bytes()[4:8] == b"TFL3"


def test_an_invalid_model_is_saved_only_by_force(model, tmp_path):
    source = model("%x: f32[6]", "%y = reshape %x, [4] : f32[4]")
    out = tmp_path / "out.circle"
    assert_refused("convert", source, out, saying="is invalid")
    assert not out.exists()
    onetui("convert", source, out, "--force")
    assert out.exists()


def test_extract_saves_no_file_that_its_runtime_gets_wrong(model, out, monkeypatch):
    pytest.importorskip("ai_edge_litert")
    source = model("%x: f32[8]", "%t = tanh %x", "%y = abs %t")
    run_file = runtimes.run_file

    def off_by_one(*arguments):
        return [[array + 1 for array in outputs] for outputs in run_file(*arguments)]

    monkeypatch.setattr(runtimes, "run_file", off_by_one)
    assert onetui("extract", source, "--to", "t", "-o", out).status == 1
    assert not out.exists()


def test_a_fault_that_only_the_unaltered_file_shows_blocks(model, out, monkeypatch):
    pytest.importorskip("ai_edge_litert")
    source = model("%x: f32[8]", "%t = tanh %x", "%y = exp %t")
    run_file = runtimes.run_file

    def wrongly_fused(name, file, *arguments):
        factor = np.float32(1.01 if file.name == out.name else 1)
        return [[a * factor for a in outputs] for outputs in run_file(name, file, *arguments)]

    monkeypatch.setattr(runtimes, "run_file", wrongly_fused)
    assert "1.01 times" in problem(source, out)


def test_a_wrong_rule_is_found_without_any_runtime(model, plugin, out, monkeypatch):
    monkeypatch.setattr(runtimes, "missing", lambda name: f"{name} is not installed")
    source = model("%x: f32[8]", "%y = relu6 %x")
    assert problem(source, out, *plugin(UNARY("relu6"), "m.build.relu(m.x)"), "-p", "wrong")
    result = onetui("convert", source, out, "--json")
    assert (result.status, result.json["checks"][-1]["outcome"]) == (0, "unchecked")


@pytest.mark.parametrize(
    "text",
    [
        # Zeros give 0/0, and what follows a NaN differs between runtimes.
        "g (float[8] x) => (float[8] y) { a = Abs(x) d = Div(x, a) y = Relu(d) }",
        # Large values do not fit the integers.
        """g (float[8] x) => (uint8[8] y) <float s = {200.0}>
           { a = Abs(x) m = Mul(a, s) y = Cast<to=2>(m) }""",
        # On zeros, the variance is all rounding.
        """g (float[1,2,999] x) => (float[1,2,999] y)
           <float b = {1.7}, float[2] one = {1.0,1.0}, float[2] zero = {0.0,0.0}>
           { a = Add(x, b) y = InstanceNormalization(a, one, zero) }""",
        "g (float[999] x) => (float[999] y) { y = Gelu(x) }",
        # On zeros, every rounding of a long sum goes the same way.
        """g (float[1,2,256,256] x) => (float[1,2,256,256] y)
           <float[2,1,1] b = {0.3,0.7}, float[2] one = {1.0,1.0}, float[2] zero = {0.0,0.0}>
           { a = Add(x, b) y = GroupNormalization<num_groups=1>(a, one, zero) }""",
    ],
    ids=["nan", "cast", "variance", "gelu", "long sum"],
)
def test_generated_inputs_raise_no_false_alarm(tmp_path, out, text):
    onnx.save(proto_of(text), source := tmp_path / "model.onnx")
    result = onetui("convert", source, out)
    assert result.status == 0, result.out


def shapes_for(inputs):
    values = parse(f"graph({inputs}) {{\nreturn %a\n}}").main.inputs
    return list(other_shapes(values, [np.zeros(v.type.default_dims) for v in values]))


def test_other_sizes_follow_the_arithmetic_in_names():
    found = shapes_for('%a: f32[b,seq], %b: f32[b,past], %c: f32[b,"past+2*seq"]')
    assert found
    assert all(c == (a[0], b[1] + 2 * a[1]) for a, b, c in found)


def test_a_size_that_is_the_sum_of_two_others_is_found(model, out):
    inputs = "%new: f32[1,seq], %old: f32[1,past], %mask: f32[1,total]"
    lines = "%all = concatenation %old, %new axis=1", "%m = mul %all, %mask", "%y = relu6 %m"
    result = onetui("convert", model(inputs, *lines), out, "--json")
    assert [check["outcome"] for check in result.json["checks"][:1]] == ["identical"]
    assert "at other sizes" not in [check["check"] for check in result.json["checks"]]


def test_a_dynamic_model_that_runs_at_one_size_only_says_so(model, out):
    result = onetui("convert", model("%x: f32[batch,7]", "%y = reshape %x, [7]"), out, "--json")
    assert (result.status, result.json["checks"][1]["check"]) == (0, "at other sizes")


def test_the_saved_file_is_the_one_that_was_verified(model, out, monkeypatch):
    ran, run_file = [], runtimes.run_file
    monkeypatch.setattr(
        runtimes, "run_file", lambda *a: ran.append(a[1].read_bytes()) or run_file(*a)
    )
    assert onetui("convert", model("%x: f32[2]", "%y = neg %x"), out).status == 0
    assert set(ran) == {out.read_bytes()}


def test_external_data_is_saved_with_its_model_and_nothing_else_is(model, tmp_path, monkeypatch):
    monkeypatch.setattr("onetui.formats.onnx.external_data.EXTERNAL_DATA_FROM", 1024)
    source = model("%x: f32[512]", "%y = add %x, f32[512](2)")
    (folder := tmp_path / "saved").mkdir()
    assert onetui("convert", source, folder / "a.onnx").status == 0
    assert sorted(file.suffix for file in folder.iterdir()) == [".data", ".onnx"]
    (weights,) = onnx.load(folder / "a.onnx").graph.initializer
    assert onnx.numpy_helper.to_array(weights).tolist() == [2] * 512
