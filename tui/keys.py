"""Keys. One declaration gives the key, its line of help and its entry in the palette."""

from __future__ import annotations

import functools
import importlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

_Handler = TypeVar("_Handler", bound=Callable[[Any], object])

GROUPS = ("Passes", "Quantizing", "Running", "Moving", "View", "Files")  # in the order of the help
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


class Keys:
    """The actions of one view. Calling it gives the decorator that declares an action."""

    def __init__(self) -> None:
        self._actions: list[Action] = []

    def __iter__(self) -> Iterator[Action]:
        return iter(self._actions)

    def __call__(self, group: str, keys: str, title: str) -> Callable[[_Handler], _Handler]:
        """`keys` are separated by spaces; an action without any is still in the palette."""

        def register(run: _Handler) -> _Handler:
            new = Action(tuple(keys.split()), title, group, run)
            for other in self._actions:
                if clash := set(other.keys) & set(new.keys):
                    raise ValueError(f"the key {min(clash)} is both '{other.title}' and '{title}'")
            self._actions.append(new)
            return run

        return register


action = Keys()  # declares an action of the main view


def main_keys() -> list[Action]:
    """Returns the main view's actions, in the order of the help."""
    _import_actions()
    return sorted(action, key=lambda each: GROUPS.index(each.group))


@functools.cache
def _import_actions() -> None:
    """Each feature declares its own, in files whose names end in `actions.py`."""
    for file in sorted(Path(__file__).parent.glob("*/*actions.py")):
        importlib.import_module(f"onetui.tui.{file.parent.name}.{file.stem}")
