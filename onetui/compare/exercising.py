"""Finds changed ops that agree on the given input, but would not on others."""

from __future__ import annotations

import contextlib
import functools
import threading
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from onetui.compare.result import Comparison, Pair
from onetui.ir import Array, Error, Value
from onetui.ir.quantization import quantize
from onetui.runtime.checking.judging import judge, measure
from onetui.runtime.checking.tolerance import Tolerance
from onetui.runtime.checking.verdict import Outcome
from onetui.runtime.context import check_stop
from onetui.runtime.progress import counting

# Large operands reach the limits of a clamp, and small ones show an epsilon.
_MAGNITUDES = (100.0, 1e-3)


def with_unexercised(found: Comparison, stop: threading.Event | None = None) -> Comparison:
    """Runs the changed ops on much larger and smaller operands, and notes those that differ."""
    unexercised = []
    for pair in counting(found.pairs, "trying pair"):
        check_stop(stop)
        with contextlib.suppress(Error):
            if _can_be_tried(found, pair) and any(_differs(found, pair, m) for m in _MAGNITUDES):
                unexercised.append(pair)
    return replace(found, unexercised=tuple(unexercised))


def _can_be_tried(found: Comparison, pair: Pair) -> bool:
    if not pair.op_changes or pair.verdict.outcome not in (Outcome.IDENTICAL, Outcome.ROUNDING):
        return False
    regions = pair.region, pair.other_region
    partners = {
        found.by_id[value.id].b.id for value in pair.region.reads if value.id in found.by_id
    }
    # A loop may not end on other operands.
    is_plain = all(node.is_pure and not node.graphs for r in regions for node in r.nodes)
    same_reads = partners == {value.id for value in pair.other_region.reads}
    return is_plain and same_reads and _tolerance(found, pair).quantized_alike


def _tolerance(found: Comparison, pair: Pair) -> Tolerance:
    return Tolerance(
        found.a.precision(pair.a, pair.region), found.b.precision(pair.b, pair.other_region)
    )


def _differs(found: Comparison, pair: Pair, magnitude: float) -> bool:
    a, b = found.a, found.b
    rng = np.random.default_rng(0)
    ours: dict[int, Array] = {}
    theirs: dict[int, Array] = {}
    for value in pair.region.reads:
        read, type, array = found.by_id[value.id], a.type(value), a.tensor(value)
        if type.is_quantized or value.dtype.kind == "f":
            array = quantize(type, rng.uniform(-magnitude, magnitude, array.shape))
        ours[value.id] = array
        moved = read.layout.to_b(a.real(value, array), b.tensor(read.b).shape)
        theirs[read.b.id] = quantize(b.type(read.b), moved)

    def run_a(change: Callable[[Array], Array]) -> Array:
        return a.rerun(pair.a, pair.region, functools.partial(_given, ours), change)

    expected = run_a(np.asarray)
    actual = b.rerun(pair.b, pair.other_region, functools.partial(_given, theirs), np.asarray)
    if actual.size != expected.size:
        return False
    tolerance = _tolerance(found, pair)
    distance = measure(expected, pair.layout.to_a(actual, expected.shape), tolerance, run_a)
    # These operands may lie outside the ops' domain, so only finite results count.
    return judge(replace(distance, not_finite=0), tolerance).differs


def _given(arrays: dict[int, Array], value: Value) -> Array | None:
    return arrays.get(value.id)
