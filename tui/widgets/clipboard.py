"""Copying text. It goes through the terminal (OSC 52), which may ignore it without a word."""

from __future__ import annotations

from typing import Any

from rich.text import Text

from onetui.ir.text.literals import printable
from onetui.tui.widgets.action_screen import ActionScreen
from onetui.tui.widgets.dialogs import TextDialog

_CAVEAT = "Copied {}, if this terminal allows it"


def copy(screen: ActionScreen[Any], what: str, text: str, rows: int = 1) -> None:
    """Also shows all of the text: as a message if it fits in `rows`, or else in a dialog."""
    text, said = printable(text), _CAVEAT.format(what)
    screen.app.copy_to_clipboard(text)
    message = f"{said}: {text}"
    if len(Text(message).wrap(screen.app.console, max(screen.size.width, 1))) <= rows:
        screen.say(message)
    else:
        page = [Text(text, overflow="fold")]
        screen.app.push_screen(TextDialog(said, lambda width, styles: page))
