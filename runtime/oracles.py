"""Asks ONNX Runtime, LiteRT or TFLite Micro for results, in a child process in case it crashes."""

from __future__ import annotations

import atexit
import contextlib
import os
import pickle
import select
import subprocess
import sys
import tempfile
import threading
from pathlib import Path
from typing import Any

from onetui.ir import Error
from onetui.runtime.child_process import Finished
from onetui.runtime.context import check_stop

_SCRIPT = Path(__file__).with_name("oracle_process.py")
_POLL_MS = 100


class Crashed(Error):
    """A signal ended the child. The message describes the signal."""


class _Child:
    def __init__(self) -> None:
        self._log = tempfile.TemporaryFile()  # noqa: SIM115 - `close` closes it
        command, pipe = [sys.executable, "-P", str(_SCRIPT)], subprocess.PIPE
        self._process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=self._log)

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    def ask(self, request: object, stop: threading.Event | None) -> Any:
        requests, answers = self._process.stdin, self._process.stdout
        assert requests and answers
        waiting = select.poll()
        waiting.register(answers, select.POLLIN)
        try:
            pickle.dump(request, requests, pickle.HIGHEST_PROTOCOL)
            requests.flush()
            while not waiting.poll(_POLL_MS):
                check_stop(stop)
            return pickle.load(answers)
        except (BrokenPipeError, EOFError, pickle.UnpicklingError):
            status = self._process.wait()
        self._log.seek(0)
        ended = Finished(status, "", self._log.read().decode(errors="replace"))
        if ended.crash:
            raise Crashed(ended.crash)
        return ended.last_error

    def close(self) -> None:
        self._process.kill()
        with contextlib.suppress(BrokenPipeError), self._log, self._process:
            self._process.wait()


_idle: list[_Child] = []


def ask(function: str, *arguments: Any, keep: bool, stop: threading.Event | None = None) -> Any:
    """Calls a function of oracle_process.py. Raises Error with the reason if it fails.

    With `keep`, the child stays for a later call: starting one takes longer than most calls do.
    """
    check_stop(stop)
    child = _take_child()
    try:
        answer = child.ask((function, arguments), stop)
    except BaseException:
        child.close()
        raise
    if keep:
        _idle.append(child)
    else:
        child.close()
    if isinstance(answer, str):
        raise Error(answer)
    return answer


def _take_child() -> _Child:
    with contextlib.suppress(IndexError):  # another thread may take the last one first
        while not (child := _idle.pop()).is_alive:
            child.close()
        return child
    return _Child()


@atexit.register
def _close_idle() -> None:
    while _idle:
        _idle.pop().close()


os.register_at_fork(after_in_child=_idle.clear)  # two processes cannot share a child's pipes
