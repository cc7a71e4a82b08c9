"""Writes and reads the bytes of custom options and composite attributes as `{name=value ...}`."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from typing import Any

import numpy as np

from onetui.ir import limits
from onetui.ir.custom_options import ATTRIBUTES, UntypedVector, encoded_options, option_values
from onetui.ir.errors import Error
from onetui.ir.text import literals
from onetui.ir.text.scanner import Scanner


def node_attribute(op: str, name: str, value: Any, weights: bool = False) -> str:
    """Like `literals.attribute`, but options are written as values where they can be decoded.

    With `weights`, the bytes follow if encoding the values would give others.
    """
    text = _text(op, value) if name in ATTRIBUTES and isinstance(value, bytes) else None
    if text is None:
        return literals.attribute(value, weights)
    if weights and not _is_exact(op, value):
        return f"{text} {literals.encoded(value)}"
    return text


def read_options(scanner: Scanner, op: str, old: object = None) -> bytes:
    """Values that were not edited keep the bytes that follow them, or else their `old` bytes."""
    values = _entries(scanner, 0)
    known = scanner.plain() if scanner.peek().kind == "base64" else old
    if isinstance(known, bytes) and _text(op, known) == _literal(values):
        return known
    return encoded_options(op, values)


@functools.lru_cache(256)
def _text(op: str, data: bytes) -> str | None:
    values = option_values(op, data)
    return None if values is None else _literal(values)


def _is_exact(op: str, data: bytes) -> bool:
    try:
        return read_options(Scanner(_text(op, data) or ""), op) == data
    except Error:
        return False


def _literal(value: Any) -> str:
    match value:
        case Mapping():
            entries = (f"{literals.word(key)}={_literal(item)}" for key, item in value.items())
            return "{" + " ".join(entries) + "}"
        case UntypedVector():
            return f"({','.join(map(_literal, value))})"
        case list():
            return f"[{','.join(map(_literal, value))}]"
        case bytes():
            return "b" + literals.quoted(value.decode(errors="surrogateescape"))
        case None:
            return "null"
        case "null":
            return literals.quoted(value)
        case _:
            return literals.attribute(value)


def _entries(scanner: Scanner, depth: int) -> dict[str, Any]:
    entries = {}
    scanner.expect("{")
    while not scanner.accept("}"):
        key = scanner.name()
        scanner.expect("=")
        entries[key] = _value(scanner, depth + 1)
    return entries


def _value(scanner: Scanner, depth: int) -> Any:
    limits.check_nesting(depth - 1, "options")
    kind, text, _ = scanner.peek()
    if text == "{":
        return _entries(scanner, depth)
    if text == "(":
        return UntypedVector(scanner.bracketed(lambda: _value(scanner, depth + 1), "()"))
    if text == "[":
        return scanner.bracketed(lambda: _value(scanner, depth + 1))
    if kind == "word" and text not in literals.KEYWORDS:
        return None if scanner.take("word") == "null" else text
    value = scanner.plain()
    return _narrowest(value) if isinstance(value, float) else value


def _narrowest(number: float) -> float:
    """A number is a float32, unless it has more digits than one is written with."""
    with np.errstate(over="ignore"):
        single = np.float32(number)
    return float(single) if float(str(single)) == number else number
