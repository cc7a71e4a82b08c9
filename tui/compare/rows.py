"""The comparison's three lists."""

from __future__ import annotations

from dataclasses import dataclass

from rich.text import Text

from onetui import wording
from onetui.compare import phrases
from onetui.compare.result import Comparison, Pair
from onetui.ir import Value
from onetui.ir.text.literals import printable
from onetui.runtime.checking.verdict import Outcome
from onetui.tui.style import VERDICT_SIGNS, Styles
from onetui.tui.widgets.lines import spread

_CELL = 10
_WIDE = 110  # from which there is room for every column


@dataclass(frozen=True)
class Entry:
    label: str
    text: str = ""  # a row of the pairs has statistics instead
    value: Value | None = None  # where Enter goes, in the first model
    pair: Pair | None = None
    bad: bool = False


def lists(found: Comparison) -> dict[str, list[Entry]]:
    changes = [
        Entry(
            f"{pair.a} {pair.a.name}",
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
            f"{left.side} {left.value} {left.value.name}",
            left.why,
            left.value if left.side == "A" else None,
            bad=left.outcome is not None,
        )
        for left in found.unpaired
    ]
    pairs = [Entry(f"{p.a} {p.a.name}", "", p.a, p, p.is_fault) for p in found.pairs]
    return {"Pairs": pairs, "Unpaired": unpaired, "Changes": changes + counts}


def _columns(cells: dict[str, str], width: int) -> str:
    spare = () if width >= _WIDE else ("cosine",)
    return "".join(
        text.rjust(min(max(len(name), 5) + 3, _CELL + 1) if name != "cosine" else _CELL)
        for name, text in cells.items()
        if name not in spare
    )


def heading(row: Entry, width: int, styles: Styles) -> Text:
    if row.text or row.pair is None:
        return Text("  tensor", styles.dim)
    names = _columns({name: name for name in phrases.statistics(row.pair)}, width)
    ops = f"{'op':26}" if width >= _WIDE else ""
    return spread(Text("  tensor", styles.dim), Text(ops + names, styles.dim), width)


def line(row: Entry, width: int, styles: Styles) -> Text:
    style = styles.bad if row.bad else styles.text
    if row.text or row.pair is None:
        room = min(width // 4, 44)
        label = wording.shortened(row.label, room).ljust(room + 2)
        text = wording.shortened(row.text, width - room - 4)
        return Text.assemble(
            ("≠ " if row.bad else "  ", style), (label, styles.value), (text, style)
        )
    pair, outcome = row.pair, row.pair.verdict.outcome
    ops = f"{wording.shortened(pair.ops, 25):26}" if width >= _WIDE else ""
    statistics = _columns(phrases.statistics(pair), width)
    right = Text.assemble(
        (ops, styles.dim), (statistics, style if pair.total.differing else styles.dim)
    )
    name = wording.shortened(pair.a.name, width - right.cell_len - len(str(pair.a)) - 5)
    sign = f"{VERDICT_SIGNS[outcome]} ", styles.verdict(outcome)
    return spread(Text.assemble(sign, (f"{pair.a} ", styles.value), (name, style)), right, width)


def detail(row: Entry, found: Comparison, width: int, styles: Styles) -> list[Text]:
    """Returns the lines that describe the row under the cursor."""
    if row.text or (pair := row.pair) is None:
        return [Text(printable(row.text))]
    outcome = pair.verdict.outcome
    verdict = "its ops add no error" if outcome is Outcome.IDENTICAL else str(pair.verdict)
    facts = [
        f"paired by {pair.paired_by}",
        str(pair.layout),
        f"cosine {phrases.statistics(pair)['cosine']}",
    ]
    if len(found.inputs) > 1:
        facts.append(f"worst on {pair.worst_input}")
    summary = printable(", ".join(filter(None, facts)))
    name = wording.shortened(pair.b.name, max(width - len(summary) - 12, 8))
    return [
        Text(f"{VERDICT_SIGNS[outcome]} {printable(verdict)}", styles.verdict(outcome)),
        Text.assemble(
            ("B ", styles.dim), (f"{pair.b} ", styles.value), name, (f"  {summary}", styles.dim)
        ),
    ]
