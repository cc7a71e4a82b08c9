"""Ops that read an image between its pixels, at places that another tensor gives."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from onetui.ir.builder import Builder
from onetui.ir.dtypes import DType
from onetui.ir.errors import require
from onetui.ir.graph import Node, Value, constant
from onetui.ir.limits import require_table
from onetui.ir.onnx.axes import along, parts, with_axis
from onetui.ir.onnx.dialect import lowering
from onetui.ir.onnx.idioms import (
    counting,
    element_count,
    int32,
    moved,
    scalar,
    shape_of,
    size_along,
    sizes_along,
)
from onetui.ir.onnx.lowerings.products import may_be_equal
from onetui.ir.onnx.reshaping import leading_sizes, reshaped_to
from onetui.ir.onnx.windows import declared_windows, positions

_CUBIC = -0.75  # the slope of Keys's kernel at 1


class _Tap(NamedTuple):
    """A whole position along one axis, as a float, and its share of each sample."""

    at: Value
    weight: Value


def _taps(b: Builder, at: Value, mode: str) -> list[_Tap]:
    if mode == "nearest":
        return [_Tap(b.round(at), scalar(1, at))]
    low = b.floor(at)
    past = b.sub(at, low)
    short = b.sub(1.0, past)
    if mode == "linear":
        return [_Tap(low, short), _Tap(b.add(low, 1.0), past)]

    def near(d: Value) -> Value:
        return b.add(b.mul(b.sub(b.mul(d, _CUBIC + 2), _CUBIC + 3), b.mul(d, d)), 1.0)

    def far(d: Value, rest: Value) -> Value:
        return b.mul(b.mul(d, _CUBIC), b.mul(rest, rest))

    weights = far(past, short), near(past), near(short), far(short, past)
    return [_Tap(b.add(low, float(step)), weight) for step, weight in enumerate(weights, -1)]


def _extent(b: Builder, x: Value, axis: int, factor: float = 1, offset: float = 0) -> Value:
    """Returns factor · size + offset for an axis, as a float of the dtype of `x`."""
    size = sizes_along(b, x, axis)
    if size.constant:
        return scalar(size.item * factor + offset, x)
    return b.add(b.mul(b.cast(size, dtype=x.dtype), float(factor)), float(offset))


def _clamped(b: Builder, at: Value, x: Value, axis: int) -> Value:
    return b.minimum(b.maximum(at, 0.0), _extent(b, x, axis, offset=-1))


def _among_zeros(b: Builder, tap: _Tap, x: Value, axis: int) -> _Tap:
    inside = _clamped(b, tap.at, x, axis)
    return _Tap(inside, b.select_v2(b.equal(inside, tap.at), tap.weight, 0.0))


def _mirrored(b: Builder, at: Value, x: Value, axis: int, repeats_edge: bool) -> Value:
    period = b.maximum(_extent(b, x, axis, 2, 0 if repeats_edge else -2), 1.0)
    phase = b.floor_mod(at, period)
    return b.minimum(phase, b.sub(b.sub(period, float(repeats_edge)), phase))


def _weighted_pixels(
    b: Builder, x: Value, images: Value, axes: Sequence[Sequence[_Tap]]
) -> Iterator[Value]:
    """[…, channels] for each choice of one tap on every axis. All taps lie inside the image."""
    count = element_count(b, x, [0, *range(2, x.rank)])
    pixels = reshaped_to(b, moved(b, x, 1, -1), count, sizes_along(b, x, 1))
    sizes = [sizes_along(b, x, axis) for axis in range(2, x.rank)]
    for taps in itertools.product(*axes):
        index = images
        for tap, size in zip(taps, sizes, strict=True):
            whole = b.cast(tap.at, dtype=DType.I32)
            whole = b.minimum(b.maximum(whole, 0), b.sub(size, 1))  # for NaN
            index = b.add(b.mul(index, size), whole)
        weight = functools.reduce(b.mul, (tap.weight for tap in taps))
        yield b.mul(b.gather(pixels, index), with_axis(b, weight, -1))


def _image_numbers(b: Builder, x: Value, rank: int) -> Value:
    return b.reshape(counting(b, sizes_along(b, x, 0)), [-1, *[1] * (rank - 1)])


@lowering("GridSample", unless=lambda node: node.input(0).dtype.kind != "f", widen=True)
def grid_sample(b: Builder, node: Node) -> Value:
    x, aligned = node.input(0), node["align_corners"]
    grid = b.cast(node.input(1), dtype=x.dtype)
    mode, padding = node["mode"].removeprefix("bi"), node["padding_mode"]
    require(mode in ("nearest", "linear", "cubic"), f"there is no mode {node['mode']}")
    require(padding in ("zeros", "border", "reflection"), f"there is no padding_mode {padding}")
    count = x.rank - 2
    fits = grid.rank == x.rank and size_along(grid, -1) == count
    fits = fits and may_be_equal(shape_of(grid)[0], shape_of(x)[0])
    require(fits, f"{grid.type} does not fit {x.type}")
    batch, points = sizes_along(b, grid, 0), element_count(b, grid, range(1, x.rank - 1))
    axes = []
    for axis, unit in enumerate(reversed(parts(b, grid, -1, count)), 2):
        doubled = b.add(reshaped_to(b, unit, batch, points), 1.0)
        at = b.mul(doubled, _extent(b, x, axis, 0.5, -0.5 if aligned else 0))
        at = at if aligned else b.sub(at, 0.5)
        taps = _taps(b, at, mode)
        if padding == "zeros":
            taps = [_among_zeros(b, tap, x, axis) for tap in taps]
        elif padding == "border":
            taps = [_Tap(_clamped(b, at, x, axis), weight) for at, weight in taps]
        else:
            taps = [_Tap(_mirrored(b, at, x, axis, not aligned), weight) for at, weight in taps]
        axes.append(taps)
    y = functools.reduce(b.add, _weighted_pixels(b, x, _image_numbers(b, x, 2), axes))
    return moved(b, reshaped_to(b, y, leading_sizes(b, grid, -1), sizes_along(b, x, 1)), -1, 1)


class _Grid(NamedTuple):
    """Where along one axis each bin of each region is sampled."""

    ratio: Value  # samples for each bin, as an int32 scalar
    shares: Value  # of the region's extent, for [regions or 1, bins × ratio]
    weights: Value | None  # of the samples, unless all count alike


def _grid(b: Builder, node: Node, extent: Value, bins: int) -> _Grid:
    """Without a `sampling_ratio`, a bin takes about one sample for each pixel that it covers.

    Every region then gets as many as the largest one needs, by repeating its last.
    """
    if (fixed := node["sampling_ratio"]) > 0:
        require_table(bins, fixed)
        shares = (np.arange(bins * fixed) + 0.5) / (bins * fixed)
        return _Grid(int32(fixed), constant(shares.astype(extent.dtype.numpy)), None)
    wanted = b.ceil(b.div(extent, float(bins)))
    needed = b.maximum(wanted, 1.0)
    ratio = b.cast(b.maximum(b.reduce_max(needed, [0, 1]), 1.0), dtype=DType.I32)
    samples = counting(b, b.mul(ratio, bins))
    bin, step = (b.cast(f(samples, ratio), dtype=extent.dtype) for f in (b.floor_div, b.floor_mod))
    inside = b.div(b.add(b.minimum(step, b.sub(needed, 1.0)), 0.5), needed)
    if node["mode"] == "avg":
        weights = b.div(b.cast(b.less(step, wanted), dtype=extent.dtype), needed)
    else:
        weights = b.cast(b.greater(wanted, 0.0), dtype=extent.dtype)
    return _Grid(ratio, b.div(b.add(bin, inside), float(bins)), weights)


@lowering("RoiAlign", widen=True)
def roi_align(b: Builder, node: Node) -> Value:
    x, regions = node.input(0), node.input(1)
    require((x.rank, regions.rank) == (4, 2), f"{regions.type} does not hold regions of {x.type}")
    require(node["mode"] in ("avg", "max"), f"there is no mode {node['mode']}")
    channels, count = sizes_along(b, x, 1), sizes_along(b, regions, 0)
    centred = node.attrs.get("coordinate_transformation_mode") == "half_pixel"
    corners = b.sub(b.mul(regions, float(node["spatial_scale"])), centred / 2)
    left, top, right, bottom = parts(b, corners, 1, 4)
    rows, columns = node["output_height"], node["output_width"]

    def sampled(start: Value, end: Value, axis: int, bins: int) -> tuple[list[_Tap], Value]:
        extent = b.sub(end, start) if centred else b.maximum(b.sub(end, start), 1.0)
        grid = _grid(b, node, extent, bins)
        at = b.add(start, b.mul(extent, grid.shares))
        near = b.logical_and(b.greater_equal(at, -1.0), b.less_equal(at, _extent(b, x, axis)))
        taps = []
        for place, weight in _taps(b, _clamped(b, at, x, axis), "linear"):
            weight = b.select_v2(near, b.mul(weight, grid.weights) if grid.weights else weight, 0.0)
            taps.append(_Tap(*(with_axis(b, v, 2 if axis == 2 else 1) for v in (place, weight))))
        return taps, grid.ratio

    row_taps, down = sampled(top, bottom, 2, rows)
    column_taps, across = sampled(left, right, 3, columns)
    images = reshaped_to(b, b.cast(node.input(2), dtype=DType.I32), count, 1, 1)
    average = b.mean if node["sampling_ratio"] > 0 else b.sum
    combine, pool = (b.add, average) if node["mode"] == "avg" else (b.maximum, b.reduce_max)
    samples = functools.reduce(combine, _weighted_pixels(b, x, images, (row_taps, column_taps)))
    bins = reshaped_to(b, samples, b.mul(count, rows), down, columns, across, channels)
    return moved(b, reshaped_to(b, pool(bins, [1, 3]), count, rows, columns, channels), -1, 1)


@lowering("DeformConv", widen=True)
def deform_conv(b: Builder, node: Node) -> Value:
    x, weights, bias, mask = node.input(0), node.input(1), node.optional(3), node.optional(4)
    batch = sizes_along(b, x, 0)
    channels, *sizes = (size_along(x, axis) for axis in range(1, x.rank))
    windows = declared_windows(node, sizes, weights.dims[2:])
    steps, taps = [w.steps for w in windows], math.prod(weights.dims[2:])
    # Each group of offsets moves its channels alone, as if they were another image.
    images = b.mul(batch, node["offset_group"])
    groups, points = node["group"], math.prod(steps)
    x = reshaped_to(b, x, images, channels // node["offset_group"], *sizes)
    offsets = reshaped_to(b, node.input(2), images, taps, len(sizes), points)
    require_table(taps + points)
    tap_numbers = np.indices(weights.dims[2:]).reshape(len(sizes), taps, 1)
    step_numbers = np.indices(steps).reshape(len(sizes), 1, points)
    axes = []
    for axis, shift in enumerate(parts(b, offsets, 2, len(sizes))):
        plain = positions(windows[axis])[step_numbers[axis], tap_numbers[axis]]
        at = b.add(reshaped_to(b, shift, images, taps, points), plain.astype(x.dtype.numpy))
        axes.append([_among_zeros(b, tap, x, axis + 2) for tap in _taps(b, at, "linear")])
    read = functools.reduce(b.add, _weighted_pixels(b, x, _image_numbers(b, x, 3), axes))
    read = b.mul(read, reshaped_to(b, mask, images, taps, points, 1)) if mask else read
    patches = reshaped_to(
        b, moved(b, read, -1, 1), batch, groups, channels * taps // groups, points
    )
    y = b.batch_matmul(b.reshape(weights, [groups, weights.dims[0] // groups, -1]), patches)
    y = reshaped_to(b, y, batch, weights.dims[0], *steps)
    return b.add(y, along(b, bias, 1, y.rank)) if bias else y
