"""Resize and Upsample, and the ops that trade channels for pixels."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from onetui.ir.builder import Builder
from onetui.ir.dtypes import Array, DType
from onetui.ir.errors import require
from onetui.ir.graph import Node, Value
from onetui.ir.limits import require_table
from onetui.ir.onnx.axes import channels_first, channels_last
from onetui.ir.onnx.dialect import lowering
from onetui.ir.onnx.idioms import shape_of, size_along
from onetui.ir.onnx.lowerings.dynamic_resizing import (
    TRANSFORM,
    as_floats,
    as_integers,
    aspect_ratio_policy,
    is_static,
    listed_axes,
    resized_at_run_time,
    roi_of,
    scales_and_sizes,
    transform_mode,
)

_ROUNDINGS: dict[str, Callable[[Array], Array]] = {
    "round_prefer_floor": lambda at: np.ceil(at - 0.5),
    "round_prefer_ceil": lambda at: np.floor(at + 0.5),
    "floor": np.floor,
    "ceil": np.ceil,
}


@dataclass(frozen=True)
class _Axis:
    """An axis that changes. `sources` says where in the input each new position lies."""

    size: int
    scale: float
    sources: Array

    @property
    def clamped(self) -> Array:
        return self.sources.clip(0, self.size - 1)


def _sources(mode: str, size: int, count: int, scale: float, roi: Array, real: type) -> Array:
    require_table(count)
    at: Array = np.arange(count, dtype=real)
    centres, last = (at + 0.5) / real(scale), max(count - 1, 1)
    start, end = roi.astype(real)
    first = start if count > 1 else (start + end) / 2
    sources: dict[str, Array] = {
        "asymmetric": at / real(scale),
        "half_pixel": centres - 0.5,
        "pytorch_half_pixel": centres - 0.5 if count > 1 else at,
        "half_pixel_symmetric": real(size / 2 * (1 - count / (scale * size))) + centres - 0.5,
        "tf_half_pixel_for_nn": centres,
        "align_corners": at * (size - 1) / last,
        "tf_crop_and_resize": first * (size - 1) + at * (end - start) * (size - 1) / last,
    }
    require(mode in sources, f"there is no {TRANSFORM} {mode}")
    return sources[mode]


def _targets(node: Node, x: Value, axes: list[int]) -> dict[int, tuple[int, float]]:
    """The new size and the scale of each axis. One that is scaled by 1 may be dynamic."""
    scales, sizes = (v.array.reshape(-1) if v else None for v in scales_and_sizes(node))
    if sizes is None:
        require(scales is not None and len(scales) == len(axes), f"it needs {len(axes)} scales")
        assert scales is not None
        require(all(0 < s < 2**36 for s in scales), "the scales must be between 0 and 2³⁶")
        return {
            axis: (int(np.float32(size_along(x, axis)) * np.float32(scale)), float(scale))
            for axis, scale in zip(axes, scales, strict=True)
            if scale != 1 or isinstance(shape_of(x)[axis], int)
        }
    require(len(sizes) == len(axes) and sizes.min() >= 0, f"it needs {len(axes)} sizes")
    wanted = dict(zip(axes, map(int, sizes), strict=True))
    ratios = {axis: new / max(size_along(x, axis), 1) for axis, new in wanted.items()}
    if (policy := aspect_ratio_policy(node)) == "stretch":
        return {axis: (wanted[axis], ratios[axis]) for axis in axes}
    scale = min(ratios.values()) if policy == "not_larger" else max(ratios.values())
    return {axis: (int(scale * size_along(x, axis) + 0.5), scale) for axis in axes}


def _changing_axes(node: Node, x: Value) -> dict[int, _Axis]:
    axes, mode, roi = listed_axes(node), transform_mode(node), roi_of(node)
    bounds = roi.array.reshape(2, len(axes)) if roi else np.repeat([[0], [1]], len(axes), 1)
    # Which pixel is nearest depends on the last bit, and runtimes compute it in single precision.
    real = np.float32 if node["mode"] == "nearest" else np.float64
    found = {}
    for axis, (count, scale) in _targets(node, x, axes).items():
        size, crop = size_along(x, axis), bounds[:, axes.index(axis)]
        if (count, scale, *crop) != (size, 1, 0, 1) and (size or count):
            require(size, "an empty axis cannot be resized")
            sources = _sources(mode, size, count, scale or 1, crop, real)
            found[axis] = _Axis(size, scale, sources)
    return found


def _nearest(node: Node, axis: _Axis) -> Array:
    rounding = node.attrs.get("nearest_mode") or ("ceil" if axis.scale < 1 else "floor")
    require(rounding in _ROUNDINGS, f"there is no nearest_mode {rounding}")
    return _ROUNDINGS[rounding](axis.sources).clip(0, axis.size - 1).astype(np.int32)


def _blend(node: Node, axis: _Axis) -> tuple[Array, Array]:
    """[new size, taps]: the positions that each new one is blended from, and their weights."""
    cubic = node["mode"] == "cubic"
    squeeze = min(axis.scale or 1, 1) if node.attrs.get("antialias") else 1
    reach = math.ceil((2 if cubic else 1) / squeeze)
    require_table(len(axis.sources), 2 * reach)
    taps = np.floor(axis.sources)[:, None] + np.arange(1 - reach, 1 + reach)
    d = np.abs(taps - axis.sources[:, None]) * squeeze
    weights = np.maximum(1 - d, 0)
    if cubic:  # Keys's kernel
        a = node["cubic_coeff_a"]
        near, far = ((a + 2) * d - (a + 3)) * d * d + 1, a * (((d - 5) * d + 8) * d - 4)
        weights = np.select([d <= 1, d < 2], [near, far])
    if node.attrs.get("exclude_outside"):
        weights = weights * ((taps >= 0) & (taps < axis.size))
    totals = weights.sum(1, keepdims=True)
    return taps.clip(0, axis.size - 1).astype(np.int32), weights / np.where(totals, totals, 1)


def _core_agrees(node: Node, axis: _Axis, align_corners: bool, half_pixel_centers: bool) -> bool:
    """Whether the core's resize, with these flags, reads the same places."""
    count = len(axis.sources)
    aligned = align_corners and count > 1
    step = np.float32(axis.size - aligned) / np.float32(count - aligned)
    at = (np.arange(count, dtype=np.float32) + np.float32(half_pixel_centers / 2)) * step
    if node["mode"] == "nearest":
        picked = np.minimum(np.floor(at.astype(float) + align_corners / 2), axis.size - 1)
        return np.array_equal(picked, _nearest(node, axis))
    read = (at - half_pixel_centers / 2).clip(0, axis.size - 1)
    smoothed = node.attrs.get("antialias") and axis.scale < 1
    return not smoothed and np.allclose(read, axis.clamped, rtol=1e-6, atol=1e-6)


def _as_core_resize(b: Builder, node: Node, x: Value, axes: dict[int, _Axis]) -> Value | None:
    nearest = node["mode"] == "nearest"
    fits = x.dtype is DType.F32 or (nearest and x.dtype in (DType.I8, DType.U8))
    if not fits or node["mode"] == "cubic" or not all(len(a.sources) for a in axes.values()):
        return None
    planar = x.rank in (3, 4) and min(axes) >= 2
    if not planar and not (x.rank == 4 and axes.keys() <= {1, 2}):
        return None
    for align, half in ((False, False), (False, True), (True, False)):
        if all(_core_agrees(node, axis, align, half) for axis in axes.values()):
            spatial = range(2, x.rank) if planar else (1, 2)
            size = [len(axes[i].sources) if i in axes else size_along(x, i) for i in spatial]
            y = b.op(
                "resize_nearest_neighbor" if nearest else "resize_bilinear",
                channels_last(b, x) if planar else x,
                [1, *size][-2:],
                align_corners=align,
                half_pixel_centers=half,
            )
            return channels_first(b, y, x.rank) if planar else y
    return None


def _axis_by_axis(b: Builder, node: Node, x: Value, axes: dict[int, _Axis]) -> Value:
    if node["mode"] == "nearest":
        for index, axis in axes.items():
            x = b.gather(x, _nearest(node, axis), axis=index)
        return x
    y = x if x.dtype.kind == "f" else as_floats(b, x)
    for index, axis in axes.items():
        taps, weights = _blend(node, axis)
        weights = weights.astype(y.dtype.numpy).reshape(*taps.shape, *[1] * (x.rank - 1 - index))
        y = b.sum(b.mul(b.gather(y, taps, axis=index), weights), [index + 1])
    return y if x.dtype.kind == "f" else as_integers(b, node, y, x.dtype)


@lowering("Resize", "Upsample", widen=True)
def resize(b: Builder, node: Node) -> Value:
    x, mode = node.input(0), node["mode"]
    require(mode in ("nearest", "linear", "bilinear", "cubic"), f"there is no mode {mode}")
    if not is_static(node):
        return resized_at_run_time(b, node)
    if not (axes := _changing_axes(node, x)):
        return x
    y = _as_core_resize(b, node, x, axes) or _axis_by_axis(b, node, x, axes)
    if transform_mode(node) == "tf_crop_and_resize":
        filler = np.array(node["extrapolation_value"]).astype(x.dtype.numpy)
        for index, axis in axes.items():
            if (outside := axis.sources != axis.clamped).any():
                y = b.select_v2(outside.reshape(-1, *[1] * (x.rank - 1 - index)), filler, y)
    return y


def _regrouped(b: Builder, image: Value, groups: int) -> Value:
    """Interleaves the channels, which lie in `groups` runs."""
    order = np.arange(size_along(image, -1), dtype=np.int32).reshape(groups, -1).T
    return b.gather(image, order.reshape(-1), axis=3)


@lowering("DepthToSpace", "SpaceToDepth")
def rearrange_blocks(b: Builder, node: Node) -> Value:
    x, block, mode = node.input(0), node["blocksize"], node.attrs.get("mode", "DCR")
    require(x.rank == 4, f"the input must have 4 dimensions, not {x.rank}")
    require(mode in ("DCR", "CRD"), f"the mode must be DCR or CRD, not {mode}")
    image = channels_last(b, x)
    if node.op == "onnx.DepthToSpace":
        image = _regrouped(b, image, size_along(x, 1) // block**2) if mode == "CRD" else image
        return channels_first(b, b.depth_to_space(image, block_size=block), 4)
    image = b.space_to_depth(image, block_size=block)
    return channels_first(b, _regrouped(b, image, block**2) if mode == "CRD" else image, 4)
