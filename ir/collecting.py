"""Keeps Python's garbage collector from rescanning a large graph while it is being built."""

from __future__ import annotations

import contextlib
import gc
from collections.abc import Iterator

_ALLOCATIONS = 100_000  # between collections; Python's default is 700 or 2,000


@contextlib.contextmanager
def fewer_collections() -> Iterator[None]:
    usual = gc.get_threshold()
    if not 0 < usual[0] < _ALLOCATIONS:  # it is off, or an outer caller has done this
        yield
        return
    gc.set_threshold(_ALLOCATIONS)
    try:
        yield
    finally:
        gc.set_threshold(*usual)
