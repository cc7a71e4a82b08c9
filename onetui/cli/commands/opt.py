from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from onetui import wording
from onetui.cli import options
from onetui.cli.exporting import changed_values, checks_json, say_export, say_notices
from onetui.cli.output import (
    progress,
    say,
    say_json,
    say_table,
    say_verdict,
    verdict_json,
)
from onetui.cli.steps import say_step, steps_json
from onetui.compare.outputs import check_rewrites
from onetui.export.saving import export, step_verdicts
from onetui.ir.text import brief
from onetui.passes.engine.history import RewriteHistory, Step
from onetui.passes.engine.remarks import Remark, RuleTester
from onetui.passes.left_in_float import float_json, float_lines, left_in_float
from onetui.runtime.checking.verdict import Reason, Verdict, worst
from onetui.session.preparing import prepare
from onetui.settings import Settings

_SKIPPED = Verdict(Reason.SKIPPED, "--no-verify")


@click.command("opt")
@options.with_settings("O1")
@click.option(
    "-o", "--output", type=options.NEW_FILE, help="Save the result. The suffix selects the format."
)
@click.option("--diff", is_flag=True, help="Print each rewrite with its verdict.")
@click.option("--remarks", is_flag=True, help="Explain why rules did not match the remaining ops.")
@click.option("--verify/--no-verify", default=True, help="Verify each rewrite by running it.")
@options.force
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
    """Optimize a model: run passes until nothing changes, and verify every rewrite.

    Exits with 1, and saves nothing, if a rule broke its guarantee or the outputs differ.
    """
    with progress() as update:
        prepared = prepare(settings.writing(output), update)
        loaded = prepared.loaded
        if output:
            done = export(
                loaded, prepared.history, output, verify=verify, force=force, progress=update
            )
            history, verdicts = done.history, done.verdicts
        else:
            done = None
            history = prepared.history
            verdicts = [_SKIPPED] * len(history.steps)
        overall = _SKIPPED
        if verify and done and done.against_original:
            overall = done.against_original
        elif verify:
            with history.cache.spilling():
                if done is None:
                    verdicts = step_verdicts(loaded, history, update)
                samples = loaded.each_sample(update, "Checking the outputs")
                overall = worst(check_rewrites(history, sample.arrays) for sample in samples)
    in_float = left_in_float(history)
    checked = list(zip(history.steps, verdicts, strict=True))
    broken = [step for step, verdict in checked if step.rule.is_broken_by(verdict)]
    failed = bool(broken or (overall.differs and history.keeps_values) or (done and done.problem))
    tester = RuleTester(history.module, context=history.context) if remarks else None
    misses = list(tester.near_misses(history.passes)) if tester else []
    if as_json:
        extras = {
            "samples": len(loaded.samples),
            "remarks": [_remark_json(remark) for of_op in misses for remark in of_op],
            "checks": checks_json(done) if done else [],
            "notices": done.notices if done else history.notices,
            "left_in_float": float_json(in_float),
            "saved": str(output) if done and done.saved else None,
        }
        say_json(_history_json(history, checked, overall) | extras)
        return int(failed)
    for number, (step, verdict) in enumerate(checked, 1):
        if diff or step.rule.is_broken_by(verdict):
            say_step(number, step, verdict)
    for of_op in misses:
        say(brief.line(of_op[0].root), bold=True)
        for remark in of_op:
            say(f"  {remark.pass_.name} › {remark.rule}: {'; '.join(remark.reasons)}")
    _say_stages(history, verdicts)
    for failure in history.failures:
        say(str(failure), fg="red")
    for line in float_lines(in_float):
        say(line, fg="yellow")
    count = len(loaded.samples)
    say_verdict(f"outputs, worst of {count} samples, " if count > 1 else "outputs ", overall)
    if done and output:
        say_export(done, output)
        return int(failed)
    say_notices(history.notices)
    if broken:
        say(changed_values(broken), fg="red")
    return int(failed)


def _say_stages(history: RewriteHistory, verdicts: Sequence[Verdict]) -> None:
    rows = [
        ("pass", "rewrites", "ops", "verdicts"),
        ("loaded", "", str(history.loaded.op_count), ""),
    ]
    for stage in history.stages:
        counts = Counter(verdict.outcome for verdict in verdicts[stage.start : stage.end])
        tally = ", ".join(f"{count} {outcome}" for outcome, count in counts.items())
        rows.append((stage.pass_.label, str(stage.end - stage.start), str(stage.ops), tally))
    say_table(rows, right=(1, 2))
    before, after = history.loaded.op_count, history.module.op_count
    say(f"{before} → {after} ops in {wording.counted(len(history.steps), 'rewrite')}")


def _remark_json(remark: Remark) -> dict[str, Any]:
    names = {"op": str(remark.root), "pass": remark.pass_.name, "rule": remark.rule.name}
    return names | {"reasons": remark.reasons}


def _history_json(
    history: RewriteHistory, checked: list[tuple[Step, Verdict]], overall: Verdict
) -> dict[str, Any]:
    return {
        "ops_before": history.loaded.op_count,
        "ops_after": history.module.op_count,
        "outputs": verdict_json(overall),
        "steps": steps_json(checked),
        "failures": list(map(str, history.failures)),
    }
