from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from onetui import costs, wording
from onetui.cli import options
from onetui.cli.loading import opened
from onetui.cli.output import progress, say, say_json, say_table, value_json
from onetui.costs import COLUMNS, Totals
from onetui.pipeline import Pipeline
from onetui.runtime import feeds
from onetui.runtime.profile import Cost, OpCost, Profile, profile
from onetui.settings import Settings

_HEADINGS = tuple(column.heading for column in COLUMNS.values())


@click.command("profile")
@options.with_settings()
@click.option(
    "--sort",
    type=click.Choice(costs.ORDERS),
    default="time",
    show_default=True,
    help="The order of the ops.",
)
@click.option(
    "--top",
    type=click.IntRange(0),
    default=10,
    show_default=True,
    metavar="N",
    help="List the first N ops; 0 lists all.",
)
@click.option(
    "--seconds",
    type=click.FloatRange(0, 3600),
    default=1.0,
    show_default=True,
    metavar="S",
    help="Repeat the run for this long.",
)
@click.option("--arena", is_flag=True, help="List each activation's place in the arena plan.")
@click.option("--csv", type=options.FILE, help="Write a row for each op.")
@click.option("--trace", type=options.FILE, help="Write a Chrome trace, for Perfetto.")
@options.as_json
def command(
    settings: Settings,
    sort: str,
    top: int,
    seconds: float,
    arena: bool,
    csv: Path | None,
    trace: Path | None,
    as_json: bool,
) -> None:
    """Show each op's time, multiply-adds, parameters and memory.

    Times are the shortest of many runs of onetui's kernels on this machine. With --passes, the
    figures are those of the result, and a table shows how each pass moved the totals.
    """
    subject = opened(settings)
    module, stages = subject.model.module, []
    if settings.passes or settings.plugins or settings.branches:
        with progress("Running passes"):
            history = Pipeline(settings).finished(module, subject.arrays)
            module = history.module
            stages = list(costs.totals_by_pass(history, subject.arrays, seconds / 5))
    with progress("Timing"):
        found = profile(module.main, feeds.fitted(module.main, subject.arrays), seconds)
    if csv:
        costs.write_csv(found, csv)
    if trace:
        costs.write_trace(found, trace)
    if as_json:
        say_json(_profile_json(found, stages))
        return
    _say_types(found, sort)
    _say_ops(costs.ordered(found.ops, sort)[: top or None])
    if arena:
        _say_arena(found)
    if stages:
        _say_stages(stages)
    _say_totals(found)


def _figures(cost: Cost) -> list[str]:
    return [column.text(cost) for column in COLUMNS.values()]


def _say_types(found: Profile, sort: str) -> None:
    column = COLUMNS.get(sort, COLUMNS["time"])
    whole = column.of(found.total) or 1
    rows = [
        (op, f"{count:,}", *_figures(cost), f"{column.of(cost) / whole:.1%}")
        for op, count, cost in sorted(found.by_type(), key=lambda row: -column.of(row[2]))
    ]
    say_table([("op", "count", *_HEADINGS, f"share of {column.heading}"), *rows], right=range(1, 7))
    say()


def _say_ops(ops: Sequence[OpCost]) -> None:
    rows = [
        (
            str(op.node.outputs[0]) if op.node.outputs else "",
            op.node.op,
            *_figures(op.cost),
            wording.size(op.live_bytes),
            op.kernel,
        )
        for op in ops
    ]
    say_table([("", "op", *_HEADINGS, "live", "kernel"), *rows], right=range(2, 7))
    say()


def _say_arena(found: Profile) -> None:
    plan = found.activations
    rows = [
        (str(b.value), f"{offset:,}", f"{b.bytes:,}", f"{b.first + 1}..{b.last + 1}", b.value.name)
        for b, offset in zip(plan.buffers, plan.offsets, strict=True)
    ]
    say_table([("", "offset", "bytes", "live in ops", "name"), *rows], right=(1, 2, 3))
    say()


def _say_stages(stages: Sequence[Totals]) -> None:
    rows = [(s.after, f"{s.ops:,}", *_figures(s.cost), wording.size(s.peak_bytes)) for s in stages]
    say_table([("after", "ops", *_HEADINGS, "peak"), *rows], right=range(1, 7))
    say()


def _say_totals(found: Profile) -> None:
    total, memory, runs = found.total, found.activations, wording.counted(found.runs, "run")
    time = costs.milliseconds(found.seconds)
    say(f"{time} ms, the best of {runs} on {found.instruction_set}", bold=True)
    weights = (
        f"{costs.amount(total.parameters)} parameters in {wording.size(total.parameter_bytes)}"
    )
    say(f"{costs.amount(total.macs)} multiply-adds, {weights}")
    where = f" at {found.ops[memory.peak_place].node}" if found.ops else ""
    peak, arena = wording.size(memory.peak), wording.size(memory.arena)
    say(f"activations only: peak {peak}{where}, arena plan {arena}")


def _profile_json(found: Profile, stages: Sequence[Totals]) -> dict[str, Any]:
    memory = found.activations
    return {
        "seconds": found.seconds,
        "runs": found.runs,
        "instruction_set": found.instruction_set,
        "total": asdict(found.total),
        "types": [{"op": op, "count": n} | asdict(cost) for op, n, cost in found.by_type()],
        "ops": [
            {"op": op.node.op, "kernels": [name for name, _ in op.kernels]}
            | asdict(op.cost)
            | {
                "live_bytes": op.live_bytes,
                "operand_shapes": [type.shape for type in op.operands],
                "results": list(map(value_json, op.node.outputs, op.results)),
            }
            for op in found.ops
        ],
        "activations": {
            "peak_bytes": memory.peak,
            "arena_bytes": memory.arena,
            "plan": [
                {"id": str(b.value), "name": b.value.name, "offset": offset, "bytes": b.bytes}
                | {"first_op": b.first, "last_op": b.last}
                for b, offset in zip(memory.buffers, memory.offsets, strict=True)
            ],
        },
        "passes": [
            {"after": s.after, "ops": s.ops} | asdict(s.cost) | {"peak_bytes": s.peak_bytes}
            for s in stages
        ],
    }
