"""Declared shapes that are stale, and branches that do not fit a fixed shape."""

import numpy as np
import pytest

import onetui
from support import assert_same
from support.onnx_text import opened, ops_of, proto_of, runtime_outputs, saved

VIEW = "s = Shape <end=1> ({}) t = Concat <axis=0> (s, m) {} = Reshape({}, t)"
STALE = {
    "tensor": "<int64[1] m={-1}, float[1,2,3] r> { r = Relu(x) " + VIEW.format("r", "y", "r") + "}",
    "branch": """<int64[1] m={-1}, float zero={0}> { t0 = ReduceSum <keepdims=0> (x)
        c = Greater(t0, zero)
        y = If <then_branch = a () => (float[1,6] p) <float[1,2,3] r> { r = Relu(x) """
    + VIEW.format("r", "p", "r")
    + "}, else_branch = b () => (float[1,6] q) { q = Flatten(x) }> (c) }",
    "loop": """<int64[1] m={-1}, int64 n={2}, bool go={1}> {
        z = Loop <body = b (int64 i, bool c, float[1,2,3] a) => (bool d, float[1,2,3] o) {
        d = Identity(c) """
    + VIEW.format("a", "f", "a")
    + " g = Softmax(f) u = Shape(a) o = Reshape(g, u) }> (n, go, x) y = Flatten(z) }",
}


@pytest.mark.parametrize("batch", ["N", "?"])
@pytest.mark.parametrize("where", STALE)
def test_a_stale_batch_size_is_not_frozen_in(where, batch, tmp_path):
    model = opened(proto_of(f"g (float[{batch},2,3] x) => (float[1,6] y) {STALE[where]}"))
    assert not isinstance(model.module.main.outputs[0].type.shape[0], int)
    assert str(model.module.main.inputs[0].type) == f"f32[{batch},2,3]"
    inputs = {"x": np.linspace(-1, 2, 18, dtype=np.float32).reshape(3, 2, 3)}
    honest = proto_of(f"g (float[N,2,3] x) => (y) {STALE[where].replace('[1,', '[N,')}")
    (want,) = runtime_outputs(honest, inputs)
    model.optimize("O1").model.save(tmp_path / "model.tflite")
    assert_same(onetui.load(tmp_path / "model.tflite").run(inputs).outputs[0], want)
    assert_same(runtime_outputs(saved(model.optimize("simplify").model), inputs)[0], want)


SQUEEZING = """y = If <then_branch = a () => (float[?] p) { p = Squeeze(x, one) },
    else_branch = b () => (float[?] q) { q = Reshape(x, flat) }> (c)"""
CONSTANTS = "<int64[1] one={1}, int64[1] flat={-1}>"


@pytest.mark.parametrize("width", [1, 4])
def test_fixed_shapes_decide_a_branch(width):
    body = f"s = Shape <start=1> (x) c = Equal(s, one) {SQUEEZING}"
    proto = proto_of(f"g (float[1,W] x) => (float[?] y) {CONSTANTS} {{ {body} }}")
    model = opened(proto, shapes={"x": (1, width)})
    assert "If" not in ops_of(model)
    x = np.arange(width, dtype=np.float32)[None]
    assert_same(runtime_outputs(saved(model), {"x": x})[0], x[0])


def test_a_branch_that_cannot_run_fails_only_if_it_is_taken():
    proto = proto_of(f"g (float[1,W] x, bool c) => (float[?] y) {CONSTANTS} {{ {SQUEEZING} }}")
    model = opened(proto, shapes={"x": (1, 4)})
    x = np.arange(4, dtype=np.float32)[None]
    assert_same(runtime_outputs(saved(model), {"x": x, "c": np.array(False)})[0], x[0])
    for form in (model, model.optimize("O1").model):
        assert_same(form.run({"x": x, "c": np.array(False)}).outputs[0], x[0])
        with pytest.raises(onetui.Error):
            form.run({"x": x, "c": np.array(True)})
    assert "the then_branch does not fit the fixed shapes" in model.text()
