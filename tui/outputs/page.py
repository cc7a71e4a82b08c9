"""The outputs page: the input image with what the model found, beside a list of the findings."""

from __future__ import annotations

import itertools
import threading
from dataclasses import replace
from pathlib import Path

from rich.color import Color
from rich.style import Style
from rich.text import Text
from textual.app import ComposeResult

from onetui import wording
from onetui.ir import Error
from onetui.ir.text.literals import printable
from onetui.outputs import overlay
from onetui.outputs.findings import Finding, Reading, place_text
from onetui.outputs.images import InputImage
from onetui.outputs.spec import OutputSpec
from onetui.runtime.context import Job
from onetui.runtime.tracing.trace import ModuleTrace
from onetui.session.loaded import LoadedModel
from onetui.tui.keys import Keys
from onetui.tui.outputs import listing
from onetui.tui.outputs.canvas import Canvas, fitting_size, mask_signs
from onetui.tui.style import Styles, styles_of
from onetui.tui.widgets.dialogs import ask_where
from onetui.tui.widgets.lines import spread
from onetui.tui.widgets.page import Page, Part, add_common_keys

OUTPUTS_KEYS = _key = Keys()
_GROUP = "Outputs"
_THRESHOLD_STEP = 0.05
_NARROWEST_LIST, _WIDEST_LIST = 24, 60


def reading_job(loaded: LoadedModel, traces: ModuleTrace) -> Job[Reading | None]:
    return lambda stop: loaded.reading(traces.module.main, traces.outputs(stop))


class OutputsPage(Page[tuple[LoadedModel, bool]]):
    """Returns the model with the user's threshold, and whether to ask what the outputs are."""

    KEYS = OUTPUTS_KEYS

    def __init__(self, loaded: LoadedModel, traces: ModuleTrace, reading: Reading) -> None:
        super().__init__()
        self.loaded, self.reading = loaded, reading
        self.cursor = 0
        self.is_bare = False  # the image without the findings
        self._traces = traces
        self._threshold = reading.threshold  # the newest that was asked for
        self._canvas: tuple[object, Canvas] | None = None
        hints = [("↑ ↓", "choose")]
        if reading.threshold is not None:
            hints.append(("< >", "threshold"))
        if reading.image:
            hints += [("h", "hide"), ("w", "save")]
        self.key_bar.hints = (("Esc", "back"), *hints, ("o", "options"))

    def compose(self) -> ComposeResult:
        yield Part("heading", self._draw_heading)
        yield Part("body", self._draw_body)
        yield self.key_bar

    def move(self, rows: int) -> None:
        self.cursor = max(min(self.cursor + rows, len(self.reading.findings) - 1), 0)

    def change_threshold(self, direction: int) -> None:
        if self._threshold is None:
            raise Error(f"These {self.reading.title} have no threshold.")
        self._threshold = min(max(round(self._threshold + direction * _THRESHOLD_STEP, 4), 0), 1)
        spec = self.loaded.settings.outputs or OutputSpec(self.reading.kind)
        loaded = self.loaded.with_outputs(spec.updated(threshold=f"{self._threshold:g}"))

        def arrived(reading: Reading | None) -> None:
            self.loaded, self.reading = loaded, reading or self.reading
            self.move(0)
            self.redraw()

        self.jobs.start("reading the outputs", reading_job(loaded, self._traces), arrived)

    # Drawing

    @property
    def _chosen(self) -> Finding | None:
        return self.reading.findings[self.cursor] if self.reading.findings else None

    def _draw_heading(self, width: int, _: int) -> list[Text]:
        reading, styles = self.reading, styles_of(self.app)
        left = Text.assemble((reading.title.capitalize(), styles.title))
        left.append(f"  {wording.shortened(self.loaded.sources, 36)}")
        if reading.image:
            left.append(f"  {reading.image.size[0]}x{reading.image.size[1]}", styles.dim)
        right = "" if reading.threshold is None else f"threshold {reading.threshold:g}"
        return [spread(left, Text(right, styles.attribute), width)]

    def _draw_body(self, width: int, height: int) -> list[Text]:
        reading, styles = self.reading, styles_of(self.app)
        notes = Text(printable(reading.source), styles.dim)
        notes.append(printable("".join(f" {note}" for note in reading.notes)), styles.warning)
        footer = list(notes.wrap(self.app.console, width))[: height // 3]
        height -= len(footer)
        if reading.image is None or width < 2 * _NARROWEST_LIST:
            rows = self._list(min(width, _WIDEST_LIST), height - 2, styles)
            return [Text(), *rows, Text(), *footer]
        drawing = self._drawing(
            reading.image, width - max(_NARROWEST_LIST, width // 4) - 2, height, styles
        )
        across = drawing[0].cell_len
        rows = self._list(min(width - across - 2, _WIDEST_LIST), height, styles)
        pairs = itertools.zip_longest(drawing, rows, fillvalue=Text(" " * across))
        body = [Text.assemble(left, "  ", right[: width - across - 2]) for left, right in pairs]
        return [*body, *[Text()] * (height - len(body)), *footer]

    def _drawing(self, image: InputImage, width: int, height: int, styles: Styles) -> list[Text]:
        size = fitting_size(image, width, height)
        key = self.reading, self.is_bare, size, styles.coloured
        if self._canvas is None or self._canvas[0] != key:
            reading = replace(self.reading, findings=()) if self.is_bare else self.reading
            self._canvas = key, Canvas(reading, image, size, styles.coloured)
        return self._canvas[1].draw(None if self.is_bare else self._chosen)

    def _list(self, width: int, height: int, styles: Styles) -> list[Text]:
        """Returns the findings around the cursor, and where the chosen one is."""
        reading, chosen = self.reading, self._chosen
        if chosen is None:
            return [Text(reading.headline(width).capitalize(), styles.warning)]
        room = max(height - 2, 1)
        first = self.cursor // room * room
        colours, signs = overlay.colours(reading), mask_signs(reading)
        rows = []
        for finding in reading.findings[first : first + room]:
            row = Text("▶ " if finding is chosen else "  ")
            if reading.image and styles.coloured:
                row.append("■ ", Style(color=Color.from_rgb(*colours[finding.number])))
            elif reading.mask is not None:
                row.append(f"{signs[finding.number]} ")
            row.append_text(listing.row(reading, finding, width - row.cell_len, styles))
            if finding is chosen:
                row.stylize_before(styles.cursor)
            rows.append(row)
        count, noun = len(reading.findings), "token" if reading.kind == "tokens" else "class"
        detail = Text(place_text(chosen) or f"{noun} {chosen.number}", styles.dim)
        position = Text(f"{self.cursor + 1}/{count}" if count > room else "", styles.dim)
        return [*rows, Text(), spread(detail, position, width)]


_key(_GROUP, "down j", "Next finding")(lambda page: page.move(+1))
_key(_GROUP, "up k", "Previous finding")(lambda page: page.move(-1))
_key(_GROUP, ">", "Raise the threshold")(lambda page: page.change_threshold(+1))
_key(_GROUP, "<", "Lower the threshold")(lambda page: page.change_threshold(-1))


@_key(_GROUP, "h", "Hide or show the overlay")
def toggle_overlay(page: OutputsPage) -> None:
    page.is_bare = not page.is_bare


@_key(_GROUP, "w", "Save the overlay as a PNG")
def save(page: OutputsPage) -> None:
    reading = page.reading
    if reading.image is None:
        raise Error(f"These {reading.title} have no overlay.")

    def write(path: Path) -> None:
        def job(_: threading.Event) -> None:
            overlay.save_overlay(reading, path)

        page.jobs.start("saving", job, lambda _: page.say(f"Saved the overlay as {path}"))

    ask_where(page, "Save the overlay as", "overlay.png", write)


_key(_GROUP, "o", "Say what the outputs are")(lambda page: page.dismiss((page.loaded, True)))
_key(_GROUP, f"escape {listing.KEY}", "Back to the IR")(
    lambda page: page.dismiss((page.loaded, False))
)
add_common_keys(OUTPUTS_KEYS, _GROUP)
