"""The viewer's screen: a heading, one view, the element under the cursor, and the keys."""

from __future__ import annotations

import contextlib
from collections.abc import Callable

import numpy as np
from rich.text import Text
from textual import events
from textual.app import ComposeResult

from onetui import wording
from onetui.ir import Error
from onetui.ir.text import literals
from onetui.tensors.regions import Index, Tensor, at
from onetui.tensors.viewpoint import format_index
from onetui.tui.explorer.state import ExplorerState
from onetui.tui.style import styles_of
from onetui.tui.tensors.keys import VIEWER_KEYS, VIEWS
from onetui.tui.tensors.scene import Pending, Scene, TensorView
from onetui.tui.tensors.viewed import Viewed
from onetui.tui.widgets.lines import flowed, spread
from onetui.tui.widgets.page import Page, Part

_HINTS = (
    ("< >", "channel"), ("+ -", "max, min"), ("n", "NaN"), ("d r", "difference"), ("a", "axes"),
    (":", "go to"), ("w", "save"), ("Tab", "next view"),
)  # fmt: skip


class Viewer(Page[None]):
    KEYS = VIEWER_KEYS

    def __init__(self, state: ExplorerState, viewed: Viewed, tensor: Tensor) -> None:
        super().__init__()
        self.state = state
        self.scene = Scene(viewed, tensor, self.jobs, self.redraw)
        self.views: dict[type[TensorView], TensorView] = {kind: kind() for kind in VIEWS}
        self.view: TensorView = self.views[VIEWS[0]]
        self.came_from: list[TensorView] = []  # by Enter, for Esc to go back to
        self._tabs: list[tuple[int, type[TensorView]]] = []  # where each ends
        self._canvas = Part("body", self._draw_view)

    def compose(self) -> ComposeResult:
        yield Part("heading", self._draw_heading)
        yield Part("tabs", self._draw_tabs)
        yield self._canvas
        yield Part("status", self._draw_status)
        yield self.key_bar

    def on_mount(self) -> None:
        self.redraw()

    def on_click(self, event: events.Click) -> None:
        x, y = event.screen_offset - self._canvas.content_region.offset
        if y == -1:
            self.show(next((kind for end, kind in self._tabs if x < end), type(self.view)))
            self.redraw()
        elif 0 <= y < self._canvas.size.height and x >= 0 and self.scene.tensor.array.size:
            self.attempt(lambda: self.view.click(self.scene, x, y))

    # What keys call

    def attempt(self, change: Callable[[], object]) -> None:
        try:
            super().attempt(change)
        except Pending:
            self.say("The difference is still being computed.")

    def show(self, kind: type[TensorView]) -> None:
        self.view, self.came_from = self.views[kind], []

    def move(self, down: int, across: int) -> None:
        if self.scene.tensor.array.size:
            _ = self._canvas.lines  # a view moves by the layout that it has drawn
            self.view.move(self.scene, down, across)

    def redraw(self) -> None:
        other_values = "real" if self.scene.stored else "stored"
        flip = [("v", other_values)] if self.scene.tensor.quant else []
        self.key_bar.hints = (("Esc", "back"), *self.view.hints, *flip, *_HINTS)
        super().redraw()

    # Drawing

    def _draw_heading(self, width: int, _: int) -> list[Text]:
        scene, styles = self.scene, styles_of(self.app)
        value, facts = scene.viewed.value, Text.assemble((str(scene.tensor.type), styles.title))
        if quant := scene.tensor.quant:
            facts.append(f"  {wording.quantization(quant)}", styles.attribute)
        if caveat := scene.viewed.caveat:
            facts.append(f"  {caveat}", styles.bad)
        name = wording.cut_name(
            scene.viewed.traces.module.names.of(value),
            max(width - facts.cell_len - len(str(value)) - 3, 8),
        )
        return [spread(Text.assemble((f"{value} ", styles.value), name), facts, width)]

    def _draw_tabs(self, width: int, _: int) -> list[Text]:
        scene, styles, line = self.scene, styles_of(self.app), Text()
        mode = ("stored" if scene.stored else "real") if scene.tensor.quant else ""
        if scene.other:
            mode = f"minus {scene.other.name}"
            if scene.stored:
                mode += ", in LSB"
        roomy = sum(len(kind.name) + 3 for kind in VIEWS) + len(mode) < width
        self._tabs.clear()
        for number, kind in enumerate(VIEWS, 1):
            if kind is type(self.view):
                line.append(f"{number} {kind.name}", styles.tab)
            else:
                line.append(str(number), styles.key)
                if roomy:
                    line.append(f" {kind.name}", styles.dim)
            line.append("  " if width > 100 or not roomy else " ")
            self._tabs.append((len(line), kind))
        line.rstrip()
        return [spread(line, Text(mode, styles.warning), width)]

    def _draw_view(self, width: int, height: int) -> list[Text]:
        styles = styles_of(self.app)
        try:
            if not self.scene.tensor.array.size:
                raise Error("it has no elements")
            return self.view.draw(self.scene, width, height, styles)
        except Pending:
            return [Text(), Text("Computing…", styles.dim)]
        except (Error, ValueError) as error:
            reason = Text(literals.printable(f"No {self.view.name} here: {error}."), styles.warning)
            return [Text(), *reason.wrap(self.app.console, width)]

    def _draw_status(self, width: int, _: int) -> list[Text]:
        scene, styles = self.scene, styles_of(self.app)
        if not scene.tensor.array.size:
            return []
        index, line, facts = scene.point.index, Text(), []
        with contextlib.suppress(Pending, Error, ValueError):  # the view says which
            line.append(f"{format_index(index)} ", styles.key).append(
                f"= {_element(scene.tensor, index)}"
            )
            if scene.other:
                line.append(f", {scene.other.name} {_element(scene.other.tensor, index)}")
            quantized, summary = scene.shown.type.is_quantized, scene.summary
            statistics = [(*pair, False) for pair in wording.extent(summary)]
            statistics += wording.special_counts(summary, quantized)
            facts = [
                Text.assemble((f"{label} ", styles.bad if bad else styles.dim), text)
                for label, text, bad in sorted(statistics, key=lambda entry: not entry[2])
                if not scene.tensor.array.dtype.hasobject
            ]
        room = width - line.cell_len - 2
        fitting = [each for each in flowed(facts, room)[:1] if each.cell_len <= room]
        return [spread(line, Text().join(fitting), width)]


def _element(tensor: Tensor, index: Index) -> str:
    """Formats an element with enough digits to identify its exact value."""
    stored, real = (np.reshape(read(at(index)), ()) for read in (tensor.stored, tensor.real))
    return literals.elements(stored) + (f" → {real:.7g}" if tensor.quant else "")
