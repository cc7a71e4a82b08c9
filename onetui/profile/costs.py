"""Formats profiles: columns, sort orders, totals after each pass, and exports."""

from __future__ import annotations

import csv
import io
import json
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any, NamedTuple

from onetui import wording
from onetui.formats.files import write_text
from onetui.ir import Array, TensorType
from onetui.ir.text.literals import printable
from onetui.passes.engine.history import RewriteHistory
from onetui.profile.timing import Cost, OpCost, Profile, profile
from onetui.runtime.inputs import usable_inputs
from onetui.runtime.progress import counting


def milliseconds(seconds: float) -> str:
    return f"{seconds * 1e3:.3f}"


def duration(seconds: float) -> str:
    """Formats a time with three digits and its unit."""
    number, unit = (seconds * 1e6, "µs") if seconds < 999.5e-6 else (seconds * 1e3, "ms")
    return f"{float(f'{number:.3g}'):g} {unit}"


def amount(count: float) -> str:
    for unit in ("", "k", "M", "G"):
        if count < 999.5:
            return f"{count:.3g}{unit}"
        count /= 1000
    return f"{count:.3g}T"


class Column(NamedTuple):
    heading: str
    field: str  # of Cost
    written: Callable[[Any], str]

    def of(self, cost: Cost) -> float:
        return float(getattr(cost, self.field))

    def text(self, cost: Cost) -> str:
        return self.written(self.of(cost)) if self.of(cost) else ""


# By the value of --sort.
COLUMNS = {
    "time": Column("ms", "seconds", milliseconds),
    "macs": Column("MACs", "macs", amount),
    "parameters": Column("params", "parameters", amount),
    "bytes": Column("result", "result_bytes", wording.size),
}
ORDERS = (*COLUMNS, "live", "graph")


def ordered(ops: Sequence[OpCost], order: str) -> list[OpCost]:
    """Sorts ops by one of the ORDERS, the most expensive first."""
    if order in COLUMNS:
        return sorted(ops, key=lambda op: -COLUMNS[order].of(op.cost))
    return sorted(ops, key=lambda op: -op.live_bytes) if order == "live" else list(ops)


def shapes(types: Sequence[TensorType]) -> str:
    return " ".join(str(TensorType(type.dtype, type.shape)) for type in types)


class Totals(NamedTuple):
    after: str  # a pass, or "loaded"
    ops: int
    cost: Cost
    peak_bytes: int  # of live activations


def totals_by_pass(
    history: RewriteHistory,
    arrays: Sequence[Array],
    seconds: float = 0.1,
    stop: threading.Event | None = None,
) -> Iterator[Totals]:
    """Profiles the loaded model, then the model after each pass that did something."""
    stages = [("loaded", 0), *((stage.pass_.name, stage.end) for stage in history.stages)]
    for name, position in counting(stages, "stage"):
        if stop and stop.is_set():
            return
        module = history.module_at(position)
        given = usable_inputs(module.main, history.adapted_inputs(arrays, position))
        found = profile(module.main, given, seconds, stop, history.context.arithmetic)
        yield Totals(name, module.op_count, found.total, found.activations.peak)


def write_csv(found: Profile, path: Path) -> None:
    """Writes a row for each op, in the graph's order."""
    table = csv.writer(text := io.StringIO())
    statistics = [field.name for field in fields(Cost)]
    table.writerow(["id", "name", "op", "kernel", "operands", "results", *statistics, "live_bytes"])
    for op in found.ops:
        words = (*_identity(op), op.node.op, op.kernel, shapes(op.operands), shapes(op.results))
        table.writerow([*map(_csv_safe, words), *asdict(op.cost).values(), op.live_bytes])
    write_text(path, text.getvalue())


def _csv_safe(text: str) -> str:
    """Escapes text that a spreadsheet would read as a formula."""
    text = printable(text)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def write_trace(found: Profile, path: Path) -> None:
    """Writes a Chrome trace: each op's shortest time in sequence, with its kernels inside it."""
    events: list[dict[str, Any]] = []

    def add(phase: str, name: str, seconds: float, **more: Any) -> None:
        events.append({"ph": phase, "name": name, "ts": seconds * 1e6, "pid": 1, "tid": 1} | more)

    clock = 0.0
    for op in found.ops:
        id, name = _identity(op)
        details = {"id": id, "name": name, "results": shapes(op.results)} | asdict(op.cost)
        add("C", "live activations", clock, args={"bytes": op.live_bytes})
        add("X", op.node.op, clock, cat="op", dur=op.cost.seconds * 1e6, args=details)
        for kernel, seconds in op.kernels:
            add("X", kernel, clock, cat="kernel", dur=seconds * 1e6)
            clock += seconds
    write_text(path, json.dumps({"traceEvents": events}))


def _identity(op: OpCost) -> tuple[str, str]:
    outputs = op.node.outputs
    return (str(outputs[0]), outputs[0].name) if outputs else ("", op.node.name)
