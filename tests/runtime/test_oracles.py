import os
import signal
import subprocess
import sys
import threading

import numpy as np
import pytest

import onetui
from onetui.runtime import oracles
from onetui.runtime.context import Stopped
from onetui.runtime.oracle_batches import run_op_later
from onetui.samples import sample_file
from support.onnx_text import opened, proto_of

pytest.importorskip("onnxruntime")

RELU = proto_of("g (float[2] x) => (float[2] y) { y = Relu(x) }")


def relu(**options):
    arrays = [np.float32([-1, 2])]
    (outputs,) = oracles.ask("run_ops", [(RELU.SerializeToString(), arrays)], **options)
    return outputs[0].tolist()


@pytest.fixture
def child():
    """The process id of the only waiting child."""
    oracles._close_idle()
    relu(keep=True)
    return oracles._idle[0]._pid


def test_a_child_is_kept_only_if_asked(child):
    assert relu(keep=True) == [0, 2]
    assert [each._pid for each in oracles._idle] == [child]
    assert relu(keep=False) == [0, 2]
    with pytest.raises(ProcessLookupError):
        os.kill(child, 0)


def test_a_failure_gives_the_runtime_s_reason_and_leaves_the_child_working(child):
    with pytest.raises(onetui.Error, match="INVALID_PROTOBUF"):
        run_op_later(b"no model", [])()
    assert (relu(keep=True), oracles._idle[0]._pid) == ([0, 2], child)


def test_a_crash_leaves_a_lowering_unchecked_and_the_next_one_is_verified(child, monkeypatch):
    waiting = oracles._idle[0]
    ask = waiting.ask
    monkeypatch.setattr(waiting, "ask", lambda *a: os.kill(child, signal.SIGKILL) or ask(*a))
    crashed, verified = (opened(RELU).optimize("lower_onnx").steps[0].verdict for _ in range(2))
    assert (crashed.outcome, verified.outcome) == ("unchecked", "identical")
    assert "ONNX Runtime crashed on this op" in crashed.detail


def chain(count, size):
    lines = " ".join(f"v{i + 1} = {'Neg' if i % 2 else 'Abs'}(v{i})" for i in range(count))
    return opened(proto_of(f"g (float[{size}] v0) => (float[{size}] v{count}) {{ {lines} }}"))


@pytest.fixture
def batches(monkeypatch):
    """The number of ops in each request."""
    sizes, ask = [], oracles.ask
    monkeypatch.setattr(oracles, "ask", lambda *a, **k: sizes.append(len(a[1])) or ask(*a, **k))
    return sizes


@pytest.mark.parametrize(("count", "size", "wanted"), [(300, 2, [256, 44]), (3, 1 << 20, [1] * 3)])
def test_small_ops_are_verified_in_batches_and_large_ones_alone(batches, count, size, wanted):
    steps = chain(count, size).optimize("lower_onnx").steps
    assert [step.verdict.outcome for step in steps] == ["identical"] * count
    assert batches == wanted


def test_a_crash_in_a_batch_leaves_only_the_op_that_caused_it_unchecked(monkeypatch):
    ask = oracles.ask

    def crashing(function, requests, **options):
        if any(b"Neg" in model for model, _ in requests):
            raise oracles.Crashed("SIGSEGV")
        return ask(function, requests, **options)

    monkeypatch.setattr(oracles, "ask", crashing)
    outcomes = [step.verdict.outcome for step in chain(3, 2).optimize("lower_onnx").steps]
    assert outcomes == ["identical", "unchecked", "identical"]


def test_a_failure_in_a_batch_spoils_no_other_op():
    bad = run_op_later(b"no model", [])
    good = run_op_later(RELU.SerializeToString(), [np.float32([-1, 2])])
    assert good()[0].tolist() == [0, 2]
    with pytest.raises(onetui.Error, match="INVALID_PROTOBUF"):
        bad()


def test_a_child_that_died_while_it_waited_is_replaced(child):
    os.kill(child, signal.SIGKILL)
    os.waitid(os.P_PID, child, os.WEXITED | os.WNOWAIT)
    assert relu(keep=True) == [0, 2]


def test_stopping_ends_the_child(child):
    os.kill(child, signal.SIGSTOP)
    threading.Timer(0.2, (stop := threading.Event()).set).start()
    with pytest.raises(Stopped):
        relu(keep=True, stop=stop)
    with pytest.raises(ProcessLookupError):
        os.kill(child, 0)


def test_the_command_verifies_in_a_forked_child_and_leaves_no_process(tmp_path):
    model, saved = sample_file("shapes.onnx"), tmp_path / "out.onnx"
    command = [sys.executable, "-P", "-m", "onetui", "opt", model, "-p", "simplify", "-o", saved]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, process_group=0) as process:
        lines = process.communicate()[0].splitlines()
    (verdict,) = (line for line in lines if line.startswith("the new file on ONNX Runtime"))
    assert (process.returncode, "unchecked" in verdict, saved.exists()) == (0, False, True)
    with pytest.raises(ProcessLookupError):
        os.killpg(process.pid, 0)


@pytest.mark.parametrize("closing", ["<&-", ">&-", "2>&-"])
def test_a_closed_standard_stream_does_not_disturb_the_child(closing, tmp_path):
    model, saved = sample_file("shapes.onnx"), tmp_path / "out.onnx"
    command = [sys.executable, "-P", "-m", "onetui", "opt", model, "-p", "simplify", "-o", saved]
    (temporary := tmp_path / "temporary").mkdir()
    environment = os.environ | {"TMPDIR": str(temporary)}
    subprocess.run(["sh", "-c", f'"$@" {closing}', "sh", *command], check=True, env=environment)
    assert (saved.exists(), list(temporary.iterdir())) == (True, [])
