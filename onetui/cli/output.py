"""What commands print. Text from a model is never markup and never a control sequence."""

from __future__ import annotations

import contextlib
import json
import math
import shutil
import sys
import textwrap
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import click

from onetui import wording
from onetui.ir import Dynamic, TensorType, Value
from onetui.ir.text.literals import printable
from onetui.runtime.checking.verdict import Outcome, Verdict
from onetui.runtime.progress import Status

_DIFF_COLOURS = {"-": "red", "+": "green", "~": "yellow"}
_VERDICT_COLOURS = {Outcome.DIFFERENT: "red", Outcome.UNCHECKED: "yellow"}
_LEAST_ROOM = 20  # columns that are worth wrapping a text in


def say(line: str = "", **style: Any) -> None:
    # `sys.stdout` is looked up now: while a spinner shows, it is what prints above the spinner.
    click.secho(printable(line), file=sys.stdout, **style)


def terminal_width() -> int:
    """Output that goes to a file or a pipe is laid out for a wide terminal."""
    return shutil.get_terminal_size((120, 24)).columns


def say_wrapped(text: str, prefix: str = "", **style: Any) -> None:
    """On a terminal, breaks lines between words and indents them by `prefix`. A pipe gets one."""
    room = terminal_width() - len(prefix)
    lines = [text]
    if sys.stdout.isatty() and len(text) > room >= _LEAST_ROOM:
        lines = textwrap.wrap(printable(text), room, break_long_words=False, break_on_hyphens=False)
    for number, line in enumerate(lines):
        say((" " * len(prefix) if number else prefix) + line, **style)


def verdict_colour(verdict: Verdict) -> str:
    return _VERDICT_COLOURS.get(verdict.outcome, "green")


def say_verdict(prefix: str, verdict: Verdict) -> None:
    say_wrapped(str(verdict), prefix, fg=verdict_colour(verdict))


def say_diff(diff: str, indent: str) -> None:
    for line in diff.splitlines():
        say(indent + line, fg=_DIFF_COLOURS.get(line[0]))


def say_table(rows: Sequence[Sequence[str]], right: Sequence[int] = ()) -> None:
    """Prints a table whose first row is the heading. Columns in `right` are right-aligned."""
    cells = [list(map(printable, row)) for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for number, row in enumerate(cells):
        say(wording.table_row(row, widths, right), bold=number == 0)


def say_json(document: Any) -> None:
    """Prints JSON. It has no NaN or infinity, so those become "nan", "inf" and "-inf"."""

    def plain(item: Any) -> Any:
        if isinstance(item, dict):
            return {key: plain(value) for key, value in item.items()}
        if isinstance(item, list | tuple):
            return list(map(plain, item))
        return str(item) if isinstance(item, float) and not math.isfinite(item) else item

    click.echo(json.dumps(plain(document), indent=2))


def value_json(value: Value, type: TensorType | None = None) -> dict[str, Any]:
    type = type or value.type
    shape = type.shape and [d.name or None if isinstance(d, Dynamic) else d for d in type.shape]
    described = {"id": str(value), "name": value.name, "dtype": str(type.dtype), "shape": shape}
    if (quant := type.quant) and type.is_quantized:
        scales, zero_points = quant.scales.tolist(), quant.zero_points.tolist()
        return described | {
            "quantization": {
                "scales": scales,
                "zero_points": zero_points,
                "axis": quant.axis,
                "block": quant.block,
            }
        }
    return described


def verdict_json(verdict: Verdict) -> dict[str, Any]:
    return {
        "outcome": str(verdict.outcome),
        "detail": verdict.detail,
        "reason": str(verdict.reason),
        "max_error": verdict.max_error,
        "sqnr_db": verdict.sqnr_db,
    }


@contextlib.contextmanager
def progress(doing: str = "Working") -> Iterator[Callable[[str], None]]:
    """Shows a spinner and counts if standard error is a terminal. Yields what sets its text."""
    if not sys.stderr.isatty():
        yield lambda _: None
        return
    from rich.console import Console
    from rich.live import Live
    from rich.spinner import Spinner
    from rich.text import Text

    spinner, status = Spinner("dots"), Status(doing)

    def line() -> Spinner:
        spinner.update(text=Text(printable(str(status))))
        return spinner

    live = Live(
        get_renderable=line,
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=sys.stdout.isatty(),
    )
    with live, status.following():
        yield status.report
