"""Reads numbers that people type or export: a list, or a CSV table."""

from __future__ import annotations

import csv
import json
import math
import re
from pathlib import Path

import numpy as np

from onetui.formats.files import read_text
from onetui.ir import Array, Error, Value
from onetui.ir.limits import require_memory
from onetui.ir.quantization import quantize

SUFFIXES = (".csv", ".tsv")
NUMBER = r"[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?"
WHOLE_NUMBER = re.compile(r"[-+]?\d{1,18}")

_CELL = re.compile(rf"{NUMBER}|[-+]?(?:nan|inf|infinity)", re.IGNORECASE)
_LIST = re.compile(rf"{NUMBER}(?:[,\s]+{NUMBER})+,?|\[[-+\d\s.,eE\[\]]*\]")
_BYTES_PER_CHARACTER = 64  # while each number is a Python object


def is_list(text: str) -> bool:
    """Whether the text is like `1,2,3`, `1 2 3` or `[[1, 2], [3, 4]]`."""
    return bool(_LIST.fullmatch(text))


def is_numbers(line: str) -> bool:
    return all(map(_CELL.fullmatch, re.findall(r"[^\s,;]+", line)))


def parse_list(text: str) -> Array:
    try:
        if not text.startswith("["):
            return np.array([_number(word) for word in text.replace(",", " ").split()])
        array = np.array(json.loads(text))
    except (ValueError, RecursionError) as error:
        raise Error("this is not a list of numbers, or its rows differ in length") from error
    return array.astype(np.float64) if array.dtype.hasobject else array


def read_rows(path: Path) -> list[list[float]]:
    """Returns the rows of numbers, without the header and without the index that pandas adds."""
    require_memory(_BYTES_PER_CHARACTER * path.stat().st_size, "reading it")
    rows = _cells(read_text(path))
    start = next((i for i, (_, row) in enumerate(rows) if any(map(_CELL.fullmatch, row))), None)
    if start is None:
        raise Error("it holds no numbers")
    if start == 0 and len(rows) > 1 and _is_numbered_header(rows[0][1], rows[1][1]):
        start = 1
    has_index = start > 0 and not rows[start - 1][1][0]
    numbers = []
    for line, row in rows[start:]:
        cells = row[1:] if has_index else row
        for cell in cells or [""]:
            if not _CELL.fullmatch(cell):
                raise Error(f"line {line}: {cell[:30] or 'an empty cell'} is not a number")
        numbers.append(list(map(_number, cells)))
    return numbers


def read_table(path: Path) -> Array:
    rows = read_rows(path)
    for number, row in enumerate(rows, 1):
        if len(row) != len(rows[0]):
            raise Error(f"row {number} has {len(row)} numbers, but the first has {len(rows[0])}")
    return np.array(rows)


def _cells(text: str) -> list[tuple[int, list[str]]]:
    """Returns each row that has something, with its line number."""
    lines = ["" if line.startswith("# ") else line for line in text.splitlines()]
    filled = list(filter(str.strip, lines)) or [""]
    typical = next(filter(is_numbers, filled), filled[-1])
    delimiter = next((each for each in "\t;," if each in typical), " ")
    if delimiter == " ":
        lines = [line.strip() for line in lines]
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    rows = []
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            if delimiter == ";":  # spreadsheets write these where a comma is the decimal point
                cells = [cell.replace(",", ".") for cell in cells]
            while cells and not cells[-1]:
                cells.pop()
            if cells:
                rows.append((reader.line_num, cells))
    except csv.Error as error:
        raise Error(f"line {reader.line_num}: {error}") from error
    return rows


def _is_numbered_header(first: list[str], second: list[str]) -> bool:
    """pandas calls columns without names 0, 1, 2 and so on."""
    has_index = not first[0]
    names = first[1:] if has_index else first
    is_numbered = names == list(map(str, range(len(names))))
    return is_numbered and (has_index or all("." in cell for cell in second))


def _number(word: str) -> float:
    return int(word) if WHOLE_NUMBER.fullmatch(word) else float(word)


def shaped(numbers: Array, input: Value) -> Array:
    """Gives a list or a table the input's shape, with an axis of samples if each row is one."""
    type = input.type
    if type.admits(numbers.shape):
        return numbers
    shape, dims = type.shape or (), type.default_dims
    is_flat = numbers.size in numbers.shape
    # A row must end where an axis does, which a transposed table is unlikely to.
    row_sizes = {math.prod(dims[axis:]) for axis in range(len(dims) + 1)}
    if numbers.size == math.prod(dims) and (is_flat or numbers.shape[-1] in row_sizes):
        return numbers.reshape(dims)
    dynamic = [axis for axis, size in enumerate(shape) if not isinstance(size, int)]
    if dynamic and (dynamic[-1] > 0 or len(dims) == 1) and numbers.size and 0 not in dims:
        stretched = (*dims[: dynamic[-1]], -1, *dims[dynamic[-1] + 1 :])
        fits = is_flat or numbers.shape[-1] == math.prod(stretched[dynamic[-1] + 1 :])
        if fits and numbers.size % -math.prod(stretched) == 0:
            return numbers.reshape(stretched)
    if numbers.ndim == 2 and numbers.shape[1] == math.prod(dims):
        return numbers.reshape(len(numbers), *dims)
    size = " rows of ".join(f"{size:,}" for size in numbers.shape[-2:])
    raise Error(f"it has {size} numbers, but the input {input.label} is {type}")


def stored(numbers: Array, input: Value) -> tuple[Array, str]:
    """For a quantized input, whole numbers are quantized values and any others are real."""
    if not input.type.is_quantized:
        return numbers, ""
    if not np.isfinite(numbers).all():
        raise Error(f"the input {input.label} is quantized, and cannot hold NaN or infinity")
    if (numbers == np.rint(numbers)).all():
        return numbers, "as quantized values"
    return quantize(input.type, numbers), "quantized from real values"
