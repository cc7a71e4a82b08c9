"""Findings as text, for the main view's bars and panes and for the outputs page."""

from __future__ import annotations

from rich.text import Text

from onetui import wording
from onetui.outputs.findings import Finding, Reading
from onetui.tui.style import Styles
from onetui.tui.widgets.lines import flowed, spread

KEY = "V"  # opens the page
_IN_THE_PANE = 5


def headline(reading: Reading, width: int, styles: Styles) -> Text:
    found = reading.headline(width), styles.good if reading.findings else styles.warning
    return Text.assemble((" → ", styles.dim), found, " ", (KEY, styles.key))


def _pointer(reading: Reading, styles: Styles) -> Text:
    does = "overlay" if reading.image else "list"
    return Text.assemble((KEY, styles.key), (f" {does}", styles.dim))


def one_line(reading: Reading, width: int, styles: Styles) -> Text:
    pointer = _pointer(reading, styles)
    captions = (Text(reading.caption(each, 20, 3)) for each in reading.findings[:_IN_THE_PANE])
    return spread(flowed(captions, width - pointer.cell_len - 2)[0], pointer, width)


def summary(reading: Reading, width: int, styles: Styles) -> list[Text]:
    rows = [row(reading, each, width, styles) for each in reading.findings[:_IN_THE_PANE]]
    more = len(reading.findings) - len(rows)
    last = f"and {more} more" if more else "" if rows else reading.headline(width)
    return [*rows, spread(Text(last, styles.dim), _pointer(reading, styles), width)]


def row(reading: Reading, finding: Finding, width: int, styles: Styles) -> Text:
    """Returns a finding's label, with its score as a bar and a number."""
    cells = 8 if width >= 32 else 0
    best = max(each.score or 0 for each in reading.findings)
    full = best if reading.image is None else max(best, 1)
    bar = "█" * round(cells * finding.score / full) if finding.score and finding.score > 0 else ""
    score = Text.assemble((bar.ljust(cells), styles.good), f"{reading.score_text(finding, 3):>7}")
    label = wording.shortened(reading.label_text(finding), width - score.cell_len - 1)
    return spread(Text(label), score, width)
