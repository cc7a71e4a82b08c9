from __future__ import annotations

from typing import Any

import click

from onetui.cli import options
from onetui.cli.output import progress, say, say_json, say_table, say_wrapped
from onetui.passes.legalizing import legalizing_passes
from onetui.passes.targets import LITERT
from onetui.session.preparing import prepare
from onetui.settings import Settings
from onetui.targets import report
from onetui.targets.checking import check
from onetui.targets.fit import Fit


@click.command("check")
@options.with_settings()
@options.as_json
def command(settings: Settings, as_json: bool) -> int:
    """Show where each op runs on a target, and the memory that the model needs.

    Exits with 1 if the model will not run there. With --passes, the result of the passes is
    checked.
    """
    settings = settings.writing(settings.model)  # a C array is meant for TFLite Micro
    target = settings.context.target or LITERT
    with progress() as update:
        module = prepare(settings, update).result.module
        update(f"Checking on {target.name}")
        fit = check(module, target)
    if as_json:
        say_json(_fit_json(fit))
        return int(not fit.runs)
    _say_ops(fit)
    say_wrapped(report.headline(fit), fg="green" if fit.runs else "red", bold=True)
    for sentence in report.details(fit):
        say_wrapped(sentence)
    if not fit.runs and legalizing_passes(module, target):
        say(f"`onetui convert MODEL OUT.tflite --target {target.name}` rewrites what it can.")
    return int(not fit.runs)


def _say_ops(fit: Fit) -> None:
    rows = [("graph", "id", "op", "runs on", "reason")]
    rows += ((f"@{op.graph}", op.id or "", op.op, report.where(op), op.reason) for op in fit.ops)
    first = 0 if len({op.graph for op in fit.ops}) > 1 else 1
    last = None if any(op.reason for op in fit.ops) else -1
    say_table([row[first:last] for row in rows])
    say()


def _fit_json(fit: Fit) -> dict[str, Any]:
    return {
        "target": fit.target,
        "runs": fit.runs,
        "problem": fit.problem,
        "head_bytes": fit.head_bytes,
        "arena_bytes": fit.arena_bytes,
        "notes": fit.notes,
        "ops": [
            {
                "op": op.op,
                "id": op.id,
                "graph": f"@{op.graph}",
                "placement": str(op.placement),
                "partition": op.partition,
                "reason": op.reason,
            }
            for op in fit.ops
        ],
    }
