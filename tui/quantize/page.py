"""The layers of a quantized model, each with its range and its noise. It closes with a tensor."""

from __future__ import annotations

import itertools
import math
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from rich.text import Text

from onetui import wording
from onetui.ir import Error, Value
from onetui.ir.text.literals import printable
from onetui.quantize.layers import Layer, layers
from onetui.quantize.result import Quantized
from onetui.runtime.checking.distance import Distance
from onetui.tui.keys import Keys
from onetui.tui.quantize.charts import clipped_share, histogram_lines, weight_lines
from onetui.tui.quantize.editing import Editor
from onetui.tui.style import Styles, styles_of
from onetui.tui.widgets.dialogs import ask_where
from onetui.tui.widgets.help import Sections
from onetui.tui.widgets.lines import spread
from onetui.tui.widgets.list_page import ListPage, add_list_keys
from onetui.tui.widgets.page import add_common_keys

if TYPE_CHECKING:
    from onetui.tui.explorer.screen import Explorer

_GROUP = "Quantized layers"
_HEADINGS = ("tensor", "op", "precision", "range", "clips", "adds", "total")
_NUMERIC = (4, 5, 6)

LAYER_KEYS = Keys()


class LayersPage(ListPage[Value | None]):
    KEYS = LAYER_KEYS
    TERMS: ClassVar[Sections] = {
        "Columns": [
            ("clips", "float values outside the range"),
            ("adds", "SQNR of this op alone"),
            ("total", "SQNR with the ops before it"),
        ]
    }

    def __init__(self, explorer: Explorer, value: Value | None) -> None:
        super().__init__()
        self.explorer = explorer
        self.editor = Editor(explorer, self, self.measure)
        self.found: list[Layer] = []
        self._first = value
        self.key_bar.hints = (
            ("Esc", "back"), ("T", "precision"), ("r", "range"), ("m", "mix"), ("!", "noisiest"),
            ("u", "undo"), ("w", "save plan"), ("Enter", "show in the IR"),
        )  # fmt: skip

    @property
    def result(self) -> Quantized:
        result = self.explorer.session.quantized
        assert result is not None
        return result

    @property
    def current(self) -> Layer:
        if not self.found:
            raise Error("The layers are still being measured.")
        return self.found[self.index]

    def on_mount(self) -> None:
        self.measure()

    def measure(self) -> None:
        def show(found: list[Layer]) -> None:
            wanted = self.current.value if self.found else self._first
            self.found = found
            ids = [layer.value.id for layer in found]
            self.move_to(ids.index(wanted.id) if wanted and wanted.id in ids else self.index)
            self.redraw()

        result = self.result
        self.jobs.start("measuring layers", lambda stop: layers(result, stop), show)

    def row_count(self) -> int:
        return len(self.found)

    def draw_heading(self, width: int, _: int) -> list[Text]:
        if not (result := self.explorer.session.quantized):
            return []
        name = wording.shortened(self.explorer.session.settings.model.name, width // 3)
        left = Text.assemble((name, styles_of(self.app).title), f" as {result.plan.scheme}")
        return [spread(left, Text(f"outputs {result.quality}" if result.quality else ""), width)]

    def draw_body(self, width: int, height: int) -> list[Text]:
        styles = styles_of(self.app)
        if not self.found:
            return self.waiting("Measuring each layer")
        lines = self._details(width, max(min(height // 3 + 1, 14), 4), styles)
        rows = [_HEADINGS, *map(_cells, self.found)]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        room = width - sum(widths) - 2 * len(widths)

        def line(index: int) -> Text:
            layer = self.found[index]
            text = Text(wording.table_row(rows[index + 1], widths, _NUMERIC).ljust(width - room))
            return text.append(
                wording.cut_name(self.explorer.session.names.of(layer.value), room)
                if room > 12
                else "",
                styles.dim,
            )

        lines.append(Text(wording.table_row(_HEADINGS, widths, _NUMERIC), styles.title))
        return lines + self.list_lines(line, len(lines), width, height - len(lines))

    def _details(self, width: int, height: int, styles: Styles) -> list[Text]:
        layer, peaks = self.current, self.current.weight_peaks
        left_width = width if peaks is None else width * 3 // 5
        left = histogram_lines(layer, left_width, height, styles)
        right = [] if peaks is None else weight_lines(peaks, width - left_width - 3, height, styles)
        lines = [
            Text.assemble(spread(a or Text(), Text(), left_width), "   " if b else "", b or "")
            for a, b, _ in itertools.zip_longest(left, right, range(height))
        ]
        label = self.explorer.session.names.label(layer.value)
        name = Text(f"▸ {wording.cut_name(label, width - 2)}", styles.title)
        note = (
            Text(printable(f"In float: {layer.reason}."), styles.warning)
            if layer.reason
            else Text()
        )
        return [name, *lines, note]


def _cells(layer: Layer) -> tuple[str, ...]:
    return (
        str(layer.value),
        printable(layer.node.op) if layer.node else "input",
        str(layer.scheme or ""),
        f"{layer.range[0]:.3g}..{layer.range[1]:.3g}" if layer.range else "",
        clipped_share(layer),
        _decibels(layer.added),
        _decibels(layer.total),
    )


def _decibels(distance: Distance | None) -> str:
    return f"{distance.sqnr:.1f} dB" if distance and math.isfinite(distance.sqnr) else ""


add_list_keys(LAYER_KEYS, _GROUP)


@LAYER_KEYS(_GROUP, "!", "Next noisiest layer")
def next_noisiest(page: LayersPage) -> None:
    noisy = sorted((layer.added.sqnr, n) for n, layer in enumerate(page.found) if layer.added)
    order = [index for _, index in noisy]
    at = order.index(page.index) if page.index in order[:10] else -1
    page.move_to(order[(at + 1) % min(len(order), 10)] if order else page.index)


@LAYER_KEYS(_GROUP, "T", "Change this layer's precision")
def change_precision(page: LayersPage) -> None:
    page.editor.choose_precision(page.result, page.current.value)


@LAYER_KEYS(_GROUP, "r", "Edit this tensor's range")
def edit_range(page: LayersPage) -> None:
    page.editor.edit_range(page.result, page.current.value)


@LAYER_KEYS(_GROUP, "m", "Search for mixed precision")
def search(page: LayersPage) -> None:
    page.editor.search(page.result)


@LAYER_KEYS(_GROUP, "s", "Choose another scheme")
def change_scheme(page: LayersPage) -> None:
    page.editor.choose_scheme()


@LAYER_KEYS(_GROUP, "u", "Undo the last change")
def undo(page: LayersPage) -> None:
    if not page.explorer.session.undo_branch():
        raise Error("There is nothing to undo.")
    page.explorer.history_changed()
    if page.explorer.session.quantized:
        page.measure()
    else:
        page.dismiss(None)


@LAYER_KEYS(_GROUP, "w", "Save the plan")
def save_plan(page: LayersPage) -> None:
    def write(path: Path) -> None:
        page.result.save_plan(path)
        page.say(f"Saved {path}. onetui quantize --plan repeats it.")

    suggestion = f"{page.explorer.session.settings.model.stem}.plan.npz"
    ask_where(page, "Save the choices and the calibration results as", suggestion, write)


@LAYER_KEYS(_GROUP, "enter", "Show the op in the IR")
def show_op(page: LayersPage) -> None:
    page.dismiss(page.current.value)


LAYER_KEYS(_GROUP, "escape Q", "Back to the IR")(lambda page: page.dismiss(None))
add_common_keys(LAYER_KEYS, _GROUP)
