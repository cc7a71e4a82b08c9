"""Finds the value that a user means."""

from __future__ import annotations

from collections.abc import Collection

from onetui.ir.errors import Error, did_you_mean
from onetui.ir.graph import Value


def find_value(values: Collection[Value], key: str, what: str) -> Value:
    """By its name in the file, or as `%12` or `$3`."""
    for value in values:
        if value.name == key:
            return value
    for value in values:
        if key in (f"%{value.id}", f"${value.id}"):
            return value
    names = [value.label for value in values]
    hint = f"; there is {', '.join(names)}" if 0 < len(names) <= 4 else did_you_mean(key, names)
    raise Error(f"there is no {what} named {key}{hint}")
