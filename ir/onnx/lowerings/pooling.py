"""Pooling over windows and over whole images, and its inverses."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from onetui.ir.builder import Builder
from onetui.ir.dtypes import Array, DType
from onetui.ir.errors import require
from onetui.ir.geometry import Window
from onetui.ir.graph import Node, Value, constant
from onetui.ir.limits import require_table
from onetui.ir.onnx.axes import channels_first, channels_last, with_axis
from onetui.ir.onnx.dialect import lowered, lowering
from onetui.ir.onnx.idioms import (
    counting,
    element_count,
    int32,
    reshaped,
    shape_of,
    size_along,
    sizes_along,
)
from onetui.ir.onnx.reshaping import reshaped_like, reshaped_to
from onetui.ir.onnx.window_reductions import is_mostly_padding, reduced_windows, tap_counts
from onetui.ir.onnx.windows import (
    bordered,
    core_padding,
    declared_windows,
    flat_positions,
    has_dynamic_size,
    padded,
    windows_over,
    without_excess,
)


def _rounded_up(window: Window) -> Window:
    """Pads for a last, partial window, unless that window would start beyond the input."""
    if has_dynamic_size(window):
        return replace(window, after=min(window.after + window.stride, window.span) - 1)
    reach = window.before + window.size
    steps = -(-(reach + window.after - window.span) // window.stride) + 1
    if (steps - 1) * window.stride >= reach:
        steps -= 1
    return replace(window, after=max((steps - 1) * window.stride + window.span - reach, 0))


def _windows(node: Node, x: Value) -> list[Window]:
    windows = windows_over(node, x, node["kernel_shape"])
    return list(map(_rounded_up, windows)) if node.attrs.get("ceil_mode") else windows


def _is_plain(image: Value, windows: Sequence[Window]) -> bool:
    """Whether the core's two-dimensional pools can slide these windows."""
    flat = len(windows) == 2 and all(window.dilation == 1 for window in windows)
    is_padded_far = any(map(is_mostly_padding, windows)) and not core_padding(windows)
    return flat and image.dtype is not DType.F64 and not is_padded_far


def _pool(b: Builder, op: str, image: Value, windows: Sequence[Window], padding: str) -> Value:
    taps, strides = zip(*((window.taps, window.stride) for window in windows), strict=True)
    return b.op(op, image, filter=taps, stride=strides, padding=padding)


@lowering("MaxPool", widen=True)
def max_pool(b: Builder, node: Node) -> list[Value]:
    x = node.input(0)
    image, windows = channels_last(b, x), list(map(without_excess, _windows(node, x)))
    lowest = -math.inf if x.dtype.kind == "f" else x.dtype.limits[0]
    if not _is_plain(image, windows):
        y = reduced_windows(b, image, windows, "maximum", lowest)
    else:
        image, padding = padded(b, image, windows, lowest)
        y = _pool(b, "max_pool_2d", image, windows, padding)
    y = channels_first(b, y, x.rank)
    if len(node.outputs) < 2:
        return [y]
    return [y, reshaped_like(b, _maxima_indices(b, x, y, windows, node["storage_order"]), y)]


def _tap_positions(b: Builder, window: Window, size: Value, steps: Value) -> Value:
    """[steps, taps]: where each tap reads along one axis.

    A tap in the padding repeats the window's first real one, so it never wins alone.
    """
    before = int32(window.before)
    if window.is_same:
        excess = b.sub(b.add(b.mul(b.sub(steps, 1), window.stride), window.span), size)
        before = b.floor_div(b.maximum(excess, 0), 2)
    starts = with_axis(b, b.sub(b.mul(counting(b, steps), window.stride), before), 1)
    at = b.add(starts, b.mul(counting(b, window.taps), window.dilation))
    last = b.sub(size, 1)
    first_real = b.minimum(b.maximum(starts, b.floor_mod(starts, window.dilation)), last)
    return b.select_v2(b.greater(at, last), first_real, b.maximum(at, first_real))


def _maxima_indices(
    b: Builder, x: Value, y: Value, windows: Sequence[Window], by_column: int
) -> Value:
    axes = range(2, x.rank)
    windows = windows[-len(axes) :]
    require_table(*(w.taps * (1 if has_dynamic_size(w) else w.steps) for w in windows))
    tables = [
        _tap_positions(b, window, sizes_along(b, x, axis), sizes_along(b, y, axis))
        for axis, window in zip(axes, windows, strict=True)
    ]

    def flattened(by_column: int) -> Value:
        """[all steps, all taps]: each tap's index in a flattened image."""
        flat, taps = int32([[0]]), 1
        for axis, window, table in zip(axes, windows, tables, strict=True):
            pitch = element_count(b, x, range(2, axis) if by_column else range(axis + 1, x.rank))
            own = b.reshape(b.mul(table, pitch), [-1, 1, window.taps])
            flat = b.add(b.reshape(flat, [-1, 1, taps, 1]), own)
            taps *= window.taps
        return b.reshape(flat, [-1, taps])

    planes, area = element_count(b, x, (0, 1)), element_count(b, x, axes)
    read = flattened(by_column=0)
    candidates = b.gather(reshaped_to(b, x, planes, area), read, axis=1)
    rows = b.mul(counting(b, element_count(b, y, axes)), size_along(read, 1))
    best = b.add(b.cast(b.arg_max(candidates, 2), dtype=DType.I32), rows)
    found = b.gather(b.reshape(flattened(by_column) if by_column else read, [-1]), best)
    return b.cast(b.add(found, b.mul(with_axis(b, counting(b, planes), 1), area)), dtype=DType.I64)


def averaged(b: Builder, node: Node, x: Value, counts_overhang: bool = False) -> Value:
    """Lowers AveragePool with the attributes of `node`.

    With `counts_overhang`, `count_include_pad` also counts the padding that `ceil_mode` adds.
    """
    image, whole = channels_last(b, x), _windows(node, x)
    windows = list(map(without_excess, whole))
    stated = whole if counts_overhang else windows_over(node, x, node["kernel_shape"])
    margins = [(w.before, w.after) if node["count_include_pad"] else (0, 0) for w in stated]
    plain, padding = _is_plain(image, windows), core_padding(windows)
    if plain and padding and not np.any(margins):
        return channels_first(b, _pool(b, "average_pool_2d", image, windows, padding), x.rank)
    counts: Array | Value = np.array(math.prod(window.taps for window in whole), np.float64)
    if any(w.before > m[0] or w.after > m[1] for w, m in zip(whole, margins, strict=True)):
        counts = tap_counts(b, image, whole, margins)
    if not plain:
        divisor = counts if isinstance(counts, Value) else counts.astype(x.dtype.numpy)
        return channels_first(b, b.div(reduced_windows(b, image, windows), divisor), x.rank)
    image = image if padding == "valid" else bordered(b, image, windows)
    y = _pool(b, "average_pool_2d", image, windows, "valid")
    taps = float(math.prod(window.taps for window in windows))
    if isinstance(counts, Value):
        y = b.mul(y, b.div(taps, counts))
    elif (counts != taps).any():
        y = b.mul(y, (taps / counts).astype(x.dtype.numpy))
    return channels_first(b, y, x.rank)


@lowering("AveragePool", widen=True)
def average_pool(b: Builder, node: Node) -> Value:
    return averaged(b, node, node.input(0))


def lp_norm(b: Builder, x: Value, p: float, total: Callable[[Value], Value]) -> Value:
    require(p > 0, f"p must be positive, not {p}")
    if p == 2:
        return b.sqrt(total(b.mul(x, x)))
    if p == 1:
        return total(b.abs(x))
    return b.pow(total(b.pow(b.abs(x), float(p))), 1 / p)


@lowering("LpPool", widen=True)
def lp_pool(b: Builder, node: Node) -> Value:
    x = node.input(0)
    windows = _windows(node, x)
    y = lp_norm(b, channels_last(b, x), node["p"], lambda v: reduced_windows(b, v, windows))
    return channels_first(b, y, x.rank)


def over_images(b: Builder, op: str, x: Value) -> Value:
    """Reduces each channel of each image to one element."""
    require(x.rank >= 2, f"{x.type} needs a batch and channels")
    return b.op(op, x, list(range(2, x.rank)), keep_dims=True) if x.rank > 2 else x


@lowering("GlobalAveragePool", "GlobalMaxPool", widen=True)
def global_pool(b: Builder, node: Node) -> Value:
    return over_images(b, "reduce_max" if "Max" in node.op else "mean", node.input(0))


@lowering("GlobalLpPool", widen=True)
def global_lp_pool(b: Builder, node: Node) -> Value:
    return lp_norm(b, node.input(0), node["p"], functools.partial(over_images, b, "sum"))


@lowering("MaxUnpool")
def max_unpool(b: Builder, node: Node) -> Value:
    x, indices, stated = node.input(0), node.input(1), node.optional(2)
    if x.type.is_static and indices.type.is_static:
        require(indices.dims == x.dims, "the indices must have the input's shape")
    if stated:
        shape = b.cast(stated, dtype=DType.I32)
    else:
        windows = declared_windows(node, [1] * (x.rank - 2), node["kernel_shape"])
        strides = int32([1, 1, *(w.stride for w in windows)])
        extra = int32([0, 0, *(w.taps - w.stride - w.before - w.after for w in windows)])
        shape = b.add(b.mul(sizes_along(b, x, range(x.rank)), strides), extra)
    size = b.reduce_prod(shape, [0], keep_dims=True)
    zeros = b.fill(size, constant(np.zeros((), x.dtype.numpy)))
    # Overlapping windows may name one place twice, so this overwrites rather than adds.
    flat = lowered(b, "ScatterND", zeros, b.reshape(indices, [-1, 1]), b.reshape(x, [-1]))
    return reshaped_to(b, flat, shape)


@lowering("Col2Im", unless=lambda node: node.input(0).dtype.kind not in "fiu", widen=True)
def col2im(b: Builder, node: Node) -> Value:
    columns, sizes = node.input(0), node.input(1).ints
    read, inside = flat_positions(declared_windows(node, sizes, node.input(2).ints))
    (steps, taps), area = read.shape, math.prod(sizes)
    fits = columns.rank == 3 and size_along(columns, 1) % taps == 0
    fits = fits and size_along(columns, 2) == steps
    require(fits, f"{columns.type} does not hold {steps} blocks of {taps} elements")
    rows = b.transpose(b.reshape(columns, [-1, taps * steps]), [1, 0])
    targets = np.where(inside, read, -1).T.reshape(-1).astype(np.int32)
    images = b.transpose(b.unsorted_segment_sum(rows, targets, area), [1, 0])
    return reshaped(b, images, [shape_of(columns)[0], size_along(columns, 1) // taps, *sizes])
