"""Where the user is in a tensor, and along which axes they look at it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from onetui.ir import Array, Error, Value
from onetui.tensors.regions import Index, Region, Tensor, at, plane_axes, unravelled


def format_index(index: Sequence[object]) -> str:
    return f"[{','.join(map(str, index))}]"


def parse_region(text: str, shape: Index) -> Region:
    """Parses Python indices and slices, separated by commas. Omitted axes are taken whole."""
    words = text.strip("[]() ").replace(",", " ").split()
    if len(words) > len(shape):
        raise Error(f"{text} has more indices than the shape {format_index(shape)} has axes")
    region = []
    for word, size in zip(words, shape, strict=False):
        try:
            if ":" in word:
                cut = slice(*(int(part) if part else None for part in word.split(":")))
                cut.indices(size)
            else:
                cut = slice(start := range(size)[int(word)], start + 1)
        except (ValueError, TypeError):
            raise Error(f"{word} is not an index, such as 3, -1 or 0:4") from None
        except IndexError:
            raise Error(f"{text} is outside the shape {format_index(shape)}") from None
        region.append(cut)
    return (*region, *[slice(None)] * (len(shape) - len(region)))


def parse_index(text: str, shape: Index) -> Index:
    picked = [range(size)[cut] for size, cut in zip(shape, parse_region(text, shape), strict=True)]
    if any(len(positions) != 1 for positions in picked):
        raise Error(f"give one index for each axis of {format_index(shape)}")
    return tuple(positions[0] for positions in picked)


@dataclass(frozen=True)
class Viewpoint:
    """The slice through `index` along `axes`, as rows and columns.

    A slice with one axis is wrapped at a power of ten, so that an element's position is the sum of
    its row's label and its column's.
    """

    shape: Index
    index: Index
    axes: tuple[int, ...]
    channel_axis: int | None

    @staticmethod
    def of(value: Value, shape: Index) -> Viewpoint:
        axes, quant = plane_axes(shape), value.type.quant
        wide = [axis for axis, size in enumerate(shape) if size > 1]
        spare = [axis for axis in wide if axis not in axes] or wide
        # Weights have their filters first, and activations their channels last.
        channel = spare[0 if value.constant else -1] if spare else None
        if quant and quant.scales.size > 1 and not quant.block and quant.axis in wide:
            channel = quant.axis
        return Viewpoint(shape, (0,) * len(shape), axes, channel)

    @property
    def wide_axes(self) -> list[int]:
        return [axis for axis, size in enumerate(self.shape) if size > 1]

    @property
    def outer_axes(self) -> list[int]:
        """The axes that are neither drawn nor the channel axis, such as the batch."""
        return [axis for axis in self.wide_axes if axis not in (*self.axes, self.channel_axis)]

    @property
    def channels(self) -> int:
        return 1 if self.channel_axis is None else self.shape[self.channel_axis]

    @property
    def channel(self) -> int:
        return 0 if self.channel_axis is None else self.index[self.channel_axis]

    @property
    def label(self) -> str:
        return format_index([":" if axis in self.axes else i for axis, i in enumerate(self.index)])

    # The slice

    @property
    def count(self) -> int:
        return math.prod(self.shape[axis] for axis in self.axes)

    @property
    def size(self) -> tuple[int, int]:
        """The slice's size in rows and columns."""
        if len(self.axes) == 2:
            return self.shape[self.axes[0]], self.shape[self.axes[1]]
        wrap = min(self.count, 10 ** max(len(str(self.count - 1)) // 2 - 1, 1))
        return -(-self.count // wrap), wrap

    @property
    def cell(self) -> tuple[int, int]:
        """The row and column of `index`."""
        position = 0
        for axis in self.axes:
            position = position * self.shape[axis] + self.index[axis]
        return divmod(position, self.size[1])

    def region(self, rows: slice, columns: slice) -> Region:
        """Returns the region of these cells. If wrapped, they are part of one row or whole rows."""
        cuts = [rows, columns]
        if len(self.axes) < 2:
            wrap = self.size[1]
            cuts = [slice(rows.start * wrap + columns.start, (rows.stop - 1) * wrap + columns.stop)]
        along = dict(zip(self.axes, cuts, strict=False))
        return tuple(along.get(axis, cut) for axis, cut in enumerate(at(self.index)))

    def numbers(self, tensor: Tensor, rows: slice, columns: slice) -> Array:
        """Returns these cells in 2-D. A wrapped slice is padded with its last element."""
        found = np.moveaxis(
            tensor.numbers(self.region(rows, columns)), self.axes, range(len(self.axes))
        )
        height, width = rows.stop - rows.start, columns.stop - columns.start
        if missing := height * width - found.size:
            found = np.pad(found.reshape(-1), (0, missing), "edge")
        return found.reshape(height, width)

    # Moving

    def to(self, axes: Sequence[int], position: int) -> Viewpoint:
        """Moves to a flat position along some axes, or to the nearest valid one."""
        sizes = tuple(self.shape[axis] for axis in axes)
        place = unravelled(max(0, min(position, math.prod(sizes) - 1)), sizes)
        along = dict(zip(axes, place, strict=True))
        return replace(self, index=tuple(along.get(axis, i) for axis, i in enumerate(self.index)))

    def to_cell(self, row: int, column: int) -> Viewpoint:
        rows, columns = self.size
        row, column = max(0, min(row, rows - 1)), max(0, min(column, columns - 1))
        return self.to(self.axes, row * columns + column)

    def to_channel(self, channel: int) -> Viewpoint:
        return self if self.channel_axis is None else self.to([self.channel_axis], channel)

    def to_next_slice(self, direction: int) -> Viewpoint:
        """Moves to the next or previous slice along the outer axes, wrapping around."""
        position, count = 0, 1
        for axis in self.outer_axes:
            position = position * self.shape[axis] + self.index[axis]
            count *= self.shape[axis]
        return self.to(self.outer_axes, (position + direction) % count)

    def along(self, axes: tuple[int, ...]) -> Viewpoint:
        spare = [axis for axis in self.wide_axes if axis not in axes]
        channel = spare[-1] if spare and self.channel_axis in axes else self.channel_axis
        return replace(self, axes=axes, channel_axis=channel)
