"""Keeps the memory of a verification close to that of its live tensors."""

from __future__ import annotations

import contextlib
import ctypes
import gc
import platform
from collections.abc import Iterator

from onetui.compare.runtimes import weight_bytes
from onetui.ir import Module
from onetui.ir.caching import StructureCache, clear_caches

_LARGE = 8 << 20  # bytes of weights; for a smaller model, none of this is worth its time
_LARGEST_CACHED = 256 << 10  # bytes
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # of glibc's mallopt
_USUAL_THRESHOLD = 32 << 20  # what glibc's own adjustment reaches


@contextlib.contextmanager
def saving_memory(module: Module) -> Iterator[None]:
    """Meanwhile, packed weights are not cached, and a freed tensor goes back to the system."""
    if weight_bytes(module) < _LARGE:
        _keep_freed_blocks(_USUAL_THRESHOLD)  # or each run would ask the system for them again
        yield
        return
    usual, StructureCache.largest_entry = StructureCache.largest_entry, _LARGEST_CACHED
    _keep_freed_blocks(4 << 20)
    try:
        yield
    finally:
        StructureCache.largest_entry = usual
        _keep_freed_blocks(_USUAL_THRESHOLD)


def _keep_freed_blocks(below: int) -> None:
    """glibc keeps freed blocks for reuse, where they add to the peak of larger ones."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_THRESHOLD, below)
        libc.mallopt(_M_TRIM_THRESHOLD, 2 * below)
        libc.malloc_trim(0)


def forget_file(module: Module) -> None:
    """Frees the weights of the file that was read back, which caches and cycles hold on to."""
    if weight_bytes(module) >= _LARGE:
        clear_caches()
        gc.collect()
