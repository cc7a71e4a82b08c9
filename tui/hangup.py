"""Ends the TUI when its terminal goes away. SIGHUP does not always arrive, as under nohup."""

from __future__ import annotations

import contextlib
import os
import signal
import threading
from collections.abc import Callable, Iterator

_STATUS = 128 + signal.SIGHUP
_INTERVAL = 0.25  # seconds between looks at the terminal
_GRACE = 2.0  # seconds for an orderly exit


@contextlib.contextmanager
def exiting_on_hangup(ask_to_exit: Callable[[int], object]) -> Iterator[None]:
    """Calls `ask_to_exit` with an exit status, from another thread, once the terminal is gone."""
    finished = threading.Event()

    def watch() -> None:
        while os.isatty(0):
            if finished.wait(_INTERVAL):
                return
        nowhere = os.open(os.devnull, os.O_RDWR)
        for descriptor in (0, 1, 2):
            os.dup2(nowhere, descriptor)
        ask_to_exit(_STATUS)
        # After a failed write, Textual waits forever for its output thread.
        if not finished.wait(_GRACE):
            os._exit(_STATUS)

    if not os.isatty(0):
        yield
        return
    watcher = threading.Thread(target=watch, name="hangup")
    watcher.start()
    try:
        yield
    finally:
        finished.set()
        watcher.join()
