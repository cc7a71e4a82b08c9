"""Everything that the user can do. One declaration gives the key, the help and the palette entry.

Every file here is imported.
"""

from __future__ import annotations

import functools
import importlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

if TYPE_CHECKING:
    from onetui.tui.explorer.screen import Explorer

Handler: TypeAlias = "Callable[[Explorer], None]"

GROUPS = ("Passes", "Running", "Moving", "View", "Files")  # in the order of the help
_KEY_NAMES = {
    "up": "↑", "down": "↓", "left": "←", "right": "→", "pageup": "PgUp", "pagedown": "PgDn",
    "escape": "Esc", "ctrl+p": "Ctrl+P", "shift+tab": "⇧Tab", "backspace": "Bksp",
}  # fmt: skip


@dataclass(frozen=True)
class Action:
    keys: tuple[str, ...]  # characters, or Textual's names for other keys
    title: str
    group: str
    run: Callable[[Any], object]  # given the screen that it belongs to

    @property
    def key_names(self) -> str:
        return " ".join(_KEY_NAMES.get(k, k.title() if len(k) > 1 else k) for k in self.keys)


_declared: dict[str, Action] = {}


def action(group: str, keys: str, title: str) -> Callable[[Handler], Handler]:
    """`keys` are separated by spaces; an action without any is still in the palette."""

    def register(run: Handler) -> Handler:
        _declared[run.__name__] = Action(tuple(keys.split()), title, group, run)
        return run

    return register


@functools.cache
def actions() -> Mapping[str, Action]:
    for file in sorted(Path(__file__).parent.glob("*/*actions.py")):
        importlib.import_module(f"onetui.tui.{file.parent.name}.{file.stem}")
    return dict(sorted(_declared.items(), key=lambda item: GROUPS.index(item[1].group)))
