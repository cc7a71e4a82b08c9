"""Measures every pair, and separates the error that its ops add from the error they inherit.

The more precise side runs again with each op reading the other side's tensors. What then still
differs is the error that this op adds.
"""

from __future__ import annotations

import functools
import itertools
import math
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from onetui.compare.amplifying import amplification
from onetui.compare.changes import changes
from onetui.compare.equalization import channel_factors, is_equalized
from onetui.compare.execution import Execution, Region
from onetui.compare.pairing import Link, pair
from onetui.compare.result import Amplification, Comparison, Pair, unpaired
from onetui.compare.runtimes import ONNX_RUNTIME
from onetui.ir import Array, Error, Node, TensorType, Value
from onetui.ir.quantization import lsb_of, quantize, real_range
from onetui.passes.rules.helpers.onnx_runtime import in_onnx_runtime, may_saturate
from onetui.runtime.checking.distance import Distance
from onetui.runtime.checking.judging import NOISE_FLOOR, judge, measure, with_clipping
from onetui.runtime.checking.tolerance import Tolerance
from onetui.runtime.checking.verdict import RANDOM, Reason, Verdict

_ESTIMATED_DB = 30.0
_SATURATES = "ONNX Runtime itself saturates on this CPU; given the same weights as uint8, it agrees"


@dataclass(frozen=True)
class ExecutionPair:
    """The executions of both sides on one input."""

    input: str
    a: Execution
    b: Execution
    is_random: bool = False


@dataclass(frozen=True)
class _Errors:
    total: Distance
    added: Distance | None  # None if the ops could not run on the other side's tensors
    inherited: Distance | None
    worst_input: str
    worst_snr: float
    saturated: bool = False  # `added` is from a run of ONNX Runtime that avoids that

    def __add__(self, other: _Errors) -> _Errors:
        worst = min(self, other, key=lambda errors: errors.worst_snr)
        return _Errors(
            self.total + other.total,
            self.added and other.added and self.added + other.added,
            self.inherited and other.inherited and self.inherited + other.inherited,
            worst.worst_input,
            worst.worst_snr,
            self.saturated or other.saturated,
        )


def compare(
    runs: Iterable[ExecutionPair], stop: threading.Event | None = None, layers_only: bool = False
) -> Comparison:
    """Compares two sides. Tensors are paired on the first run; the statistics cover all runs.

    With `layers_only`, outputs that differ although no layer does are left to the caller.
    """
    rest = iter(runs)
    first = next(rest)
    links = pair(first.a, first.b)
    meter = _Meter(first, links, stop)
    first = meter.unequalized(first, links)
    errors = meter.errors(first, links)
    pairs = meter.judged(links, errors)
    if doubtful := _doubtful(first, pairs):
        kept = [link for link in links if link.a.id not in doubtful]
        without = meter.judged(kept, meter.errors(first, kept))
        faulty = {v.id for p in without if p.is_fault for n in p.region.nodes for v in n.outputs}
        if mistaken := doubtful - faulty:
            links = [link for link in links if link.a.id not in mistaken]
            errors = meter.errors(first, links)
            pairs = meter.judged(links, errors)
    inputs = [first.input]
    amplified = None if layers_only else meter.amplification(first, links, errors, pairs)
    for run in (meter.unequalized(each, links) for each in rest):
        inputs.append(run.input)
        own = meter.errors(run, links)
        if not (layers_only or (amplified and amplified.is_fault)):
            amplified = meter.amplification(run, links, own, pairs) or amplified
        errors = [x + y for x, y in zip(errors, own, strict=True)]
    if len(inputs) > 1:
        pairs = meter.judged(links, errors)
    found = Comparison(
        a=first.a,
        b=first.b,
        inputs=tuple(inputs),
        pairs=tuple(pairs),
        unpaired=tuple(unpaired(first.a, first.b, pairs)),
        is_input_random=first.is_random,
    )
    return found if found.first else found.with_amplification(amplified)


def _doubtful(run: ExecutionPair, pairs: Sequence[Pair]) -> set[int]:
    """Returns faults that may come from wrong pairing: a guess, or a name that was reused.

    The pairing was wrong if the layers after it agree once the pair is dropped.
    """
    read_by_faults = {v.id for p in pairs if p.is_fault for v in p.region.reads}
    sure = {value.id for value in (*run.a.graph.inputs, *run.a.graph.outputs)}
    sure.update(run.b.graph.values if run.b.recorded else ())
    return {
        p.a.id
        for p in pairs
        if p.is_fault and p.a.id not in sure and not p.rescaled
        if p.a.id in read_by_faults
        or not (p.paired_by == "name" or p.other_weights or p.has_bad_range)
    }


class _Meter:
    def __init__(
        self, run: ExecutionPair, links: Sequence[Link], stop: threading.Event | None
    ) -> None:
        self.a, self.b = run.a, run.b
        self.stop = stop
        bits = [sum(_bits(run.a, link.a) for link in links)]
        bits.append(sum(_bits(run.b, link.b) for link in links))
        self.swapped = not run.b.recorded and bits[1] > bits[0]  # B is the reference
        scaled = [(self.a.type(k.a), self.b.type(k.b)) for k in links]
        same = [x.quant == y.quant for x, y in scaled if x.is_quantized and x.dtype is y.dtype]
        # Two calibrations agree on hardly any scale. Within one, another scale is not rounding.
        self.one_calibration = sum(same) > len(same) / 2

    def unequalized(self, run: ExecutionPair, links: Sequence[Link]) -> ExecutionPair:
        """Returns the run with the other side's equalized tensors at the reference's scale."""
        factors = {}
        for link in filter(self._is_equalized, links):
            a, b = run.a.real(link.a), run.b.real(link.b)
            if a.size == b.size and self.swapped:
                factors[link.a.id] = channel_factors(link.layout.to_a(b, a.shape), a)
            elif a.size == b.size:
                factors[link.b.id] = channel_factors(link.layout.to_b(a, b.shape), b)
        if not factors:
            return run
        if self.swapped:
            return replace(run, a=replace(run.a, factors=factors))
        return replace(run, b=replace(run.b, factors=factors))

    def _is_equalized(self, link: Link) -> bool:
        """Whether its two tensors may differ by a factor for each channel."""
        if self.b.recorded or not (is_equalized(link.a) or is_equalized(link.b)):
            return False
        if is_equalized(link.a) != is_equalized(link.b):
            return True
        # Both are equalized. Their factors are the same unless they were calibrated apart.
        quantized = self.a.type(link.a).is_quantized, self.b.type(link.b).is_quantized
        return any(quantized) and not (all(quantized) and self.one_calibration)

    def errors(self, run: ExecutionPair, links: Sequence[Link]) -> list[_Errors]:
        reference, other = (run.b, run.a) if self.swapped else (run.a, run.b)
        by_id = {(link.b if self.swapped else link.a).id: link for link in links}

        def reference_first(link: Link) -> tuple[Value, Value]:
            return (link.b, link.a) if self.swapped else (link.a, link.b)

        def arranged(link: Link, array: Array) -> Array:
            move = link.layout.to_b if self.swapped else link.layout.to_a
            return move(array, reference.tensor(reference_first(link)[0]).shape)

        def fits(link: Link) -> bool:
            """Some shapes depend on the input."""
            return run.a.tensor(link.a).size == run.b.tensor(link.b).size

        def theirs(value: Value) -> Array | None:
            if not ((link := by_id.get(value.id)) and fits(link)):
                return None
            source, type = reference_first(link)[1], reference.type(value)
            is_alike = (other.type(source).dtype, other.type(source).quant) == (
                type.dtype,
                type.quant,
            )
            if is_alike and source.id not in other.factors:
                return arranged(link, other.tensor(source))
            return quantize(type, arranged(link, other.real(source)))

        regions = {link: (old, new) for link, old, new, _ in self._regions(links)}

        def measured(link: Link, stored: Array | None) -> _Errors:
            value, source = reference_first(link)
            own = reference.real(value)
            if not fits(link):
                total = Distance(count=own.size, differing=own.size)
                return _Errors(total, None, None, run.input, 0)
            actual = arranged(link, other.real(source))
            tolerance = self._tolerance(link, *regions[link])
            if value.id not in reference.graph.producers:
                total = measure(own, actual, tolerance)
                return _Errors(total, total, Distance(), run.input, total.sqnr)
            total = Distance.between(own, actual, real_range(other.type(source)))
            if stored is None or stored.shape != own.shape:
                return _Errors(total, None, None, run.input, total.sqnr)
            forced = reference.real(value, stored)
            inherited = Distance.between(own, forced)
            region = regions[link][1 if self.swapped else 0]
            rerun = functools.partial(reference.rerun, value, region, theirs)
            added = measure(forced, actual, tolerance, rerun)
            saturated = False
            if other.name == ONNX_RUNTIME and other.recorded and judge(added, tolerance).differs:
                exact = _without_saturation(reference, value, region, theirs)
                if saturated := exact is not None and not np.array_equal(exact, actual):
                    added = measure(forced, np.asarray(exact), tolerance, rerun)
            return _Errors(total, added, inherited, run.input, added.sqnr, saturated)

        results = reference.run_on_other_tensors(theirs, self.stop)
        found = {v.id: measured(by_id[v.id], array) for v, array in results if v.id in by_id}
        return [found.get(id) or measured(link, None) for id, link in by_id.items()]

    def amplification(
        self,
        run: ExecutionPair,
        links: Sequence[Link],
        errors: Sequence[_Errors],
        first_pairs: Sequence[Pair],
    ) -> Amplification | None:
        """Explains the outputs that differ in one run, if no layer is at fault."""
        if any(pair.is_fault for pair in first_pairs):
            return None
        outputs = {value.id for value in run.a.graph.outputs}
        differing = {}
        is_noisy = any(pair.verdict.reason is Reason.QUANTIZATION_NOISE for pair in first_pairs)
        for link, known, error in zip(links, first_pairs, errors, strict=True):
            if is_noisy and error.total.sqnr >= NOISE_FLOOR:
                continue  # a float output behind quantized layers may be as noisy as they are
            if link.a.id in outputs and error.total.differing and error.added:
                expected = run.a.real(link.a)
                actual = link.layout.to_a(run.b.real(link.b), expected.shape)
                tolerance = Tolerance(
                    run.a.precision(link.a, known.region),
                    run.b.precision(link.b, known.other_region),
                )
                verdict = judge(measure(expected, actual, tolerance), tolerance, run.b.name)
                # What is rounding for the last op alone is rounding for the whole model.
                if verdict.differs and error.inherited and error.inherited.differing:
                    differing[link.a] = verdict
        if not differing:
            return None
        return amplification(run.a, self.judged(links, errors), differing, self.stop)

    def judged(self, links: Sequence[Link], errors: Sequence[_Errors]) -> list[Pair]:
        measured = zip(self._regions(links), errors, strict=True)
        pairs = {pair.a.id: pair for pair in itertools.starmap(self._pair, measured)}
        for consumer in list(pairs.values()):
            if (stale := self._stale_bias(consumer)) and (
                read := pairs[consumer.region.reads[0].id]
            ):
                verdict = read.verdict
                if not read.is_fault:
                    verdict = Verdict(Reason.QUANTIZATION_PARAMETERS, stale, read.added)
                pairs[read.a.id] = replace(read, verdict=verdict, rescaled=True)
        return list(pairs.values())

    def _stale_bias(self, pair: Pair) -> str:
        """Describes a layer whose bias was quantized for another input scale, if this is one."""
        regions = pair.region, pair.other_region
        if pair.other_weights or pair.region.ops != pair.other_region.ops:
            return ""
        if not all(len(region.nodes) == len(region.reads) == 1 for region in regions):
            return ""
        old, new = (_input_scale_drift(region.nodes[0]) for region in regions)
        if abs(old - new) < 0.01:
            return ""
        side, drift = (self.a, old) if abs(old - 1) > abs(new - 1) else (self.b, new)
        return f"its scale in {side.name} is {drift:.4g} times what the next layer's bias expects"

    def _regions(self, links: Sequence[Link]) -> Iterator[tuple[Link, Region, Region, bool]]:
        """Yields each link, its two regions, and whether they read the same pairs alike."""
        ours, theirs = {k.a.id: k for k in links}, {k.b.id: k for k in links}
        for link in links:
            old, new = self.a.region(link.a, ours), self.b.region(link.b, theirs)
            read = [ours[value.id] for value in old.reads]
            same = [k.b.id for k in read] == [value.id for value in new.reads]
            is_moved = any(k.layout.axes or self._is_equalized(k) for k in (link, *read))
            yield link, old, new, same and not is_moved

    def _tolerance(self, link: Link, ours: Region, theirs: Region) -> Tolerance:
        old, new = self.a.precision(link.a, ours), self.b.precision(link.b, theirs)
        if self.b.recorded:
            new = replace(old, formats=old.formats | new.formats)
        tolerance = Tolerance(new, old) if self.swapped else Tolerance(old, new)
        # Estimated factors are not exact enough for a float op's tolerance.
        sides = (link.a, *ours.reads), (link.b, *theirs.reads)
        is_estimated = len({any(map(is_equalized, values)) for values in sides}) > 1
        if is_estimated and not (tolerance.allows_noise or tolerance.lsb or self.b.recorded):
            return replace(tolerance, budget_db=_ESTIMATED_DB)
        return tolerance

    def _pair(self, regions: tuple[Link, Region, Region, bool], errors: _Errors) -> Pair:
        a, b = self.a, self.b
        link, ours, theirs, aligned = regions
        tolerance = self._tolerance(link, ours, theirs)
        found = [] if b.recorded else changes(a, b, link, ours, theirs)
        if errors.added is None:
            verdict = Verdict(Reason.CANNOT_RUN, "its ops do not run on the other side's tensors")
        else:
            whose = a.name if self.swapped else b.name
            verdict = with_clipping(judge(errors.added, tolerance, whose), tolerance, whose)
        if errors.saturated and not verdict.differs:
            verdict = Verdict(Reason.RUNTIME_SATURATES, _SATURATES, errors.added)
        if (ours.is_random or theirs.is_random) and (b.recorded or errors.total.differing):
            verdict = RANDOM
        # A fault in the file counts even if this input does not trigger it.
        added_db = errors.added.sqnr if errors.added else -math.inf
        faults = [c.fault for c in found if c.fault and not c.fitted_db <= added_db < math.inf]
        weights = faults if aligned and len(ours.nodes) == 1 else []
        if ours.ops == theirs.ops and (rescaled := self._rescaled(a.type(link.a), b.type(link.b))):
            verdict = Verdict(Reason.QUANTIZATION_PARAMETERS, rescaled, errors.added)
        elif weights:
            verdict = Verdict(Reason.WEIGHTS, weights[0], errors.added)
        return Pair(
            a=link.a,
            b=link.b,
            paired_by=link.by,
            layout=link.layout,
            region=ours,
            other_region=theirs,
            lsb=tolerance.lsb,
            total=errors.total,
            added=errors.added,
            inherited=errors.inherited,
            worst_input=errors.worst_input,
            verdict=verdict,
            changes=tuple(found),
            rescaled=verdict.reason is Reason.QUANTIZATION_PARAMETERS,
            other_weights=bool(weights),
            float_share=tolerance.float_share,
        )

    def _rescaled(self, x: TensorType, y: TensorType) -> str:
        if not (self.one_calibration and x.dtype is y.dtype and x.is_quantized and y.is_quantized):
            return ""
        old, new = lsb_of(x), lsb_of(y)
        if not abs(old - new) <= 1e-4 * old:
            return f"its scale is {old:.5g} in {self.a.name} but {new:.5g} in {self.b.name}"
        zeros = [int(type.quant.zero_points.sum()) for type in (x, y) if type.quant]
        if zeros[0] != zeros[1]:
            return f"its zero point is {zeros[0]} in {self.a.name} but {zeros[1]} in {self.b.name}"
        return ""


def _without_saturation(
    side: Execution, value: Value, region: Region, theirs: Callable[[Value], Array | None]
) -> Array | None:
    """Returns what ONNX Runtime gives for an integer product if it is kept from saturating."""
    if len(region.nodes) != 1 or not may_saturate(node := region.nodes[0]):
        return None

    def operand(value: Value) -> Array:
        array = theirs(value)
        return side.tensor(value) if array is None else array

    try:
        results = in_onnx_runtime(node, [operand(v) if v else None for v in node.inputs])
    except Error:
        return None
    return side.real(value, results[[v.id for v in node.outputs].index(value.id)])


def _bits(side: Execution, value: Value) -> int:
    """Estimates a tensor's precision: the fewest bits among it and its op's operands."""
    node = side.graph.producers.get(value.id)
    types = (side.type(side.origin(v)) for v in (value, *(node.operands if node else ())))
    return min((t.dtype.bits for t in types if t.is_quantized or t.dtype.kind == "f"), default=32)


def _input_scale_drift(node: Node) -> float:
    """Returns input scale × weight scale / bias scale, which is 1 for a correct layer."""
    slots = node.traits.weights
    if slots is None or slots.bias is None:
        return 1.0
    operands = map(node.optional, (slots.input, slots.weights, slots.bias))
    input, weights, bias = (lsb_of(value.type) if value else 0.0 for value in operands)
    return input * weights / bias if input and weights and bias else 1.0
