"""Tensors as pictures made of characters."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from rich.color import Color
from rich.style import Style
from rich.text import Text

from onetui.ir import Array, TensorType
from onetui.runtime.statistics import as_numbers

_BARS = " ▁▂▃▄▅▆▇█"
_SHADES = " ░▒▓█"
# Zero is dark; positive values glow towards yellow and negative ones towards cyan.
_STOPS = (-1, -0.5, 0, 0.35, 0.7, 1)
_RAMP = np.array(
    [(160, 230, 255), (45, 105, 190), (14, 14, 24), (140, 40, 105), (238, 110, 50), (252, 240, 165)]
)
_NOT_FINITE = (60, 255, 90)


def histogram(counts: Array, width: int, height: int) -> list[str]:
    """Heights are square roots, so that tails show beside a spike; no occupied bin is blank."""
    edges = np.linspace(0, len(counts), width + 1).astype(int)
    density = np.add.reduceat(counts, edges[:-1]) / np.maximum(np.diff(edges), 1)
    eighths = np.ceil(np.sqrt(density / max(density.max(), 1e-9)) * height * 8).astype(int)
    return [
        "".join(_BARS[level] for level in np.clip(eighths - 8 * row, 0, 8))
        for row in reversed(range(height))
    ]


@dataclass(frozen=True)
class Planes:
    """A tensor as a stack of two-dimensional slices."""

    shape: tuple[int, ...]

    @property
    def axes(self) -> tuple[int, ...]:
        """The slices' rows and columns: a picture's where it looks like one, else the last two."""
        shape = self.shape
        wide = [axis for axis, size in enumerate(shape) if size > 1]
        if len(shape) == 4 and wide[-3:] == [1, 2, 3]:
            skew = [abs(math.log(shape[axis] / shape[axis + 1])) for axis in (1, 2)]
            return (1, 2) if skew[0] <= skew[1] else (2, 3)
        return tuple(wide[-2:])

    @property
    def count(self) -> int:
        return math.prod(size for axis, size in enumerate(self.shape) if axis not in self.axes)

    def index(self, number: int) -> tuple[int | slice, ...]:
        others = [1 if axis in self.axes else size for axis, size in enumerate(self.shape)]
        at = np.unravel_index(number % self.count, others)
        return tuple(slice(None) if axis in self.axes else int(i) for axis, i in enumerate(at))

    def label(self, number: int) -> str:
        return f"[{','.join(':' if isinstance(i, slice) else str(i) for i in self.index(number))}]"

    def plane(self, array: Array, type: TensorType, number: int) -> Array:
        """Real values, in two dimensions."""
        index = (*self.index(number), ...)
        if type.quant and type.is_quantized and not type.quant.per_tensor:
            return np.atleast_2d(as_numbers(array, type)[index])
        return np.atleast_2d(as_numbers(array[index], type))


def resampled(plane: Array, rows: int, columns: int) -> Array:
    """A cell over several elements shows their extreme, so that no outlier or NaN is lost."""
    for axis, wanted in enumerate((rows, columns)):
        starts = np.arange(wanted) * plane.shape[axis] // wanted
        high, low = (
            np.maximum.reduceat(plane, starts, axis),
            np.minimum.reduceat(plane, starts, axis),
        )
        plane = np.where(-low > high, low, high)
    return plane


def heat_map(plane: Array, width: int, height: int, coloured: bool) -> list[Text]:
    """At most `width` by `height` cells, each two pixels high, scaled to the plane's own range."""
    rows, columns = plane.shape
    zoom = min(width / columns, 2 * height / rows)
    if zoom >= 1:
        zoom = min(int(zoom), 8)
    # A long, thin plane is stretched rather than shrunk to a line.
    cells_down = max(round(rows * zoom / 2), min(rows, height, 2), 1)
    across = max(round(columns * zoom), min(4 * columns, width) if zoom < 0.25 else 1)
    pixels = resampled(plane, cells_down * (2 if coloured else 1), min(across, width))
    if coloured:
        return half_blocks(heat_colours(pixels))
    finite = np.isfinite(pixels)
    kept = np.where(finite, pixels, 0).astype(np.float64)
    levels = (kept - kept.min()) / (np.ptp(kept) or 1) * (len(_SHADES) - 1)
    signs = np.where(finite, np.array(list(_SHADES))[np.rint(levels).astype(int)], "!")
    return [Text("".join(line)) for line in signs]


def heat_colours(pixels: Array) -> Array:
    """Red, green and blue for each element, scaled to the largest magnitude."""
    finite = np.isfinite(pixels)
    kept = np.where(finite, pixels, 0).astype(np.float64)
    shares = kept / (np.abs(kept).max() or 1)
    rgb = np.stack([np.interp(shares, _STOPS, channel) for channel in _RAMP.T], -1)
    return np.where(finite[..., None], rgb, _NOT_FINITE)


def half_blocks(rgb: Array) -> list[Text]:
    """A picture [rows, columns, 3] with an even number of rows, two to a line."""
    lines = []
    for upper, lower in zip(rgb[::2].tolist(), rgb[1::2].tolist(), strict=True):
        lines.append(line := Text())
        for top, bottom in zip(upper, lower, strict=True):
            line.append("▀", Style.from_color(Color.from_rgb(*top), Color.from_rgb(*bottom)))
    return lines
