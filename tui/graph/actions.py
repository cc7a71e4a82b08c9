"""Opening the graph view."""

from __future__ import annotations

from typing import TYPE_CHECKING

from onetui.tui.keys import action

if TYPE_CHECKING:
    from onetui.tui.explorer.screen import Explorer


@action("View", "v", "Graph of boxes and edges")
def show_graph(screen: Explorer) -> None:
    from onetui.tui.graph.page import GraphPage

    screen.app.push_screen(GraphPage(screen), lambda _: screen.changed())
