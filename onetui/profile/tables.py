"""A profile as tables, for the TUI and for `onetui profile`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from onetui import wording
from onetui.ir.names import ShortNames
from onetui.ir.text.literals import printable
from onetui.profile import costs
from onetui.profile.costs import COLUMNS, Totals
from onetui.profile.timing import Cost, Profile

_HEADINGS = tuple(column.heading for column in COLUMNS.values())
_NAME, _LEAST_NAME = "name", 10


class Table(NamedTuple):
    headings: Sequence[str]
    rows: list[Sequence[str]]
    numeric_columns: range  # the columns that are aligned to the right
    places: Sequence[int] = ()  # for each row, the op in the graph that it is about

    def widths(self, width: int) -> list[int]:
        """Returns the columns' widths. A last column of names gets what the others leave."""
        columns = zip(self.headings, *self.rows, strict=True)
        widths = [max(map(len, column)) for column in columns]
        if self.headings[-1] == _NAME:
            room = width - sum(each + 2 for each in widths[:-1])
            widths[-1] = min(widths[-1], room) if room >= min(widths[-1], _LEAST_NAME) else 0
        return widths

    def line(self, cells: Sequence[str], widths: Sequence[int]) -> str:
        last = wording.cut_name(cells[-1], widths[-1]) if widths[-1] else ""
        return printable(wording.table_row([*cells[:-1], last], widths, self.numeric_columns))


def _cells(cost: Cost) -> list[str]:
    return [column.text(cost) for column in COLUMNS.values()]


def of_ops(found: Profile, order: str, names: ShortNames) -> Table:
    ops = costs.ordered(found.ops, order)
    places = {op.node: i for i, op in enumerate(found.ops)}
    rows: list[Sequence[str]] = [
        (
            str(op.node.outputs[0]) if op.node.outputs else "",
            wording.shortened(op.node.op, 24),
            *_cells(op.cost),
            wording.size(op.live_bytes),
            op.kernel,
            names.of(op.node.output) if op.node.outputs else "",
        )
        for op in ops
    ]
    headings = ("", "op", *_HEADINGS, "live", "kernel", "name")
    return Table(headings, rows, range(2, 7), [places[op.node] for op in ops])


def of_types(found: Profile, order: str) -> Table:
    column = COLUMNS.get(order, COLUMNS["time"])
    whole = column.of(found.total) or 1
    rows: list[Sequence[str]] = [
        (wording.shortened(op, 24), f"{n:,}", *_cells(cost), f"{column.of(cost) / whole:.1%}")
        for op, n, cost in sorted(found.by_type(), key=lambda row: -column.of(row[2]))
    ]
    return Table(("op", "count", *_HEADINGS, f"share of {column.heading}"), rows, range(1, 7))


def of_arena(found: Profile, names: ShortNames) -> Table:
    plan = found.activations
    rows: list[Sequence[str]] = [
        (
            str(b.value),
            f"{offset:,}",
            f"{b.bytes:,}",
            f"{b.first + 1}..{b.last + 1}",
            names.of(b.value),
        )
        for b, offset in zip(plan.buffers, plan.offsets, strict=True)
    ]
    headings = ("", "offset", "bytes", "live in ops", "name")
    return Table(headings, rows, range(1, 4), [b.first for b in plan.buffers if found.ops])


def of_passes(stages: Sequence[Totals]) -> Table:
    rows: list[Sequence[str]] = [
        (
            wording.shortened(s.after, 30),
            f"{s.ops:,}",
            *_cells(s.cost),
            wording.size(s.peak_bytes),
        )
        for s in stages
    ]
    return Table(("after", "ops", *_HEADINGS, "peak"), rows, range(1, 7))


def totals(found: Profile) -> tuple[str, str, str]:
    """Returns one summary line each for time, computation and memory."""
    total = found.total
    memory = found.activations
    runs = wording.counted(found.runs, "run")
    weights = (
        f"{costs.amount(total.parameters)} parameters in {wording.size(total.parameter_bytes)}"
    )
    where = f" at {found.ops[memory.peak_place].node}" if found.ops else ""
    peak, arena = wording.size(memory.peak), wording.size(memory.arena)
    return (
        f"{costs.milliseconds(found.seconds)} ms, the best of {runs} on {found.instruction_set}",
        f"{costs.amount(total.macs)} MACs, {weights}",
        f"activations only: peak {peak}{where}, arena plan {arena}",
    )
