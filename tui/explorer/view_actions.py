"""What is shown, and how."""

from __future__ import annotations

from typing import TYPE_CHECKING

from rich.text import Text

from onetui.tui.keys import action, main_keys
from onetui.tui.style import Styles
from onetui.tui.widgets.clipboard import copy
from onetui.tui.widgets.dialogs import TextDialog
from onetui.tui.widgets.help import key_columns, key_sections

if TYPE_CHECKING:
    from onetui.tui.explorer.screen import Explorer


_SIGNS = (
    ("% $", "computed tensor, constant"),
    ("+ - ~", "op added, removed, changed"),
    ("▶ ● !", "last run, breakpoint, problem"),
    ("= ≈", "identical, off by rounding"),
    ("≠ ?", "different, unchecked"),
)


def help_lines(width: int, styles: Styles) -> list[Text]:
    from onetui.tui.tensors.keys import VIEWER_KEYS  # the first frame does not need them

    main = key_sections(main_keys()) | {"Signs": list(_SIGNS)}
    viewer = key_columns(key_sections(VIEWER_KEYS), width, styles)
    return [*key_columns(main, width, styles), Text(), *viewer]


def _cycle(screen: Explorer, direction: int) -> None:
    panes = (screen.ir, screen.tensor, screen.passes)
    index = next((index for index, pane in enumerate(panes) if pane.has_focus), 0)
    screen.show_pane(panes[(index + direction) % len(panes)])


@action("View", "tab", "Next pane")
def next_pane(screen: Explorer) -> None:
    _cycle(screen, +1)


@action("View", "shift+tab", "Previous pane")
def previous_pane(screen: Explorer) -> None:
    _cycle(screen, -1)


@action("View", ">", "Next heat map channel")
def next_plane(screen: Explorer) -> None:
    screen.change_plane(+1)


@action("View", "<", "Previous channel")
def previous_plane(screen: Explorer) -> None:
    screen.change_plane(-1)


@action("View", "z", "Fold unchanged ops")
def toggle_folds(screen: Explorer) -> None:
    screen.state.folded = not screen.state.folded
    screen.state.relist()
    screen.changed()


@action("View", "|", "Side-by-side diff")
def toggle_side_by_side(screen: Explorer) -> None:
    screen.state.paired = not screen.state.paired
    screen.state.relist()
    screen.lay_out()
    screen.changed(show_changes=True)


@action("View", "L", "Lanes for branches")
def toggle_lanes(screen: Explorer) -> None:
    screen.ir.shows_lanes = not screen.ir.shows_lanes
    screen.changed()


@action("View", "y", "Copy the tensor's name")
def copy_name(screen: Explorer) -> None:
    if value := screen.state.cursor.value:
        copy(screen, "the name", value.label, screen.note.most_rows)


@action("View", "", "Light or dark theme")
def toggle_theme(screen: Explorer) -> None:
    screen.app.theme = "onetui-light" if screen.app.current_theme.dark else "onetui-dark"
    screen.changed()


@action("View", "ctrl+p", "Every action by name")
def palette(screen: Explorer) -> None:
    screen.offer_actions()


@action("View", "?", "Help")
def help_(screen: Explorer) -> None:
    screen.app.push_screen(TextDialog("Keys", help_lines))


@action("View", "q", "Quit")
def quit_(screen: Explorer) -> None:
    screen.app.exit()
