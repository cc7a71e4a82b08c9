"""The help page, made from the actions themselves."""

from __future__ import annotations

import itertools

from rich.text import Text

from onetui.tui.actions import actions
from onetui.tui.lines import spread
from onetui.tui.style import Styles

_COLUMN = 38
_SIGNS = (
    ("% $", "computed tensor, constant"),
    ("+ - ~", "op added, removed, changed"),
    ("▶ ● !", "last run, breakpoint, problem"),
    ("= ≈", "identical, off by rounding"),
    ("≠ ?", "different, unchecked"),
)


def help_lines(width: int, styles: Styles) -> list[Text]:
    grouped = itertools.groupby(actions().values(), lambda action: action.group)
    sections = {name: [(a.key_names, a.title) for a in group if a.keys] for name, group in grouped}
    sections["Signs"] = list(_SIGNS)
    columns: list[list[Text]] = [[] for _ in range(max(width // _COLUMN, 1))]
    for name, entries in sections.items():
        column, indent = min(columns, key=len), max(len(keys) for keys, _ in entries) + 2
        column.append(Text(name, styles.title))
        column += (
            Text.assemble((keys.ljust(indent), styles.key), title) for keys, title in entries
        )
        column.append(Text())
    return [
        Text().join(spread(cell, Text(), width // len(columns) - 1) + Text(" ") for cell in cells)
        for cells in itertools.zip_longest(*columns, fillvalue=Text())
    ][:-1]
