"""Compares two sides: pairs their tensors, measures and judges each pair, and explains outputs."""

from __future__ import annotations

import threading
from collections.abc import Iterable, Sequence

from onetui.compare.amplifying import amplification
from onetui.compare.faults import judged
from onetui.compare.measuring import Errors, errors_of
from onetui.compare.pairing import Link, pair
from onetui.compare.result import Amplification, Comparison, Pair, unpaired
from onetui.compare.sides import ExecutionPair, Sides
from onetui.runtime.checking.judging import NOISE_FLOOR, judge, measure
from onetui.runtime.checking.tolerance import Tolerance
from onetui.runtime.checking.verdict import Reason


def compare(
    runs: Iterable[ExecutionPair], stop: threading.Event | None = None, layers_only: bool = False
) -> Comparison:
    """Compares two sides. Tensors are paired on the first run; the statistics cover all runs.

    With `layers_only`, outputs that differ although no layer does are left to the caller.
    """
    rest = iter(runs)
    first = next(rest)
    links = pair(first.a, first.b)
    sides = Sides(first, links)
    first = sides.unequalized(first, links)
    errors = errors_of(sides, first, links, stop)
    pairs = judged(sides, links, errors)
    if doubtful := _doubtful(first, pairs):
        kept = [link for link in links if link.a.id not in doubtful]
        without = judged(sides, kept, errors_of(sides, first, kept, stop))
        faulty = {v.id for p in without if p.is_fault for n in p.region.nodes for v in n.outputs}
        if mistaken := doubtful - faulty:
            links = [link for link in links if link.a.id not in mistaken]
            errors = errors_of(sides, first, links, stop)
            pairs = judged(sides, links, errors)
    inputs = [first.input]
    amplified = None if layers_only else _amplification(sides, first, links, errors, pairs, stop)
    for run in (sides.unequalized(each, links) for each in rest):
        inputs.append(run.input)
        own = errors_of(sides, run, links, stop)
        if not (layers_only or (amplified and amplified.is_fault)):
            amplified = _amplification(sides, run, links, own, pairs, stop) or amplified
        errors = [x + y for x, y in zip(errors, own, strict=True)]
    if len(inputs) > 1:
        pairs = judged(sides, links, errors)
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
    contradicted = {v.id for p in pairs if p.is_fault or p.undoes_error for v in p.region.reads}
    sure = {value.id for value in (*run.a.graph.inputs, *run.a.graph.outputs)}
    sure.update(run.b.graph.values if run.b.recorded else ())
    return {
        p.a.id
        for p in pairs
        if p.is_fault and p.a.id not in sure and not p.rescaled
        if p.a.id in contradicted
        or not (p.paired_by == "name" or p.other_weights or p.has_bad_range)
    }


def _amplification(
    sides: Sides,
    run: ExecutionPair,
    links: Sequence[Link],
    errors: Sequence[Errors],
    first_pairs: Sequence[Pair],
    stop: threading.Event | None,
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
    return amplification(run.a, judged(sides, links, errors), differing, stop)
