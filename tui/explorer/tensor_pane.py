"""The tensor under the cursor: in full beside the IR, or in two lines under it."""

from __future__ import annotations

from rich.text import Text

from onetui import wording
from onetui.compare import phrases
from onetui.ir import Array
from onetui.ir.quantization import dequantize
from onetui.ir.text import literals
from onetui.tensors.regions import Index
from onetui.tensors.statistics import Summary
from onetui.tui.explorer.inspection import Inspected
from onetui.tui.outputs import listing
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

    def __init__(self) -> None:
        super().__init__()
        # The user's choice of slice holds for every tensor that has as many slices.
        self._chosen: dict[int, int] = {}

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
        if found.reading:
            lines += (Text(), *listing.summary(found.reading, width, styles))
        if array.size <= _LISTED or array.dtype.hasobject:
            return [*lines, Text(), *flowed(_elements(found, array), width)]
        if summary.histogram.size:
            bars = charts.histogram(summary.histogram, width, 4 if height > 28 else 2)
            low, high = (
                Text(wording.format_number(x), styles.dim) for x in (summary.low, summary.high)
            )
            lines += (Text(), *(Text(bar, styles.value) for bar in bars), spread(low, high, width))
        return [*lines, Text(), *self._heat_map(found, array, width, height - len(lines) - 1)]

    def change_plane(self, direction: int) -> None:
        if self.found and self.found.array is not None and self.found.array.size:
            planes = charts.Planes(self.found.array.shape)
            self._chosen[planes.count] = (
                self._plane(self.found, planes)[0] + direction
            ) % planes.count
            self.redraw()

    def chosen_slice(self, shape: Index) -> Index | None:
        """Returns the first element of the slice that the user chose for tensors like this."""
        planes = charts.Planes(shape)
        return planes.start(self._chosen[planes.count]) if planes.count in self._chosen else None

    def _plane(self, found: Inspected, planes: charts.Planes) -> tuple[int, str]:
        """Returns the slice to draw, and why, unless the user chose it."""
        if planes.count in self._chosen or found.notable is None:
            return self._chosen.get(planes.count, 0), ""
        return planes.number(found.notable.start), found.notable.reason

    def _heat_map(self, found: Inspected, array: Array, width: int, height: int) -> list[Text]:
        planes, styles = charts.Planes(array.shape), styles_of(self.app)
        if height < 2:
            return []
        number, reason = self._plane(found, planes)
        which = reason or f"{number + 1} of {planes.count}"
        keys = Text.assemble((f"{which}  ", styles.dim), ("< >", styles.key))
        plane = planes.plane(array, found.value.type, number)
        return [
            spread(
                Text(planes.label(number), styles.dim), keys if planes.count > 1 else Text(), width
            ),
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
        if found.reading and found.reading.findings:
            return [first, listing.one_line(found.reading, width, styles)]
        if found.array.size <= _LISTED or found.array.dtype.hasobject:
            listed = Text("  ").join(_elements(found, found.array))
            if listed.cell_len <= width or found.array.size <= 4 or found.array.dtype.hasobject:
                return [first, listed]
        summary = found.summary
        statistics = Text("  ").join(_extent(summary, styles) + _oddities(found, summary, styles))
        room = min(width - statistics.cell_len - 2, 24)
        bars = (
            charts.histogram(summary.histogram, room, 1)[0]
            if room > 5 and summary.histogram.size
            else ""
        )
        return [first, spread(statistics, Text(bars, styles.value), width)]
