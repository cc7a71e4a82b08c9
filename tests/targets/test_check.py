"""`check`: where ops run on each target, against answers that the targets' own tools give."""

import subprocess

import pytest

import onetui as api
from onetui.ir.ethos_u import npu_program
from onetui.passes.arena import arena
from onetui.passes.targets.ethos_u import ETHOS_U
from onetui.runtime import oracles
from support import model_of, shared_file
from support.commanding import assert_refused, onetui
from support.placing import FLOOR_BETWEEN, FOREIGN_BETWEEN, MIXED, compiled_by_vela, needs_vela


def places(fit):
    return [(op.op, op.placement) for op in fit.ops]


def saved(text, path):
    model_of(text).save(path)
    return path


def test_tflite_micro_needs_nothing_installed(tmp_path, monkeypatch):
    path = saved(MIXED, tmp_path / "m.tflite")
    monkeypatch.setattr(subprocess, "Popen", None)
    result = onetui("check", path, "--target", "tflite-micro", "--json")
    found = result.json
    assert (result.status, found["runs"]) == (0, True)
    assert [(op["op"], op["id"], op["placement"], op["reason"]) for op in found["ops"]] == [
        ("quantize", "%1", "cpu", ""),
        ("add", "%2", "cpu", ""),
        ("dequantize", "%3", "cpu", ""),
    ]
    assert found["head_bytes"] == 256 + 2 * 64  # the float tensors share; both int8 ones are live
    assert found["arena_bytes"] == arena(api.load(path).module).total_bytes


def test_a_model_that_will_not_run_exits_with_1_and_has_no_arena(tmp_path):
    path = saved(FOREIGN_BETWEEN, tmp_path / "m.ir")
    status, out, _ = onetui("check", path, "--target", "tflite-micro")
    assert status == 1 and "It does not run on tflite-micro: 2 CPU, 1 unsupported." in out
    fit = api.load(path).check("tflite-micro")
    assert (fit.runs, fit.head_bytes, fit.arena_bytes) == (False, None, None)
    assert fit.ops[1].reason and fit.ops[1].reason in out


def test_the_passes_run_before_the_check(tmp_path):
    path = saved(FOREIGN_BETWEEN, tmp_path / "m.ir")
    assert onetui("check", path, "--target", "tflite-micro", "-p", "O1").status == 0


def test_xnnpack_partitions_end_at_an_op_that_it_lacks():
    fit = model_of(FLOOR_BETWEEN).check()
    assert fit.runs and fit.arena_bytes is None
    assert [(op.op, op.placement, op.partition) for op in fit.ops] == [
        ("abs", "delegate", 1),
        ("neg", "delegate", 1),
        ("floor_mod", "cpu", None),
        ("abs", "delegate", 2),
    ]


def test_ops_around_one_that_cannot_be_written_are_still_placed():
    fit = model_of(FOREIGN_BETWEEN).check("litert")
    assert places(fit) == [("abs", "delegate"), ("onnx.Relu", "unsupported"), ("neg", "delegate")]
    assert not fit.runs


def test_litert_is_asked_about_custom_ops():
    fit = model_of(FOREIGN_BETWEEN.replace("onnx.Relu", "custom.Mine")).check("litert")
    assert [op.placement for op in fit.ops] == ["delegate", "unsupported", "delegate"]
    assert "custom op" in fit.ops[1].reason


def test_assignments_belong_to_the_partition_that_holds_their_variable():
    model = api.load(shared_file("models/wakeword_okay_nabu_vars.tflite"))
    main = [op for op in model.check().ops if op.graph == model.module.main.id]
    on_cpu = [op.op for op in main if op.placement == "cpu"]
    assert on_cpu == ["call_once", "split_v", "split_v", "quantize"]


@pytest.mark.parametrize(
    ("target", "advice"),
    [("litert", "pip install ai-edge-litert"), ("ethos-u55-128", "pip install ethos-u-vela")],
)
def test_a_missing_tool_gives_the_install_command(target, advice, tmp_path, monkeypatch):
    path = saved(MIXED, tmp_path / "m.tflite")
    monkeypatch.setattr(oracles, "is_installed", lambda package: False)
    assert_refused("check", path, "--target", target, saying=advice)


@needs_vela
def test_vela_takes_the_int8_op_and_says_why_it_leaves_the_others():
    fit = model_of(MIXED).check("ethos-u55-128")
    assert places(fit) == [("quantize", "cpu"), ("add", "npu"), ("dequantize", "cpu")]
    assert "Float32" in fit.ops[0].reason and "onetui" not in fit.ops[0].reason
    assert fit.runs and not fit.ops[1].reason
    assert fit.arena_bytes > fit.head_bytes >= 64 * 4 + 64


@needs_vela
def test_an_op_that_neither_the_npu_nor_the_cpu_runs_is_unsupported():
    fit = model_of(FOREIGN_BETWEEN.replace("onnx.Relu", "custom.Mine")).check("ethos-u85-256")
    assert [op.placement for op in fit.ops] == ["cpu", "unsupported", "cpu"]
    assert "TFLite Micro" in fit.ops[1].reason and "Vela" in fit.ops[1].reason


@needs_vela
def test_a_model_that_vela_refuses_does_not_run():
    fit = api.load(shared_file("models/while_dynamic.tflite")).check("ethos-u55-128")
    assert not fit.runs and "rank mismatch" in fit.problem


@needs_vela
def test_the_configurations_are_velas():
    from ethosu.vela.architecture_features import Accelerator

    assert list(ETHOS_U) == Accelerator.member_list()


@needs_vela
@pytest.mark.parametrize("name", ["ethos-u55-32", "ethos-u65-512", "ethos-u85-2048"])
def test_a_compiled_file_runs_only_on_its_own_npu(name, tmp_path):
    model = api.load(compiled_by_vela(name, tmp_path))
    node = model.module.main.nodes[1]
    program = npu_program(node)
    assert (program.configuration, program.command_bytes) == (name, node.input(0).array.size)
    assert f"compiled for {name}: {node.input(2).type.size} B scratch" in model.text()
    fit = model.check(name)
    assert fit.runs and [op.placement for op in fit.ops] == ["cpu", "npu", "cpu"]
    other = model.check("ethos-u55-128")
    assert not other.runs and other.ops[1].reason == f"it was compiled for {name}"
