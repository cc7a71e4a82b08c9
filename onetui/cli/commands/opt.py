from __future__ import annotations

import threading
from collections import Counter
from pathlib import Path
from typing import Any

import click

from onetui import wording
from onetui.cli import options
from onetui.cli.loading import opened
from onetui.cli.output import (
    progress,
    say,
    say_diff,
    say_json,
    say_table,
    say_verdict,
    verdict_json,
)
from onetui.ir.text import brief
from onetui.model import History
from onetui.passes.engine.history import Step
from onetui.passes.engine.remarks import Remark, RuleTester
from onetui.passes.targets.legalizing import fitted_to
from onetui.runtime.checking.verdict import Outcome, Verdict
from onetui.runtime.tracing.trace import ModuleTrace
from onetui.session.pipeline import Pipeline
from onetui.settings import Settings
from onetui.tui.explorer.inspection import compared_outputs


@click.command("opt")
@options.with_settings("O1")
@click.option(
    "-o", "--output", type=options.FILE, help="Save the result; the suffix picks the format."
)
@click.option("--diff", is_flag=True, help="Print each rewrite with its verdict.")
@click.option("--remarks", is_flag=True, help="Say why rules did not act on the ops that are left.")
@click.option("--verify/--no-verify", default=True, help="Check each rewrite by running it.")
@click.option("--force", is_flag=True, help="Save even if a rule broke its promise.")
@options.as_json
def command(
    settings: Settings,
    output: Path | None,
    diff: bool,
    remarks: bool,
    verify: bool,
    force: bool,
    as_json: bool,
) -> int:
    """Run passes until none fires, and check every rewrite.

    Exits with 1, and saves nothing, if a rule that promised to keep values did not.
    """
    loaded = opened(settings)
    with progress("Running passes"):
        history = Pipeline(settings).finished(loaded.model.module, loaded.arrays)
        history = fitted_to(history, output) if output else history
    verdicts = [Verdict(Outcome.UNCHECKED, "--no-verify")] * len(history.steps)
    overall = Verdict(Outcome.UNCHECKED, "--no-verify")
    if verify:
        with progress("Checking rewrites"):
            verdicts = [step.verdict for step in history.steps]
            old = ModuleTrace(history.loaded, loaded.arrays, history.cache)
            new = ModuleTrace(history.module, history.fed(loaded.arrays), history.cache)
            overall = compared_outputs(old, new, threading.Event())
    checked = list(zip(history.steps, verdicts, strict=True))
    broken = [
        (step, verdict)
        for step, verdict in checked
        if verdict.outcome is Outcome.DIFFERENT and step.rule.numerics.keeps_values
    ]
    saved = output if force or not broken else None
    if saved:
        with progress("Saving"):
            history.model.save(saved)
    misses = list(RuleTester(history.module).near_misses(history.passes)) if remarks else []
    if as_json:
        listed = [_remark_json(remark) for of_op in misses for remark in of_op]
        extras = {"remarks": listed, "saved": saved and str(saved)}
        say_json(_history_json(history, checked, overall) | extras)
        return int(bool(broken))
    for number, (step, verdict) in enumerate(checked, 1):
        if diff or (step, verdict) in broken:
            _say_step(number, step, verdict)
    for of_op in misses:
        say(brief.line(of_op[0].root), bold=True)
        for remark in of_op:
            say(f"  {remark.pass_.name} › {remark.rule}: {'; '.join(remark.reasons)}")
    _say_stages(history, verdicts)
    for failure in history.failures:
        say(str(failure), fg="red")
    say_verdict("outputs ", overall)
    if broken:
        names = ", ".join(dict.fromkeys(step.rule.name for step, _ in broken))
        say(
            f"{names} changed values{'; nothing was saved (see --force)' * (saved != output)}",
            fg="red",
        )
    if saved:
        say(f"saved {saved}")
    return int(bool(broken))


def _say_step(number: int, step: Step, verdict: Verdict) -> None:
    lossy = "" if step.rule.numerics.keeps_values else " (lossy)"
    say(f"{number}. {step.pass_name} › {step.rule}{lossy}", bold=True)
    say(f"  {step.rule.explanation}", dim=True)
    say_diff(step.diff, "  ")
    say_verdict("  ", verdict)
    say()


def _say_stages(history: History, verdicts: list[Verdict]) -> None:
    rows = [
        ("pass", "rewrites", "ops", "verdicts"),
        ("loaded", "", str(history.loaded.op_count), ""),
    ]
    for stage in history.stages:
        counts = Counter(verdict.outcome for verdict in verdicts[stage.start : stage.end])
        name = stage.pass_.label
        tally = ", ".join(f"{count} {outcome}" for outcome, count in counts.items())
        rows.append((name, str(stage.end - stage.start), str(stage.ops), tally))
    say_table(rows, right=(1, 2))
    before, after = history.loaded.op_count, history.module.op_count
    say(f"{before} → {after} ops in {wording.counted(len(history.steps), 'rewrite')}")


def _remark_json(remark: Remark) -> dict[str, Any]:
    names = {"op": str(remark.root), "pass": remark.pass_.name, "rule": remark.rule.name}
    return names | {"reasons": remark.reasons}


def _history_json(
    history: History, checked: list[tuple[Step, Verdict]], overall: Verdict
) -> dict[str, Any]:
    return {
        "ops_before": history.loaded.op_count,
        "ops_after": history.module.op_count,
        "outputs": verdict_json(overall),
        "steps": [
            {
                "pass": step.pass_name,
                "rule": step.rule.name,
                "numerics": str(step.rule.numerics),
                "diff": step.diff.splitlines(),
                "verdict": verdict_json(verdict),
            }
            for step, verdict in checked
        ],
        "failures": list(map(str, history.failures)),
    }
