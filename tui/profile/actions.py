"""Opening the profile."""

from __future__ import annotations

from typing import TYPE_CHECKING

from onetui.ir import Node
from onetui.tui.keys import action

if TYPE_CHECKING:
    from onetui.tui.explorer.screen import Explorer


@action("View", "$", "Time and memory by op")
def show_profile(screen: Explorer) -> None:
    from onetui.tui.profile.page import ProfilePage

    state, main = screen.state, screen.session.module.main

    def go_to(node: Node | None) -> None:
        if node and state.session.module.main is main:
            if state.graph_id != main.id:
                state.enter(main.id)
            state.relist(state.graph.keys[main.nodes.index(node)])
            screen.changed()

    screen.app.push_screen(ProfilePage(state), go_to)
