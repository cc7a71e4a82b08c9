"""The names of a classifier's classes."""

from __future__ import annotations

from pathlib import Path

from onetui.formats.files import naming_errors, read_text
from onetui.formats.tflite import archive
from onetui.ir import Error, Module


def read_labels(module: Module, path: Path | None, classes: int) -> list[str]:
    """Returns the class names from a file or from the model, or an empty list if it has none."""
    if path is None:
        packed = (
            archive.files(module.properties["archive"]) if "archive" in module.properties else {}
        )
        listed = (data for key, data in module.metadata if key == "labels")
        texts = (data.decode("utf-8-sig", errors="replace") for data in (*packed.values(), *listed))
        return next((lines for lines in map(_lines, texts) if len(lines) == classes), [])
    with naming_errors(path):
        lines = _lines(read_text(path))
        if len(lines) == classes + 1 and "background" in lines[0].lower():
            return lines[1:]
        if len(lines) != classes:
            raise Error(f"it has {len(lines)} labels, but the model has {classes} classes")
        return lines


def _lines(text: str) -> list[str]:
    return [line.strip() for line in text.rstrip().splitlines()]
