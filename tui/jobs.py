"""Slow work off the TUI's thread."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from textual.widget import Widget

from onetui.runtime.context import Job, Stopped
from onetui.runtime.progress import Status

T = TypeVar("T")

_REST, _TIME_SLICE, _BRIEF, _NOTICEABLE = 0.00005, 0.002, 0.005, 0.1  # seconds


class _Request(NamedTuple):
    job: Job[Any]
    done: Callable[[Any], object]
    afterwards: list[Callable[[], object]]
    urgent: bool


class _Stop(threading.Event):
    """A stop event. Each time a job checks it, the job also lets the TUI's thread take the GIL."""

    pressed = 0.0  # when the last key was
    _rested = 0.0

    def let_key_pass(self, after: float = 0) -> None:
        """Waits, if this thread has worked for `after` seconds."""
        while time.thread_time() >= after:
            if (wait := _Stop.pressed + _NOTICEABLE - time.monotonic()) <= 0:
                break
            time.sleep(wait)

    def is_set(self) -> bool:
        if threading.current_thread() is not threading.main_thread():
            # A thread that releases the GIL for each small kernel takes it back before another
            # wakes, and is never asked to release it. Keys would wait for as long as it runs.
            if time.monotonic() - self._rested > _TIME_SLICE:
                time.sleep(_REST)
                self._rested = time.monotonic()
            self.let_key_pass(after=_BRIEF)
        return super().is_set() or getattr(threading.current_thread(), "outdated", False)


class _Worker(threading.Thread):
    """Runs one job. `outdated` is kept here because jobs share traces and their stop events."""

    def __init__(self, work: Callable[[], None], urgent: bool, status: Status) -> None:
        super().__init__(target=work, daemon=True)  # so that quitting never waits for a long kernel
        self.since = time.monotonic()
        self.urgent = urgent
        self.status = status
        self.outdated = False


def pause_jobs() -> None:
    """Pauses long jobs for the time that it takes to answer a key."""
    _Stop.pressed = time.monotonic()


class Jobs:
    """One job of each name runs at a time, and only the newest request for it is answered."""

    def __init__(self, owner: Widget, failed: Callable[[Exception], None]) -> None:
        self._owner = owner
        self._failed = failed
        self._stop = _Stop()
        self._newest: dict[str, _Request] = {}
        self._workers: dict[str, _Worker] = {}

    def start(
        self, name: str, job: Job[T], done: Callable[[T], object], *, urgent: bool = True
    ) -> None:
        """`name` is what the user reads while waiting; `done` is called on the TUI's thread.

        A job that is not `urgent` begins only once the last key has been answered, and a newer
        request stops it.
        """
        self._newest[name] = _Request(job, done, [], urgent)
        if (worker := self._workers.get(name)) is None:
            self._launch(name)
        elif not worker.urgent:
            worker.outdated = True

    def then(self, name: str, act: Callable[[], object]) -> None:
        """Acts once the running job of that name has been answered; not if it fails or stops."""
        self._newest[name].afterwards.append(act)

    def doing(self, name: str) -> str:
        """Returns what the job of that name is doing, and how far it is."""
        return str(self._workers[name].status) if name in self._workers else name

    def is_running(self, name: str) -> bool:
        return name in self._newest

    @property
    def idle(self) -> bool:
        return not self._workers

    @property
    def slow(self) -> list[str]:
        now = time.monotonic()
        return [name for name, each in self._workers.items() if now - each.since > _NOTICEABLE]

    def forget(self, name: str) -> None:
        """Discards the result of the job with this name."""
        self._newest.pop(name, None)

    def stop(self) -> None:
        self._stop.set()
        self._stop = _Stop()
        self._newest.clear()

    def _launch(self, name: str) -> None:
        request, stop, status = self._newest[name], self._stop, Status(name)

        def work() -> None:
            if not request.urgent:
                stop.let_key_pass()
            try:
                with status.following():
                    outcome = request.job(stop)
            except Exception as error:  # a failure is a message in the TUI, never an exit
                outcome = error
            self._owner.call_later(self._finish, name, request, outcome)

        self._workers[name] = worker = _Worker(work, request.urgent, status)
        worker.start()

    def _finish(self, name: str, request: _Request, outcome: object) -> None:
        del self._workers[name]
        if self._newest.get(name) is not request:
            if name in self._newest:
                self._launch(name)
            return
        del self._newest[name]
        if isinstance(outcome, Stopped):
            return
        if isinstance(outcome, Exception):
            self._failed(outcome)
            return
        try:
            request.done(outcome)
            for act in request.afterwards:
                act()
        except Exception as error:
            self._failed(error)
