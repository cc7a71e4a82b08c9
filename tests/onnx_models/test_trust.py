"""Results that onetui did not compute, or cannot verify, are marked."""

import numpy as np
import onnx
import pytest

import onetui
from onetui.ir import Error
from onetui.runtime import oracles
from onetui.runtime.checking.verdict import Outcome
from onetui.settings import Settings
from support.commanding import onetui as command
from support.driving import driving
from support.onnx_text import opened, ops_of, proto_of

NOTE = "ONNX's reference evaluator"
RARE = "g (float[2,2] x) => (float y, float[2,2] z) { d = Det(x)  y = Neg(d)  z = Relu(x) }"
X = np.float32([[1, 2], [3, 4]])


@pytest.fixture
def path(tmp_path):
    onnx.save(proto_of(RARE), path := tmp_path / "model.onnx")
    return path


def test_the_evaluator_runs_a_rare_op_unless_it_is_refused(path):
    model = onetui.load(path)
    assert model(X)[0] == pytest.approx(2)
    assert ops_of(model.optimize().model) == ["Det", "neg", "relu"]
    with pytest.raises(Error, match=r"onnx\.Det %1: only ONNX's reference evaluator"):
        model.run(fallback=False)


def test_commands_mark_its_values_and_those_that_follow(path):
    assert command("dump", path).out.count(NOTE) == 1
    assert command("run", path, "--show", "d").out.count(NOTE) == 2
    y, z = command("run", path, "--json").json["outputs"]
    assert y["caveat"] == f"uses %1 from {NOTE}"
    assert "caveat" not in z


def test_a_comparison_and_a_report_say_so_too(path, tmp_path):
    assert f"{NOTE}, which ran onnx.Det %1" in command("compare", path, path).out
    command("report", path, "-o", page := tmp_path / "report.html")
    assert "uses %1 from ONNX" in page.read_text()


async def test_the_tui_marks_evaluator_results(path):
    async with driving(Settings(path)) as driver:
        assert f"! runs on {NOTE}" in await driver.press("g")
        assert f"uses %1 from {NOTE}" in await driver.press("j", "j")
        await driver.press("t")
        driver.screen = driver.app.screen
        assert f"uses %1 from {NOTE}" in (await driver.press()).splitlines()[0]


def test_folding_does_not_hide_evaluator_results():
    text = "g () => (float y) <float[2,2] x = {1, 2, 3, 4}> { y = Det(x) }"
    assert ops_of(opened(proto_of(text)).optimize("simplify").model) == ["Det"]


def test_sequences_pass_between_its_ops():
    text = """g (float[2,2] x) => (float[4,2] y) {
        s = SequenceConstruct(x, x)  y = ConcatFromSequence<axis = 0>(s) }"""
    assert opened(proto_of(text))(X).tolist() == 2 * X.tolist()


def test_only_onnx_runtime_verifies_a_lowering(monkeypatch):
    pytest.importorskip("onnxruntime")
    model = opened(proto_of("g (float[2,2] x) => (float[2,2] y) { y = Relu(x) }"))
    assert model.optimize("lower_onnx").steps[0].verdict.outcome is Outcome.IDENTICAL
    monkeypatch.setattr(oracles, "is_installed", lambda package: False)
    verdict = model.optimize("lower_onnx").steps[0].verdict
    assert verdict.outcome is Outcome.UNCHECKED
    assert "only ONNX Runtime can verify" in str(verdict)
