"""What the views of a tensor draw. Each reads the tensor piece by piece, and can be stopped."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from onetui.ir import Array, DType, Error
from onetui.runtime.context import check_stop
from onetui.runtime.progress import counting
from onetui.tensors.regions import Index, Region, Tensor, slabs, unravelled
from onetui.tensors.viewpoint import Viewpoint, format_index


def _pieces(shape: Index, stop: threading.Event | None) -> Iterator[Region]:
    for region in counting(list(slabs(shape)), "part"):
        check_stop(stop)
        yield region


def _placed(position: int, region: Region) -> Index:
    inside = unravelled(position, tuple(cut.stop - cut.start for cut in region))
    return tuple(cut.start + i for cut, i in zip(region, inside, strict=True))


def extreme(tensor: Tensor, sign: int, stop: threading.Event | None = None) -> Index | None:
    """Returns the index of the first largest (+1) or smallest (−1) element, ignoring NaN."""
    best, found = None, None
    for region in _pieces(tensor.array.shape, stop):
        # Floats cannot tell the largest integers apart.
        exact = (
            tensor.quant is None and tensor.type.dtype.kind in "iu" and tensor.type.dtype.bits > 32
        )
        numbers = tensor.stored(region) if exact else tensor.numbers(region)
        top = (np.fmax if sign > 0 else np.fmin).reduce(numbers, None).item()
        if top == top and (best is None or sign * top > sign * best):
            best, found = top, _placed(int(np.argmax(numbers == top)), region)
    return found


def first_not_finite(tensor: Tensor, stop: threading.Event | None = None) -> Index | None:
    """Returns the index of the first NaN, or else of the first infinity."""
    infinity = None
    for region in _pieces(tensor.array.shape, stop):
        if not np.isfinite(numbers := tensor.numbers(region)).all():
            if (nans := np.isnan(numbers)).any():
                return _placed(int(np.argmax(nans)), region)
            infinity = infinity or _placed(int(np.argmax(np.isinf(numbers))), region)
    return infinity


def thumbnail(
    tensor: Tensor,
    point: Viewpoint,
    size: tuple[int, int],
    stop: threading.Event | None = None,
    *,
    smooth: bool = False,
) -> Array:
    """Returns the slice as pixels.

    A pixel that covers several elements shows the one farthest from zero, so that no outlier or
    NaN is lost. With `smooth`, it shows their mean.
    """
    rows, columns = map(min, size, point.size)
    ways = {np.add: 0.0} if smooth else {np.maximum: -np.inf, np.minimum: np.inf}
    totals = {way: np.full((rows, columns), start) for way, start in ways.items()}
    counts = np.zeros((rows, columns))
    for region in _pieces(point.size, stop):
        numbers = point.numbers(tensor, *region)
        (down, tops), (across, lefts) = map(_bins, region, point.size, (rows, columns))
        counts[down, across] += np.outer(*map(_lengths, (tops, lefts), numbers.shape))
        for way, total in totals.items():
            with np.errstate(all="ignore"):
                part = way.reduceat(way.reduceat(numbers, lefts, 1), tops, 0)
                total[down, across] = way(total[down, across], part)
    if smooth:
        pixels = totals[np.add] / counts
    else:
        high, low = totals.values()
        pixels = np.where(-low > high, low, high)
    enlarged = (
        np.arange(wanted) * have // wanted for wanted, have in zip(size, pixels.shape, strict=True)
    )
    return np.asarray(pixels[np.ix_(*enlarged)])


def _bins(cut: slice, size: int, count: int) -> tuple[slice, Array]:
    """Which of `count` equal bins a part of an axis falls in, and where in the part each starts."""
    first, last = cut.start * count // size, (cut.stop - 1) * count // size
    starts = -(-np.arange(first, last + 1) * size // count)
    return slice(first, last + 1), np.maximum(starts - cut.start, 0)


def _lengths(starts: Array, size: int) -> Array:
    return np.diff(starts, append=size)


class ChannelRange(NamedTuple):
    """Statistics of a channel's finite elements; NaN if there are none."""

    low: float
    high: float
    mean: float
    not_finite: int


def channel_ranges(
    tensor: Tensor, axis: int, channels: range, stop: threading.Event | None = None
) -> list[ChannelRange]:
    shape, count = list(tensor.array.shape), len(channels)
    shape[axis] = count
    low, high = np.full(count, np.nan), np.full(count, np.nan)
    total, finite = np.zeros(count), np.zeros(count, np.int64)
    for region in _pieces(tuple(shape), stop):
        part = region[axis]
        shifted = slice(part.start + channels.start, part.stop + channels.start)
        numbers = tensor.numbers((*region[:axis], shifted, *region[axis + 1 :]))
        numbers = np.ascontiguousarray(np.moveaxis(numbers, axis, 0)).reshape(
            numbers.shape[axis], -1
        )
        kept = np.isfinite(numbers)
        low[part] = np.fmin(low[part], np.fmin.reduce(numbers, 1, where=kept, initial=np.nan))
        high[part] = np.fmax(high[part], np.fmax.reduce(numbers, 1, where=kept, initial=np.nan))
        with np.errstate(all="ignore"):
            total[part] += numbers.sum(1, np.float64, where=kept)
        finite[part] += np.count_nonzero(kept, 1)
    mean = np.divide(total, finite, out=np.full(count, np.nan), where=finite > 0)
    missing = np.prod(shape) // count - finite
    return list(map(ChannelRange, low.tolist(), high.tolist(), mean.tolist(), missing.tolist()))


def require_same_shape(tensor: Tensor, other: Tensor) -> None:
    if tensor.array.shape != other.array.shape:
        shapes = (format_index(each.array.shape) for each in (tensor, other))
        raise Error(f"The shapes differ: {' and '.join(shapes)}")


def difference(
    tensor: Tensor, other: Tensor, stop: threading.Event | None = None, *, in_lsb: bool = False
) -> Tensor:
    """Returns `tensor` minus `other`, in real values or in LSB of `tensor`.

    Equal elements give 0, even NaNs and infinities. Strings that differ give 1.
    """
    shape = tensor.array.shape
    dtype, subtract = _subtraction(tensor, other, in_lsb)
    result = np.empty(shape, dtype.numpy)
    with np.errstate(all="ignore"):
        for region in _pieces(shape, stop):
            result[region] = subtract(region)
    return Tensor.plain(result)


def _subtraction(
    tensor: Tensor, other: Tensor, in_lsb: bool
) -> tuple[DType, Callable[[Region], Array]]:
    dtypes = [each.type.dtype for each in (tensor, other)]
    if DType.STRING in dtypes:
        return DType.I8, lambda region: tensor.stored(region) != other.stored(region)
    whole = all(d.kind in "iub" for d in dtypes) and tensor.quant == other.quant
    if whole and (in_lsb or tensor.quant is None):
        dtype = DType.I32 if max(d.bits for d in dtypes) < 32 else DType.I64
        return dtype, lambda region: np.subtract(
            *(each.stored(region).astype(dtype.numpy) for each in (tensor, other))
        )
    dtype = DType.F64 if DType.F64 in dtypes else DType.F32
    dtype = DType.C128 if any(d.kind == "c" for d in dtypes) else dtype

    def subtract(region: Region) -> Array:
        a, b = (each.real(region).astype(dtype.numpy) for each in (tensor, other))
        gap = np.where((a == b) | (np.isnan(a) & np.isnan(b)), 0, a - b)
        return gap / tensor.scaling(region)[0] if in_lsb else gap

    return dtype, subtract
