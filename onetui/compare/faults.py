"""Judges each pair by the error that its ops add, and by its weights and scales."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

from onetui.compare.changes import changes
from onetui.compare.equalization import is_equalized
from onetui.compare.execution import Region
from onetui.compare.long_sums import is_within, most_terms, possible_loss
from onetui.compare.measuring import Errors
from onetui.compare.pairing import Link
from onetui.compare.result import Pair
from onetui.compare.sides import Sides
from onetui.ir import Node, TensorType
from onetui.ir.quantization import lsb_of
from onetui.runtime.checking.distance import Distance
from onetui.runtime.checking.judging import judge, with_clipping
from onetui.runtime.checking.tolerance import Tolerance
from onetui.runtime.checking.verdict import RANDOM, Reason, Verdict

_SATURATES = "ONNX Runtime itself saturates on this CPU; given the same weights as uint8, it agrees"
_DEAD_CHANNELS = "its error is in equalized channels that hardly reach the next layer"
_COMPENSATES = "what it adds cancels some of the error that it inherits"


def judged(sides: Sides, links: Sequence[Link], errors: Sequence[Errors]) -> list[Pair]:
    measured = zip(sides.regions(links), errors, strict=True)
    pairs = {pair.a.id: pair for pair in (_pair(sides, *each) for each in measured)}
    for consumer in list(pairs.values()):
        if stale := _stale_bias(sides, consumer):
            read = pairs[consumer.region.reads[0].id]
            verdict = read.verdict
            if not read.is_fault:
                verdict = Verdict(Reason.QUANTIZATION_PARAMETERS, stale, read.added)
            pairs[read.a.id] = replace(read, verdict=verdict, rescaled=True)
    return _without_dead_channels(list(pairs.values()))


def _without_dead_channels(pairs: list[Pair]) -> list[Pair]:
    """Excuses an equalized tensor whose error every layer that reads it undoes.

    A channel that an input leaves dead has no factor to estimate, so its noise stays magnified.
    """
    undone: dict[int, bool] = {}
    for pair in pairs:
        undoes = pair.undoes_error and not pair.is_fault
        for value in pair.region.reads:
            undone[value.id] = undone.get(value.id, True) and undoes
    return [
        replace(pair, verdict=Verdict(Reason.QUANTIZATION_NOISE, _DEAD_CHANNELS, pair.added))
        if pair.verdict.reason is Reason.VALUES
        and is_equalized(pair.a) != is_equalized(pair.b)
        and undone.get(pair.a.id)
        else pair
        for pair in pairs
    ]


def _stale_bias(sides: Sides, pair: Pair) -> str:
    """Describes a layer whose bias was quantized for another input scale, if this is one."""
    regions = pair.region, pair.other_region
    if pair.other_weights or pair.region.ops != pair.other_region.ops:
        return ""
    if not all(len(region.nodes) == len(region.reads) == 1 for region in regions):
        return ""
    old, new = (_input_scale_drift(region.nodes[0]) for region in regions)
    if abs(old - new) < 0.01:
        return ""
    side, drift = (sides.a, old) if abs(old - 1) > abs(new - 1) else (sides.b, new)
    return f"its scale in {side.name} is {drift:.4g} times what the next layer's bias expects"


def _pair(sides: Sides, regions: tuple[Link, Region, Region, bool], errors: Errors) -> Pair:
    a, b = sides.a, sides.b
    link, ours, theirs, aligned = regions
    tolerance = sides.tolerance(link, ours, theirs)
    found = [] if b.recorded else changes(a, b, link, ours, theirs)
    if errors.added is None:
        verdict = Verdict(Reason.CANNOT_RUN, "its ops do not run on the other side's tensors")
    else:
        whose = a.name if sides.swapped else b.name
        verdict = with_clipping(judge(errors.added, tolerance, whose), tolerance, whose)
    is_compensating = tolerance.allows_noise and _lessens_error(errors)
    if is_compensating and verdict.reason is Reason.VALUES:
        verdict = Verdict(Reason.QUANTIZATION_NOISE, _COMPENSATES, errors.added)
    terms = 0
    if verdict.reason in (Reason.VALUES, Reason.SCALED):
        terms = _explaining_terms(sides, ours, theirs, errors.added, tolerance)
    if terms:
        verdict = replace(verdict, reason=Reason.FLOAT_ROUNDING)
    if errors.saturated and not verdict.differs:
        verdict = Verdict(Reason.RUNTIME_SATURATES, _SATURATES, errors.added)
    if (ours.is_random or theirs.is_random) and (b.recorded or errors.total.differing):
        verdict = RANDOM
    # A fault in the file counts even if this input does not trigger it.
    added_db = errors.added.sqnr if errors.added else -math.inf
    is_explained = is_compensating or verdict.reason is Reason.CLIPPED
    faults = [
        change.fault
        for change in found
        if change.fault
        and not change.fitted_db <= added_db < math.inf
        and not (is_explained and change.fitted_db < math.inf)
    ]
    weights = faults if aligned and len(ours.nodes) == 1 else []
    if ours.ops == theirs.ops and (rescaled := _rescaled(sides, a.type(link.a), b.type(link.b))):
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
        summed_terms=terms,
        clips_ignored=errors.ignored,
    )


def _explaining_terms(
    sides: Sides, ours: Region, theirs: Region, added: Distance | None, tolerance: Tolerance
) -> int:
    """Returns the length of a sum whose rounding explains the added error, or else 0."""
    if added is None or tolerance.allows_noise or not tolerance.float_share:
        return 0
    terms = max(most_terms(sides.a, ours), most_terms(sides.b, theirs))
    loss = possible_loss(terms)
    return terms if loss > tolerance.float_share and is_within(added, loss) else 0


def _lessens_error(errors: Errors) -> bool:
    """Whether the layer makes up for error in its inputs, as one with fitted weights can."""
    return errors.inherited is not None and errors.total.sqnr > errors.inherited.sqnr


def _rescaled(sides: Sides, x: TensorType, y: TensorType) -> str:
    if not (sides.one_calibration and x.dtype is y.dtype and x.is_quantized and y.is_quantized):
        return ""
    old, new = lsb_of(x), lsb_of(y)
    if not abs(old - new) <= 1e-4 * old:
        return f"its scale is {old:.5g} in {sides.a.name} but {new:.5g} in {sides.b.name}"
    zeros = [int(type.quant.zero_points.sum()) for type in (x, y) if type.quant]
    if zeros[0] != zeros[1]:
        return f"its zero point is {zeros[0]} in {sides.a.name} but {zeros[1]} in {sides.b.name}"
    return ""


def _input_scale_drift(node: Node) -> float:
    """Returns input scale × weight scale / bias scale, which is 1 for a correct layer."""
    slots = node.traits.weights
    if slots is None or slots.bias is None:
        return 1.0
    operands = map(node.optional, (slots.input, slots.weights, slots.bias))
    input, weights, bias = (lsb_of(value.type) if value else 0.0 for value in operands)
    return input * weights / bias if input and weights and bias else 1.0
