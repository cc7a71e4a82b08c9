from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from onetui.cli import options
from onetui.cli.output import progress, say, say_json, say_table, value_json
from onetui.profile import costs, tables
from onetui.profile.costs import Totals
from onetui.profile.timing import Profile, profile
from onetui.session.preparing import prepare
from onetui.settings import Settings


@click.command("profile")
@options.with_settings()
@click.option(
    "--sort",
    type=click.Choice(costs.ORDERS),
    default="time",
    show_default=True,
    help="Sort the ops by this column.",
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
@click.option("--arena", is_flag=True, help="List each activation's offset in the arena plan.")
@click.option("--csv", type=options.FILE, help="Write a CSV file with one row per op.")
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
    """Show each op's time, MACs, parameters and memory.

    Times are the shortest of many runs of onetui's kernels on this machine. With --passes, the
    optimized model is profiled, and a table shows the totals after each pass.
    """
    with progress() as update:
        prepared = prepare(settings, update)
        result = prepared.result
        stages = []
        update("Timing")
        if settings.runs_passes:
            stages = list(
                costs.totals_by_pass(prepared.history, prepared.loaded.arrays, seconds / 5)
            )
        with result.advising():
            found = profile(result.module.main, result.arrays, seconds, None, settings.arithmetic)
    if csv:
        costs.write_csv(found, csv)
    if trace:
        costs.write_trace(found, trace)
    if as_json:
        say_json(_profile_json(found, stages))
        return
    _say(tables.of_types(found, sort))
    _say(tables.of_ops(found, sort), top or None)
    if arena:
        _say(tables.of_arena(found))
    if stages:
        _say(tables.of_passes(stages))
    for number, sentence in enumerate(tables.totals(found)):
        say(sentence, bold=number == 0)


def _say(table: tables.Table, count: int | None = None) -> None:
    say_table([table.headings, *table.rows[:count]], right=table.numeric_columns)
    say()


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
