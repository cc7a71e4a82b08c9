"""Caches tensors by how they were computed, so that the steps of a history share them."""

from __future__ import annotations

import contextlib
import itertools
import threading
from collections import OrderedDict
from collections.abc import Hashable, Iterator

from onetui.ir import Array, Constant
from onetui.runtime.arithmetic import REFERENCE, Arithmetic
from onetui.runtime.tracing.spill import Shelf, Spill

DEFAULT_BUDGET = 2 << 30
_WORTH_MOVING = 4096  # bytes
_RESIDENT = 16 << 20  # bytes of results that stay in memory while the cache spills


class TensorCache:
    """An LRU cache of results. A trace recomputes the results that were evicted.

    The weights that rewrites make share the budget, up to half of it.
    """

    def __init__(self, budget: int | None = None, arithmetic: Arithmetic = REFERENCE) -> None:
        self.arithmetic = arithmetic  # that its tensors are computed with
        self.budget = DEFAULT_BUDGET if budget is None else budget
        self.size = 0
        self.weights = 0  # bytes
        self._spill = Spill()
        self.lock = threading.RLock()  # held by whoever reads or fills a trace over this cache
        self._results: OrderedDict[int, list[Array]] = OrderedDict()
        self._shelf: Shelf | None = None
        self._keys: dict[Hashable, int] = {}
        self.unique_key = itertools.count().__next__

    def key(self, computation: Hashable) -> int:
        """Returns a small integer key for a computation, so that keys need not nest."""
        computation = self.arithmetic, computation
        if computation not in self._keys:
            self._keys[computation] = self.unique_key()
        return self._keys[computation]

    def hold(self, weight: Constant) -> None:
        """Counts a new weight against the budget, or moves it to disk if it does not fit.

        It cannot be dropped, because recomputing it would mean running a rule again.
        """
        size = weight.own_bytes
        if size < _WORTH_MOVING or self.weights + size <= self.budget // 2:
            self.weights += size
        elif not weight.array.dtype.hasobject:
            weight.move(self._spill.copy)

    @contextlib.contextmanager
    def spilling(self) -> Iterator[None]:
        """Meanwhile, only the latest results stay in memory, and the rest of the budget is on disk.

        This suits one pass over a whole model, which rarely looks far back.
        """
        with self.lock:
            outer = self._shelf
            self._shelf = shelf = Shelf(self.budget)
        try:
            yield
        finally:
            with self.lock:
                self._shelf = outer
                shelf.close()

    @property
    def is_spilling(self) -> bool:
        return self._shelf is not None

    def __contains__(self, key: int) -> bool:
        return key in self._results or (self._shelf is not None and key in self._shelf)

    def get(self, key: int) -> list[Array] | None:
        if key in self._results:
            self._results.move_to_end(key)
            return self._results[key]
        return self._shelf.get(key) if self._shelf else None

    def put(self, key: int, results: list[Array]) -> None:
        self.drop(key)
        self._results[key] = results
        self.size += sum(array.nbytes for array in results)
        room = self.budget - self.weights
        if self._shelf:
            room = min(room, _RESIDENT)
        while self.size > room and len(self._results) > 1:
            oldest, arrays = next(iter(self._results.items()))
            self.drop(oldest)
            if self._shelf:
                self._shelf.put(oldest, arrays)

    def drop(self, key: int) -> None:
        self.size -= sum(array.nbytes for array in self._results.pop(key, ()))
        if self._shelf:
            self._shelf.drop(key)
