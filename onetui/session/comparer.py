"""Compares a model with its baseline, for the TUI and the commands."""

from __future__ import annotations

import threading
from collections.abc import Iterator, Sequence
from dataclasses import replace

from onetui.compare.arithmetics import with_explaining_arithmetic
from onetui.compare.comparing import compare
from onetui.compare.execution import Execution
from onetui.compare.exercising import with_unexercised
from onetui.compare.result import Comparison
from onetui.compare.runtimes import run_on_runtime
from onetui.compare.sides import ExecutionPair
from onetui.ir import Array, Error, Graph
from onetui.runtime.context import check_stop
from onetui.runtime.progress import Status, current_status, report
from onetui.runtime.tracing.trace import Trace
from onetui.session.loaded import LoadedModel, Progress, no_progress

NOTHING_TO_COMPARE = "there is nothing to compare with: give a second model, or --against"
_GLANCE = 0.1  # seconds


def comparison_of(
    loaded: LoadedModel, stop: threading.Event | None = None, progress: Progress = no_progress
) -> Comparison:
    """Compares a model with its baseline on every sample."""
    if loaded.baseline is None:
        raise Error(NOTHING_TO_COMPARE)
    if len(loaded.samples) > 1 and loaded.baseline.dump:
        raise Error("dumped tensors come from one sample, not from several")
    changed: list[str] = []

    def runs() -> Iterator[ExecutionPair]:
        for sample in loaded.each_sample(progress, "Comparing"):
            run = _run_both(sample, stop)
            if loaded.classes and _changes_top_class(run):
                changed.append(run.input)
            yield run

    found = with_unexercised(compare(runs(), stop), stop)
    found = with_explaining_arithmetic(found, stop)
    if loaded.classes and found.outputs:
        return replace(found, changed_decisions=tuple(changed))
    return found


def _changes_top_class(run: ExecutionPair) -> bool:
    """Whether two classifiers, which have one output, decide differently."""
    (ours,) = run.a.graph.outputs
    candidates = [run.b.graph.values.get(ours.id)] if run.b.recorded else run.b.graph.outputs
    theirs = candidates[0] if len(candidates) == 1 else None
    if theirs is None or run.a.failure(ours) or run.b.failure(theirs):
        return False
    return bool(run.a.real(ours).argmax() != run.b.real(theirs).argmax())


def _run_both(loaded: LoadedModel, stop: threading.Event | None) -> ExecutionPair:
    settings, module, other = loaded.settings, loaded.module, loaded.baseline
    assert other is not None
    cache = settings.new_cache()

    def run(name: str, graph: Graph, arrays: Sequence[Array]) -> Execution:
        trace = Trace(graph, arrays, cache)
        trace.stop = stop
        trace.run_to(len(graph.nodes))
        trace.stop = None  # the result outlives the job
        return Execution.of(name, trace)

    names = settings.model.name, other.name
    if names[0] == names[1]:
        names = str(settings.model), str(settings.other)
    a = run(names[0] if other.module else "onetui", module.main, loaded.arrays)
    if other.module:
        b = run(names[1], other.module.main, other.arrays(loaded.inputs, settings.preprocessing))
    else:
        arrays = other.dump or run_on_runtime(other.name, module, loaded.arrays, a.computed, stop)
        b = a.with_recorded(other.name, arrays)
        a = a.with_draws_of(b)
    return ExecutionPair(loaded.sources, a, b, all(each.is_random for each in loaded.inputs))


class Comparer:
    """Compares a model with its baseline once, for whichever thread asks first."""

    def __init__(self, loaded: LoadedModel) -> None:
        self.loaded = loaded
        self.result: Comparison | None = None
        self._failure: Error | None = None
        self._lock = threading.Lock()
        self._status: Status | None = None  # of the thread that holds the lock

    @property
    def is_done(self) -> bool:
        return bool(self.result or self._failure)

    def __call__(self, stop: threading.Event) -> Comparison:
        while not self._lock.acquire(timeout=_GLANCE):  # another thread is at it
            check_stop(stop)
            report(str(self._status or "comparing"))
        try:
            if self._failure:
                raise self._failure
            self._status = current_status()
            self.result = self.result or comparison_of(self.loaded, stop, report)
        except Error as error:
            self._failure = error
            raise
        finally:
            self._lock.release()
        return self.result
