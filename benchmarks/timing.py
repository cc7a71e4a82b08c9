"""Times rivals in alternation, so that they share whatever else the machine is doing."""

from __future__ import annotations

import time
import timeit
from collections.abc import Callable, Sequence


def fastest(rivals: Sequence[Callable[[], object]], seconds: float = 1.5) -> list[float]:
    """The shortest time of each. Each turn repeats a call, to get its data back into the caches."""
    timers = [timeit.Timer(rival) for rival in rivals]
    repeats = [min(max(int(0.01 / min(timer.repeat(2, 1))), 2), 200) for timer in timers]
    turns: list[list[float]] = []
    start = time.monotonic()
    while len(turns) < 3 or time.monotonic() - start < seconds:
        turns.append([min(t.repeat(n, 1)) for t, n in zip(timers, repeats, strict=True)])
    return [min(times) for times in zip(*turns, strict=True)]
