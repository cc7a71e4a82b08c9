"""Mixed precision: finds few layers to keep in a finer scheme, so that a goal is met."""

from __future__ import annotations

import bisect
import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from onetui.ir import Error, Graph, Module, Node
from onetui.passes.quantize import schemes
from onetui.passes.quantize.assignment import Assignment
from onetui.passes.quantize.calibrating import Calibrator
from onetui.passes.quantize.grids import weight_slot
from onetui.passes.quantize.plan import Plan
from onetui.passes.quantize.schemes import Scheme
from onetui.passes.quantize.simulating import quality, with_rounded_tensors, with_rounded_weights
from onetui.quantize.options import Goal
from onetui.runtime.checking.quality import Quality
from onetui.runtime.progress import counting

_RANKING_SAMPLES = 8
_MOST_TO_PRUNE = 24  # suspects; each costs a measurement
_Suspect = Sequence[str]  # the keys of the ops that must be promoted to remove one source of noise


class Point(NamedTuple):
    """One mixed model that was measured."""

    plan: Plan
    scheme: Scheme  # of the promoted layers
    layers: int  # how many ops are promoted
    size: int
    quality: Quality

    def meets(self, goal: Goal) -> bool:
        is_good = (
            self.quality.sqnr_db >= goal.sqnr_db and (self.quality.agreement or 0) >= goal.agreement
        )
        return is_good and self.size <= goal.size


class Search(NamedTuple):
    points: list[Point]
    chosen: Point  # the nearest one if none meets the goal


def search(
    calibrator: Calibrator,
    plan: Plan,
    goal: Goal,
    fallback: Scheme | None,
    size_of: Callable[[Module], int],
    refit: Callable[[Plan], Plan],
) -> Search:
    """Without a fallback, int16 is tried before float."""
    if goal.agreement and calibrator.quality(plan).agreement is None:
        raise Error("the first output holds no scores to agree on; give the goal in dB")
    by_size = goal.size < float("inf")
    prefers_int16 = plan.scheme is schemes.INT8 and not by_size
    fallbacks = [fallback] if fallback else [schemes.INT16] * prefers_int16 + [schemes.FLOAT]
    points: list[Point] = []
    for scheme in fallbacks:
        searcher = _Searcher(calibrator, plan, goal, scheme, size_of)
        chosen = searcher.best_within_size(refit) if by_size else searcher.fewest_layers(refit)
        points += searcher.points.values()
        if chosen.meets(goal):
            break
    return Search([*(point for point in points if point is not chosen), chosen], chosen)


class _Searcher:
    def __init__(
        self,
        calibrator: Calibrator,
        plan: Plan,
        goal: Goal,
        scheme: Scheme,
        size_of: Callable[[Module], int],
    ) -> None:
        self._calibrator = calibrator
        self._plan = plan
        self._goal = goal
        self._scheme = scheme
        self._size_of = size_of
        self.points: dict[frozenset[str], Point] = {}
        self._ranked = self._ranked_suspects()

    def _ranked_suspects(self) -> list[_Suspect]:
        """Ranks tensors and weights by the error that each alone causes in the outputs."""
        assignment = self._calibrator.assignment(self._plan)
        samples = self._calibrator.samples.split()[0].at_most(_RANKING_SAMPLES)
        scores = []
        for nodes, graph in counting(list(self._suspects(assignment)), "source"):
            found = quality(assignment.graph, graph(), samples, "Ranking sources of noise")
            keys = [
                assignment.key_of(n) for n in nodes if assignment.scheme_of(n) is not schemes.FLOAT
            ]
            scores.append(
                (found.sqnr_db, [key for key in keys if key not in self._plan.precisions])
            )
        return [keys for _, keys in sorted(scores, key=lambda score: score[0]) if keys]

    def _suspects(self, assignment: Assignment) -> Iterator[tuple[list[Node], Callable[[], Graph]]]:
        """Yields the ops that a source of noise concerns, and what makes a graph with only it."""
        graph, types = assignment.graph, assignment.tensor_types()
        for id, type in types.items():
            # A tensor is finer only if its producer and all its consumers are.
            group = assignment.groups[id]
            if id == min(value.id for value in group if value.id in types):
                producers = filter(None, (graph.producers.get(value.id) for value in group))
                consumers = (node for value in group for node in graph.consumers[value.id])
                yield (
                    [*producers, *consumers],
                    partial(with_rounded_tensors, graph, {v.id: type for v in group}),
                )
        for node in graph.nodes:
            scheme = assignment.scheme_of(node)
            if (
                node.traits.weights
                and weight_slot(node)
                and scheme.weights not in (None, self._scheme.weights)
            ):
                yield [node], partial(with_rounded_weights, graph, node, scheme, self._plan.block)

    def _measured(self, plan: Plan, layers: int) -> Point:
        module = self._calibrator.converted(plan).module
        found = self._calibrator.quality_of(
            module.main, f"Trying {layers} layers in {self._scheme}"
        )
        return Point(plan, self._scheme, layers, self._size_of(module), found)

    def _point(self, suspects: Sequence[_Suspect]) -> Point:
        keys = list(itertools.chain(*suspects))
        if (promoted := frozenset(keys)) not in self.points:
            precisions = {**self._plan.precisions, **dict.fromkeys(keys, self._scheme)}
            self.points[promoted] = self._measured(
                replace(self._plan, precisions=precisions), len(promoted)
            )
        return self.points[promoted]

    def _refitted(self, point: Point, refit: Callable[[Plan], Plan]) -> Point:
        """Later layers were fitted to undo noise that is now gone, so a new fit may gain more."""
        new = self._measured(refit(point.plan), point.layers) if point.layers else point
        is_better = (new.meets(self._goal), new.quality.sqnr_db) > (
            point.meets(self._goal),
            point.quality.sqnr_db,
        )
        return new if is_better else point

    def _first(self, is_reached: Callable[[Point], bool]) -> int:
        """Returns the fewest suspects that reach something, or one more than there are."""
        total, low, count = len(self._ranked), 0, 0
        while not is_reached(self._point(self._ranked[:count])):
            if count == total:
                return total + 1
            low, count = count + 1, min(max(count + 1, count * 3 // 2), total)
        counts = range(low, count)
        return low + bisect.bisect_left(
            counts, True, key=lambda n: is_reached(self._point(self._ranked[:n]))
        )

    def fewest_layers(self, refit: Callable[[Plan], Plan]) -> Point:
        kept = self._ranked[: self._first(lambda point: point.meets(self._goal))]
        if self._point(kept).meets(self._goal):
            for suspect in reversed(kept[-_MOST_TO_PRUNE:-1]):
                fewer = [each for each in kept if each is not suspect]
                kept = fewer if self._point(fewer).meets(self._goal) else kept
        return self._refitted(self._point(kept), refit)

    def best_within_size(self, refit: Callable[[Plan], Plan]) -> Point:
        self._first(lambda point: not point.meets(self._goal))
        fitting = [point for point in self.points.values() if point.meets(self._goal)]
        if not fitting:
            return self._point([])
        return self._refitted(max(fitting, key=lambda point: point.quality.sqnr_db), refit)
