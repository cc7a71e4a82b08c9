"""How values are spread: over the whole tensor, and channel by channel."""

from __future__ import annotations

import functools
import math

import numpy as np
from rich.text import Text

from onetui import wording
from onetui.ir import Error
from onetui.tensors import scans
from onetui.tensors.scans import ChannelRange
from onetui.tensors.statistics import binned
from onetui.tui.style import Styles
from onetui.tui.tensors.scene import Scene, TensorView
from onetui.tui.widgets import charts

_NOTHING_FINITE = "no element is finite"


def _quantization_range(scene: Scene) -> tuple[float, float] | None:
    """Returns the dtype's range in the displayed units; for floats, the file's recorded range."""
    type = scene.tensor.type
    if scene.other or (quant := type.quant) is None:
        return None
    if not type.is_quantized:
        recorded = quant.minimum.size and quant.maximum.size
        ends = np.concatenate([quant.minimum, quant.maximum]) if recorded else np.array([np.nan])
    elif scene.stored:
        ends = np.array(type.dtype.limits, float)
    else:
        zeros = quant.zero_points if quant.zero_points.size else 0
        ends = (np.array(type.dtype.limits, float)[:, None] - zeros) * quant.scales
    return (float(ends.min()), float(ends.max())) if np.isfinite(ends).all() else None


def _step(scene: Scene) -> float:
    """Returns the distance between neighbouring values if they are evenly spaced, or else 0."""
    shown = scene.shown
    if quant := shown.quant:
        return abs(float(quant.scales[0])) if quant.per_tensor else 0
    return float(shown.type.dtype.kind in "iubO")


def _column(value: float, low: float, high: float, width: int) -> int:
    return max(0, min(int((value / 2 - low / 2) / (high / 2 - low / 2 or 1) * width), width - 1))


def _labelled(labels: list[tuple[int, str]], width: int) -> str:
    """Centres each label on its column. A label that would touch an earlier one is left out."""
    line = " " * width
    for column, label in labels:
        start = max(0, min(column - len(label) // 2, width - len(label)))
        if not line[max(start - 1, 0) : start + len(label) + 1].strip():
            line = line[:start] + label + line[start + len(label) :]
    return line


class Histogram(TensorView):
    name, about = "histogram", "A histogram of the tensor"
    hints = (("← →", "bar"), ("o", "range"))
    _bar, _bars, _thickness = 0, 1, 1

    def draw(self, scene: Scene, width: int, height: int, styles: Styles) -> list[Text]:
        shown, summary, limits = scene.shown, scene.summary, _quantization_range(scene)
        if math.isnan(summary.low):
            raise Error(_NOTHING_FINITE)
        first, last, step = summary.low, summary.high, _step(scene)
        # Values never come near the ends of a bias's 32 bits.
        wide = scene.tensor.type.is_quantized and scene.tensor.type.dtype.bits > 16
        if limits and not wide and not scene.own_range:
            first, last = min(first, limits[0]), max(last, limits[1])
        low, high, bars = first, last, width if last > first else 1
        if step:  # the same number of values to each bar, or some bars would stand out
            values = round((last - first) / step) + 1
            each = -(-values // width)
            bars, low = -(-values // each), first - step / 2
            high = low + bars * each * step
        counts = scene.later(
            "counting", (scene.stored, low, high, bars), lambda _: binned(*shown, low, high, bars)
        )
        self._bars, self._thickness = bars, min(width // bars, 8)
        self._bar, across = min(self._bar, bars - 1), bars * self._thickness
        column = functools.partial(_column, low=low, high=high, width=across)

        marks = [(column(end), end) for end in limits or () if low <= end <= high]
        lines = []
        for row in charts.histogram(counts.repeat(self._thickness), across, max(height - 6, 1)):
            cells = list(row)
            for x, _ in marks:
                cells[x] = cells[x].replace(" ", "┊")
            lines.append(line := Text.assemble(("".join(cells), styles.value)))
            line.highlight_words(["┊"], styles.attribute)
            line.stylize(
                styles.constant, self._bar * self._thickness, (self._bar + 1) * self._thickness
            )
        zero = [0.0] if first < 0 < last else []
        ticks = [first, last, *zero, *(end for _, end in marks)]
        ticks += [first * (1 - share) + last * share for share in (0.5, 0.25, 0.75)]
        axis = ["─"] * across
        axis[self._bar * self._thickness + self._thickness // 2] = "▲"
        start, end = (low * (1 - i / bars) + high * i / bars for i in (self._bar, self._bar + 1))
        span = dict.fromkeys(map(wording.format_number, (start + step / 2, end - step / 2)))
        count = int(counts[self._bar])
        if step == 1:
            ticks = list(map(round, ticks))
        return [
            Text("The whole tensor. Heights are square roots of counts.", styles.dim),
            *lines,
            Text("".join(axis), styles.dim),
            Text(
                _labelled([(column(t), wording.format_number(t)) for t in ticks], max(across, 24)),
                styles.dim,
            ),
            Text.assemble(
                (f"▲ {' to '.join(span)}: ", styles.constant),
                f"{wording.counted(count, 'element')} ({wording.share(count, summary.size)})",
            ),
            *self._about_range(scene, limits, styles),
        ]

    def _about_range(
        self, scene: Scene, limits: tuple[float, float] | None, styles: Styles
    ) -> list[Text]:
        if limits is None:
            return []
        quant, summary = scene.tensor.quant, scene.summary
        what = "quantization range" if quant else "recorded range"
        what = f"widest {what}" if quant and not quant.per_tensor and not scene.stored else what
        used = (summary.high - summary.low) / (limits[1] - limits[0] or math.inf)
        ends = "..".join(map(wording.format_number, limits))
        share = wording.share(round(used * 10**9), 10**9)
        return [
            Text.assemble(
                (f"┊ {what} {ends}", styles.attribute), f"; the values span {share} of it"
            )
        ]

    def move(self, scene: Scene, down: int, across: int) -> None:
        self._bar = max(0, min(self._bar + across + down, self._bars - 1))

    def click(self, scene: Scene, x: int, y: int) -> None:
        self.move(scene, 0, x // self._thickness - self._bar)


class Ranges(TensorView):
    name, about = "ranges", "The range of each channel"
    hints = (("c", "channel axis"),)
    _first = 0

    def draw(self, scene: Scene, width: int, height: int, styles: Styles) -> list[Text]:
        point, shown, summary = scene.point, scene.shown, scene.summary
        if (axis := point.channel_axis) is None:
            raise Error("a single element has no channels")
        if math.isnan(summary.low):
            raise Error(_NOTHING_FINITE)
        self.page = max(height - 2, 1)
        self._first = point.channel // self.page * self.page
        channels = range(self._first, min(self._first + self.page, point.channels))
        job = functools.partial(scans.channel_ranges, shown, axis, channels)
        elements = summary.size // point.channels * len(channels)
        ranges = scene.later("measuring", (scene.stored, axis, channels), job, elements)
        notes = [self._note(scene, *each) for each in zip(channels, ranges, strict=True)]
        margin = len(str(point.channels - 1)) + 2
        across = max(width - margin - 24 - max(map(len, notes)), 4)
        column = functools.partial(_column, low=summary.low, high=summary.high, width=across)
        zero = [0.0] if summary.low <= 0 <= summary.high else []
        ticks = [(column(x), wording.format_number(x)) for x in (summary.low, summary.high, *zero)]
        heading = f"Channels {channels[0]}..{channels[-1]} of {point.channels}, along axis {axis}"
        lines = [
            Text.assemble(
                (f"{heading} ", styles.dim), ("c", styles.key), ("   ● mean", styles.dim)
            ),
            Text(f"{'min':>{margin + 10}} {_labelled(ticks, across)} max", styles.dim),
        ]
        for channel, found, note in zip(channels, ranges, notes, strict=True):
            cells = [" "] * across
            for x in zero:
                cells[column(x)] = "│"
            if not math.isnan(found.low):
                left, right = column(found.low), column(found.high)
                cells[left : right + 1] = "━" * (right + 1 - left)
                cells[column(min(max(found.mean, found.low), found.high))] = "●"
            current = channel == point.channel
            label = f"▸{channel}" if current else str(channel)
            line = Text.assemble(
                (label.rjust(margin), styles.key if current else styles.dim),
                f"{wording.format_number(found.low):>10} ",
                ("".join(cells), styles.constant if current else styles.value),
                f" {wording.format_number(found.high):10} ",
                (note, styles.bad if found.not_finite else styles.dim),
            )
            line.highlight_words(["│"], styles.dim)
            lines.append(line)
        return lines

    def _note(self, scene: Scene, channel: int, found: ChannelRange) -> str:
        if found.not_finite:
            return f"! {found.not_finite:,} not finite"
        if scene.tensor.array.size == scene.point.channels:
            return ""
        if found.low == found.high:
            return "constant" if found.low else "all zero"
        quant = None if scene.other else scene.tensor.quant
        if not quant or quant.block:
            return ""
        if not (scene.stored or quant.per_tensor or quant.axis == scene.point.channel_axis):
            return ""
        scale = 1 if scene.stored else abs(float(quant.scales[channel % quant.scales.size]))
        return f"{round((found.high - found.low) / scale):,} LSB"

    def move(self, scene: Scene, down: int, across: int) -> None:
        scene.point = scene.point.to_channel(scene.point.channel + down + across)

    def click(self, scene: Scene, x: int, y: int) -> None:
        scene.point = scene.point.to_channel(self._first + max(y - 2, 0))
