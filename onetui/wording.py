"""Formats numbers and names for the TUI and the commands."""

from __future__ import annotations

import functools
import re
from collections.abc import Container, Iterator, Sequence

from onetui.ir import Quantization
from onetui.ir.text.literals import printable
from onetui.tensors.statistics import Summary

_LAYER_NUMBER = re.compile(r"(?<![V\d])\d+(?![\dA-Za-z])")  # not the 2 of conv2d or MobilenetV2
_NUMBER_OR_SLASH = re.compile(f"({_LAYER_NUMBER.pattern}|/)")
_READABLE_WORD = 12  # characters
_LONGEST_NAME = 400  # that is worth taking apart


def shortened(text: str, width: int) -> str:
    """Returns printable text, cut in the middle if too long. For tensors, see `cut_name`."""
    text = printable(text)
    if len(text) <= width:
        return text
    head = max(width - 1, 0) // 2
    return f"{text[:head]}…{text[len(text) - max(width - 1 - head, 0) :]}"


@functools.lru_cache(1024)
def cut_name(name: str, width: int) -> str:
    """Returns a tensor's name as printable text that fits. Words give way, and numbers stay."""
    name = printable(name)
    if len(name) <= width or len(name) > _LONGEST_NAME:
        return shortened(name, width)
    *fuller, barest = _outlines(name.split("/"))
    for outline in fuller:
        if text := _with_words_cut(outline, width, _READABLE_WORD):
            return text
    return _with_words_cut(barest, width, 1) or shortened(barest, width)


def _outlines(parts: list[str]) -> Iterator[str]:
    """Yields a path with ever fewer parts: without unnumbered folders, and then without the op."""
    yield "/".join(parts)
    numbered = [bool(_LAYER_NUMBER.search(part)) for part in parts]
    last = len(parts) - 1
    spare = [index for index in range(last - 1) if not numbered[index]]
    if any(numbered[:last]):
        spare.append(last)
    if last and not numbered[last - 1] and any(numbered):
        spare.append(last - 1)
    for index in spare:
        parts[index] = "…"
        yield re.sub("…(/…)+", "…", "/".join(parts))


def _with_words_cut(name: str, width: int, least: int) -> str:
    """Cuts the longest words until the name fits. Returns nothing if one gets below `least`."""
    pieces = _NUMBER_OR_SLASH.split(name)  # every other piece is a word
    for most in range(max(width, least), least - 1, -1):
        cut = pieces.copy()
        cut[::2] = [word if len(word) <= most else f"{word[: most - 1]}…" for word in pieces[::2]]
        if len(text := "".join(cut)) <= width:
            return text
    return ""


def format_number(number: float) -> str:
    whole = abs(number) < 1e7 and number == round(number)
    return f"{number + 0:.0f}" if whole else f"{number:.4g}"


def share(part: int, whole: int) -> str:
    """Formats a percentage, which is 0% or 100% only if it is exactly so."""
    percent = 100 * part / max(whole, 1)
    if 0 < percent < 1 or 99 < percent < 100:
        return "<1%" if percent < 1 else ">99%"
    return f"{percent:.0f}%"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 'es' if noun.endswith('s') else 's'}"


def size(count: float) -> str:
    for unit in ("B", "KiB", "MiB"):
        if count < 999.5:
            return f"{count:.3g} {unit}"
        count /= 1024
    return f"{count:.3g} GiB"


def table_row(cells: Sequence[str], widths: Sequence[int], right: Container[int]) -> str:
    """Formats one row of a table. The columns in `right` are right-aligned."""
    padded = (
        cell.rjust(width) if column in right else cell.ljust(width)
        for column, (cell, width) in enumerate(zip(cells, widths, strict=True))
    )
    return "  ".join(padded).rstrip()


def quantization(quant: Quantization) -> str:
    def spread(numbers: list[float]) -> str:
        low, high = format_number(min(numbers, default=0)), format_number(max(numbers, default=0))
        return low if low == high else f"{low}..{high}"

    text = f"scale {spread(quant.scales.tolist())}  zero {spread(quant.zero_points.tolist())}"
    if quant.block:
        return f"{text}  blocks of {quant.block} on axis {quant.axis}"
    return text if quant.per_tensor else f"{text}  per axis {quant.axis}"


def extent(summary: Summary) -> list[tuple[str, str]]:
    """Returns the minimum, maximum and mean with labels; nothing if no element is finite."""
    pairs = ("min", summary.low), ("max", summary.high), ("mean", summary.mean)
    return [(label, format_number(number)) for label, number in pairs if number == number]


def special_counts(summary: Summary, quantized: bool) -> list[tuple[str, str, bool]]:
    """Returns counts of special values, each as a label, a text and whether it is a warning."""
    counts = [("zeros", share(summary.zeros, summary.size), False)]
    if quantized:
        text = f"{summary.saturated:,} ({share(summary.saturated, summary.size)})"
        return [*counts, ("saturated", text, summary.saturated > summary.size / 20)]
    counts.append(("NaN", f"{summary.nans:,}", summary.nans > 0))
    if summary.infinities:
        counts.append(("infinite", f"{summary.infinities:,}", True))
    return counts
