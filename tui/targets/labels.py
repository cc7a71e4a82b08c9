"""How the main view shows where ops run. It is in words, so that it needs no colour."""

from __future__ import annotations

from rich.style import Style
from rich.text import Text

from onetui import wording
from onetui.ir import Node
from onetui.ir.text.literals import printable
from onetui.targets import report
from onetui.targets.fit import PlacedOp, Placement
from onetui.tui.explorer.state import ExplorerState
from onetui.tui.style import Styles

_SHORT_NAMES = {
    Placement.NPU: "NPU",
    Placement.DELEGATE: "XNN",
    Placement.CPU: "CPU",
    Placement.UNSUPPORTED: "✗no",
}


def style_of(placement: Placement, styles: Styles) -> Style:
    if placement is Placement.UNSUPPORTED:
        return styles.bad + Style(bold=True)
    return styles.warning if placement is Placement.CPU else styles.good


def _placed(state: ExplorerState, node: Node | None) -> PlacedOp | None:
    return state.placed.ops.get(node) if state.placed and node else None


def column(state: ExplorerState, node: Node | None, styles: Styles) -> Text:
    """Returns the cell at the left of a row. Partitions are numbered if there are several."""
    partitions = state.placed.fit.partitions if state.placed and state.placed.fit else 0
    digits = len(str(partitions)) if partitions > 1 else 0
    if op := _placed(state, node):
        number = op.partition if digits and op.partition else ""
        cell = Text(f"{_SHORT_NAMES[op.placement]}{number}", style_of(op.placement, styles))
    else:
        cell = Text(" · " if node else "", styles.dim)
    cell.truncate(4 + digits, pad=True)
    return cell


def reasons(state: ExplorerState, node: Node | None) -> tuple[str, str]:
    """Returns why an op cannot run, and why it is left on the CPU. At most one is not empty."""
    if (op := _placed(state, node)) is None:
        return "", ""
    reason = printable(op.reason)
    return (reason, "") if op.placement is Placement.UNSUPPORTED else ("", reason)


def at_cursor(state: ExplorerState, styles: Styles) -> Text:
    """Returns the whole reason of the op under the cursor, which its row may have cut short."""
    op = state.placed and _placed(state, state.cursor.row.node)
    if not op or not op.reason:
        return Text()
    where = (f"{report.where(op)}: ", style_of(op.placement, styles))
    return Text.assemble(where, printable(op.reason))


def target_name(state: ExplorerState, styles: Styles) -> Text:
    return Text(state.session.loaded.settings.target or "", styles.title)


def counts(state: ExplorerState, styles: Styles) -> Text:
    """Returns the title's count of the ops in each place, and the arena's size."""
    if state.placed is None:
        return Text("placing…" if state.session.loaded.settings.target else "", styles.dim)
    if (fit := state.placed.fit) is None:
        return Text("not checked", styles.bad)
    if fit.problem:
        return Text("does not run", styles.bad)
    parts = [Text(text, style_of(each, styles)) for each, text in report.counts(fit).items()]
    if fit.arena_bytes is not None:
        parts.append(Text(f"arena {wording.size(fit.arena_bytes)}"))
    return Text(", ").join(parts)
