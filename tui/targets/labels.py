"""How the main view shows where ops run. It is in words, so that it needs no colour."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

from rich.style import Style
from rich.text import Text

from onetui import wording
from onetui.ir import Node
from onetui.ir.text.literals import printable
from onetui.targets import report
from onetui.targets.fit import Fit, PlacedOp, Placement
from onetui.tui.style import Styles

_SHORT_NAMES = {
    Placement.NPU: "NPU",
    Placement.DELEGATE: "XNN",
    Placement.CPU: "CPU",
    Placement.UNSUPPORTED: "✗no",
}


@dataclass(frozen=True)
class PlacementLabels:
    """With neither a fit nor an error, the answer is still being computed."""

    target: str
    fit: Fit | None = None
    ops: Mapping[Node, PlacedOp] = field(default_factory=dict)  # by the nodes that the rows hold
    error: str = ""

    def column(self, node: Node | None, styles: Styles) -> Text:
        """Returns the cell at the left of a row. Partitions are numbered if there are several."""
        partitions = self.fit.partitions if self.fit else 0
        digits = len(str(partitions)) if partitions > 1 else 0
        if node and (op := self.ops.get(node)):
            number = op.partition if digits and op.partition else ""
            cell = Text(f"{_SHORT_NAMES[op.placement]}{number}", _style(op.placement, styles))
        else:
            cell = Text(" · " if node else "", styles.dim)
        cell.truncate(4 + digits, pad=True)
        return cell

    def reasons(self, node: Node) -> tuple[str, str]:
        """Returns why an op cannot run, and why it is left on the CPU. At most one is not empty."""
        if (op := self.ops.get(node)) is None:
            return "", ""
        reason = printable(op.reason)
        return (reason, "") if op.placement is Placement.UNSUPPORTED else ("", reason)

    def whole_reason(self, node: Node | None, styles: Styles) -> Text:
        op = self.ops.get(node) if node else None
        return _after_place(op, op.reason, styles) if op and op.reason else Text()

    def counts(self, styles: Styles) -> Text:
        """Returns the title's count of the ops in each place, and the arena's size."""
        if (fit := self.fit) is None:
            return Text("not checked", styles.bad) if self.error else Text("placing…", styles.dim)
        if fit.problem:
            return Text("does not run", styles.bad)
        parts = [Text(text, _style(each, styles)) for each, text in report.counts(fit).items()]
        if fit.arena_bytes is not None:
            parts.append(Text(f"arena {wording.size(fit.arena_bytes)}"))
        return Text(", ").join(parts)


def summary(fit: Fit, styles: Styles) -> list[Text]:
    """Returns the verdict and the memory, then each reason once, with the ops that it is for."""
    lines = [Text(printable(report.headline(fit)), styles.good if fit.runs else styles.bad)]
    lines += (Text(printable(sentence)) for sentence in report.details(fit))
    by_reason: dict[str, list[PlacedOp]] = {}
    for op in fit.ops:
        if op.reason:
            by_reason.setdefault(op.reason, []).append(op)
    for reason, ops in by_reason.items():
        tally = Counter(op.op for op in ops)
        names = ", ".join(f"{count} × {name}" for name, count in tally.items())
        lines += (Text(), _after_place(ops[0], names, styles), Text(printable(reason), styles.dim))
    return lines


def _after_place(op: PlacedOp, text: str, styles: Styles) -> Text:
    return Text.assemble((f"{report.where(op)}: ", _style(op.placement, styles)), printable(text))


def _style(placement: Placement, styles: Styles) -> Style:
    if placement is Placement.UNSUPPORTED:
        return styles.bad + Style(bold=True)
    return styles.warning if placement is Placement.CPU else styles.good
