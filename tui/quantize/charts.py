"""One layer's float histogram with its range, and its weights' ranges."""

from __future__ import annotations

import numpy as np
from rich.style import Style
from rich.text import Text

from onetui import wording
from onetui.ir import Array
from onetui.quantize.layers import Layer
from onetui.tui.style import Styles
from onetui.tui.widgets import charts
from onetui.tui.widgets.lines import spread


def clipped_share(layer: Layer) -> str:
    share = layer.clipped
    return "" if not share else "<0.01%" if share < 1e-4 else f"{share:.2%}"


def histogram_lines(layer: Layer, width: int, height: int, styles: Styles) -> list[Text]:
    """Returns a title, the bars, an axis whose brackets mark the range, and the axis's labels."""
    title = Text("Float values", styles.title)
    if not (layer.histogram and layer.histogram.counts.any()):
        return [title, Text("No histogram was needed.", styles.dim)]
    low, high, counts = layer.histogram
    bounds = layer.range or (low, high)
    left, right = min(low, bounds[0]), max(high, bounds[1])

    def column(number: float) -> int:
        return min(int((number - left) / (right - left) * width), width - 1)

    start, first, last = column(low), column(bounds[0]), column(bounds[1])
    lines = []
    for bar in charts.histogram(counts, column(high) + 1 - start, height - 3):
        line = Text(" " * start + bar, styles.bad)
        line.stylize(styles.value, first, last + 1)
        lines.append(line)
    axis = Text("┄" * width, styles.dim)
    if layer.range:
        inside = "├" + "─" * (last - first - 1) + "┤"
        axis = Text.assemble(axis[:first], (inside, styles.warning), axis[first + len(inside) :])
        title.append(
            f"  the range clips {clipped_share(layer)}" if layer.clipped else "  none is clipped",
            styles.dim + Style(bold=False),
        )
    labels = spread(Text(f"{left:.3g}", styles.dim), Text(f"{right:.3g}", styles.dim), width)
    return [title, *lines, axis, labels]


def weight_lines(peaks: Array, width: int, height: int, styles: Styles) -> list[Text]:
    """A column that stands for several channels shows the largest."""
    starts = np.arange(width) * len(peaks) // width
    shares = np.maximum.reduceat(peaks, starts) / max(peaks.max(), 1e-30)
    bars = [Text(bar, styles.value) for bar in charts.bars(shares, height - 3)]
    channels = Text(wording.counted(len(peaks), "channel"), styles.dim)
    extent = Text(f"±{peaks.min():.2g} to ±{peaks.max():.3g}", styles.dim)
    return [
        Text("Weight range by channel", styles.title),
        *bars,
        Text("─" * width, styles.dim),
        spread(channels, extent, width),
    ]
