"""Compares a model with its counterpart: what the screen and the commands share."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from onetui.compare.baseline import input_sets
from onetui.compare.execution import Side
from onetui.compare.measuring import Trial, compare
from onetui.compare.result import Comparison
from onetui.compare.runtimes import run_on_peer
from onetui.ir import Array, Error, Graph
from onetui.runtime import arithmetic
from onetui.runtime.tracing.trace import Trace
from onetui.session.loaded import Subject
from onetui.settings import Settings

NOTHING_TO_COMPARE = "there is nothing to compare with: give a second model, or --against"


def comparison_of(
    what: Settings | Subject,
    stop: threading.Event | None = None,
    starting: Callable[[int, int], object] = lambda number, count: None,
) -> Comparison:
    """Of the model as loaded. `starting` hears of each input's turn."""
    subject = what if isinstance(what, Subject) else Subject.open(what)
    settings = subject.settings

    def trials() -> Iterator[Trial]:
        sets = input_sets(settings.inputs)
        if len(sets) > 1 and subject.counterpart and subject.counterpart.dump:
            raise Error("dumped tensors come from one input, not from a folder of them")
        for number, specs in enumerate(sets):
            starting(number + 1, len(sets))
            yield _trial(subject.fed(replace(settings, inputs=specs)) if number else subject, stop)

    with arithmetic.using(settings.arithmetic):
        return compare(trials(), stop)


def _trial(subject: Subject, stop: threading.Event | None) -> Trial:
    settings, module, other = subject.settings, subject.model.module, subject.counterpart
    if other is None:
        raise Error(NOTHING_TO_COMPARE)
    cache = settings.new_cache()

    def run(name: str, graph: Graph, arrays: Sequence[Array]) -> Side:
        trace = Trace(graph, arrays, cache)
        trace.stop = stop
        trace.run_to(len(graph.nodes))
        trace.stop = None  # the result outlives the job
        # Variables are compared as they were at first.
        return Side(name, graph, lambda value: trace.tensor(value, after=0))

    names = settings.model.name, other.name
    if names[0] == names[1]:
        names = str(settings.model), str(settings.other)
    a = run(names[0] if other.model else "onetui", module.main, subject.arrays)
    if other.model:
        b = run(names[1], other.model.module.main, other.arrays(subject.feeds))
    else:
        arrays = other.dump or run_on_peer(other.name, module, subject.arrays, a.computed, stop)
        b = a.beside_record(other.name, arrays)
    return Trial(subject.sources, a, b)


class Comparer:
    """Compares a subject once, for whichever thread asks first."""

    def __init__(self, subject: Subject) -> None:
        self.subject = subject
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
                self.result = self.result or comparison_of(self.subject, stop)
            except Error as error:
                self._failure = error
                raise
            return self.result
