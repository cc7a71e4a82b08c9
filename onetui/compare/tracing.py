"""Traces outputs that differ to the layer that diverges or amplifies."""

from __future__ import annotations

import threading
from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np

from onetui.compare.amplifying import amplification, beyond_sensitivity
from onetui.compare.comparing import compare
from onetui.compare.execution import Execution
from onetui.compare.result import Comparison, Pair
from onetui.compare.sides import ExecutionPair
from onetui.ir import DType, Graph, Value
from onetui.runtime.checking.tolerance import is_random, rounding_share
from onetui.runtime.checking.verdict import IDENTICAL, Reason, Verdict, worst

_CLOSE_DB = 40.0


def traced_verdict(
    reference: Execution,
    verdicts: Mapping[Value, Verdict],
    other: Callable[[], Execution],
    stop: threading.Event | None,
    is_generated: bool,
) -> Verdict:
    """`verdicts` are those on each output alone. `check_outputs` describes the other arguments."""
    verdict = worst(verdicts.values())
    random = _behind_random_ops(reference.graph)
    differing = {v: each for v, each in verdicts.items() if each.differs and v.id not in random}
    if any(each.reason is Reason.SHAPE for each in differing.values()):
        return verdict
    if is_generated and differing and _is_ill_conditioned(reference, differing, stop):
        detail = f"{verdict.detail}, as far as the model moves when its own last bits change"
        return Verdict(Reason.ACCUMULATED, detail, verdict.distance)
    b = other()
    a = reference.with_draws_of(b) if b.recorded else reference
    found = compare([ExecutionPair("the input", a, b)], stop, layers_only=True)
    if is_generated and b.recorded and _is_undefined(found):
        return IDENTICAL
    if differing and not found.first:
        if found.has_gap:
            return worst(differing.values())
        explained = amplification(a, found.pairs, differing, stop, is_another_run=b.recorded)
        if explained is None:
            return worst(differing.values())
        if explained.is_fault and not any(pair.total.differing for pair in found.outputs):
            cause = "its layers agree one by one, so the cause is in how they are put together"
            return replace(explained.verdict, detail=f"{explained.verdict.detail}; {cause}")
        found = found.with_amplification(explained)
    reason = Reason.ACCUMULATED if found.verdict.reason is Reason.EQUAL else found.verdict.reason
    return Verdict(reason, found.verdict.detail, verdict.distance if differing else None)


def _is_ill_conditioned(
    reference: Execution, outputs: Mapping[Value, Verdict], stop: threading.Event | None
) -> bool:
    """Whether the outputs are close, and within the model's own sensitivity.

    On zeros, a normalization divides rounding errors by nearly nothing. That is no fault, and not
    worth the time and memory that tracing it takes.
    """
    errors = {value: each.distance for value, each in outputs.items() if each.distance}
    if any(distance.sqnr < _CLOSE_DB for distance in errors.values()):
        return False
    return not beyond_sensitivity(reference, errors, rounding_share(DType.F32), stop)


def _behind_random_ops(graph: Graph) -> set[int]:
    """Returns the ids of the values that depend on random numbers."""
    found: set[int] = set()
    for node in graph.nodes:
        if is_random(node) or any(value.id in found for value in node.operands):
            found.update(value.id for value in node.outputs)
    return found


def _is_undefined(found: Comparison) -> bool:
    """Whether the first op to diverge reads values that each runtime may treat in its own way.

    Those are NaNs, and floats that the op's integer result cannot hold.
    """
    if not isinstance(pair := found.first, Pair):
        return False
    is_integer = pair.a.dtype.kind in "iu" and not found.a.type(pair.a).is_quantized
    low, high = pair.a.dtype.limits if is_integer else (-np.inf, np.inf)
    reads = (found.a.real(value) for value in pair.region.reads if value.dtype.kind == "f")
    return not all(((array >= low) & (array <= high)).all() for array in reads)
