from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import click

from onetui import wording
from onetui.cli import options
from onetui.cli.output import (
    progress,
    say,
    say_json,
    say_wrapped,
    terminal_width,
    value_json,
    verdict_colour,
    verdict_json,
)
from onetui.compare import phrases
from onetui.compare.baseline import Baseline
from onetui.compare.result import Comparison, Pair
from onetui.compare.summary import summarize
from onetui.compare.table import GAP, PairTable
from onetui.ir import Error
from onetui.runtime.checking.distance import Distance
from onetui.runtime.checking.verdict import Outcome
from onetui.session.comparer import comparison_of
from onetui.session.loaded import LoadedModel
from onetui.session.preparing import Prepared, prepare
from onetui.settings import Settings

_LISTED = 8  # lines of a list, without --all
_USUAL_WIDTH = 80  # for which the closing sentence is made, since it gets pasted elsewhere


@click.command("compare")
@options.with_settings(comparing=True)
@click.option("--all", "everything", is_flag=True, help="List every change and unpaired tensor.")
@options.as_json
def command(settings: Settings, everything: bool, as_json: bool) -> int:
    """Find the first layer where two models, or a model and a runtime, diverge.

    Both get the same input. If --input is a data set, the statistics cover all its samples.
    Without OTHER or --against, the model is compared with its own result after --passes.
    """
    with progress() as update:
        loaded = _with_baseline(prepare(settings, update))
        found = comparison_of(loaded, None, update)
    if as_json:
        say_json(_document(found))
    else:
        _describe(found, loaded, everything)
    if found.has_gap:
        raise Error(f"{found.verdict.detail} {loaded.advice}".rstrip())
    return int(found.verdict.outcome is Outcome.DIFFERENT)


def _with_baseline(prepared: Prepared) -> LoadedModel:
    settings = prepared.loaded.settings
    if settings.compares:
        return prepared.result
    if not settings.runs_passes:
        raise Error("there is nothing to compare with: give a second model, --against or --passes")
    baseline = Baseline("the optimized model", prepared.history.module)
    return replace(prepared.loaded, baseline=baseline).with_data(settings.data)


def _describe(found: Comparison, loaded: LoadedModel, everything: bool) -> None:
    a = f"{loaded.settings.model.name} in {found.a.name}" if found.b.recorded else found.a.name
    say_wrapped(f"A: {a}   B: {found.b.name}   {phrases.tally(found)}", bold=True)
    count = len(found.inputs)
    say_wrapped(loaded.inputs_description if count == 1 else f"{count} samples", "Input: ")
    _list("Ops", phrases.op_changes(found), everything)
    _list("Changes", phrases.changes(found), everything)
    _list("Unpaired", phrases.unpaired(found), everything)
    if found.pairs:
        say()
        _table(found)
    if not found.has_gap:
        closing, notes = summarize(found, min(terminal_width(), _USUAL_WIDTH))
        if notes:
            say()
        for note in notes:
            say_wrapped(note)
        say()
        say_wrapped(closing, bold=True, fg=verdict_colour(found.verdict))


def _list(heading: str, lines: Sequence[str], everything: bool) -> None:
    if lines:
        say()
        say(heading, bold=True)
    for line in lines if everything else lines[:_LISTED]:
        say(f"  {line if everything else wording.shortened(line, terminal_width() - 2)}")
    if len(lines) > _LISTED and not everything:
        say(f"  and {len(lines) - _LISTED} more; --all lists them")


def _table(found: Comparison) -> None:
    table = PairTable(found, terminal_width() - len(f"{GAP}DIFFERENT"))
    say(f"{table.heading}{GAP}verdict", bold=True)
    for pair in found.pairs:
        say(GAP.join((*table.cells(pair), phrases.outcome(pair))))


def _distance_json(distance: Distance | None) -> dict[str, Any] | None:
    if distance is None:
        return None
    return {
        "max_error": distance.largest,
        "cosine": distance.cosine,
        "snr_db": distance.sqnr,
        "elements": distance.count,
        "differing": distance.differing,
        "not_finite": distance.not_finite,
    }


def _pair_json(pair: Pair) -> dict[str, Any]:
    return {
        "a": value_json(pair.a) | {"ops": [node.op for node in pair.region.nodes]},
        "b": value_json(pair.b) | {"ops": [node.op for node in pair.other_region.nodes]},
        "paired_by": pair.paired_by,
        "transpose": pair.layout.axes or None,
        "error": _distance_json(pair.total),
        "steps": pair.error_lsb,
        "inherited": _distance_json(pair.inherited),
        "added": _distance_json(pair.added),
        "worst_input": pair.worst_input,
        "verdict": verdict_json(pair.verdict),
        "changes": [
            {"kind": c.kind, "text": c.text, "constant": c.constant and c.constant.name}
            for c in pair.changes
        ],
    }


def _document(found: Comparison) -> dict[str, Any]:
    first = found.first
    return {
        "a": found.a.name,
        "b": found.b.name,
        "inputs": found.inputs,
        "verdict": verdict_json(found.verdict),
        "first_divergence": first
        and value_json(first.a if isinstance(first, Pair) else first.value),
        "amplifier": found.amplification and value_json(found.amplification.amplifier.a),
        "explained_by": found.explained_by,
        "unexercised": [value_json(pair.a) for pair in found.unexercised],
        "clipping": [value_json(pair.a) for pair in found.clipping],
        "changed_decisions": found.changed_decisions,
        "noisiest": [value_json(pair.a) for pair in found.noisiest],
        "pairs": list(map(_pair_json, found.pairs)),
        "unpaired": [value_json(u.value) | {"side": u.side, "why": u.why} for u in found.unpaired],
        "ops": {op: {"a": old, "b": new} for op, (old, new) in found.op_counts.items()},
    }
