"""Tensors as images made of characters."""

from __future__ import annotations

import functools
import itertools
import math
from dataclasses import dataclass

import numpy as np
from rich.color import Color
from rich.style import Style
from rich.text import Text

from onetui.ir import Array, TensorType
from onetui.tensors.regions import Index, Tensor, plane_axes, unravelled

BARS = " ▁▂▃▄▅▆▇█"
_SHADES = " ░▒▓█"
# Zero is dark; positive values glow towards yellow and negative ones towards cyan.
_STOPS = (-1, -0.5, 0, 0.35, 0.7, 1)
_RAMP = np.array(
    [(160, 230, 255), (45, 105, 190), (14, 14, 24), (140, 40, 105), (238, 110, 50), (252, 240, 165)]
)
_NOT_FINITE = (60, 255, 90)
_ALARM = Style(color="#000000", bgcolor=Color.from_rgb(*_NOT_FINITE), bold=True)


def histogram(counts: Array, width: int, height: int) -> list[str]:
    """Heights are square roots, so that tails show beside a spike; no occupied bin is blank."""
    edges = np.linspace(0, len(counts), width + 1).astype(int)
    density = np.add.reduceat(counts, edges[:-1]) / np.maximum(np.diff(edges), 1)
    return bars(np.sqrt(density / max(density.max(), 1e-9)), height)


def bars(shares: Array, height: int) -> list[str]:
    """Draws a column for each fraction of the height, as lines from the top."""
    eighths = np.ceil(shares * height * 8).astype(int)
    return [
        "".join(BARS[level] for level in np.clip(eighths - 8 * row, 0, 8))
        for row in reversed(range(height))
    ]


@dataclass(frozen=True)
class Planes:
    """A tensor as a stack of two-dimensional slices."""

    shape: tuple[int, ...]

    @property
    def axes(self) -> tuple[int, ...]:
        return plane_axes(self.shape)

    @property
    def count(self) -> int:
        return math.prod(size for axis, size in enumerate(self.shape) if axis not in self.axes)

    @property
    def _others(self) -> list[int]:
        return [1 if axis in self.axes else size for axis, size in enumerate(self.shape)]

    def number(self, index: Index) -> int:
        """Returns the number of the slice whose first element is at `index`."""
        return int(np.ravel_multi_index(index, self._others))

    def start(self, number: int) -> Index:
        return unravelled(number % self.count, tuple(self._others))

    def index(self, number: int) -> tuple[int | slice, ...]:
        at = self.start(number)
        return tuple(slice(None) if axis in self.axes else i for axis, i in enumerate(at))

    def label(self, number: int) -> str:
        return f"[{','.join(':' if isinstance(i, slice) else str(i) for i in self.index(number))}]"

    def plane(self, array: Array, type: TensorType, number: int) -> Array:
        """Returns one slice as a two-dimensional array of real values."""
        region = tuple(i if isinstance(i, slice) else slice(i, i + 1) for i in self.index(number))
        return np.atleast_2d(Tensor(array, type).numbers(region).squeeze())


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


def cell_size(
    size: tuple[int, int], width: int, height: int, most_zoom: int = 8
) -> tuple[int, int]:
    """Returns the lines and columns that a plane takes. A cell is two pixels high."""
    rows, columns = size
    zoom = min(width / columns, 2 * height / rows)
    if zoom >= 1:
        zoom = min(int(zoom), most_zoom)
    # A long, thin plane is stretched rather than shrunk to a line.
    cells_down = max(round(rows * zoom / 2), min(rows, height, 2), 1)
    across = max(round(columns * zoom), min(4 * columns, width) if zoom < 0.25 else 1)
    return cells_down, min(across, width)


def heat_map(plane: Array, width: int, height: int, coloured: bool) -> list[Text]:
    """Draws a plane in at most `width` by `height` cells, scaled to the plane's own range."""
    down, across = cell_size((plane.shape[0], plane.shape[1]), width, height)
    pixels = resampled(plane, down * (1 + coloured), across)
    return painted(pixels, finite_range(pixels), coloured)


def finite_range(pixels: Array) -> tuple[float, float]:
    kept = pixels[np.isfinite(pixels)]
    return (float(kept.min()), float(kept.max())) if kept.size else (0, 0)


def _shares(pixels: Array, bounds: tuple[float, float]) -> Array:
    """Scales pixels to 0..1. They are halved first, so that the widest range does not overflow."""
    low, high = (bound / 2 for bound in bounds)
    with np.errstate(all="ignore"):
        return np.clip(np.nan_to_num((pixels / 2 - low) / (high - low or 1)), 0, 1)


def painted(pixels: Array, bounds: tuple[float, float], coloured: bool) -> list[Text]:
    """Draws two pixels per cell in colour, or else one. NaN and infinity are drawn as `!`."""
    finite = np.isfinite(pixels)
    if not coloured:
        levels = np.rint(_shares(pixels, bounds) * (len(_SHADES) - 1)).astype(int)
        signs = np.where(finite, np.array(list(_SHADES))[levels], "!")
        return [Text("".join(line)) for line in signs]
    rgb = heat_colours(pixels, max(map(abs, bounds)))
    return half_blocks(rgb, ~(finite[::2] & finite[1::2]))


def photograph(rgb: Array, bounds: tuple[float, float], coloured: bool) -> list[Text]:
    """Draws pixels [rows, columns, 3], scaled from dark to bright."""
    if not coloured:
        return painted(rgb.mean(-1), bounds, coloured)
    finite = np.asarray(np.isfinite(rgb).all(-1))
    return half_blocks(_shares(rgb, bounds) * 255, ~(finite[::2] & finite[1::2]))


def heat_colours(pixels: Array, peak: float = 0) -> Array:
    """Returns an RGB colour for each element, scaled to `peak` or else the largest magnitude."""
    finite = np.isfinite(pixels)
    kept = np.where(finite, pixels, 0).astype(np.float64)
    shares = kept / (peak if peak > 0 else np.abs(kept).max() or 1)
    rgb = np.stack([np.interp(shares, _STOPS, channel) for channel in _RAMP.T], -1)
    return np.where(finite[..., None], rgb, _NOT_FINITE)


def half_blocks(rgb: Array, alarms: Array) -> list[Text]:
    """Draws an image [rows, columns, 3] with an even number of rows, two to a line."""
    colours, lines = rgb.astype(int) @ (1 << 16, 1 << 8, 1), []
    for row in zip(colours[::2].tolist(), colours[1::2].tolist(), alarms.tolist(), strict=True):
        lines.append(line := Text())
        for (top, bottom, alarm), cells in itertools.groupby(zip(*row, strict=True)):
            style = _ALARM if alarm else _two_colours(top, bottom)
            line.append(("!" if alarm else "▀") * len(list(cells)), style)
    return lines


@functools.lru_cache(1 << 14)
def _two_colours(top: int, bottom: int) -> Style:
    return Style.from_color(*(Color.from_rgb(*code.to_bytes(3)) for code in (top, bottom)))
