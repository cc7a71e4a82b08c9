"""Ctrl+C, a full disk or a closed pipe ends a command quietly and leaves every file whole."""

import os
import resource
import signal
import stat
import subprocess
import sys
from pathlib import Path

import pytest

from support.commanding import SHAPES, assert_refused, onetui

WRITERS = {
    "net.tflite": ("opt", "-o"),
    "net.recipe": ("opt", "-o"),
    "net.ir": ("opt", "-o"),
    "page.html": ("report", "-o"),
    "ops.csv": ("profile", "--seconds", "0", "--csv"),
}


@pytest.fixture(params=WRITERS)
def writing(request, tmp_path):
    """A command that replaces a file, which must come out of the test as it went in."""
    (target := tmp_path / request.param).write_text("old")
    yield (*WRITERS[request.param], target, SHAPES)
    assert list(tmp_path.iterdir()) == [target]
    assert target.read_text() == "old"


def test_a_file_that_outgrows_the_disk(writing):
    old = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, old[1]))
    try:
        assert_refused(*writing, saying="File too large")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, old)


def test_ctrl_c_while_saving(writing, monkeypatch, request):
    # A shell starts a background job with this signal ignored.
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, inherited))
    monkeypatch.setattr(os, "fsync", lambda _: signal.raise_signal(signal.SIGINT))
    assert onetui(*writing).status == 130


def test_sigterm_while_saving(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda _: signal.raise_signal(signal.SIGTERM))
    with pytest.raises(SystemExit, match="143"):
        onetui("opt", SHAPES, "-o", tmp_path / "net.ir")
    assert not list(tmp_path.iterdir())


def test_saving_to_a_pipe_does_not_replace_it(tmp_path):
    os.mkfifo(pipe := tmp_path / "ops.csv")
    reader = os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)
    assert onetui("profile", SHAPES, "--seconds", "0", "--csv", pipe).status == 0
    assert b"conv_2d" in os.read(reader, 1 << 16)
    os.close(reader)
    assert stat.S_ISFIFO(pipe.stat().st_mode)


def dumped_into(out):
    command = [sys.executable, "-m", "onetui", "dump", SHAPES]
    done = subprocess.run(command, stdout=out, stderr=subprocess.PIPE, text=True, check=False)
    return done.returncode, done.stderr


def test_a_closed_pipe_is_not_a_difference():
    reading, out = os.pipe()
    os.close(reading)
    assert dumped_into(out) == (141, "")
    os.close(out)


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="there is no /dev/full")
def test_a_full_disk_under_standard_output():
    with Path("/dev/full").open("w") as out:
        assert dumped_into(out) == (2, "onetui: No space left on device\n")
