"""The names of a classifier's classes."""

from __future__ import annotations

import re
from pathlib import Path

from onetui.formats.files import naming_errors, read_text
from onetui.formats.tflite import archive
from onetui.ir import Error, Module

# Such as `3 cat`, `3: cat` or `3,"cat"`.
_NUMBERED = re.compile(r"(\d{1,9})(?:\s*[:,;=]\s*|[.)]?\s+)(.+)")


def read_labels(module: Module, path: Path | None, classes: int) -> list[str]:
    """Returns the class names from a file or from the model, or an empty list if it has none."""
    if path is None:
        packed = (
            archive.files(module.properties["archive"]) if "archive" in module.properties else {}
        )
        listed = (data for key, data in module.metadata if key == "labels")
        texts = (data.decode("utf-8-sig", errors="replace") for data in (*packed.values(), *listed))
        lines = next((lines for lines in map(_lines, texts) if len(lines) == classes), [])
        return lines and _names(lines, classes)
    with naming_errors(path):
        return _names(_lines(read_text(path)), classes)


def _lines(text: str) -> list[str]:
    return [line.strip() for line in text.rstrip().splitlines()]


def _names(lines: list[str], classes: int) -> list[str]:
    if numbered := _by_number(lines):
        if max(numbered) < classes:
            return [numbered.get(number, f"class {number}") for number in range(classes)]
        # A whole list may count from 1, or start with a background class that the model lacks.
        if max(numbered) == classes and len(numbered) >= classes:
            lines = [numbered[number] for number in sorted(numbered)]
        elif len(lines) != classes:  # otherwise the numbers are part of the names, as in "50 km/h"
            raise Error(f"it has a label for class {max(numbered)}, but the last is {classes - 1}")
    if len(lines) == classes + 1 and "background" in lines[0].lower():
        return lines[1:]
    if len(lines) != classes:
        raise Error(f"it has {len(lines)} labels, but the model has {classes} classes")
    return lines


def _by_number(lines: list[str]) -> dict[int, str]:
    """Returns the names by number, or nothing unless each line starts with a number of its own."""
    matches = [_NUMBERED.fullmatch(line) for line in lines if line]
    names = {int(match[1]): _unquoted(match[2]) for match in matches if match}
    return names if len(names) == len(matches) else {}


def _unquoted(name: str) -> str:
    quoted = re.fullmatch(r"""(["'])(.*)\1,?""", name)
    return quoted[2] if quoted else name
