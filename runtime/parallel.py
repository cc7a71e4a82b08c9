"""Spreads independent pieces of work over the cores. Results come in order, so no sum changes."""

from __future__ import annotations

import collections
import functools
import os
import resource
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import TypeVar

from onetui.ir.limits import free_memory
from onetui.runtime import threads

T = TypeVar("T")
R = TypeVar("R")

_WORTH_A_THREAD = 0.001  # seconds; shorter work is mostly Python, which holds the GIL


def in_parallel(work: Callable[[T], R], items: Sequence[T]) -> Iterator[R]:
    """Like `map`. Only two results for each thread are held, however many items there are.

    The calling thread is one of those that work. If it only waited, each result would wake it,
    and it would take a core and the GIL from another thread.
    """
    count = threads.cores() if len(items) > 1 else 1
    if count < 2 or (count := min(count, _copies_that_fit())) < 2:
        yield from map(work, items)
        return

    def unsplit(item: T) -> R:
        with threads.using_threads(1):
            return work(item)

    def next_result() -> R:
        for position in range(len(pending)):
            if pending[0][1].done():
                break
            item, future = pending[position]
            if future.cancel():  # no other thread has started it
                pending[position] = item, _done_now(unsplit, item)
        return pending.popleft()[1].result()

    pool = _pool(count - 1)
    pending: collections.deque[tuple[T, Future[R]]] = collections.deque()
    try:
        for item in items:
            pending.append((item, pool.submit(unsplit, item)))
            if len(pending) == 2 * count:
                yield next_result()
        while pending:
            yield next_result()
    finally:
        wait([future for _, future in pending if not future.cancel()])


@functools.lru_cache(maxsize=1)
def _pool(count: int) -> ThreadPoolExecutor:
    """The threads are kept, since fitting spreads hundreds of short jobs, and new ones are slow."""
    return ThreadPoolExecutor(count)


os.register_at_fork(after_in_child=_pool.cache_clear)  # a forked process has none of its threads


def _done_now(work: Callable[[T], R], item: T) -> Future[R]:
    future: Future[R] = Future()
    try:
        future.set_result(work(item))
    except Exception as error:  # an earlier item's error must still come first
        future.set_exception(error)
    return future


def over_samples(work: Callable[[T], R], samples: Sequence[T]) -> Iterator[R]:
    """Like `in_parallel`, but the first two samples run alone, and so do quick ones after them.

    The first makes the plans that the threads share, and shows how much memory a sample needs.
    Only the second shows how long one takes.
    """
    for done, sample in enumerate(samples, 1):
        start = time.thread_time()
        result = work(sample)
        is_slow = done > 1 and time.thread_time() - start > _WORTH_A_THREAD
        yield result
        if is_slow:
            yield from in_parallel(work, samples[done:])
            return


def _copies_that_fit() -> int:
    """A piece of work needs less than the most that the whole process has needed so far."""
    unit = 1 if sys.platform == "darwin" else 1024
    return free_memory() // max(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit, 1)
