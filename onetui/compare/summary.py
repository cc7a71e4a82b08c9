"""What a comparison found, in words: a closing sentence of two lines, and notes."""

from __future__ import annotations

import textwrap
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

from onetui import wording
from onetui.ir import Value
from onetui.ir.names import ShortNames
from onetui.runtime.checking.verdict import Outcome, Reason
from onetui.runtime.fallback import uses_reference

if TYPE_CHECKING:  # a comparison's verdict holds its summary
    from onetui.compare.result import Amplification, Comparison, Pair

_LINES = 2
_LONGEST_NAME = 48
_IN_BRIEF = {
    Reason.CLIPPED: "its scale is too small",
    Reason.TOO_COARSE: "its scale is too large",
    Reason.QUANTIZATION_PARAMETERS: "its scale or zero point changed",
    Reason.WEIGHTS: "its weights changed",
    Reason.SCALED: "its values are scaled",
    Reason.NOT_FINITE: "it is finite on one side only",
}


class Summary(NamedTuple):
    closing: str
    notes: list[str]

    def __str__(self) -> str:
        return " ".join((self.closing, *self.notes))


def summarize(found: Comparison, width: int | None = None) -> Summary:
    """With a `width`, what would make the closing sentence exceed two lines becomes a note."""
    decision, caveats = _decision(found), list(_caveats(found))
    findings = list(_findings(found))
    choices = [Summary(f"{decision} {each.closing}".lstrip(), each.notes) for each in findings]
    if decision:
        choices.append(Summary(findings[-1].closing, [decision, *findings[-1].notes]))
    fitting = (c for c in choices if not width or len(textwrap.wrap(c.closing, width)) <= _LINES)
    closing, notes = next(fitting, choices[-1])
    return Summary(closing, [*notes, *caveats])


def gap(found: Comparison) -> str:
    """Returns why the whole model could not be verified, or an empty string."""
    if left := next((u for u in found.unpaired if u.outcome is Outcome.UNCHECKED), None):
        return f"Nothing diverges before {_name(found.names_of(left), left.value)}, but {left.why}."
    if pair := next(iter(found.with_reason(Reason.CANNOT_RUN)), None):
        return f"{_name(found.a.names, pair.a)} could not be checked: {pair.verdict.detail}."
    if not any(pair.region.nodes for pair in found.pairs) and found.a.graph.nodes:
        return "No computed tensor could be paired."
    return ""


def _name(names: ShortNames, value: Value) -> str:
    return wording.cut_name(names.label(value), _LONGEST_NAME)


def _place(found: Comparison, pair: Pair) -> str:
    where = f"{pair.a}, {pair.ops}" if pair.a.name else pair.ops
    return f"{_name(found.a.names, pair.a)} ({where})"


def _decision(found: Comparison) -> str:
    changed = found.changed_decisions
    if changed is not None and len(found.inputs) > 1:
        return f"The top class changes on {len(changed)} of {len(found.inputs)} samples."
    return "The top class changes." if changed else ""


def _findings(found: Comparison) -> Iterator[Summary]:
    """Yields ways to say the main finding, each with a shorter closing sentence than the last."""
    amplified, first = found.amplification, found.first
    if amplified and amplified.is_fault:
        yield from _amplification(found, amplified)
    elif pair := next((pair for pair in found.faults if pair is first), None):
        yield from _divergence(found, pair)
    elif left := next((left for left in found.unpaired if left is first), None):
        claim = f"The first tensor to diverge is {_name(found.names_of(left), left.value)}"
        yield Summary(f"{claim}: {left.why}.", [])
        yield Summary(f"{claim}.", [f"At {left.value}, {left.why}."])
    elif unchecked := gap(found):
        yield Summary(unchecked, [])
    elif found.explained_by:
        flags = f"--arithmetic {' or '.join(found.explained_by)}"
        text = f"Nothing diverges: every difference is rounding, and disappears with {flags}."
        yield Summary(text, [])
    elif amplified:
        yield from _amplification(found, amplified)
    elif found.with_reason(Reason.RANDOM_OP):
        yield Summary("No layer that can be checked adds more than rounding.", [])
    elif found.with_reason(Reason.RUNTIME_SATURATES):
        yield Summary("No layer of onetui's is at fault.", [])
    elif not any(pair.total.differing for pair in found.pairs):
        yield Summary("Every paired tensor is identical.", [])
    else:
        yield _rounding(found)


def _divergence(found: Comparison, pair: Pair) -> Iterator[Summary]:
    notes = []
    if attributes := [change.text for change in pair.changes if change.kind == "attribute"]:
        notes.append(f"The attributes of {pair.a} changed: {', '.join(attributes)}.")
    if pair.b.name and pair.b.name != pair.a.name:
        notes.append(f"In {found.b.name}, {pair.a} is {_name(found.b.names, pair.b)}.")
    if found.is_input_random and pair.has_bad_range:
        notes.append("The input is random, unlike calibration data: confirm this with --input.")
    claim, why = "The first tensor to diverge is", pair.verdict.detail
    yield Summary(f"{claim} {_place(found, pair)}: {why}.", notes)
    notes = [f"At {pair.a}, {why}.", *notes]
    if brief := _IN_BRIEF.get(pair.verdict.reason):
        yield Summary(f"{claim} {_place(found, pair)}: {brief}.", notes)
    yield Summary(f"{claim} {_place(found, pair)}.", notes)
    yield Summary(f"{claim} {_name(found.a.names, pair.a)}.", notes)


def _amplification(found: Comparison, amplified: Amplification) -> Iterator[Summary]:
    output = _name(found.a.names, amplified.output)
    differs = f"The output {output} differs: {amplified.verdict.detail}."
    claim = f"No layer adds more than rounding, but {_place(found, amplified.amplifier)}"
    if amplified.is_fault:
        how = " beyond what the model's own last bits explain"
    elif amplified.is_quantized:
        how = ", as quantization turns small differences into whole LSBs"
    elif any(pair.summed_terms for pair in found.pairs):
        how = ", after a long sum has lost precision"
    else:
        how = "; the model moves as far when only its own last bits change"
    yield Summary(f"{differs} {claim} amplifies it{how}.", [])
    yield Summary(f"{claim} amplifies it{how}.", [differs])
    why = f"{amplified.amplifier.a} amplifies rounding{how}."
    yield Summary(f"{claim} amplifies it.", [differs, why])


def _rounding(found: Comparison) -> Summary:
    text = "Nothing diverges: every difference is rounding"
    if found.clipping:
        text = "No layer is at fault: every difference is rounding or clipping"
    elif found.changed_decisions:
        text = "No layer is at fault: every difference is rounding"
    if outputs := [pair.total.sqnr for pair in found.outputs if pair.total.differing]:
        text += f", which leaves the outputs at {min(outputs):.1f} dB SQNR"
    noisy = ((pair.a, pair.added.sqnr) for pair in found.noisiest if pair.added)
    named = [f"{_name(found.a.names, value)} ({value}, {snr:.1f} dB)" for value, snr in noisy]
    notes = [f"The most noise is added by {', '.join(named)}."] if named else []
    return Summary(f"{text}.", notes)


def _caveats(found: Comparison) -> Iterator[str]:
    def named(pairs: Sequence[Pair]) -> str:
        more = f" and {len(pairs) - 1} more" if len(pairs) > 1 else ""
        return _place(found, pairs[0]) + more

    if random := found.with_reason(Reason.RANDOM_OP):
        yield f"Random results are unchecked: {named(random)}."
    if clipping := found.clipping:
        yield f"Clipping at {named(clipping)}: {clipping[0].verdict.detail}."
    if narrowed := [pair for pair in found.pairs if pair.clips_ignored]:
        yield f"At {named(narrowed)}, clipped values that the next op ignores are no added error."
    if long := [pair for pair in found.pairs if pair.summed_terms]:
        terms, error = long[0].summed_terms, long[0].verdict.detail
        yield f"At {named(long)}, a float32 sum of {terms:,} terms loses precision: {error}."
    if saturated := found.with_reason(Reason.RUNTIME_SATURATES):
        yield f"At {named(saturated)}, {saturated[0].verdict.detail}."
    if found.arithmetics_ruled_out and found.first:
        yield f"No other arithmetic ({', '.join(found.arithmetics_ruled_out)}) explains it."
    if found.unexercised:
        change = ", ".join(found.unexercised[0].op_changes)
        yield (
            f"This input does not exercise a change that matters on others, "
            f"at {named(found.unexercised)}: {change}."
        )
    for letter, side in (("A", found.a), ("B", found.b)):
        nodes = [] if side.recorded else list(filter(uses_reference, side.graph.nodes))
        if nodes:
            more = f" and {len(nodes) - 1} more" if len(nodes) > 1 else ""
            yield f"{letter} depends on ONNX's reference evaluator, which ran {nodes[0]}{more}."
