"""How soon the TUI starts and answers a key, timed from outside, on a pseudo-terminal.

./dev python benchmarks/screen.py [MODEL]

A checkout's editable install asks ninja for changes at every start: use an installed wheel's
Python for the start-up time.
"""

from __future__ import annotations

import contextlib
import os
import pty
import select
import statistics
import subprocess
import sys
import tempfile
import termios
import time
from collections.abc import Iterator, Mapping
from pathlib import Path

from synthetic import residual_chain, with_scopes

EMPTY_APP = """
from textual.app import App
from textual.widgets import Label
class Empty(App):
    def compose(self):
        yield Label("conv_2d")
Empty().run()
"""
KEYS = {"j": "move", "s": "run an op", ".": "next rewrite"}


class Terminal:
    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self.sign = b"conv_2d"  # what every drawing of the IR has

    def wait_for(self, text: bytes) -> None:
        seen = b""
        while text not in seen:
            seen = seen[-len(text) :] + os.read(self._descriptor, 1 << 16)

    def settle(self, quiet: float) -> None:
        while select.select([self._descriptor], [], [], quiet)[0]:
            os.read(self._descriptor, 1 << 16)

    def timed(self, key: str, quiet: float) -> float:
        """Presses a key and returns the seconds until the IR is drawn again. Then it settles."""
        start = time.perf_counter()
        os.write(self._descriptor, key.encode())
        self.wait_for(self.sign)
        seconds = time.perf_counter() - start
        self.settle(quiet)
        return seconds


@contextlib.contextmanager
def running(*arguments: str | Path) -> Iterator[Terminal]:
    ours, its = pty.openpty()
    termios.tcsetwinsize(its, (50, 160))
    env = {k: v for k, v in os.environ.items() if k != "PYTHONDONTWRITEBYTECODE"}
    command = [sys.executable, "-P", *arguments]
    with subprocess.Popen(command, stdin=its, stdout=its, stderr=its, env=env) as process:
        os.close(its)
        try:
            yield Terminal(ours)
        finally:
            process.kill()
            os.close(ours)


def first_frame(*arguments: str | Path) -> float:
    start = time.perf_counter()
    with running(*arguments) as terminal:
        terminal.wait_for(b"conv_2d")
        return time.perf_counter() - start


def key_times(models: Mapping[Path, bytes]) -> list[list[float]]:
    """Returns, for each key and then for moving during background work, each model's median time.

    Each model has the text that shows that its IR was drawn. The models take turns, since a shared
    machine's speed drifts.
    """
    with contextlib.ExitStack() as stack:
        terminals, busy = [], []
        for model, sign in models.items():
            terminals.append(terminal := stack.enter_context(running("-m", "onetui", model)))
            terminal.sign = sign
            terminal.wait_for(sign)
            busy.append(statistics.median(terminal.timed("j", 0.02) for _ in range(15)))
            terminal.settle(2)
            terminal.timed("g", 0.2)
        medians = []
        for key in KEYS:
            rounds = [[terminal.timed(key, 0.3) for terminal in terminals] for _ in range(11)]
            medians.append(list(map(statistics.median, zip(*rounds, strict=True))))
        return [*medians, busy]


def main(arguments: list[str]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        small, medium, large = (Path(folder, f"{count}.tflite") for count in (30, 150, 20000))
        for path in (small, medium, large):
            residual_chain(int(path.stem)).save(path)
        model = arguments[0] if arguments else medium
        rounds = [
            (first_frame("-c", EMPTY_APP), first_frame("-m", "onetui", model)) for _ in range(20)
        ]
        empty, ours = map(min, zip(*rounds, strict=True))
        print(f"first frame: {ours:.3f} s; an empty app {empty:.3f} s; ratio {ours / empty:.2f}")
        with_scopes(residual_chain(20000)).save(folded := Path(folder, "folded.tflite"))
        print(f"{'':24}{'30 ops, ms':>12}{'20,000 ops':>12}{'ratio':>8}{'folded':>10}{'ratio':>8}")
        names = (*KEYS.values(), "move, during passes")
        times = key_times({small: b"conv_2d", large: b"conv_2d", folded: b"blocks."})
        for name, (few, flat, outlined) in zip(names, times, strict=True):
            ratios = (
                f"{flat * 1e3:12.1f}{flat / few:8.1f}{outlined * 1e3:10.1f}{outlined / few:8.1f}"
            )
            print(f"{name:24}{few * 1e3:12.1f}{ratios}")


if __name__ == "__main__":
    main(sys.argv[1:])
