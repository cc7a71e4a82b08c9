"""Explains outputs that differ although no layer adds more than rounding.

Some op has then amplified the rounding. That is a fault unless the first model is itself that
sensitive: if its outputs move about as far when only its own last bits change, no runtime could do
better.
"""

from __future__ import annotations

import math
import threading
from collections.abc import Mapping, Sequence

from onetui.compare.execution import Execution
from onetui.compare.long_sums import MOST_LOSS, is_within
from onetui.compare.result import Amplification, Pair
from onetui.ir import Array, Value
from onetui.ir.traversal import slice_of
from onetui.runtime.checking.distance import Distance
from onetui.runtime.checking.sensitivity import perturbed_outputs
from onetui.runtime.checking.verdict import Reason, Verdict
from onetui.runtime.context import Context

_MARGIN = 100  # in energy: an error may be ten times what the model's own last bits cause
_EXACT_DB = 150.0  # what an exact tensor counts as: a float32 holds no more
_QUANTIZED = (Reason.ONE_LSB, Reason.QUANTIZATION_NOISE, Reason.CLIPPING, Reason.RUNTIME_SATURATES)


def amplification(
    a: Execution,
    pairs: Sequence[Pair],
    outputs: Mapping[Value, Verdict],
    stop: threading.Event | None,
    is_another_run: bool = False,
) -> Amplification | None:
    """Returns the most serious finding about A's `outputs`, which differ.

    With `is_another_run`, they come from a run in which the runtime was free to fuse ops.
    """
    share = max((pair.float_share for pair in pairs), default=0.0)
    found: dict[Value, Amplification] = {}
    unexplained: dict[Value, Distance] = {}
    for value, verdict in outputs.items():
        ids = {v.id for node in slice_of(a.graph, [value]) for v in (*node.operands, *node.outputs)}
        before = [pair for pair in pairs if pair.a.id in ids]
        if not before or any(pair.verdict.reason is Reason.RANDOM_OP for pair in before):
            continue
        is_quantized = any(
            pair.verdict.reason in _QUANTIZED or (is_another_run and pair.lsb) for pair in before
        )
        distance = verdict.distance
        is_finite = distance is not None and not distance.not_finite
        is_fault = not is_finite
        if distance and is_finite and not is_quantized:
            if any(pair.summed_terms for pair in before):  # far more than last bits have changed
                is_fault = not is_within(distance, MOST_LOSS)
            else:
                unexplained[value] = distance
        found[value] = Amplification(
            output=value,
            verdict=verdict,
            amplifier=_amplifier(before),
            is_quantized=is_quantized,
            is_fault=is_fault,
        )
    for value in beyond_sensitivity(a, unexplained, share, stop):
        found[value] = found[value]._replace(is_fault=True)
    return max(found.values(), key=lambda each: each.is_fault, default=None)


def _amplifier(pairs: Sequence[Pair]) -> Pair:
    """Returns the pair at which the SQNR falls the most, among those that inherit an error."""
    by_id = {pair.a.id: pair for pair in pairs}

    def decibels(pair: Pair) -> float:
        return max(min(pair.total.sqnr, _EXACT_DB), -_EXACT_DB)

    def fall(pair: Pair) -> tuple[bool, float]:
        reads = [by_id[value.id] for value in pair.region.reads if value.id in by_id]
        inherits = any(read.total.differing for read in reads)
        loss = min(map(decibels, reads), default=_EXACT_DB) - decibels(pair)
        return inherits, loss

    return max(reversed(pairs), key=fall)


def beyond_sensitivity(
    a: Execution, errors: Mapping[Value, Distance], share: float, stop: threading.Event | None
) -> list[Value]:
    """Returns the outputs whose error is far more than A's own last bits cause."""

    def explains(value: Value, moved: Array) -> bool:
        if moved.shape != a.tensor(value).shape:
            return True
        own = Distance.between(a.real(value), a.real(value, moved))
        return errors[value].noise <= _MARGIN * (math.inf if own.not_finite else own.noise)

    left = list(errors)
    runs = perturbed_outputs(
        a.graph, a.tensor, share, lambda: Context(stop=stop, arithmetic=a.arithmetic)
    )
    while left and (arrays := next(runs, None)):
        moved = {value.id: array for value, array in zip(a.graph.outputs, arrays, strict=True)}
        left = [value for value in left if not explains(value, moved[value.id])]
    return left
