"""Finds the model among the arrays of a C or C++ source file."""

from __future__ import annotations

import codecs
import re
from collections.abc import Sequence
from pathlib import Path

from onetui.formats.tflite.schema import Schema
from onetui.ir import Error
from onetui.ir.limits import require_memory

# The closing marks are optional, so that an unclosed one is passed once and time stays linear.
_COMMENT_OR_LITERAL = re.compile(
    r"""/\*.*?(?:\*/|\Z) | //[^\n]*
    | "(?P<string>(?:[^"\\\n]|\\.)*+)"? | '(?P<character>[^'\\\n]|\\[^\n]\w{0,2})'""",
    re.DOTALL | re.VERBOSE,
)
_ESCAPE = re.compile(r"\\(?:x(?P<hex>[0-9a-fA-F]{1,2})|(?P<octal>[0-7]{1,3})|(?P<other>.))")
_NAMED_ESCAPES = dict(zip("abfnrtv", "\a\b\f\n\r\t\v", strict=True))
# The output of `xxd -i < model.tflite` is a list without a declaration.
_INITIALIZER = re.compile(r'(?:\{|\A)(?P<list>[^{}"]++)(?:\}|\Z)|(?P<strings>(?:"\w*"\s*)++)')
_INTEGER = re.compile(r"(?:\([\w\s:]+\)\s*)?([-+]?)(0x[\da-f]{1,16}|0b[01]{1,64}|\d{1,20})[ul]*")
_ARRAY_NAME = re.compile(r"\b(\w++)\s*+\[")
_EXTERN_ARRAY = re.compile(r"\bextern\b[\w\s:]{1,200}?\b(\w+)\s*\[\w*\]")
_ELEMENT_SIZES = (1, 2, 4, 8)
_HEAD = 8  # bytes, which end with the file identifier
_DECLARATION = 200  # characters before an initializer that are searched for its name


def model_bytes(path: Path) -> bytes:
    require_memory(16 * path.stat().st_size, "reading it")
    code = _simplified(_text(path))
    models = {}
    for initializer in _INITIALIZER.finditer(code):
        if data := _model_in(initializer):
            start = initializer.start()
            names = _ARRAY_NAME.findall(code, max(start - _DECLARATION, 0), start)
            models[data] = names[-1] if names else "an array"
    if len(models) > 1:
        names = list(models.values())
        raise Error(f"it holds {len(names)} models, such as {names[0]} and {names[1]}; keep one")
    if models:
        return next(iter(models))
    if declared := _EXTERN_ARRAY.search(code):
        raise Error(f"it declares {declared[1]} but holds no model; open the file that defines it")
    raise Error("none of its arrays holds a TFLite model")


def _text(path: Path) -> str:
    """Only comments can be other than ASCII. PowerShell's `>` writes UTF-16."""
    data = path.read_bytes()
    if data.startswith(codecs.BOM_UTF16_LE):
        return data.decode("utf-16", errors="replace")
    return data.removeprefix(codecs.BOM_UTF8).decode("latin-1")


def _simplified(code: str) -> str:
    """Removes comments. A character becomes its number, and a string its bytes in hexadecimal."""

    def replacement(found: re.Match[str]) -> str:
        if found["string"] is not None:
            return f'"{_unescaped(found["string"]).hex()}"'
        return str(_unescaped(found["character"])[0]) if found["character"] else " "

    return _COMMENT_OR_LITERAL.sub(replacement, re.sub(r"\\\r?\n", "", code))


def _unescaped(literal: str) -> bytes:
    def character(escape: re.Match[str]) -> str:
        if other := escape["other"]:
            return _NAMED_ESCAPES.get(other, other)
        return chr(int(escape["hex"], 16) if escape["hex"] else int(escape["octal"], 8))

    return _ESCAPE.sub(character, literal).encode("latin-1", errors="replace")


def _model_in(initializer: re.Match[str]) -> bytes | None:
    """The size of an element is the one at which the array starts like a model."""
    if strings := initializer["strings"]:
        data = bytes.fromhex(strings.replace('"', ""))
        return data if Schema.of_file(data) else None
    elements = initializer["list"].rstrip().removesuffix(",")
    head = elements.split(",", _HEAD)[:_HEAD]
    for size in _ELEMENT_SIZES:
        try:
            found = Schema.of_file(_packed(head[: _HEAD // size], size))
        except Error:
            continue
        if found and initializer[0].startswith("{") and not initializer[0].endswith("}"):
            raise Error("the file is truncated: its array has no closing brace")
        if found:
            return _packed(elements.split(","), size)
    return None


def _packed(elements: Sequence[str], size: int) -> bytes:
    known = {text: _element(text.strip(), size) for text in dict.fromkeys(elements)}
    packed = bytearray()
    for text in elements:
        packed += known[text]
    return bytes(packed)


def _element(text: str, size: int) -> bytes:
    """Returns an integer literal in little-endian order, as a microcontroller stores it."""
    try:
        if not (parts := _INTEGER.fullmatch(text.lower())):
            raise ValueError(text)
        sign, digits = parts.groups()
        is_octal = digits.startswith("0") and digits.isdigit()
        number = int(sign + digits, 8 if is_octal else 0)
        return number.to_bytes(size, "little", signed=number < 0)
    except (ValueError, OverflowError) as error:
        raise Error(f"the array holds {text[:30]!r}, which is no {8 * size}-bit integer") from error
