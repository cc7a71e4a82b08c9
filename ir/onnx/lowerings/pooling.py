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
from onetui.ir.onnx.axes import channels_first, channels_last
from onetui.ir.onnx.dialect import lowered, lowering
from onetui.ir.onnx.idioms import size_along
from onetui.ir.onnx.windows import (
    bordered,
    core_padding,
    declared_windows,
    flat_positions,
    positions,
    windows_over,
)


def _rounded_up(window: Window) -> Window:
    """Pads for a last, partial window, unless that window would start beyond the input."""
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
    return flat and image.dtype is not DType.F64


def _pool(b: Builder, op: str, image: Value, windows: Sequence[Window], padding: str) -> Value:
    taps, strides = zip(*((window.taps, window.stride) for window in windows), strict=True)
    return b.op(op, image, filter=taps, stride=strides, padding=padding)


def reduced_windows(
    b: Builder, image: Value, windows: Sequence[Window], function: str = "add", filler: float = 0
) -> Value:
    """Reduces each window of a channels-last tensor to one element. Pads with `filler`."""
    settings = zip(*((w.taps, w.stride, w.dilation) for w in windows), strict=True)
    return b.reduce_window(
        bordered(b, image, windows, filler),
        np.array(filler, image.dtype.numpy),
        *(np.array([1, *setting, 1], np.int64) for setting in settings),
        reduce_function=function,
    )


@lowering("MaxPool", widen=True)
def max_pool(b: Builder, node: Node) -> list[Value]:
    x = node.input(0)
    image, windows = channels_last(b, x), _windows(node, x)
    lowest = -math.inf if x.dtype.kind == "f" else x.dtype.limits[0]
    if not _is_plain(image, windows):
        y = reduced_windows(b, image, windows, "maximum", lowest)
    elif padding := core_padding(windows):
        y = _pool(b, "max_pool_2d", image, windows, padding)
    else:
        y = _pool(b, "max_pool_2d", bordered(b, image, windows, lowest), windows, "valid")
    y = channels_first(b, y, x.rank)
    if len(node.outputs) < 2:
        return [y]
    return [y, b.reshape(_maxima_indices(b, x, windows, node["storage_order"]), y.dims)]


def _maxima_indices(b: Builder, x: Value, windows: Sequence[Window], by_column: int) -> Value:
    planes, area = math.prod(x.dims[:2]), math.prod(x.dims[2:])
    read, inside = flat_positions(windows)
    reported = flat_positions(windows, "F")[0] if by_column else read
    steps, taps = read.shape
    # A tap in the padding repeats the window's first real one, so it never wins alone.
    real = np.where(inside, np.arange(taps), inside.argmax(1)[:, None])
    read, reported = (np.take_along_axis(table, real, 1) for table in (read, reported))
    candidates = b.gather(b.reshape(x, [planes, area]), read.clip(0, area - 1), axis=1)
    best = b.add(b.arg_max(candidates, 2), np.arange(steps, dtype=np.int64) * taps)
    starts = np.arange(planes, dtype=np.int64)[:, None] * area
    return b.add(b.gather(reported.reshape(-1), best), starts)


def _counts(windows: Sequence[Window], counted: Callable[[int, Array], Array]) -> Array:
    """How many taps of each window count, shaped to broadcast over a channels-last result."""
    axes = [counted(axis, positions(window)).sum(1) for axis, window in enumerate(windows)]
    return np.asarray(functools.reduce(np.multiply.outer, axes))[..., None]


def averaged(b: Builder, node: Node, x: Value) -> Value:
    """Lowers AveragePool with the attributes of `node`."""
    image, windows = channels_last(b, x), _windows(node, x)
    stated = windows_over(node, x, node["kernel_shape"])
    with_pads = node["count_include_pad"]
    plain, padding = _is_plain(image, windows), core_padding(windows)
    counts_zeros = with_pads and any(window.before or window.after for window in stated)
    if plain and padding and (padding == "valid" or not counts_zeros):
        return channels_first(b, _pool(b, "average_pool_2d", image, windows, padding), x.rank)

    def counted(axis: int, at: Array) -> Array:
        size, window = size_along(image, axis + 1), stated[axis]
        return at < size + window.after if with_pads else (at >= 0) & (at < size)

    taps = math.prod(window.taps for window in windows)
    whole = with_pads and all(w.after <= s.after for w, s in zip(windows, stated, strict=True))
    counts = np.array(taps) if whole else np.maximum(_counts(windows, counted), 1)
    if plain:
        y = _pool(b, "average_pool_2d", bordered(b, image, windows), windows, "valid")
        y = y if (counts == taps).all() else b.mul(y, (taps / counts).astype(x.dtype.numpy))
    else:
        y = b.div(reduced_windows(b, image, windows), counts.astype(x.dtype.numpy))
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
    require(indices.dims == x.dims, "the indices must have the input's shape")
    windows = declared_windows(node, x.dims[2:], node["kernel_shape"])
    sizes = [(w.size - 1) * w.stride + w.taps - w.before - w.after for w in windows]
    shape = stated.ints if stated else [*x.dims[:2], *sizes]
    zeros = b.fill([math.prod(shape)], constant(np.zeros((), x.dtype.numpy)))
    # Overlapping windows may name one place twice, so this overwrites rather than adds.
    flat = lowered(b, "ScatterND", zeros, b.reshape(indices, [-1, 1]), b.reshape(x, [-1]))
    return b.reshape(flat, shape)


@lowering("Col2Im", unless=lambda node: node.input(0).dtype.kind not in "fiu", widen=True)
def col2im(b: Builder, node: Node) -> Value:
    columns, sizes = node.input(0), node.input(1).ints
    read, inside = flat_positions(declared_windows(node, sizes, node.input(2).ints))
    (steps, taps), area = read.shape, math.prod(sizes)
    fits = columns.rank == 3 and columns.dims[1] % taps == 0 and columns.dims[2] == steps
    require(fits, f"{columns.type} does not hold {steps} blocks of {taps} elements")
    batch, channels = columns.dims[0], columns.dims[1] // taps
    rows = b.transpose(b.reshape(columns, [batch * channels, taps * steps]), [1, 0])
    targets = np.where(inside, read, -1).T.reshape(-1).astype(np.int32)
    images = b.transpose(b.unsorted_segment_sum(rows, targets, area), [1, 0])
    return b.reshape(images, [batch, channels, *sizes])
