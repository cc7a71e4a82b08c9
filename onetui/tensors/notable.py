"""Which slice of a tensor is most worth a look."""

from __future__ import annotations

import math
import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from onetui.ir import Array
from onetui.runtime.context import check_stop
from onetui.tensors import scans
from onetui.tensors.regions import Index, Region, Tensor, slabs, unravelled


class Notable(NamedTuple):
    start: Index  # the slice's first element
    reason: str


@np.errstate(all="ignore")
def notable_slice(
    tensor: Tensor,
    other: Tensor | None,
    axes: tuple[int, ...],
    stop: threading.Event | None = None,
    *,
    can_clip: bool = True,
) -> Notable | None:
    """Picks a slice along `axes`, or none if there is no choice or all are flat.

    It is the one with the most NaNs, else infinities, else saturated values; else the one with the
    largest error against `other`; else the one with the largest standard deviation. Weights span
    their range by design, so for them `can_clip` is false.
    """
    slices, numbers = _Slices(tensor.array.shape, axes, stop), tensor.numbers
    if slices.count < 2 or not tensor.array.size:
        return None
    means = slices.totals(numbers) / (tensor.array.size // slices.count)
    found = None
    if not np.isfinite(means).all():
        found = slices.highest(lambda region: np.isnan(numbers(region)), "most NaNs")
        found = found or slices.highest(lambda region: np.isinf(numbers(region)), "most infinities")
    if not found and tensor.quant and can_clip:
        found = slices.highest(tensor.saturated, "most saturated")
    if not found and other and other.array.shape == tensor.array.shape:
        found = largest_error(tensor, other, axes, stop)
    return found or slices.highest(
        lambda region: np.square(numbers(region) - means[slices.touched(region)]), "most varied"
    )


def largest_error(
    tensor: Tensor, other: Tensor, axes: tuple[int, ...], stop: threading.Event | None = None
) -> Notable | None:
    slices = _Slices(tensor.array.shape, axes, stop)
    if slices.count < 2 or not tensor.array.size:
        return None
    gaps = scans.difference(tensor, other, stop)

    def errors(region: Region) -> Array:
        return np.asarray(np.abs(np.nan_to_num(gaps.numbers(region), nan=np.inf)))

    return slices.highest(errors, "largest error", np.maximum)


@dataclass(frozen=True)
class _Slices:
    """Measures every slice along `axes`, reading the tensor piece by piece."""

    shape: Index
    axes: tuple[int, ...]
    stop: threading.Event | None

    @property
    def grid(self) -> Index:
        return tuple(1 if axis in self.axes else size for axis, size in enumerate(self.shape))

    @property
    def count(self) -> int:
        return math.prod(self.grid)

    def touched(self, region: Region) -> Region:
        return tuple(slice(None) if axis in self.axes else cut for axis, cut in enumerate(region))

    def totals(self, measure: Callable[[Region], Array], combine: np.ufunc = np.add) -> Array:
        found = np.zeros(self.grid)
        for region in slabs(self.shape):
            check_stop(self.stop)
            part = found[self.touched(region)]
            combine(
                part,
                combine.reduce(measure(region), self.axes, np.float64, keepdims=True),
                out=part,
            )
        return found

    def highest(
        self, measure: Callable[[Region], Array], reason: str, combine: np.ufunc = np.add
    ) -> Notable | None:
        totals = self.totals(measure, combine)
        best = unravelled(int(totals.argmax()), self.grid)
        return Notable(best, reason) if totals[best] > 0 else None
