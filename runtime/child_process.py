"""Runs another project's runtime or compiler in a child process, which isolates its crashes."""

from __future__ import annotations

import contextlib
import signal
import subprocess
import sys
import threading
from pathlib import Path
from typing import NamedTuple

from onetui.runtime.context import check_stop


class Finished(NamedTuple):
    status: int
    output: str
    errors: str

    @property
    def crash(self) -> str | None:
        """The description of the signal that ended the child, if one did."""
        return signal.strsignal(-self.status) if self.status < 0 else None

    @property
    def last_error(self) -> str:
        return self.errors.strip().rpartition("\n")[2]


def run_python(*arguments: Path | str, stop: threading.Event | None = None) -> Finished:
    """Runs this Python with these arguments. Setting `stop` ends the child and raises Stopped."""
    command = [sys.executable, "-P", *map(str, arguments)]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=pipe, stderr=pipe) as child:
        try:
            while True:
                check_stop(stop)
                with contextlib.suppress(subprocess.TimeoutExpired):
                    texts = (each.decode(errors="replace") for each in child.communicate(None, 0.1))
                    return Finished(child.returncode, *texts)
        finally:
            child.kill()
