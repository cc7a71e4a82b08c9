"""Compares a model with its baseline: what the screen and the commands share."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from onetui.compare.baseline import input_sets
from onetui.compare.execution import Execution
from onetui.compare.measuring import ExecutionPair, compare
from onetui.compare.result import Comparison
from onetui.compare.runtimes import run_on_runtime
from onetui.ir import Array, Error, Graph
from onetui.runtime import arithmetic
from onetui.runtime.tracing.trace import Trace
from onetui.session.loaded import LoadedModel
from onetui.settings import Settings

NOTHING_TO_COMPARE = "there is nothing to compare with: give a second model, or --against"


def comparison_of(
    what: Settings | LoadedModel,
    stop: threading.Event | None = None,
    starting: Callable[[int, int], object] = lambda number, count: None,
) -> Comparison:
    """Of the model as loaded. `starting` hears of each input's turn."""
    loaded = what if isinstance(what, LoadedModel) else LoadedModel.open(what)
    settings = loaded.settings

    def trials() -> Iterator[ExecutionPair]:
        sets = input_sets(settings.inputs)
        if len(sets) > 1 and loaded.baseline and loaded.baseline.dump:
            raise Error("dumped tensors come from one input, not from a folder of them")
        for number, specs in enumerate(sets):
            starting(number + 1, len(sets))
            yield _trial(loaded.fed(replace(settings, inputs=specs)) if number else loaded, stop)

    with arithmetic.using(settings.arithmetic):
        return compare(trials(), stop)


def _trial(loaded: LoadedModel, stop: threading.Event | None) -> ExecutionPair:
    settings, module, other = loaded.settings, loaded.model.module, loaded.baseline
    if other is None:
        raise Error(NOTHING_TO_COMPARE)
    cache = settings.new_cache()

    def run(name: str, graph: Graph, arrays: Sequence[Array]) -> Execution:
        trace = Trace(graph, arrays, cache)
        trace.stop = stop
        trace.run_to(len(graph.nodes))
        trace.stop = None  # the result outlives the job
        # Variables are compared as they were at first.
        return Execution(name, graph, lambda value: trace.tensor(value, after=0))

    names = settings.model.name, other.name
    if names[0] == names[1]:
        names = str(settings.model), str(settings.other)
    a = run(names[0] if other.model else "onetui", module.main, loaded.arrays)
    if other.model:
        b = run(names[1], other.model.module.main, other.arrays(loaded.feeds))
    else:
        arrays = other.dump or run_on_runtime(other.name, module, loaded.arrays, a.computed, stop)
        b = a.beside_record(other.name, arrays)
    return ExecutionPair(loaded.sources, a, b)


class Comparer:
    """Compares a loaded once, for whichever thread asks first."""

    def __init__(self, loaded: LoadedModel) -> None:
        self.loaded = loaded
        self.result: Comparison | None = None
        self._failure: Error | None = None
        self._lock = threading.Lock()

    @property
    def is_done(self) -> bool:
        return bool(self.result or self._failure)

    def __call__(self, stop: threading.Event) -> Comparison:
        with self._lock:
            if self._failure:
                raise self._failure
            try:
                self.result = self.result or comparison_of(self.loaded, stop)
            except Error as error:
                self._failure = error
                raise
            return self.result
