"""Finds the value that a user means."""

from __future__ import annotations

from collections.abc import Collection, Mapping

from onetui.ir.errors import Error, did_you_mean
from onetui.ir.graph import Value


def find_value(
    values: Collection[Value], key: str, what: str, aliases: Mapping[str, Value] | None = None
) -> Value:
    """Finds a value by its name in the file or in `aliases`, or by an id such as `%12`."""
    for value in values:
        if value.name == key:
            return value
    if aliases and key in aliases:
        return aliases[key]
    for value in values:
        if key in (f"%{value.id}", f"${value.id}"):
            return value
    names = [value.label for value in values]
    hint = f"; there is {', '.join(names)}" if 0 < len(names) <= 4 else did_you_mean(key, names)
    raise Error(f"there is no {what} named {key}{hint}")
