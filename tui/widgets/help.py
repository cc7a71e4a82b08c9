"""The help page, made from the actions themselves."""

from __future__ import annotations

import itertools
from collections.abc import Iterable
from typing import TypeAlias

from rich.text import Text

from onetui.tui.keys import Action
from onetui.tui.style import Styles
from onetui.tui.widgets.lines import spread

Sections: TypeAlias = dict[str, list[tuple[str, str]]]  # keys beside what they do

_COLUMN = 38


def key_sections(listed: Iterable[Action]) -> Sections:
    grouped = itertools.groupby(listed, lambda action: action.group)
    return {name: [(a.key_names, a.title) for a in group if a.keys] for name, group in grouped}


def key_columns(sections: Sections, width: int, styles: Styles) -> list[Text]:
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
