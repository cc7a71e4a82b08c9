"""The comparison's three lists."""

from __future__ import annotations

from dataclasses import dataclass

from rich.text import Text

from onetui import wording
from onetui.compare import phrases
from onetui.compare.result import Comparison, Pair, Unpaired
from onetui.compare.table import GAP, PairTable
from onetui.ir import Value
from onetui.ir.text.literals import printable
from onetui.runtime.checking.verdict import Outcome
from onetui.tui.style import VERDICT_SIGNS, Styles

SIGN_WIDTH = 2


@dataclass(frozen=True)
class Entry:
    label: str
    text: str = ""  # a row of the pairs has statistics instead
    value: Value | None = None  # where Enter goes, in the first model
    pair: Pair | None = None
    bad: bool = False
    unpaired: Unpaired | None = None

    @property
    def tensors(self) -> list[tuple[str, Value]]:
        """What the row is about, each after the letter of its side."""
        if self.unpaired:
            return [(self.unpaired.side, self.unpaired.value)]
        return [("A", self.pair.a), ("B", self.pair.b)] if self.pair else []


def lists(found: Comparison) -> dict[str, list[Entry]]:
    changes = [
        Entry(
            found.a.names.with_id(pair.a),
            f"{c.kind}: {c.text}",
            pair.a,
            pair,
            pair.is_fault and (bool(c.fault) or c.kind != "weights"),
        )
        for pair in found.pairs
        for c in pair.changes
    ]
    counts = [Entry("op count", text) for text in phrases.op_changes(found)]
    unpaired = [
        Entry(
            phrases.unpaired_label(found, left),
            left.why,
            left.value if left.side == "A" else None,
            bad=left.outcome is not None,
            unpaired=left,
        )
        for left in found.unpaired
    ]
    pairs = [Entry("", "", p.a, p, p.is_fault) for p in found.pairs]
    return {"Pairs": pairs, "Unpaired": unpaired, "Changes": changes + counts}


def heading(row: Entry, table: PairTable, styles: Styles) -> Text:
    return Text("  tensor" if row.text else f"  {table.heading}", styles.dim)


def line(row: Entry, table: PairTable, width: int, styles: Styles) -> Text:
    style = styles.bad if row.bad else styles.text
    if row.text or row.pair is None:
        room = min(width // 3, 44)
        label = wording.cut_name(row.label, room).ljust(room + 2)
        text = wording.shortened(row.text, width - room - 4)
        return Text.assemble(
            ("≠ " if row.bad else "  ", style), (label, styles.value), (text, style)
        )
    pair, outcome = row.pair, row.pair.verdict.outcome
    tensor, op, statistics = table.cells(pair)
    id, name = tensor.split(" ", 1)
    return Text.assemble(
        (f"{VERDICT_SIGNS[outcome]} ", styles.verdict(outcome)),
        (f"{id} ", styles.value),
        (name + GAP, style),
        (op + GAP, styles.dim),
        (statistics, style if pair.total.differing else styles.dim),
    )


def detail(row: Entry, found: Comparison, width: int, styles: Styles) -> list[Text]:
    """Returns the lines that describe the row under the cursor."""
    if row.text or (pair := row.pair) is None:
        return [Text(printable(row.text))]
    outcome = pair.verdict.outcome
    verdict = "its ops add no error" if outcome is Outcome.IDENTICAL else str(pair.verdict)
    statistics = phrases.statistics(pair)
    facts = [
        f"paired by {pair.paired_by}",
        str(pair.layout),
        f"cosine {statistics['cosine']}",
        statistics["LSB"] and f"{statistics['LSB']} LSB",
    ]
    if len(found.inputs) > 1:
        facts.append(f"worst on {pair.worst_input}")
    summary = printable(", ".join(filter(None, facts)))
    name = "" if pair.b.name == pair.a.name else found.b.names.of(pair.b)
    name = wording.cut_name(name, max(width - len(summary) - 12, 16))
    return [
        Text(f"{VERDICT_SIGNS[outcome]} {printable(verdict)}", styles.verdict(outcome)),
        Text.assemble(
            ("B ", styles.dim), (f"{pair.b} ", styles.value), name, (f"  {summary}", styles.dim)
        ),
    ]
