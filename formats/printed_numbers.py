"""Reads tensors that a program printed as text, such as the log of a serial line."""

from __future__ import annotations

import re
from pathlib import Path

import numpy as np

from onetui.formats.files import reject_lfs_pointer
from onetui.ir import Array, Error
from onetui.ir.limits import require_memory

_BYTES_PER_CHARACTER = 64  # while each number is a Python object
# Terminal colours, and the time that Arduino's serial monitor puts before each line.
_DECORATION = re.compile(r"\x1b\[[\d;]*m|^[\d:.]+ -> ")
_LABEL = re.compile(r"(.*)[:=]")
_BEFORE_NEXT_LABEL = re.compile(r"[,;\t] ?(?=[A-Za-z]\w* ?[:=])")
_INDEX = re.compile(r"\[\s*(\d{1,9})\s*\]$")
_WORD = re.compile(r"[^\s,;\[\]{}]+")
_INTEGER = re.compile(r"[-+]?\d+|0x[\da-f]+", re.IGNORECASE)


def read_printed(path: Path) -> dict[str, Array]:
    """Returns flat arrays by label: int64 if every number is an integer, or else float32.

    A label ends in `:` or `=`, and its numbers may go on over the next lines. Numbers without a
    label take the file's name. Other lines are skipped, and a repeated label keeps its first use.
    """
    require_memory(_BYTES_PER_CHARACTER * path.stat().st_size, "reading it")
    reject_lfs_pointer(path)
    found: dict[str, list[float]] = {}
    current = found[path.stem] = []
    # A serial line delivers noise while the board resets.
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    for line in _BEFORE_NEXT_LABEL.sub("\n", text).splitlines():
        label, numbers = _parsed(line)
        if numbers is None:
            if current:  # other text ends a tensor, unless its numbers are still to come
                current = []
            continue
        if label:
            current = _list_for(found, label, len(numbers))
        current += numbers
    return {label: _array(label, numbers) for label, numbers in found.items() if numbers}


def _parsed(line: str) -> tuple[str, list[float] | None]:
    """Returns a line's label and numbers. There are no numbers if it has other words."""
    line = _DECORATION.sub("", line)
    label = _LABEL.match(line)
    words = _WORD.findall(line, label.end() if label else 0)
    try:
        return label[1].strip() if label else "", list(map(_number, words))
    except ValueError:
        return "", None


def _number(word: str) -> float:
    if _INTEGER.fullmatch(word):
        return int(word, 16 if "x" in word.lower() else 10)
    return float(word)


def _list_for(found: dict[str, list[float]], label: str, count: int) -> list[float]:
    """Returns the list that a labelled line adds to. `y[3] = 7` is one element of `y`."""
    index = _INDEX.search(label)
    if index and count == 1:
        numbers = found.setdefault(label[: index.start()].strip(), [])
        return numbers if len(numbers) == int(index[1]) else []
    numbers = found.setdefault(label, [])
    return [] if numbers else numbers


def _array(label: str, numbers: list[float]) -> Array:
    are_integers = all(isinstance(number, int) for number in numbers)
    try:
        with np.errstate(over="ignore"):
            return np.array(numbers, np.int64 if are_integers else np.float32)
    except OverflowError:
        raise Error(f"a number of {label} does not fit in 64 bits") from None
