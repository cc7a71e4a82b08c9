"""Times functions in alternation, so that other load on the machine affects them equally."""

from __future__ import annotations

import time
import timeit
from collections.abc import Callable, Sequence


def fastest(functions: Sequence[Callable[[], object]], seconds: float = 1.5) -> list[float]:
    """Returns each function's shortest time. Each round repeats a call, to warm the caches."""
    timers = [timeit.Timer(function) for function in functions]
    repeats = [min(max(int(0.01 / min(timer.repeat(2, 1))), 2), 200) for timer in timers]
    rounds: list[list[float]] = []
    start = time.monotonic()
    while len(rounds) < 3 or time.monotonic() - start < seconds:
        rounds.append([min(t.repeat(n, 1)) for t, n in zip(timers, repeats, strict=True)])
    return [min(times) for times in zip(*rounds, strict=True)]
