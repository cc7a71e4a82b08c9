"""The names of a model's classes."""

from __future__ import annotations

import contextlib
import re
from pathlib import Path

from onetui.formats import ultralytics
from onetui.formats.files import naming_errors, read_text
from onetui.formats.tflite import archive, metadata
from onetui.ir import Error, Module

# Such as `3 cat`, `3: cat` or `3,"cat"`.
_NUMBERED = re.compile(r"(\d{1,9})(?:\s*[:,;=]\s*|[.)]?\s+)(.+)")
_MOST_NUMBERED = 1 << 20


def read_labels(module: Module, path: Path | None, classes: int | None) -> list[str]:
    """Returns the class names from a file or from the model, or an empty list if it has none.

    `classes` is None if the model does not tell how many there are.
    """
    if path is None:
        return _own_labels(module, classes)
    with naming_errors(path):
        return _names(_lines(read_text(path)), classes)


def _own_labels(module: Module, classes: int | None) -> list[str]:
    if (export := ultralytics.export_of(module)) and classes in (None, len(export.names)):
        return export.names
    packed = archive.packed_files(module)
    stated = (name for each in metadata.described_outputs(module) for name in each.label_files)
    for data in (packed[name] for name in stated if name in packed):
        with contextlib.suppress(Error):
            return _names(_lines_of(data), classes)
    # Any other text counts only if it has a line for each of several classes.
    listed = (data for key, data in module.metadata if key == "labels")
    for lines in map(_lines_of, (*packed.values(), *listed)):
        if len(lines) == classes != 1:
            return _names(lines, classes)
    return []


def _lines_of(data: bytes) -> list[str]:
    return _lines(data.decode("utf-8-sig", errors="replace"))


def _lines(text: str) -> list[str]:
    return [line.strip() for line in text.rstrip().splitlines()]


def _names(lines: list[str], classes: int | None) -> list[str]:
    numbered = _by_number(lines)
    if classes is None:
        classes = min(max(numbered) + 1, _MOST_NUMBERED) if numbered else len(lines)
    if numbered:
        if max(numbered) < classes:
            return [numbered.get(number, f"class {number}") for number in range(classes)]
        # A whole list may count from 1, or start with a background class that the model lacks.
        if max(numbered) == classes and len(numbered) >= classes:
            lines = [numbered[number] for number in sorted(numbered)]
        elif len(lines) != classes:  # otherwise the numbers are part of the names, as in "50 km/h"
            raise Error(f"it has a label for class {max(numbered)}, but the last is {classes - 1}")
    if len(lines) == classes + 1 and is_background(lines[0]):
        return lines[1:]
    if len(lines) != classes:
        raise Error(f"it has {len(lines)} labels, but the model has {classes} classes")
    return lines


def is_background(label: str) -> bool:
    """TensorFlow's label maps write `???` for the background."""
    return "background" in label.lower() or label == "???"


def _by_number(lines: list[str]) -> dict[int, str]:
    """Returns the names by number, or nothing unless each line starts with a number of its own."""
    matches = [_NUMBERED.fullmatch(line) for line in lines if line]
    names = {int(match[1]): _unquoted(match[2]) for match in matches if match}
    return names if len(names) == len(matches) else {}


def _unquoted(name: str) -> str:
    quoted = re.fullmatch(r"""(["'])(.*)\1,?""", name)
    return quoted[2] if quoted else name
