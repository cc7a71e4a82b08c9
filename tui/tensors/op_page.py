"""The page on which an op explains itself."""

from __future__ import annotations

import textwrap
from collections.abc import Iterable

from rich.text import Text

from onetui import wording
from onetui.ir import Value
from onetui.ir.text import brief
from onetui.ir.text.literals import printable
from onetui.tensors.explaining import OpExplanation
from onetui.tui.style import Styles
from onetui.tui.widgets.lines import flowed

_MOST_STEPS = 24


def op_lines(about: OpExplanation, width: int, styles: Styles) -> list[Text]:
    lines = [Text(printable(about.meaning))]
    if about.formula:
        lines.append(Text(about.formula, styles.key))
    if about.problem:
        lines.append(Text(f"! {printable(about.problem)}", styles.bad))

    def section(title: str, body: Iterable[Text]) -> None:
        if indented := [Text.assemble("  ", line) for line in body]:
            lines.extend((Text(), Text(title, styles.title), *indented))

    section("Source", (Text(printable(line)) for line in about.place))
    section("Tensors", _tensors([*about.operands, *about.results], width - 3, styles))
    attributes = (
        Text(printable(f"{name}={value}"), styles.dim) + Text(" (default)", styles.dim)
        if default
        else Text(printable(f"{name}={value}"), styles.attribute)
        for name, value, default in about.attributes
    )
    section("Attributes", flowed(attributes, width - 3))
    section("The result's shape", map(Text, about.shape))
    steps = [
        Text.assemble(line, (f"   {formula}", styles.dim))
        for line, formula in about.lowering[:_MOST_STEPS]
    ]
    if more := len(about.lowering) - len(steps):
        steps.append(Text(f"⋯ {more} more", styles.dim))
    section("It runs as", steps)
    return lines


def _tensors(roles: list[tuple[str, Value]], width: int, styles: Styles) -> Iterable[Text]:
    cells = [(role, brief.operand(v)[0], printable(str(v.type))) for role, v in roles]
    widths = [max(map(len, column)) + 2 for column in zip(*cells, strict=True)]
    for (_, value), row in zip(roles, cells, strict=True):
        colours = styles.attribute, styles.constant if value.constant else styles.value, styles.text
        line = Text.assemble(*zip(map(str.ljust, row, widths), colours, strict=True))
        if value.type.quant and value.type.is_quantized:
            line.append(wording.quantization(value.type.quant) + "  ")
        name = Text(printable(value.name), styles.dim)
        if name.cell_len <= width - line.cell_len:
            yield line + name
        else:  # the full name, which is short everywhere else
            yield line
            rows = textwrap.wrap(name.plain, max(width - widths[0], 1))
            yield from (Text(" " * widths[0] + row, styles.dim) for row in rows)
