"""Says where the row under the cursor is in the program that the model was exported from."""

from __future__ import annotations

from rich.text import Text

from onetui import wording
from onetui.ir.scopes import scope_name, scope_of, source_code_of, source_of
from onetui.ir.text.literals import printable
from onetui.tui.explorer.state import ExplorerState
from onetui.tui.style import Styles


def scope_at_cursor(state: ExplorerState) -> str:
    row = state.cursor.row
    if row.heading:
        return row.heading.block.name
    if row.node and (scope := scope_of(row.node)) is not None:
        return scope_name(scope)
    block = state.folding.enclosing(row.key)
    return block.name if block else ""


def source_lines(state: ExplorerState, width: int, styles: Styles) -> tuple[Text, Text] | None:
    """Returns the scope and source line, then the code. None if that adds nothing to the row."""
    row = state.cursor.row
    source = source_of(row.node) if row.node else ""
    scope = scope_at_cursor(state)
    if not (source or (scope and state.folding.is_on)):
        return None
    if len(scope) + len(source) + 2 > width:
        source = source.rpartition("/")[2]
    name = wording.shortened(scope, max(width - len(source) - 2, 20))
    first = Text.assemble(
        (name, styles.title), "  " * bool(name), (printable(source), styles.value)
    )
    if row.heading:
        verb = "closes" if row.heading.is_open else "opens"
        keys = ("Enter", styles.key), f" {verb} it; ", ("J K", styles.key), " go to other blocks; "
        return first, Text.assemble(*keys, ("f", styles.key), " lists every op.", style=styles.dim)
    return first, Text(printable(source_code_of(row.node)) if row.node else "")
