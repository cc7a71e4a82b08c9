"""Asks ONNX Runtime, LiteRT or TFLite Micro for results, in a child process in case it crashes."""

from __future__ import annotations

import atexit
import contextlib
import fcntl
import functools
import importlib.util
import os
import pickle
import select
import signal
import sys
import tempfile
import threading
import traceback
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from onetui.ir import Error
from onetui.runtime import oracle_process
from onetui.runtime.child_process import Finished
from onetui.runtime.context import check_stop

_POLL_MS = 100


class Crashed(Error):
    """A signal ended the child. The message describes the signal."""


class _Child:
    """A process that runs oracle_process.py: a new Python, or with `forks` a copy of this one."""

    def __init__(self, forks: bool = False) -> None:
        with tempfile.TemporaryFile() as log:
            self._log = os.fdopen(_unstandard(os.dup(log.fileno())), "rb")
        its_input, requests, answers, its_output = map(_unstandard, (*os.pipe(), *os.pipe()))
        streams = its_input, its_output, self._log.fileno()
        self._pid = _forked(streams, (requests, answers)) if forks else _spawned(streams)
        self._status: int | None = None
        os.close(its_input)
        os.close(its_output)
        self._requests, self._answers = os.fdopen(requests, "wb"), os.fdopen(answers, "rb")
        self._poll = select.poll()
        self._poll.register(answers, select.POLLIN)

    @property
    def has_ended(self) -> bool:
        """Between two requests, only its end makes its output readable."""
        return bool(self._poll.poll(0))

    def ask(self, request: object, stop: threading.Event | None) -> Any:
        try:
            pickle.dump(request, self._requests, pickle.HIGHEST_PROTOCOL)
            self._requests.flush()
            while not self._poll.poll(_POLL_MS):
                check_stop(stop)
            return pickle.load(self._answers)
        except (BrokenPipeError, EOFError, pickle.UnpicklingError):
            status = self._wait()
        self._log.seek(0)
        ended = Finished(status, "", self._log.read().decode(errors="replace"))
        if ended.crash:
            raise Crashed(ended.crash)
        return ended.last_error

    def _wait(self) -> int:
        if self._status is None:
            self._status = os.waitstatus_to_exitcode(os.waitpid(self._pid, 0)[1])
        return self._status

    def close(self) -> None:
        # A program that ignores SIGCHLD has no child to wait for.
        with contextlib.suppress(OSError), self._log, self._answers, self._requests:
            if self._status is None:
                os.kill(self._pid, signal.SIGKILL)
                self._wait()


def _unstandard(descriptor: int) -> int:
    """Moves a file past the standard streams, whose numbers it gets if one of them is closed."""
    moved = fcntl.fcntl(descriptor, fcntl.F_DUPFD_CLOEXEC, 3)
    os.close(descriptor)
    return moved


def _spawned(streams: Sequence[int]) -> int:
    command = [sys.executable, "-P", oracle_process.__file__]
    actions = [(os.POSIX_SPAWN_DUP2, stream, number) for number, stream in enumerate(streams)]
    return os.posix_spawn(sys.executable, command, os.environ, file_actions=actions)


def _forked(streams: Sequence[int], parents_ends: Sequence[int]) -> int:
    if pid := os.fork():
        return pid
    try:
        for end in parents_ends:
            os.close(end)
        for number, stream in enumerate(streams):
            os.dup2(stream, number)
        oracle_process.main()
    except Exception:
        traceback.print_exc()  # the parent reports the last line
    finally:
        os._exit(1)  # it must never go on as a second onetui


_idle: list[_Child] = []


@functools.cache
def is_installed(package: str) -> bool:
    return importlib.util.find_spec(package) is not None


def start_early() -> None:
    """Forks a child for the next call, which saves it starting Python and importing NumPy.

    Call it before a model is loaded, whose memory the copy would hold. Forking is safe only on
    Linux and without other threads, so elsewhere this does nothing.
    """
    if sys.platform == "linux" and len(list(Path("/proc/self/task").glob("*"))) == 1:
        with contextlib.suppress(OSError):  # the first call starts one then, or says why not
            _idle.append(_Child(forks=True))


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
        while (child := _idle.pop()).has_ended:
            child.close()
        return child
    return _Child()


@atexit.register
def _close_idle() -> None:
    while _idle:
        _idle.pop().close()


os.register_at_fork(after_in_child=_idle.clear)  # two processes cannot share a child's pipes
