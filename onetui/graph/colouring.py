"""What a graph can be coloured by. A reading is a number or a word, with a level for its colour."""

from __future__ import annotations

import threading
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Generic, Literal, NamedTuple, TypeAlias, TypeVar

from onetui import wording
from onetui.compare import phrases
from onetui.graph.changes import placed_verdicts
from onetui.ir import Array, Error, Graph, Node
from onetui.passes.engine.history import Step
from onetui.passes.engine.working import Key, WorkingGraph
from onetui.profile.costs import duration
from onetui.profile.timing import profile
from onetui.runtime.arithmetic import Arithmetic
from onetui.runtime.checking.verdict import Outcome, Verdict, worst
from onetui.runtime.inputs import usable_inputs
from onetui.targets import report
from onetui.targets.fit import Place, Placement

if TYPE_CHECKING:
    from onetui.compare.result import Pair

T = TypeVar("T")
Level: TypeAlias = Literal["dim", "good", "warning", "bad"]

_HOT, _WARM = 0.6, 0.25  # of the slowest op's time; for a block, of half the whole time
_NOISY = 30.0  # dB


class Reading(NamedTuple):
    text: str
    level: Level


@dataclass(frozen=True, eq=False)
class Colouring(Generic[T]):
    legend: str  # what the readings mean, or why there are none
    known: Mapping[Key, T] = field(default_factory=dict)
    summarize: Callable[[list[T]], Reading] | None = None

    def read(self, keys: Sequence[Key]) -> Reading | None:
        """Returns the reading of the box that has the ops at these keys."""
        found = [self.known[key] for key in keys if key in self.known]
        return self.summarize(found) if found and self.summarize else None


def by_time(
    keys: Sequence[Key],
    graph: Graph,
    arrays: Sequence[Array],
    arithmetic: Arithmetic,
    seconds: float = 0.5,
    stop: threading.Event | None = None,
) -> Colouring[float]:
    """Profiles a main graph, whose ops have these keys, for about `seconds`."""
    try:
        ops = profile(graph, usable_inputs(graph, arrays), seconds, stop, arithmetic).ops
    except Error as error:
        return Colouring(f"It cannot be timed: {error}")
    known = {key: op.cost.seconds for key, op in zip(keys, ops, strict=True)}
    total, slowest = sum(known.values()), max(known.values(), default=0)

    def summarize(times: list[float]) -> Reading:
        spent = sum(times)
        heat = spent and spent / (total / 2 if len(times) > 1 else slowest)
        share = wording.share(round(spent * 1e9), round(total * 1e9))
        level: Level = "bad" if heat >= _HOT else "warning" if heat >= _WARM else "dim"
        return Reading(f"{duration(spent)}  {share}", level)

    legend = f"Each op's best time on these kernels, and its share of {duration(total)}."
    return Colouring(legend, known, summarize)


def by_comparison(graph: WorkingGraph, pairs: Iterable[Pair], other: str) -> Colouring[Pair]:
    """The SQNR against the other model at a box's last result, and whether its ops are at fault."""
    producers = ((graph.producer(pair.a), pair) for pair in pairs)
    known: dict[Key, Pair] = {}
    for node, pair in sorted(producers, key=lambda each: (each[1].is_fault, -each[1].total.sqnr)):
        if node:
            known[graph.key_of[node]] = pair  # the worst of an op's results comes last

    def summarize(own: list[Pair]) -> Reading:
        total = own[-1].total
        text = f"{phrases.decibels(total)} dB" if total.differing else "exact"
        if any(pair.is_fault for pair in own):
            return Reading(f"≠ {text}", "bad")
        return Reading(text, "warning" if total.sqnr < _NOISY else "good")

    return Colouring(f"SQNR against {other}. ≠ marks an op that is at fault.", known, summarize)


def by_verdict(graph: WorkingGraph, checked: Iterable[tuple[Step, Verdict]]) -> Colouring[Verdict]:
    """A block shows the worst verdict on any of its ops."""
    known = placed_verdicts(graph.id, checked)

    def summarize(verdicts: list[Verdict]) -> Reading:
        verdict = worst(verdicts)
        if verdict.outcome is Outcome.UNCHECKED:
            return Reading(verdict.outcome, "warning")
        distance = verdict.distance
        if distance is None or not distance.differing:
            return Reading(verdict.outcome, "bad" if verdict.differs else "good")
        text = f"{phrases.decibels(distance)} dB"
        if verdict.differs:
            return Reading(f"≠ {text}", "bad")
        return Reading(f"≈ {text}", "warning" if distance.sqnr < _NOISY else "good")

    return Colouring("The verdict on each rewrite, with its SQNR.", known, summarize)


def by_placement(
    graph: WorkingGraph, places: Mapping[Node, Place], target: str
) -> Colouring[Place]:
    """A block shows the worst place of any of its ops, and how many of them are there."""
    known = {key: places[node] for node, key in graph.key_of.items() if node in places}

    def summarize(own: list[Place]) -> Reading:
        counts = Counter(place.placement for place in own)
        placement = max(counts, key=list(Placement).index)
        levels: dict[Placement, Level] = {Placement.UNSUPPORTED: "bad", Placement.CPU: "warning"}
        text = report.where(own[0] if len(own) == 1 else Place(placement))
        count = f"{counts[placement]} " if len(counts) > 1 else ""
        return Reading(count + text, levels.get(placement, "good"))

    return Colouring(f"Where each op runs on {target}.", known, summarize)
