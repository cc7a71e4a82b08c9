from __future__ import annotations

import math
import shutil
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from onetui.cli import options
from onetui.cli.output import progress, say, say_json, say_wrapped, terminal_width, value_json
from onetui.formats import is_model
from onetui.ir import Error, Module
from onetui.passes.arena import Arena
from onetui.passes.arena import arena as micro_arena
from onetui.passes.targets import MICRO
from onetui.profile import costs, micro, tables
from onetui.profile.arena_map import arena_map
from onetui.profile.costs import Totals
from onetui.profile.timing import Profile, profile
from onetui.session.preparing import prepare
from onetui.settings import Settings

_MAP_WIDTH, _MAP_HEIGHT = 120, 12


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
@click.option("--csv", type=options.NEW_FILE, help="Write a CSV file with one row per op.")
@click.option("--trace", type=options.NEW_FILE, help="Write a Chrome trace, for Perfetto.")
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
    optimized model is profiled, and a table shows the totals after each pass. With
    --target tflite-micro, it also draws that runtime's arena.
    """
    if math.isnan(seconds):  # it passes click's range, and no run would ever reach it
        raise click.BadParameter("expected a number", param_hint="--seconds")
    for path in (csv, trace):
        if path and is_model(path):
            raise Error(f"{path}: this is a model's name; give a .csv or .json file to write")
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
    on_micro = micro_arena(result.module) if settings.context.target is MICRO else None
    refusal = micro.refusal(result.module) if on_micro else None
    if as_json:
        document = _profile_json(found, stages)
        if on_micro:
            document["tflite_micro"] = _arena_json(on_micro) | {"refusal": refusal}
        say_json(document)
        return
    names = prepared.loaded.module.names
    _say(tables.of_types(found, sort))
    _say(tables.of_ops(found, sort, names), top or None)
    if arena and not on_micro:
        _say(tables.of_arena(found, names))
    if stages:
        _say(tables.of_passes(stages))
    for number, sentence in enumerate(tables.totals(found)):
        say_wrapped(sentence, bold=number == 0)
    if on_micro:
        _say_arena(on_micro, result.module, lists_all=arena)
    if refusal:
        say(f"warning: {refusal}", fg="red")


def _say_arena(arena: Arena, module: Module, *, lists_all: bool) -> None:
    say()
    for runs in arena_map(arena, min(shutil.get_terminal_size().columns, _MAP_WIDTH), _MAP_HEIGHT):
        say("".join(run.text for run in runs).rstrip())
    say()
    buffers = micro.peak_first(arena) if lists_all else arena.peak.buffers
    _say(micro.of_buffers(arena, buffers, module))
    say(f"TFLite Micro's {micro.size_line(arena)}", bold=True)
    for line in (micro.peak_line(arena), micro.tail_line(arena), micro.ASSUMPTIONS):
        say_wrapped(line)


def _say(table: tables.Table, count: int | None = None) -> None:
    table = table._replace(rows=table.rows[:count])
    widths = table.widths(terminal_width())
    say(table.line(table.headings, widths), bold=True)
    for row in table.rows:
        say(table.line(row, widths))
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


def _arena_json(arena: Arena) -> dict[str, Any]:
    return {
        "arena_bytes": arena.total_bytes,
        "head_bytes": arena.head_bytes,
        "tail_bytes": arena.tail_bytes,
        "peak_bytes": arena.peak.bytes,
        "peak_time": arena.peak.time,
        "offline_plan": arena.has_offline_plan,
        "buffers": [
            {"id": b.label, "name": b.name, "offset": b.offset, "bytes": b.bytes}
            | {"first_time": b.first, "last_time": b.last}
            for b in arena.buffers
        ],
    }
