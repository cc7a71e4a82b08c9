"""Slices as images: one as a heat map, every channel side by side, or three as colours."""

from __future__ import annotations

import threading

import numpy as np
from rich.style import Style
from rich.text import Text

from onetui import wording
from onetui.ir import Array, Error
from onetui.tensors import scans
from onetui.tensors.viewpoint import Viewpoint
from onetui.tui.style import Styles
from onetui.tui.tensors.scene import Scene, TensorView, slice_heading
from onetui.tui.widgets import charts
from onetui.tui.widgets.lines import spread

_MARK = Style(color="black", bgcolor="white", bold=True)
_SMALLEST_TILE = 8  # cells across


def _bounds(scene: Scene) -> tuple[float, float] | None:
    """Returns the range that colours are scaled to, or None if each slice uses its own."""
    return None if scene.own_range else (scene.summary.low, scene.summary.high)


def _legend(bounds: tuple[float, float], scope: str, styles: Styles) -> Text:
    ramp = np.tile(np.linspace(0, 1, 20) * (bounds[1] / 2 - bounds[0] / 2) + bounds[0] / 2, (2, 1))
    bar = charts.painted(ramp * 2, bounds, styles.coloured)[0]
    low, high = map(wording.format_number, bounds)
    return Text.assemble(f"{low} ", bar, f" {high}  ", (f"{scope} ", styles.dim), ("o", styles.key))


class _Map(TensorView):
    """A slice that fills the screen, with the cursor marked on it."""

    hints = (("o", "range"), ("Enter", "numbers"))
    _size = (1, 1)  # in cells

    def paint(self, scene: Scene, styles: Styles) -> tuple[list[Text], Text]:
        """Returns the image at `_size`, and its legend."""
        raise NotImplementedError

    def draw(self, scene: Scene, width: int, height: int, styles: Styles) -> list[Text]:
        point = scene.point
        self._size = down, across = charts.cell_size(point.size, width, max(height - 2, 1), 16)
        self.page = max(min(down, point.size[0]) // 4, 1)
        image, legend = self.paint(scene, styles)
        y, x = (
            (2 * at + 1) * cells // (2 * size)
            for at, cells, size in zip(point.cell, self._size, point.size, strict=True)
        )
        mark = Text("+", _MARK if styles.coloured else Style(reverse=True))
        marked = Text.assemble(image[y][:x], mark, image[y][x + 1 :])
        rows, columns = (
            -(-point.size[0] // (down * (1 + styles.coloured))),
            -(-point.size[1] // across),
        )
        zoom = f"{rows}×{columns} elements a dot" if rows * columns > 1 else ""
        return [
            slice_heading(scene, styles, channel=isinstance(self, HeatMap)),
            *image[:y],
            marked,
            *image[y + 1 :],
            spread(legend, Text(zoom, styles.dim), width),
        ]

    def move(self, scene: Scene, down: int, across: int) -> None:
        """Moves the cursor by at least one terminal cell."""
        rows, columns = (
            -(-n // cells) for n, cells in zip(scene.point.size, self._size, strict=True)
        )
        super().move(scene, down * rows, across * columns)

    def click(self, scene: Scene, x: int, y: int) -> None:
        (rows, columns), (down, across) = scene.point.size, self._size
        if x < across and 0 < y <= down:
            scene.point = scene.point.to_cell((y - 1) * rows // down, x * columns // across)


class HeatMap(_Map):
    name, about = "heat map", "A heat map of the slice"

    def paint(self, scene: Scene, styles: Styles) -> tuple[list[Text], Text]:
        tensor, point, bounds = scene.shown, scene.point.to_cell(0, 0), _bounds(scene)
        size = self._size[0] * (1 + styles.coloured), self._size[1]

        def job(stop: threading.Event) -> tuple[list[Text], Text]:
            pixels = scans.thumbnail(tensor, point, size, stop)
            scale = bounds or charts.finite_range(pixels)
            lines = charts.painted(pixels, scale, styles.coloured)
            _trim_ragged_end(lines, point)
            legend = _legend(scale, "whole tensor" if bounds else "this slice", styles)
            if not np.isfinite(pixels).all():
                legend.append("  ! NaN or infinite", styles.bad)
            return lines, legend

        key = self.name, point, size, bounds, scene.stored, styles
        return scene.later("drawing", key, job, point.count)


def _trim_ragged_end(lines: list[Text], point: Viewpoint) -> None:
    """The last row of a wrapped slice may be short."""
    rows, columns = point.size
    filled = point.count - (rows - 1) * columns
    for y, line in enumerate(lines):
        if y * rows // len(lines) == rows - 1:
            lines[y] = line[: -(-filled * len(line) // columns)]


class ImageView(_Map):
    name, about = "image", "Three channels as colours"

    def paint(self, scene: Scene, styles: Styles) -> tuple[list[Text], Text]:
        tensor, point, bounds = scene.shown, scene.point.to_cell(0, 0), _bounds(scene)
        spare = [axis for axis in point.wide_axes if axis not in point.axes]
        colours = [axis for axis in spare if point.shape[axis] in (3, 4)]
        if len(point.axes) < 2 or (spare and not colours):
            raise Error("not an image: that needs rows, columns, and 1, 3 or 4 channels")
        axis = point.channel_axis if point.channel_axis in colours else next(iter(colours), None)
        planes = [point] if axis is None else [point.to([axis], c) for c in range(3)]
        size = self._size[0] * (1 + styles.coloured), self._size[1]

        def job(stop: threading.Event) -> tuple[list[Text], Text]:
            parts = [scans.thumbnail(tensor, p, size, stop, smooth=True) for p in planes]
            pixels: Array = np.stack(parts * (3 // len(parts)), -1)
            scale = bounds or charts.finite_range(pixels)
            low, high = map(wording.format_number, scale)
            what = "grey" if axis is None else f"axis {axis} as red, green, blue"
            legend = Text(f"{what}, from {low} (none) to {high} (full)", styles.dim)
            return charts.photograph(pixels, scale, styles.coloured), legend

        key = self.name, planes[0], axis, size, bounds, scene.stored, styles
        return scene.later("drawing", key, job, point.count)


class Sheet(TensorView):
    name, about = "channels", "Every channel, side by side"
    hints = (("o", "range"), ("Enter", "heat map"))
    _tile, _across, _channels = (1, 1), 1, range(0)

    def draw(self, scene: Scene, width: int, height: int, styles: Styles) -> list[Text]:
        point, tensor, bounds = scene.point, scene.shown, _bounds(scene)
        if point.channel_axis in (None, *point.axes):
            raise Error("the channels do not lie behind the slice, so the heat map shows them all")
        self._lay_out(point, width, max(height - 2, 2))
        (down, across), channels = self._tile, self._channels
        planes = [point.to_cell(0, 0).to_channel(channel) for channel in channels]
        size = down * (1 + styles.coloured), across

        def job(stop: threading.Event) -> list[list[Text]]:
            tiles = (scans.thumbnail(tensor, plane, size, stop) for plane in planes)
            return [
                charts.painted(t, bounds or charts.finite_range(t), styles.coloured) for t in tiles
            ]

        key = self.name, planes[0], len(planes), size, bounds, scene.stored, styles
        tiles = scene.later("drawing", key, job, point.count * len(planes))
        lines = [slice_heading(scene, styles)]
        for start in range(0, len(tiles), self._across):
            row = slice(start, start + self._across)
            labels = (
                Text(f"▾{c}".ljust(across), styles.tab)
                if c == point.channel
                else Text(str(c).ljust(across), styles.dim)
                for c in channels[row]
            )
            lines += (Text(" ").join(parts) for parts in (labels, *zip(*tiles[row], strict=True)))
        own = Text.assemble(("each channel over its own range ", styles.dim), ("o", styles.key))
        part = f"channels {channels[0]}..{channels[-1]} of {point.channels}"
        legend = _legend(bounds, "whole tensor", styles) if bounds else own
        return [*lines, spread(legend, Text(part, styles.dim), width)]

    def _lay_out(self, point: Viewpoint, width: int, height: int) -> None:
        """Chooses the largest tiles with which every channel fits, or else pages of small ones."""
        for limit in range(max(width, _SMALLEST_TILE), _SMALLEST_TILE - 1, -1):
            down, across = charts.cell_size(point.size, limit, min(height - 1, limit), 16)
            across = max(across, len(str(point.channels - 1)) + 1)
            self._across, self.page = max((width + 1) // (across + 1), 1), height // (down + 1)
            if self._across * self.page >= point.channels:
                break
        self._tile, count = (down, across), self._across * self.page
        first = point.channel // count * count
        self._channels = range(first, min(first + count, point.channels))

    def move(self, scene: Scene, down: int, across: int) -> None:
        scene.point = scene.point.to_channel(scene.point.channel + down * self._across + across)

    def click(self, scene: Scene, x: int, y: int) -> None:
        row, column = max(y - 1, 0) // (self._tile[0] + 1), x // (self._tile[1] + 1)
        scene.point = scene.point.to_channel(self._channels.start + row * self._across + column)
