"""Finds the value that a user means."""

from __future__ import annotations

from collections.abc import Collection, Mapping

from onetui.ir.errors import Error, did_you_mean
from onetui.ir.graph import Value
from onetui.ir.names import ShortNames, may_be_short_for


def find_value(
    values: Collection[Value], key: str, what: str, aliases: Mapping[str, Value] | None = None
) -> Value:
    """Finds a value by its full or short name, its name in `aliases`, or an id such as `%12`."""
    for value in values:
        if value.name == key:
            return value
    if aliases and key in aliases:
        return aliases[key]
    for value in values:
        if key in (f"%{value.id}", f"${value.id}"):
            return value
    short = ShortNames(values)
    # The user may have read the name in another form of the model, which shares other prefixes.
    found = list({value.id: value for value in values if may_be_short_for(key, value)}.values())
    found = (
        [value for value in found if short.of(value) == key]
        or [value for value in found if value.constant is None]
        or found
    )
    if len(found) == 1:
        return found[0]
    if found:
        some = ", ".join(map(short.with_id, found[:3])) + (", …" if len(found) > 3 else "")
        raise Error(f"{key} could be {some}; give more of the name, or the id")
    names = [short.label(value) for value in values]
    hint = f"; there is {', '.join(names)}" if 0 < len(names) <= 4 else did_you_mean(key, names)
    raise Error(f"there is no {what} named {key}{hint}")
