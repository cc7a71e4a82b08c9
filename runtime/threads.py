"""How many threads large ops are split over. The results have the same bits with any number."""

from __future__ import annotations

import contextlib
import numbers
import os
from collections.abc import Iterator

from onetui.ir import Error
from onetui.kernels_cy.threads import set_own_limit, set_usual_limit


def cores() -> int:
    """Returns the number of cores that this process may use."""
    affinity = getattr(os, "sched_getaffinity", None)  # macOS has none
    return len(affinity(0)) if affinity else os.cpu_count() or 1


@contextlib.contextmanager
def using_threads(count: int, *, everywhere: bool = False) -> Iterator[None]:
    """Sets the thread limit for kernels called by this thread or, with `everywhere`, by any."""
    if not isinstance(count, numbers.Integral) or count < 1:
        raise Error(f"threads must be a whole number from 1 up, not {count!r}")
    set_limit = set_usual_limit if everywhere else set_own_limit
    before = set_limit(min(count, cores()))
    try:
        yield
    finally:
        set_limit(before)
