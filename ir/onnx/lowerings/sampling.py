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
from onetui.ir.geometry import dims_of_rank
from onetui.ir.graph import Node, Value
from onetui.ir.limits import require_table
from onetui.ir.onnx.axes import along, parts
from onetui.ir.onnx.dialect import lowering
from onetui.ir.onnx.idioms import (
    moved,
)
from onetui.ir.onnx.windows import declared_windows, positions

_CUBIC = -0.75  # the slope of Keys's kernel at 1


class _Tap(NamedTuple):
    """A whole position along one axis, as a float, and its share of each sample."""

    at: Value
    weight: Value


def _taps(b: Builder, at: Value, mode: str) -> list[_Tap]:
    if mode == "nearest":
        return [_Tap(b.round(at), b.reshape(np.ones((), at.dtype.numpy), []))]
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


def _clamped(b: Builder, at: Value, size: int) -> Value:
    return b.minimum(b.maximum(at, 0.0), float(size - 1))


def _among_zeros(b: Builder, tap: _Tap, size: int) -> _Tap:
    inside = _clamped(b, tap.at, size)
    return _Tap(inside, b.select_v2(b.equal(inside, tap.at), tap.weight, 0.0))


def _mirrored(b: Builder, at: Value, size: int, repeats_edge: bool) -> Value:
    period = max(2 * (size - 1 + repeats_edge), 1)
    phase = b.floor_mod(at, float(period))
    return b.minimum(phase, b.sub(float(period - repeats_edge), phase))


def _weighted_pixels(
    b: Builder, x: Value, images: Value, axes: Sequence[Sequence[_Tap]]
) -> Iterator[Value]:
    """[…, channels] for each choice of one tap on every axis. All taps lie inside the image."""
    pixels = b.reshape(moved(b, x, 1, -1), [math.prod(x.dims) // x.dims[1], x.dims[1]])
    for taps in itertools.product(*axes):
        index = images
        for tap, size in zip(taps, x.dims[2:], strict=True):
            whole = b.cast(tap.at, dtype=DType.I32)
            index = b.add(b.mul(index, size), b.minimum(b.maximum(whole, 0), size - 1))  # for NaN
        weight = functools.reduce(b.mul, (tap.weight for tap in taps))
        yield b.mul(b.gather(pixels, index), b.reshape(weight, [*weight.dims, 1]))


def _image_numbers(b: Builder, x: Value, rank: int) -> Value:
    return b.reshape(np.arange(x.dims[0], dtype=np.int32), [-1, *[1] * (rank - 1)])


@lowering("GridSample", unless=lambda node: node.input(0).dtype.kind != "f", widen=True)
def grid_sample(b: Builder, node: Node) -> Value:
    x, aligned = node.input(0), node["align_corners"]
    grid = b.cast(node.input(1), dtype=x.dtype)
    mode, padding = node["mode"].removeprefix("bi"), node["padding_mode"]
    require(mode in ("nearest", "linear", "cubic"), f"there is no mode {node['mode']}")
    require(padding in ("zeros", "border", "reflection"), f"there is no padding_mode {padding}")
    batch, *points, count = dims_of_rank(grid, x.rank, "grid")
    require((batch, count) == (x.dims[0], x.rank - 2), f"{grid.type} does not fit {x.type}")
    axes = []
    for unit, size in zip(reversed(parts(b, grid, -1, count)), x.dims[2:], strict=True):
        doubled = b.add(b.reshape(unit, [batch, math.prod(points)]), 1.0)
        at = b.mul(doubled, (size - 1) / 2) if aligned else b.sub(b.mul(doubled, size / 2), 0.5)
        taps = _taps(b, at, mode)
        if padding == "zeros":
            taps = [_among_zeros(b, tap, size) for tap in taps]
        elif padding == "border":
            taps = [_Tap(_clamped(b, at, size), weight) for at, weight in taps]
        else:
            taps = [_Tap(_mirrored(b, at, size, not aligned), weight) for at, weight in taps]
        axes.append(taps)
    y = functools.reduce(b.add, _weighted_pixels(b, x, _image_numbers(b, x, 2), axes))
    return moved(b, b.reshape(y, [batch, *points, x.dims[1]]), -1, 1)


@lowering("RoiAlign", unless=lambda node: node["sampling_ratio"] <= 0, widen=True)
def roi_align(b: Builder, node: Node) -> Value:
    x, regions, ratio = node.input(0), node.input(1), node["sampling_ratio"]
    channels, count = dims_of_rank(x, 4, "input")[1], dims_of_rank(regions, 2, "regions")[0]
    centred = node.attrs.get("coordinate_transformation_mode") == "half_pixel"
    corners = b.sub(b.mul(regions, float(node["spatial_scale"])), centred / 2)
    left, top, right, bottom = parts(b, corners, 1, 4)
    rows, columns = node["output_height"], node["output_width"]

    def taps(start: Value, end: Value, size: int, shape: list[int]) -> list[_Tap]:
        extent = b.sub(end, start) if centred else b.maximum(b.sub(end, start), 1.0)
        samples = math.prod(shape)
        require_table(samples)
        shares = ((np.arange(samples) + 0.5) / samples).astype(x.dtype.numpy)
        at = b.reshape(b.add(start, b.mul(extent, shares)), [count, *shape])
        near = b.logical_and(b.greater_equal(at, -1.0), b.less_equal(at, float(size)))
        found = _taps(b, _clamped(b, at, size), "linear")
        return [_Tap(tap.at, b.select_v2(near, tap.weight, 0.0)) for tap in found]

    axes = (
        taps(top, bottom, x.dims[2], [rows * ratio, 1]),
        taps(left, right, x.dims[3], [1, columns * ratio]),
    )
    images = b.reshape(b.cast(node.input(2), dtype=DType.I32), [count, 1, 1])
    combine, pool = (b.add, b.mean) if node["mode"] == "avg" else (b.maximum, b.reduce_max)
    samples = functools.reduce(combine, _weighted_pixels(b, x, images, axes))
    bins = b.reshape(samples, [count * rows, ratio, columns, ratio, channels])
    return moved(b, b.reshape(pool(bins, [1, 3]), [count, rows, columns, channels]), -1, 1)


@lowering("DeformConv", widen=True)
def deform_conv(b: Builder, node: Node) -> Value:
    x, weights, bias, mask = node.input(0), node.input(1), node.optional(3), node.optional(4)
    batch, channels, *sizes = x.dims
    windows = declared_windows(node, sizes, weights.dims[2:])
    steps, taps = [w.steps for w in windows], math.prod(weights.dims[2:])
    # Each group of offsets moves its channels alone, as if they were another image.
    images, groups, points = batch * node["offset_group"], node["group"], math.prod(steps)
    x = b.reshape(x, [images, channels // node["offset_group"], *sizes])
    offsets = b.reshape(node.input(2), [images, taps, len(sizes), points])
    require_table(taps + points)
    tap_numbers = np.indices(weights.dims[2:]).reshape(len(sizes), taps, 1)
    step_numbers = np.indices(steps).reshape(len(sizes), 1, points)
    axes = []
    for axis, shift in enumerate(parts(b, offsets, 2, len(sizes))):
        plain = positions(windows[axis])[step_numbers[axis], tap_numbers[axis]]
        at = b.add(b.reshape(shift, [images, taps, points]), plain.astype(x.dtype.numpy))
        axes.append([_among_zeros(b, tap, sizes[axis]) for tap in _taps(b, at, "linear")])
    read = functools.reduce(b.add, _weighted_pixels(b, x, _image_numbers(b, x, 3), axes))
    read = b.mul(read, b.reshape(mask, [images, taps, points, 1])) if mask else read
    patches = b.reshape(moved(b, read, -1, 1), [batch, groups, -1, points])
    y = b.batch_matmul(b.reshape(weights, [groups, weights.dims[0] // groups, -1]), patches)
    y = b.reshape(y, [batch, weights.dims[0], *steps])
    return b.add(y, along(b, bias, 1, y.rank)) if bias else y
