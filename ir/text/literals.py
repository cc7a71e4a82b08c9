"""How names, numbers, types and attributes are written, in files and in the TUI."""

from __future__ import annotations

import base64
import re
from typing import Any

import numpy as np

from onetui.ir.dims import Dim, Dynamic
from onetui.ir.dtypes import Array, DType
from onetui.ir.graph import Graph
from onetui.ir.types import Quantization, TensorType

VERSION = 1
WORD = r"[A-Za-z_][\w.]*"
KEYWORDS = {"true": True, "false": False, "inf": float("inf"), "nan": float("nan")}
DTYPES = {str(dtype): dtype for dtype in DType}
_RESERVED = {*KEYWORDS, *DTYPES, "return"}
ELIDED = "..."
SHORT = 16  # elements that are written as numbers


def printable(text: str) -> str:
    """Text from a file, with control characters and undecodable bytes as visible escapes."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def quoted(text: str) -> str:
    return '"' + printable(text.replace("\\", "\\\\").replace('"', '\\"')) + '"'


def word(text: str) -> str:
    """Returns the text without quotes if that is unambiguous, and quoted otherwise."""
    bare = re.fullmatch(WORD, text, re.ASCII) and text not in _RESERVED
    return text if bare else quoted(text)


def encoded(data: bytes) -> str:
    return f'base64"{base64.b64encode(data).decode()}"'


def number(value: Any) -> str:
    """Returns the shortest text that parses back to the same number."""
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    # Files hold float32 attributes, so 0.1 need not read 0.10000000149011612.
    with np.errstate(over="ignore"):
        if isinstance(value, float) and float(np.float32(value)) == value:
            value = np.float32(value)
    return str(value)


def elements(array: Array) -> str:
    """Formats an array as nested lists of numbers or strings."""
    if array.ndim:
        return f"[{','.join(elements(array[i, ...]) for i in range(len(array)))}]"
    item = array[()]
    if isinstance(item, bytes):
        return "b" + quoted(item.decode(errors="surrogateescape"))
    if isinstance(item, str):
        return quoted(item)
    if array.dtype == np.float64:
        return repr(float(item))
    return number(item if array.dtype.isbuiltin == 1 else item.item())


def data(array: Array, weights: bool) -> str:
    """An array's content: numbers if it is short, else its bytes, or `...` without `weights`."""
    if array.size > SHORT and not weights:
        return ELIDED
    if array.dtype.hasobject or (0 < array.size <= SHORT and _has_exact_literal(array)):
        return elements(array)
    return encoded(array.tobytes())


def _has_exact_literal(array: Array) -> bool:
    """Returns False for complex numbers, and for a NaN with a sign or a payload."""
    if array.dtype.kind == "c":
        return False
    with np.errstate(invalid="ignore"):
        nans = array[array != array]
    return not nans.size or nans.tobytes() == np.full(nans.size, np.nan, array.dtype).tobytes()


def _dim(dim: Dim) -> str:
    if not isinstance(dim, Dynamic):
        return str(dim)
    default = "" if dim.default == 1 else str(dim.default)
    return f"{word(dim.name)}{default and '?' + default}" if dim.name else f"?{default}"


def _quantization(quant: Quantization, weights: bool) -> str:
    if quant.scales.size > SHORT and not weights:
        return f"{{{ELIDED}}}"

    def vector(values: Array) -> str:
        return elements(values.reshape(()) if values.size == 1 else values)

    implied_zeros = quant.zero_points.size == quant.scales.size and not quant.zero_points.any()
    fields = {
        "scale": quant.scales.size and vector(quant.scales),
        "zero": not implied_zeros and vector(quant.zero_points),
        "axis": quant.axis,
        "block": quant.block,
        "min": quant.minimum.size and vector(quant.minimum),
        "max": quant.maximum.size and vector(quant.maximum),
    }
    return "{" + " ".join(f"{name}={text}" for name, text in fields.items() if text) + "}"


def tensor_type(type: TensorType, weights: bool = True) -> str:
    shape = "*" if type.shape is None else ",".join(map(_dim, type.shape))
    return f"{type.dtype}[{shape}]{_quantization(type.quant, weights) if type.quant else ''}"


def attribute(value: Any, weights: bool = True) -> str:
    match value:
        case str():
            return word(value)
        case bytes():
            return encoded(value) if weights or len(value) <= 4 * SHORT else ELIDED
        case tuple():
            return f"[{','.join(attribute(item, weights) for item in value)}]"
        case Graph():
            return f"@{value.id}"
        case TensorType():
            return tensor_type(value)
        case np.ndarray():
            return f"{TensorType(DType.of(value), value.shape)}({data(value, weights)})"
        case _:
            return number(value)
