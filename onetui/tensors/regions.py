"""Parts of a tensor as numbers. A part costs its own size, however large the tensor is."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from onetui.ir import Array, DType, Quantization, TensorType

Index: TypeAlias = tuple[int, ...]
Region: TypeAlias = tuple[slice, ...]  # one for each axis

CHUNK = 1 << 18  # elements that are worked on at a time


def slabs(shape: Index, limit: int = CHUNK) -> Iterator[Region]:
    """Yields regions of at most `limit` elements that cover a shape, in row-major order."""
    steps: list[int] = []
    for size in reversed(shape):
        steps.insert(0, max(min(size, limit), 1))
        limit //= max(size, 1)
    cuts = (
        [slice(start, min(start + step, size)) for start in range(0, size, step)]
        for size, step in zip(shape, steps, strict=True)
    )
    return itertools.product(*cuts)


def at(index: Index) -> Region:
    return tuple(slice(i, i + 1) for i in index)


def unravelled(position: int, shape: Index) -> Index:
    return tuple(map(int, np.unravel_index(position, shape)))


def plane_axes(shape: Index) -> tuple[int, ...]:
    """Returns up to two axes to draw: height and width for an image, else the last ones."""
    wide = [axis for axis, size in enumerate(shape) if size > 1]
    if len(shape) == 4 and wide[-3:] == [1, 2, 3]:
        skew = [abs(math.log(shape[axis] / shape[axis + 1])) for axis in (1, 2)]
        return (1, 2) if skew[0] <= skew[1] else (2, 3)
    return tuple(wide[-2:])


class Tensor(NamedTuple):
    array: Array
    type: TensorType

    @staticmethod
    def plain(array: Array) -> Tensor:
        """Wraps an array that is not quantized."""
        return Tensor(array, TensorType(DType.of(array), array.shape))

    @property
    def quant(self) -> Quantization | None:
        return self.type.quant if self.type.is_quantized else None

    def stored(self, region: Region) -> Array:
        index: tuple[Any, ...] = (*region, ...)  # a scalar stays an array
        return np.asarray(self.array[index])

    def scaling(self, region: Region) -> tuple[Array, Array]:
        """Returns scales and zero points that broadcast against a region of the tensor."""
        quant, shape = self.quant, self.array.shape
        assert quant is not None

        def part(values: Array) -> Array:
            if values.size <= 1:
                return values.reshape(()) if values.size else np.zeros((), np.int64)
            axis, values = quant.laid_out(values, shape)
            along = np.arange(*region[axis].indices(shape[axis]))
            if not quant.block:
                return values.take(along, axis)
            across = (*region[:axis], slice(None), *region[axis + 1 :])
            return values[across].take(along // quant.block, axis)

        return part(quant.scales), part(quant.zero_points)

    @np.errstate(all="ignore")
    def real(self, region: Region) -> Array:
        """Returns a region's real values, dequantized if the tensor is quantized."""
        stored = self.stored(region)
        if self.quant is None:
            return stored
        scales, zeros = self.scaling(region)
        return np.asarray((stored.astype(np.int64) - zeros).astype(np.float32) * scales)

    def saturated(self, region: Region) -> Array:
        """Marks the quantized elements at either end of their dtype.

        The zero point is not saturation: that is where a ReLU puts half of its results.
        """
        stored, (least, most) = self.stored(region), self.type.dtype.limits
        return np.asarray(
            ((stored == least) | (stored == most)) & (stored != self.scaling(region)[1])
        )

    def whole_real(self) -> Array:
        if self.quant is None:
            return self.array
        real = np.empty(self.array.shape, np.float32)
        for region in slabs(real.shape):
            real[region] = self.real(region)
        return real

    def numbers(self, region: Region) -> Array:
        return as_floats(self.real(region))


def as_floats(array: Array) -> Array:
    """Converts to floats. Complex numbers give their magnitudes, and strings their lengths."""
    if array.dtype.hasobject:
        return np.asarray(np.vectorize(len, otypes=[np.float64])(array))
    if array.dtype.kind == "c":
        return np.asarray(np.abs(array))
    return array if array.dtype == np.float32 else array.astype(np.float64)
