"""The tensor under the cursor: in full beside the IR, or in two lines under it."""

from __future__ import annotations

import math

from rich.text import Text

from onetui import wording
from onetui.compare import phrases
from onetui.ir import Array
from onetui.ir.quantization import dequantize
from onetui.ir.text import literals
from onetui.tensors.statistics import Summary
from onetui.tui.explorer.inspection import Inspected
from onetui.tui.style import VERDICT_SIGNS, Styles, styles_of
from onetui.tui.widgets import charts
from onetui.tui.widgets.lines import Lines, flowed, spread

_LISTED = 12  # up to this many elements are better read than drawn


def _type_facts(found: Inspected, styles: Styles) -> list[Text]:
    type = found.value.type
    if found.array is not None:
        type = type.with_shape(found.array.shape)
    facts = [Text(literals.printable(str(type)), styles.title)]
    if found.array is not None:
        facts.append(Text(wording.size(found.array.size * type.dtype.bits / 8), styles.dim))
    if type.quant and type.is_quantized:
        facts += (
            Text(part, styles.attribute) for part in wording.quantization(type.quant).split("  ")
        )
    return [*facts, Text(literals.printable(found.caveat), styles.bad)] if found.caveat else facts


def _extent(summary: Summary, styles: Styles) -> list[Text]:
    return [
        Text.assemble((f"{label} ", styles.dim), text) for label, text in wording.extent(summary)
    ]


def _oddities(found: Inspected, summary: Summary, styles: Styles) -> list[Text]:
    return [
        Text.assemble(
            (f"{label} ", styles.bad if bad else styles.dim), (text, styles.bad if bad else "")
        )
        for label, text, bad in wording.special_counts(summary, found.value.type.is_quantized)
    ]


def _error(found: Inspected, styles: Styles) -> list[Text]:
    """Returns the tensor's error against its pair in a comparison."""
    if (pair := found.pair) is None:
        return []
    if not pair.total.differing and not pair.is_fault:
        return [Text("equals its pair", styles.good)]
    outcome = pair.verdict.outcome
    columns = phrases.statistics(pair)
    first = Text.assemble(("pair's SQNR ", styles.dim), f"{columns.pop('SQNR dB')}")
    rest = (Text.assemble((f"{k} ", styles.dim), text) for k, text in columns.items() if text)
    return [first, Text(f"op {VERDICT_SIGNS[outcome]} {outcome}", styles.verdict(outcome)), *rest]


class TensorPane(Lines, can_focus=True):
    found: Inspected | None = None
    plane = 0  # which slice the heat map shows

    def draw(self, width: int, height: int) -> list[Text]:
        found, styles = self.found, styles_of(self.app)
        if found is None:
            return []
        lines = flowed(_type_facts(found, styles), width)
        if found.array is None or found.summary is None:
            error = Text(literals.printable(found.error) or "…", styles.bad if found.error else "")
            return [*lines, Text(), *error.wrap(self.app.console, width)]
        array, summary = found.array, found.summary
        if not array.dtype.hasobject:
            lines += flowed(_extent(summary, styles), width)
            lines += flowed(_oddities(found, summary, styles), width)
        if found.pair:
            lines += (Text(), *flowed(_error(found, styles), width))
        if found.predictions:
            lines += (Text(), *self._predictions(found, width, styles))
        if array.size <= _LISTED or array.dtype.hasobject:
            return [*lines, Text(), *flowed(_elements(found, array), width)]
        if summary.histogram.size:
            bars = charts.histogram(summary.histogram, width, 4 if height > 28 else 2)
            low, high = (
                Text(wording.format_number(x), styles.dim) for x in (summary.low, summary.high)
            )
            lines += (Text(), *(Text(bar, styles.value) for bar in bars), spread(low, high, width))
        return [*lines, Text(), *self._heat_map(found, array, width, height - len(lines) - 1)]

    def _predictions(self, found: Inspected, width: int, styles: Styles) -> list[Text]:
        lines, best = [], found.predictions[0].score
        for prediction in found.predictions:
            bar = (
                "█" * round(8 * prediction.score / best)
                if 0 < prediction.score <= best < math.inf
                else ""
            )
            score = Text.assemble((f"{bar:8}", styles.good), f"{prediction.score:8.3f}")
            lines.append(
                spread(Text(wording.shortened(prediction.label, width - 17)), score, width)
            )
        return lines

    def _heat_map(self, found: Inspected, array: Array, width: int, height: int) -> list[Text]:
        planes, styles = charts.Planes(array.shape), styles_of(self.app)
        if height < 2:
            return []
        which = f"{self.plane % planes.count + 1} of {planes.count}  " if planes.count > 1 else ""
        keys = Text.assemble((which, styles.dim), ("< >" if which else "", styles.key))
        plane = planes.plane(array, found.value.type, self.plane)
        return [
            spread(Text(planes.label(self.plane), styles.dim), keys, width),
            *charts.heat_map(plane, width, height - 1, styles.coloured),
        ]


def _elements(found: Inspected, array: Array) -> list[Text]:
    flat = array.reshape(-1)[: 8 * _LISTED]
    stored = [literals.elements(flat[index, ...]) for index in range(flat.size)]
    if not found.value.type.is_quantized:
        return list(map(Text, stored)) or [Text("no elements")]
    real = dequantize(found.value.type, array).reshape(-1).tolist()
    return [Text(f"{q} → {wording.format_number(x)}") for q, x in zip(stored, real, strict=False)]


class TensorStrip(Lines):
    found: Inspected | None = None
    short_name = ""

    def draw(self, width: int, height: int) -> list[Text]:
        found, styles = self.found, styles_of(self.app)
        if found is None:
            return []
        error = _error(found, styles)[:2]
        facts = Text("  ").join([*_type_facts(found, styles)[: 1 if error else None], *error])
        name = wording.cut_name(self.short_name, max(width - facts.cell_len - 9, 8))
        first = spread(Text.assemble((f"{found.value} ", styles.value), name), facts, width)
        if found.array is None or found.summary is None:
            return [first, Text(literals.printable(found.error), styles.bad)]
        if found.predictions:
            predictions = (
                f"{wording.shortened(g.label, 20)} {g.score:.3f}" for g in found.predictions
            )
            return [first, flowed(map(Text, predictions), width)[0]]
        if found.array.size <= 4 or found.array.dtype.hasobject:
            return [first, Text("  ").join(_elements(found, found.array))]
        summary = found.summary
        statistics = Text("  ").join(_extent(summary, styles) + _oddities(found, summary, styles))
        room = min(width - statistics.cell_len - 2, 24)
        bars = (
            charts.histogram(summary.histogram, room, 1)[0]
            if room > 5 and summary.histogram.size
            else ""
        )
        return [first, spread(statistics, Text(bars, styles.value), width)]
