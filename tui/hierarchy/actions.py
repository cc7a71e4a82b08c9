"""Opening, closing and moving between blocks."""

from __future__ import annotations

import bisect
from typing import TYPE_CHECKING

from onetui.ir import Error
from onetui.tui.keys import action

if TYPE_CHECKING:
    from onetui.hierarchy.outline import Block
    from onetui.tui.explorer.screen import Explorer


def open_block(screen: Explorer, block: Block) -> None:
    """Opens a block, and goes to its first row."""
    state = screen.state
    state.open_block(block)
    state.cursor.move(state.cursor.index + 1)
    screen.changed()
    screen.ir.show_from(state.cursor.index - 1)


def close_block(screen: Explorer) -> bool:
    """Closes the open block at the cursor, or else the one around it, if there is one."""
    state, row = screen.state, screen.state.cursor.row
    is_open = row.heading and row.heading.is_open
    block = row.heading.block if row.heading and is_open else state.folding.enclosing(row.key)
    if block:
        state.folding.close(block)
        state.relist(state.folding.key_of(block))
        screen.changed()
    return block is not None


@action("View", "f", "Fold by scope")
def toggle_folding(screen: Explorer) -> None:
    state, folding = screen.state, screen.state.folding
    folding.toggle()
    key = state.cursor.row.key
    outermost = folding.closed_block(key)
    state.relist(folding.key_of(outermost) if outermost else key)
    screen.changed()


def _jump(screen: Explorer, direction: int) -> None:
    cursor = screen.state.cursor
    if not screen.state.folding.is_on:
        raise Error("The ops are not folded; f folds them by scope.")
    rows = ((index, cursor.listing[index].heading) for index in cursor.listing.headings)
    named = [index for index, heading in rows if heading and heading.block.label]
    if direction > 0:
        at = bisect.bisect_right(named, cursor.index)
    else:
        at = bisect.bisect_left(named, cursor.index) - 1
    if 0 <= at < len(named):
        cursor.move(named[at])
        screen.changed()


@action("Moving", "J", "Next block")
def next_block(screen: Explorer) -> None:
    _jump(screen, +1)


@action("Moving", "K", "Previous block")
def previous_block(screen: Explorer) -> None:
    _jump(screen, -1)
