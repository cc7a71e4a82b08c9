"""Measures every pair, and tells the error that its ops add from the error that they inherit.

The more precise side runs again with each op reading the other side's tensors. What then still
differs is that op's own doing.
"""

from __future__ import annotations

import itertools
import threading
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from onetui.compare.changes import GraphDifference, changes
from onetui.compare.codes import input_scale_drift, lsb_of, quantize, real_range
from onetui.compare.execution import Execution, Region
from onetui.compare.pairing import Link, pair
from onetui.compare.result import Comparison, Pair, unpaired
from onetui.ir import Array, TensorType, Value
from onetui.runtime.checking.distance import Distance
from onetui.runtime.checking.judging import Precision, judge_added
from onetui.runtime.checking.verdict import Outcome, Verdict


@dataclass(frozen=True)
class ExecutionPair:
    """Both sides on one input."""

    input: str
    a: Execution
    b: Execution


@dataclass(frozen=True)
class _Errors:
    total: Distance
    added: Distance | None  # None if the ops could not run on the other side's tensors
    inherited: Distance | None
    worst_input: str
    worst_snr: float

    def __add__(self, other: _Errors) -> _Errors:
        worst = min(self, other, key=lambda errors: errors.worst_snr)
        return _Errors(
            self.total + other.total,
            self.added and other.added and self.added + other.added,
            self.inherited and other.inherited and self.inherited + other.inherited,
            worst.worst_input,
            worst.worst_snr,
        )


def compare(trials: Iterable[ExecutionPair], stop: threading.Event | None = None) -> Comparison:
    """Tensors are paired on the first trial, and figures cover them all."""
    rest = iter(trials)
    first = next(rest)
    links = pair(first.a, first.b)
    measure = _Measure(first, links, stop)
    errors = measure.errors(first, links)
    pairs = measure.judged(links, errors)
    if doubtful := _doubtful(first, pairs):
        kept = [link for link in links if link.a.id not in doubtful]
        without = measure.judged(kept, measure.errors(first, kept))
        faulty = {v.id for p in without if p.is_fault for n in p.region.nodes for v in n.outputs}
        if mistaken := doubtful - faulty:
            links = [link for link in links if link.a.id not in mistaken]
            errors = measure.errors(first, links)
            pairs = measure.judged(links, errors)
    inputs = [first.input]
    for trial in rest:
        inputs.append(trial.input)
        errors = [x + y for x, y in zip(errors, measure.errors(trial, links), strict=True)]
    if len(inputs) > 1:
        pairs = measure.judged(links, errors)
    left = unpaired(first.a, first.b, pairs)
    return Comparison(first.a, first.b, tuple(inputs), tuple(pairs), tuple(left))


def _doubtful(trial: ExecutionPair, pairs: Sequence[Pair]) -> set[int]:
    """Faults that may lie in the pairing: a prediction, or a name that an optimizer used again.

    They do if the layers after them agree once the pair is let go.
    """
    read_by_faults = {v.id for p in pairs if p.is_fault for v in p.region.reads}
    sure = {value.id for value in (*trial.a.graph.inputs, *trial.a.graph.outputs)}
    sure.update(trial.b.graph.values if trial.b.recorded else ())
    return {
        p.a.id
        for p in pairs
        if p.is_fault and p.a.id not in sure and not p.rescaled
        if p.a.id in read_by_faults or not (p.by == "name" or p.other_weights or p.has_bad_range)
    }


class _Measure:
    def __init__(
        self, trial: ExecutionPair, links: Sequence[Link], stop: threading.Event | None
    ) -> None:
        self.a, self.b, self.stop = trial.a, trial.b, stop
        bits = [sum(_bits(trial.a, link.a) for link in links)]
        bits.append(sum(_bits(trial.b, link.b) for link in links))
        self.swapped = not trial.b.recorded and bits[1] > bits[0]  # B is the reference
        scaled = [(self.a.type(k.a), self.b.type(k.b)) for k in links]
        same = [x.quant == y.quant for x, y in scaled if x.is_quantized and x.dtype is y.dtype]
        # Two calibrations agree on hardly any scale. Within one, another scale is not rounding.
        self.one_calibration = sum(same) > len(same) / 2

    def errors(self, trial: ExecutionPair, links: Sequence[Link]) -> list[_Errors]:
        reference, other = (trial.b, trial.a) if self.swapped else (trial.a, trial.b)
        by_id = {(link.b if self.swapped else link.a).id: link for link in links}

        def ends(link: Link) -> tuple[Value, Value]:
            return (link.b, link.a) if self.swapped else (link.a, link.b)

        def arranged(link: Link, array: Array) -> Array:
            move = link.layout.to_b if self.swapped else link.layout.to_a
            return move(array, reference.tensor(ends(link)[0]).shape)

        def fits(link: Link) -> bool:
            """Some shapes depend on the input."""
            return trial.a.tensor(link.a).size == trial.b.tensor(link.b).size

        def theirs(value: Value) -> Array | None:
            if not ((link := by_id.get(value.id)) and fits(link)):
                return None
            source, type = ends(link)[1], reference.type(value)
            if (other.type(source).dtype, other.type(source).quant) == (type.dtype, type.quant):
                return arranged(link, other.tensor(source))
            return quantize(type, arranged(link, other.real(source)))

        def measured(link: Link, stored: Array | None) -> _Errors:
            value, source = ends(link)
            own = reference.real(value)
            if not fits(link):
                total = Distance(count=own.size, differing=own.size)
                return _Errors(total, None, None, trial.input, 0)
            actual, holds = arranged(link, other.real(source)), real_range(other.type(source))
            total = Distance.between(own, actual, holds)
            if value.id not in reference.graph.producers:
                return _Errors(total, total, Distance(), trial.input, total.snr)
            if stored is None or stored.shape != own.shape:
                return _Errors(total, None, None, trial.input, total.snr)
            forced = reference.real(value, stored)
            inherited = Distance.between(own, forced)
            added = Distance.between(forced, actual, holds) if inherited.differing else total
            return _Errors(total, added, inherited, trial.input, added.snr)

        results = reference.forced(theirs, self.stop)
        found = {v.id: measured(by_id[v.id], array) for v, array in results if v.id in by_id}
        return [found.get(id) or measured(link, None) for id, link in by_id.items()]

    def judged(self, links: Sequence[Link], errors: Sequence[_Errors]) -> list[Pair]:
        measured = zip(self._regions(links), errors, strict=True)
        pairs = {pair.a.id: pair for pair in itertools.starmap(self._pair, measured)}
        for reader in list(pairs.values()):
            if (stale := self._stale_bias(reader)) and (read := pairs[reader.region.reads[0].id]):
                verdict = read.verdict if read.is_fault else Verdict(Outcome.DIFFERENT, stale)
                pairs[read.a.id] = replace(read, verdict=verdict, rescaled=True)
        return list(pairs.values())

    def _stale_bias(self, pair: Pair) -> str:
        """A layer whose weights are right, but whose bias was made for another input scale."""
        regions = pair.region, pair.other_region
        if pair.other_weights or pair.region.ops != pair.other_region.ops:
            return ""
        if not all(len(region.nodes) == len(region.reads) == 1 for region in regions):
            return ""
        old, new = (input_scale_drift(region.nodes[0]) for region in regions)
        if abs(old - new) < 0.01:
            return ""
        side, drift = (self.a, old) if abs(old - 1) > abs(new - 1) else (self.b, new)
        return f"its scale in {side.name} is {drift:.4g} times what the next layer's bias expects"

    def _regions(self, links: Sequence[Link]) -> Iterator[tuple[Link, Region, Region, bool]]:
        """With whether both read the same pairs, in the same layout."""
        ours, theirs = {k.a.id: k for k in links}, {k.b.id: k for k in links}
        for link in links:
            old, new = self.a.region(link.a, ours), self.b.region(link.b, theirs)
            read = [ours[value.id] for value in old.reads]
            same = [k.b.id for k in read] == [value.id for value in new.reads]
            yield link, old, new, same and not any(k.layout.axes for k in (link, *read))

    def _pair(self, regions: tuple[Link, Region, Region, bool], errors: _Errors) -> Pair:
        a, b, (link, ours, theirs, aligned) = self.a, self.b, regions
        old, new = Precision.of(a, link.a, ours), Precision.of(b, link.b, theirs)
        found: list[GraphDifference] = []
        if b.recorded:
            new = replace(old, formats=old.formats | new.formats)
        else:
            found = changes(a, b, link, ours, theirs)
        if errors.added is None:
            verdict = Verdict(Outcome.UNCHECKED, "its ops do not run on the other side's tensors")
        elif self.swapped:
            verdict = judge_added(errors.added, new, old, a.name)
        else:
            verdict = judge_added(errors.added, old, new, b.name)
        # A fault in the file is one even if this input does not bring it out.
        weights = [c.fault for c in found if c.fault and aligned and len(ours.nodes) == 1]
        rescaled = self._rescaled(old.result, new.result) if ours.ops == theirs.ops else ""
        if weights or rescaled:
            verdict = Verdict(Outcome.DIFFERENT, rescaled or weights[0])
        return Pair(
            link.a,
            link.b,
            link.by,
            link.layout,
            ours,
            theirs,
            max(lsb_of(old.result), lsb_of(new.result)),
            errors.total,
            errors.added,
            errors.inherited,
            errors.worst_input,
            verdict,
            tuple(found),
            rescaled=bool(rescaled),
            other_weights=bool(weights),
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


def _bits(side: Execution, value: Value) -> int:
    """The narrowest type among a tensor and its op's operands: an idea of how precise it is."""
    node = side.graph.producers.get(value.id)
    types = (side.type(side.origin(v)) for v in (value, *(node.operands if node else ())))
    return min((t.dtype.bits for t in types if t.is_quantized or t.dtype.kind == "f"), default=32)
