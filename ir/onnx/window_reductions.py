"""Reduces sliding windows of any shape, in memory that does not grow with their padding."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from onetui.ir.builder import Builder
from onetui.ir.dtypes import Array, DType
from onetui.ir.geometry import Window
from onetui.ir.graph import Value
from onetui.ir.limits import require_table
from onetui.ir.onnx.axes import with_axis
from onetui.ir.onnx.idioms import counting, sizes_along
from onetui.ir.onnx.windows import bordered, has_dynamic_size, require_fixed_padding, without_excess

HARMLESS_PADDING = 64  # positions along an axis; up to this many are always simply padded
_REDUCTIONS = {"add": "sum", "maximum": "reduce_max"}


def is_mostly_padding(window: Window) -> bool:
    """Whether it takes far less memory to gather each window's elements than to pad."""
    padding = window.before + window.after
    if padding <= HARMLESS_PADDING:
        return False
    if has_dynamic_size(window):
        return window.taps <= 4 * window.stride
    return 4 * window.steps * min(window.taps, window.size) < padding


def reduced_windows(
    b: Builder, image: Value, windows: Sequence[Window], function: str = "add", filler: float = 0
) -> Value:
    """Reduces each window of a channels-last tensor to one element. Pads with `filler`."""
    initial = np.array(filler, image.dtype.numpy)
    windows = list(map(without_excess, windows))
    for axis, window in enumerate(windows, 1):
        if is_mostly_padding(window):
            taps = _gathered_taps(b, image, axis, window, initial)
            image = b.op(_REDUCTIONS[function], taps, [axis + 1])
            windows[axis - 1] = replace(window, taps=1, stride=1, dilation=1, before=0, after=0)
    if all(window.taps == window.stride == 1 for window in windows):
        return bordered(b, image, windows, filler)
    settings = zip(*((w.taps, w.stride, w.dilation) for w in windows), strict=True)
    return b.reduce_window(
        bordered(b, image, windows, filler),
        initial,
        *(np.array([1, *setting, 1], np.int64) for setting in settings),
        reduce_function=function,
    )


def _starts(b: Builder, window: Window, size: Value) -> Value:
    """Returns the position of each window's first tap."""
    require_fixed_padding([window])
    spare = b.add(size, window.before + window.after - window.span + window.stride)
    steps = counting(b, b.floor_div(spare, window.stride))
    return b.sub(b.mul(steps, window.stride), window.before)


def _taps_before(b: Builder, window: Window, starts: Value, limit: Value | int) -> Value:
    """Counts the taps of each window that lie before a position."""
    count = b.sub(limit, starts)
    if window.dilation > 1:
        count = b.floor_div(b.add(count, window.dilation - 1), window.dilation)
    return b.minimum(b.maximum(count, 0), window.taps)


def _gathered_taps(b: Builder, image: Value, axis: int, window: Window, filler: Array) -> Value:
    """Replaces an axis with two: the windows, and their elements that lie inside the image."""
    size = sizes_along(b, image, axis)
    starts = with_axis(b, _starts(b, window, size), 1)
    taps = b.add(_taps_before(b, window, starts, 0), counting(b, b.minimum(size, window.taps)))
    at = b.minimum(b.add(starts, b.mul(taps, window.dilation)), b.sub(size, 1))
    inside = b.less(taps, _taps_before(b, window, starts, size))
    for _ in range(axis + 1, image.rank):
        inside = with_axis(b, inside, -1)
    return b.select_v2(inside, b.gather(image, b.maximum(at, 0), axis=axis), filler)


def tap_counts(
    b: Builder,
    image: Value,
    windows: Sequence[Window],
    margins: Sequence[tuple[int, int]],
) -> Array | Value:
    """Counts each window's taps in the image and these margins of it, for a channels-last result.

    The counts are an array if the image's sizes are known.
    """

    def known(window: Window, margin: tuple[int, int]) -> Array:
        starts = np.arange(window.steps) * window.stride - window.before
        limits = np.array([[-margin[0]], [window.size + margin[1]]])
        first, end = np.clip(-((starts - limits) // window.dilation), 0, window.taps)
        return np.asarray(np.maximum(end - first, 1), np.float64)

    if not any(map(has_dynamic_size, windows)):
        require_table(*(window.steps for window in windows))
        counts = functools.reduce(np.multiply.outer, map(known, windows, margins))
        return np.asarray(counts)[..., None]
    factors = []
    for axis, (window, (before, after)) in enumerate(zip(windows, margins, strict=True), 1):
        size = sizes_along(b, image, axis)
        starts = _starts(b, window, size)
        end = _taps_before(b, window, starts, b.add(size, after))
        count = b.maximum(b.sub(end, _taps_before(b, window, starts, -before)), 1)
        trailing = [1] * (image.rank - 1 - axis)
        factors.append(b.reshape(b.cast(count, dtype=DType.F32), [-1, *trailing]))
    return b.cast(functools.reduce(b.mul, factors), dtype=image.dtype)
