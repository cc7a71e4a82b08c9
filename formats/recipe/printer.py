"""Prints plain dicts as protobuf text, in the usual layout of recipes.

A list is a repeated field. A key that starts with # is an extension that tflchef may ignore.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from google.protobuf import text_encoding

from onetui.formats.recipe.grammar import EXTENSION_MARK
from onetui.formats.tflite.schema import Table

_WIDTH = 96
_PER_LINE = 4


class Word(str):
    """An enum's value, which is not quoted."""


class Numbers(list[str]):
    """Filler arguments that need no escaping."""


def lines(message: Table, indent: str = "") -> Iterator[str]:
    for key, content in message.items():
        name = key.removeprefix("#")
        start = f"{indent}{EXTENSION_MARK} " if name != key else indent
        items = _items(content)
        if isinstance(items, Numbers):
            rows = (items[i : i + _PER_LINE] for i in range(0, len(items), _PER_LINE))
            yield from (start + 'arg: "' + '" arg: "'.join(row) + '"' for row in rows)
        elif items and isinstance(items[0], int | float):
            for i in range(0, len(items), _PER_LINE):
                yield start + " ".join(_inline(name, item) for item in items[i : i + _PER_LINE])
        else:
            for item in items:
                if name != key or not isinstance(item, dict) or _fits_a_line(name, item, indent):
                    yield start + _inline(name, item)
                else:
                    yield f"{indent}{name} {{"
                    yield from lines(item, indent + "  ")
                    yield f"{indent}}}"


def _items(content: Any) -> list[Any]:
    if isinstance(content, list):
        return content
    if isinstance(content, tuple | np.ndarray):
        return list(np.asarray(content).tolist())
    return [] if content is None else [content]


def _fits_a_line(name: str, message: Table, indent: str) -> bool:
    for key, content in message.items():
        items = _items(content)
        if items and (key[0] == "#" or len(items) > 8 or isinstance(items[0], dict)):
            return False
    return bool(indent) and len(indent + _inline(name, message)) <= _WIDTH


def _inline(name: str, value: Any) -> str:
    match value:
        case dict():
            fields = (_inline(key, item) for key, items in value.items() for item in _items(items))
            return " ".join((name, "{", *fields, "}"))
        case bool():
            return f"{name}: {str(value).lower()}"
        case Word() | int() | np.integer():
            return f"{name}: {value}"
        case float() | np.floating():
            return f"{name}: {np.float32(value)!s}"
        case _:
            data = value.encode(errors="surrogateescape") if isinstance(value, str) else value
            return f'{name}: "{text_encoding.CEscape(bytes(data), False)}"'
