"""The cursor, search, and going into things."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING

from onetui import wording
from onetui.ir import Graph
from onetui.tui.hierarchy.actions import close_block, open_block
from onetui.tui.keys import action
from onetui.tui.tensors.actions import view_tensor
from onetui.tui.widgets.dialogs import ask, choose

if TYPE_CHECKING:
    from onetui.tui.explorer.screen import Explorer


def _move(screen: Explorer, rows: int) -> None:
    if screen.passes.has_focus:
        number = screen.session.stage_number + rows
        screen.show_stage(max(0, min(number, len(screen.session.stages))))
    else:
        screen.state.cursor.move(screen.state.cursor.index + rows)
        screen.changed()


@action("Moving", "down j", "Down")
def down(screen: Explorer) -> None:
    _move(screen, +1)


@action("Moving", "up k", "Up")
def up(screen: Explorer) -> None:
    _move(screen, -1)


@action("Moving", "pagedown", "Down a page")
def page_down(screen: Explorer) -> None:
    _move(screen, screen.size.height - 8)


@action("Moving", "pageup", "Up a page")
def page_up(screen: Explorer) -> None:
    _move(screen, 8 - screen.size.height)


@action("Moving", "g home", "To the top")
def top(screen: Explorer) -> None:
    _move(screen, -sys.maxsize)


@action("Moving", "G end", "To the bottom")
def bottom(screen: Explorer) -> None:
    _move(screen, sys.maxsize)


def _move_across(screen: Explorer, columns: int) -> None:
    cursor = screen.state.cursor
    if screen.tensor.has_focus:
        screen.change_plane(columns)
    elif columns > 0 and (heading := cursor.row.heading):
        open_block(screen, heading.block)
    elif columns > 0 or cursor.column or not close_block(screen):
        cursor.move(cursor.index, cursor.column + columns)
        screen.changed()


@action("Moving", "right l", "Next operand; open block")
def right(screen: Explorer) -> None:
    _move_across(screen, +1)


@action("Moving", "left h", "Previous operand; close block")
def left(screen: Explorer) -> None:
    _move_across(screen, -1)


def _find(screen: Explorer, direction: int) -> None:
    if not screen.query_text:
        search(screen)
    elif screen.state.search(screen.query_text, direction):
        screen.changed()
    else:
        screen.say(f"No op in this graph matches {screen.query_text}")


@action("Moving", "/", "Search ops, names and scopes")
def search(screen: Explorer) -> None:
    def entered(text: str) -> None:
        screen.query_text = text
        _find(screen, +1)

    ask(screen, "Search", entered)


@action("Moving", "n", "Next match")
def next_match(screen: Explorer) -> None:
    _find(screen, +1)


@action("Moving", "N", "Previous match")
def previous_match(screen: Explorer) -> None:
    _find(screen, -1)


def _choose_graph(screen: Explorer, choices: list[tuple[str, Graph]]) -> None:
    def enter(graph: Graph) -> None:
        screen.state.enter(graph.id)
        screen.changed()

    labelled = [
        (f"@{g.id} {role}  {wording.counted(len(g.nodes), 'op')}", g) for role, g in choices
    ]
    choose(screen, "Graph", labelled, enter)


@action("Moving", "enter", "Open fold, graph or tensor")
def drill_in(screen: Explorer) -> None:
    cursor = screen.state.cursor
    node = cursor.row.node
    if screen.passes.has_focus:
        screen.show_pane(screen.ir)
    elif (heading := cursor.row.heading) and heading.is_open:
        close_block(screen)
    elif heading:
        open_block(screen, heading.block)
    elif cursor.row.kind == "fold":
        screen.state.unfold()
        screen.changed()
    elif node and node.graphs and not cursor.column:
        _choose_graph(screen, [(k, v) for k, v in node.attrs.items() if isinstance(v, Graph)])
    else:
        view_tensor(screen)


@action("Moving", "escape", "Stop work, or go back")
def go_back(screen: Explorer) -> None:
    if screen.jobs.slow:
        screen.stop_work()
    elif not screen.ir.has_focus:
        screen.show_pane(screen.ir)
    else:
        screen.state.leave()
        screen.changed()


@action("Moving", "", "Go to any graph")
def go_to_graph(screen: Explorer) -> None:
    _choose_graph(screen, [(graph.name, graph) for graph in screen.session.module.graphs.values()])
