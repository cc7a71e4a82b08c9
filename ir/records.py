"""Lets `dataclasses.replace` copy the IR's compiled classes."""

from __future__ import annotations

import dataclasses
from typing import Any


def fields_named(names: str) -> dict[str, dataclasses.Field[Any]]:
    """Returns the `__dataclass_fields__` of a class whose constructor takes these attributes."""
    model = type(
        "Record", (), {"__annotations__": dict.fromkeys(names.split(), Any), "__doc__": names}
    )
    dataclasses.dataclass(init=False, repr=False, eq=False)(model)
    return {field.name: field for field in dataclasses.fields(model)}
