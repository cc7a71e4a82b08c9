"""Outputs that differ are explained, and what is no fault raises no alarm."""

import numpy as np
import onnx
import pytest

from support.commanding import onetui
from support.onnx_text import proto_of


@pytest.fixture
def compare(tmp_path):
    def run(a, b, *flags):
        (tmp_path / "a.ir").write_text(a)
        (tmp_path / "b.ir").write_text(b)
        result = onetui("compare", tmp_path / "a.ir", tmp_path / "b.ir", "--json", *flags)
        return result.status, result.json

    return run


@pytest.fixture
def saved(tmp_path):
    pytest.importorskip("onnxruntime")

    def save(text):
        onnx.save(proto_of(text), path := tmp_path / "model.onnx")
        return path

    return save


def graph(*lines, inputs="%x: f32[64]"):
    return "\n".join([f"graph({inputs}) {{", *lines, "return %y", "}"])


def faults(found):
    return [p["a"]["name"] for p in found["pairs"] if p["verdict"]["outcome"] == "different"]


TAIL = "%low = mul %x, 30.0", "%e = exp %low"
SOFTPLUS = graph(*TAIL, "%s = minimum %e, 1.0", "%t = abs %s", "%y = log %t")
ROUNDED = graph(
    *TAIL,
    "%s = minimum %e, 1.0",
    "%r = add %s, 1.0",
    "%d = sub %r, 1.0",
    "%t = abs %d",
    "%y = log %t",
)


@pytest.mark.parametrize("models", [(SOFTPLUS, ROUNDED), (ROUNDED, SOFTPLUS)])
def test_an_infinity_from_rounding_is_a_fault_of_the_op_that_amplifies(compare, models):
    status, found = compare(*models)
    assert (status, faults(found), found["verdict"]["reason"]) == (1, ["y"], "amplified")


def test_a_finite_error_that_the_original_would_not_make_is_a_fault(compare):
    last = "%u = add %t, 1e-9", "%y = log %u"
    models = (model.replace("%y = log %t", "\n".join(last)) for model in (SOFTPLUS, ROUNDED))
    status, found = compare(*models)
    assert (status, faults(found), found["amplifier"]["name"]) == (1, ["y"], "y")


@pytest.mark.parametrize(
    "last",
    [
        ("%big = mul %t, 100000.0", "%y = sin %big"),
        ("%big = mul %t, 3000000.0", "%whole = floor %big", "%y = floor_mod %whole, 2.0"),
    ],
)
def test_a_model_that_is_itself_that_sensitive_passes_and_the_op_is_named(compare, last):
    status, found = compare(
        graph("%t = div %x, 3.0", *last), graph("%t = mul %x, 0.33333334", *last)
    )
    assert (status, found["verdict"]["outcome"], faults(found)) == (0, "rounding", [])
    assert found["amplifier"]["name"] == "y"
    assert "Nothing diverges" not in found["verdict"]["detail"]


@pytest.mark.parametrize("shape", ["4,8", "1,4,8", "1,4,4,8"])
def test_swapped_operands_are_not_taken_for_a_layout(compare, shape):
    inputs = f"%q: f32[{shape}], %k: f32[{shape}]"
    a, b = (
        graph(f"%scores = batch_matmul {operands} adj_y=true", "%y = tanh %scores", inputs=inputs)
        for operands in ("%q, %k", "%k, %q")
    )
    assert faults(compare(a, b)[1]) == ["scores"]


@pytest.mark.parametrize(
    ("old", "new", "is_named"),
    [
        ("%y = relu6 %x", "%y = relu %x", True),
        ("%y = add %x, %x act=relu6", "%y = add %x, %x act=relu", True),
        ("%y = onnx.Clip %x, 0.0, 6.0", "%y = relu %x", True),
        ("%y = onnx.Clip %x, 0.0, 6.0", "%y = relu6 %x", False),
        ("%y = div %x, 3.0", "%y = mul %x, 0.33333334", False),
    ],
)
def test_a_change_that_the_input_does_not_exercise_is_mentioned(compare, old, new, is_named):
    status, found = compare(graph(old), graph(new))
    assert (status, [value["name"] for value in found["unexercised"]]) == (0, ["y"] * is_named)
    assert ("does not exercise" in found["verdict"]["detail"]) == is_named


NOISY = """g (float[1,16] x) => (float[1,N] y) {
    r = RandomNormalLike(x)
    s = Add(r, x)
    zero = Constant<value_float=0.0>()
    positive = Greater(s, zero)
    axes = Constant<value_ints=[0]>()
    keep = Squeeze(positive, axes)
    kept = Compress<axis=1>(s, keep)
    y = Tanh(kept)
}"""


def test_what_lies_behind_a_random_op_is_still_checked(saved):
    result = onetui("compare", saved(NOISY), "--against", "onnxruntime", "--json")
    outcomes = {p["a"]["name"]: p["verdict"]["outcome"] for p in result.json["pairs"]}
    assert (result.status, result.json["verdict"]["reason"]) == (0, "random_op")
    assert (outcomes["r"], outcomes["kept"]) == ("unchecked", "identical")


def test_a_random_op_converts_as_unchecked(saved, tmp_path):
    model = saved("g (float[9] x) => (float[9] y) { r = RandomUniformLike(x) y = Add(r, x) }")
    result = onetui("opt", model, "-o", tmp_path / "a.tflite", "--json")
    assert (result.status, result.json["steps"][0]["verdict"]["reason"]) == (0, "random_op")


@pytest.mark.parametrize(
    ("result", "op"),
    [("uint8", "QLinearMatMul(x, s, z, w, s, wz, ys, z)"), ("int32", "MatMulInteger(x, w)")],
)
def test_onnx_runtime_s_saturation_is_no_fault(saved, tmp_path, result, op):
    model = saved(f"""g (uint8[1,8] x) => ({result}[1,1] y)
        <float s = {{0.1}}, float ys = {{10.0}}, uint8 z = {{0}}, int8 wz = {{0}},
         int8[8,1] w = {{120,120,120,120,120,120,120,120}}> {{ y = {op} }}""")
    found = onetui("compare", model, "--against", "onnxruntime", "-i", "250", "--json")
    saturates = found.json["pairs"][-1]["error"]["differing"] > 0
    assert (found.status, "saturates" in found.json["verdict"]["detail"]) == (0, saturates)
    assert onetui("convert", model, tmp_path / "a.tflite", "-i", "250").status == 0


def test_large_integers_from_a_runtime_are_not_rounded(saved, tmp_path):
    model = saved("g (int64[2] x) => (int64[2] y) { y = Mul(x, x) }")
    np.save(path := tmp_path / "x.npy", np.int64([1000000007, 3]))
    result = onetui("compare", model, "--against", "onnxruntime", "-i", path, "--json")
    assert result.json["verdict"]["outcome"] == "identical"
