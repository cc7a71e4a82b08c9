"""Makes a plan from samples. Each method loses on some model, so held-out samples choose."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TypeVar

from onetui.ir import DType, Graph
from onetui.passes.engine.history import RewriteHistory
from onetui.passes.quantize import applying, schemes
from onetui.passes.quantize.assignment import Assignment, has_attention
from onetui.passes.quantize.equalizing import Channels
from onetui.passes.quantize.fitting import can_fit, fit_layers
from onetui.passes.quantize.observing import (
    Extremes,
    Samples,
    observe_extremes,
    observe_histograms,
    whole_ranges,
)
from onetui.passes.quantize.plan import Plan, tensor_keys
from onetui.passes.quantize.scaling import smoothing_factors
from onetui.passes.quantize.simulating import quality, with_rounded_tensors
from onetui.passes.targets import ONNX
from onetui.passes.targets.target import Target
from onetui.runtime.checking.quality import Quality

_LEAST_SAMPLES = 4  # with fewer, none can be held out
# The first of each is the usual best. Another must beat it clearly, since few samples judge them.
_POWERS = (0.6, 0)  # of equalization
_STRENGTHS = (0.75, 0)  # of smoothing
_CLIPPING_WEIGHTS = (4.0, 1e12)  # the second clips nothing that was seen
_MOST_TO_CHOOSE_ON = 48
_MOST_HELD_OUT = 32


@dataclass(frozen=True)
class Calibrator:
    history: RewriteHistory  # a prepared one
    target: Target
    samples: Samples

    @property
    def held_out(self) -> Samples:
        """The samples that judge a result: those that no weight is fitted on, if there are any."""
        return (self.samples.split()[1] or self.samples).at_most(_MOST_HELD_OUT)

    def observed(self, plan: Plan, fast: bool = False) -> Plan:
        """Adds the factors and the histograms to a plan. `fast` takes plain min/max ranges."""
        graph = self.history.module.main
        if not self.samples:
            return plan
        if fast or len(self.samples) < _LEAST_SAMPLES:
            ranges = whole_ranges(observe_extremes(graph, self.samples))
            return replace(plan, histograms=_by_key(graph, ranges))
        # Each sample runs up to five times, and decoding an image can take longer than the model.
        samples = self.samples.cached()
        extremes = observe_extremes(graph, samples)
        amount, clipping_weight = replace(self, samples=samples)._best_methods(plan)
        plan = self._with_amount(plan, amount, extremes, samples)
        return replace(plan, clipping_weight=clipping_weight)

    def fitted(self, plan: Plan) -> Plan:
        """Fits each layer's weights and bias, and keeps them if the outputs gain from it."""
        plain = replace(plan, fits={})
        if len(self.samples) < _LEAST_SAMPLES or not can_fit(self.history.module.main):
            return plain
        fits = fit_layers(self.assignment(plain), *self.samples.split())
        fitted = replace(plan, fits=fits)
        return plain if not fits or self.quality(plain).beats(self.quality(fitted)) else fitted

    def assignment(self, plan: Plan) -> Assignment:
        return Assignment(self.scaled(plan).module.main, plan, self.target)

    def converted(self, plan: Plan) -> RewriteHistory:
        history = self.scaled(plan)
        return applying.converted(
            history, applying.assignments(history, plan, self.target), self.samples.stop
        )

    def quality(self, plan: Plan) -> Quality:
        return self.quality_of(self.converted(plan).module.main)

    def quality_of(self, graph: Graph, doing: str = "Comparing methods") -> Quality:
        return quality(self.history.module.main, graph, self.held_out, doing)

    def scaled(self, plan: Plan) -> RewriteHistory:
        return applying.scaled(self.history, plan, self.samples.stop)

    def _smooths(self, plan: Plan) -> bool:
        """Smoothing needs a float op before each layer, so it is of no use between integer ops."""
        reads_floats = plan.scheme is schemes.DYNAMIC or self.target is ONNX
        return reads_floats and has_attention(self.history.module.main)

    def _with_amount(
        self, plan: Plan, amount: float, extremes: Mapping[int, Extremes], samples: Samples
    ) -> Plan:
        """Adds that much equalization or smoothing, and the histograms after it."""
        graph = self.history.module.main
        if amount and self._smooths(plan):
            plan = replace(
                plan, smoothing=_by_key(graph, smoothing_factors(graph, extremes, amount))
            )
            extremes = observe_extremes(self.scaled(plan).module.main, samples)
        elif amount:
            factors = Channels(graph).factors(extremes, amount)
            plan = replace(plan, factors=_by_key(graph, factors))
            extremes = {id: seen.scaled(factors.get(id)) for id, seen in extremes.items()}
        graph = self.scaled(plan).module.main
        histograms = (
            observe_histograms(graph, samples, extremes)
            if plan.scheme.activations
            else whole_ranges(extremes)
        )
        return replace(plan, histograms=_by_key(graph, histograms))

    def _best_methods(self, plan: Plan) -> tuple[float, float | None]:
        """Returns the amount of equalization or smoothing, and the clipping weight."""
        if (
            plan.scheme.activations not in (DType.I8, DType.U8)
            and plan.scheme is not schemes.DYNAMIC
        ):
            return 0, _CLIPPING_WEIGHTS[0]  # nothing is rounded to 8 bits but weights
        samples = self.samples.split()[0].at_most(_MOST_TO_CHOOSE_ON)
        extremes = observe_extremes(self.history.module.main, samples)
        qualities: dict[tuple[float, float | None], Quality] = {}
        for amount in _STRENGTHS if self._smooths(plan) else _POWERS:
            observed = self._with_amount(plan, amount, extremes, samples)
            for weight in _CLIPPING_WEIGHTS if plan.scheme.activations else (None,):
                qualities[amount, weight] = self._estimate(
                    replace(observed, clipping_weight=weight)
                )
        return functools.reduce(
            lambda best, new: new if qualities[new].beats(qualities[best]) else best, qualities
        )

    def _estimate(self, plan: Plan) -> Quality:
        if not plan.scheme.activations:  # fitting a transformer twice more would take too long
            return self.quality(plan if self._smooths(plan) else self.fitted(plan))
        # Fitting removes most of the weights' error, so they stay float here.
        assignment = self.assignment(plan)
        return self.quality_of(with_rounded_tensors(assignment.graph, assignment.tensor_types()))


_T = TypeVar("_T")


def _by_key(graph: Graph, by_id: Mapping[int, _T]) -> dict[str, _T]:
    keys = tensor_keys(graph)
    return {keys[id]: each for id, each in by_id.items()}
