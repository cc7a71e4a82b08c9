"""Resize along axes whose old or new size is decided at run time."""

from __future__ import annotations

import functools
from dataclasses import dataclass, replace

import numpy as np

from onetui.ir.builder import Builder
from onetui.ir.dims import Dim, Dynamic, same_size
from onetui.ir.dtypes import DType
from onetui.ir.errors import require
from onetui.ir.graph import Node, Value, constant
from onetui.ir.onnx.axes import channels_first, channels_last, with_axis
from onetui.ir.onnx.idioms import (
    counting,
    int32,
    joined,
    normal_axes,
    reshaped,
    scalar,
    shape_of,
    sizes_along,
)
from onetui.ir.onnx.quantization import saturated
from onetui.ir.onnx.schemas import opset

TRANSFORM = "coordinate_transformation_mode"
_CENTRED = ("half_pixel", "pytorch_half_pixel", "half_pixel_symmetric")
_SMALL_FRACTION = 64  # the limit on a scale's numerator and denominator, for integer arithmetic


@dataclass(frozen=True)
class _Axis:
    """An axis that may change. Sizes are int32 scalars, and the scale is a float32 one."""

    size: Value
    count: Value
    scale: Value | None  # None where it is exactly count / size
    factor: int | None = None  # count / size, if that is always the same whole number
    crop: tuple[Value, Value] | None = None  # the start and the end, as shares of the size


def scales_and_sizes(node: Node) -> tuple[Value | None, Value | None]:
    """Returns the two ways to give the result's size. An empty operand counts as omitted."""
    if node.attrs.get("scales"):
        return constant(np.array(node["scales"], np.float32)), None
    is_old = opset(node) < 11 or node.op == "onnx.Upsample"
    given = (node.optional(1), None) if is_old else (node.optional(2), node.optional(3))
    scales, sizes = (value if value and value.type.size else None for value in given)
    return scales, sizes


def is_static(node: Node) -> bool:
    """Whether every axis that changes has a known size before and after."""
    x, (scales, sizes) = node.input(0), scales_and_sizes(node)
    given = sizes or scales
    if given is None:
        return True
    if not given.constant or ((roi := roi_of(node)) and not roi.constant):
        return False
    keeps_unscaled = not sizes and not roi
    pairs = zip(listed_axes(node), given.array.flat, strict=False)
    return all(isinstance(shape_of(x)[a], int) or (keeps_unscaled and n == 1) for a, n in pairs)


def resized_at_run_time(b: Builder, node: Node) -> Value:
    x = node.input(0)
    axes = _changing_axes(b, node, x)
    spatial = {index: axis for index, axis in axes.items() if index >= 2}
    flags = {_core_flags(node, axis) for axis in spatial.values()}
    if x.dtype is DType.F32 and x.rank in (3, 4) and len(flags) == 1 and (found := flags.pop()):
        counts = [axes[a].count if a in axes else sizes_along(b, x, a) for a in range(2, x.rank)]
        y = b.op(
            "resize_nearest_neighbor" if node["mode"] == "nearest" else "resize_bilinear",
            channels_last(b, x),
            joined(b, *[int32(1), *counts][-2:]),
            align_corners=found[0],
            half_pixel_centers=found[1],
        )
        x = channels_first(b, y, x.rank)
        axes = {index: axis for index, axis in axes.items() if index not in spatial}
    return _axis_by_axis(b, node, x, axes)


def as_floats(b: Builder, x: Value) -> Value:
    """Casts integers to floats that are wide enough to blend them."""
    return b.cast(x, dtype=DType.F64 if x.dtype.bits > 16 else DType.F32)


def as_integers(b: Builder, node: Node, blended: Value, dtype: DType) -> Value:
    """ONNX leaves the rounding open. ONNX Runtime truncates a plain linear blend."""
    if node["mode"] == "cubic" or node.attrs.get("antialias"):
        return saturated(b, b.round(blended), dtype)
    # Weights may sum to a last bit less than 1, which must not turn a flat 255 into 254.
    margin = 1 + 8 * float(np.finfo(blended.dtype.numpy).eps)
    return saturated(b, b.mul(blended, margin), dtype)


def transform_mode(node: Node) -> str:
    return str(node.attrs.get(TRANSFORM, "asymmetric"))


def aspect_ratio_policy(node: Node) -> str:
    policy: str = node.attrs.get("keep_aspect_ratio_policy", "stretch")
    require(policy in ("stretch", "not_larger", "not_smaller"), f"there is no policy {policy}")
    return policy


def roi_of(node: Node) -> Value | None:
    """Returns the region of interest, if the node crops to one."""
    roi = node.optional(1) if transform_mode(node) == "tf_crop_and_resize" else None
    return roi if roi and roi.type.size else None


def listed_axes(node: Node) -> list[int]:
    rank = node.input(0).rank
    return normal_axes(node.attrs.get("axes") or range(rank), rank)


def _changing_axes(b: Builder, node: Node, x: Value) -> dict[int, _Axis]:
    scales, sizes = scales_and_sizes(node)
    given, listed = sizes or scales, listed_axes(node)
    assert given is not None
    require(given.type.size == len(listed), f"it needs {len(listed)} scales or sizes")
    axes = {}
    for place, index in enumerate(listed):
        size = sizes_along(b, x, index)
        if sizes:
            count = b.gather(b.cast(sizes, dtype=DType.I32), int32(place))
            factor = _factor(shape_of(x)[index], sizes.symbolic_ints[place])
            axes[index] = _Axis(size, count, None, factor)
        elif given.constant:
            axes[index] = _scaled(b, size, constant(given.array.reshape(-1)[place]))
        else:
            axes[index] = _scaled(b, size, b.gather(given, int32(place)))
    if sizes and (policy := aspect_ratio_policy(node)) != "stretch":
        axes = _with_one_scale(b, axes, policy)
    if roi := roi_of(node):
        bounds = b.reshape(_real(b, roi), [2, len(listed)])
        for place, index in enumerate(listed):
            start, end = (b.gather_nd(bounds, [side, place]) for side in (0, 1))
            if not roi.constant or bounds.array[:, place].tolist() != [0, 1]:
                axes[index] = replace(axes[index], factor=None, crop=(start, end))
    return {index: axis for index, axis in axes.items() if axis.factor != 1}


def _with_one_scale(b: Builder, axes: dict[int, _Axis], policy: str) -> dict[int, _Axis]:
    ratios = (b.div(_real(b, axis.count), _real(b, axis.size)) for axis in axes.values())
    scale = functools.reduce(b.minimum if policy == "not_larger" else b.maximum, ratios)

    def scaled(size: Value) -> _Axis:
        count = b.cast(b.add(b.mul(_real(b, size), scale), 0.5), dtype=DType.I32)
        return _Axis(size, count, scale)

    return {index: scaled(axis.size) for index, axis in axes.items()}


def _factor(size: Dim, count: Dim) -> int | None:
    factor = count // size if size != 0 else None
    return factor if isinstance(factor, int) and same_size(size * factor, count) else None


def _scaled(b: Builder, size: Value, scale: Value) -> _Axis:
    if scale.constant:
        require(0 < scale.array < 2**31, "the scales must be between 0 and 2³¹")
        above, below = float(scale.array).as_integer_ratio()
        if below == 1:
            return _Axis(size, b.mul(size, above), None, above)
        if max(above, below) <= _SMALL_FRACTION:  # in integers, the new size keeps a name
            return _Axis(size, b.floor_div(b.mul(size, above), below), scale)
    return _Axis(size, b.cast(b.mul(_real(b, size), scale), dtype=DType.I32), scale)


def _real(b: Builder, x: Value) -> Value:
    return b.cast(x, dtype=DType.F32)


def _is_smoothed(node: Node, axis: _Axis) -> bool:
    """Whether the filter widens, as it does with antialiasing along an axis that may shrink."""
    return bool(node.attrs.get("antialias")) and not axis.factor


def _core_flags(node: Node, axis: _Axis) -> tuple[bool, bool] | None:
    """Returns align_corners and half_pixel_centers, if the core's op is right at every size."""
    mode, rounding = transform_mode(node), node.attrs.get("nearest_mode", "floor")
    if node["mode"] == "nearest":
        rounds = mode in _CENTRED and rounding.startswith("round")
        repeats = rounds or (mode in ("asymmetric", "tf_half_pixel_for_nn") and rounding == "floor")
        return (False, True) if axis.factor and repeats else None
    if node["mode"] == "cubic" or _is_smoothed(node, axis):
        return None
    if mode == "align_corners":
        return True, False
    may_be_one = not (axis.factor or (axis.count.constant and axis.count.item > 1))
    if axis.scale or (mode == "pytorch_half_pixel" and may_be_one):
        return None
    return (False, mode in _CENTRED) if mode in (*_CENTRED, "asymmetric") else None


def _sources(b: Builder, mode: str, axis: _Axis, scale: Value) -> Value:
    """Returns where in the input each new position lies."""
    at, size, count = (_real(b, v) for v in (counting(b, axis.count), axis.size, axis.count))
    if mode == "asymmetric":
        return b.div(at, scale)
    if mode == "align_corners":
        return b.div(b.mul(at, b.sub(size, 1)), b.maximum(b.sub(count, 1), 1))
    if mode == "tf_crop_and_resize":
        start, end = axis.crop or (constant(0.0), constant(1.0))
        last = b.sub(size, 1)
        spread = b.div(b.mul(b.mul(at, b.sub(end, start)), last), b.maximum(b.sub(count, 1), 1))
        middle = b.mul(b.mul(b.add(start, end), 0.5), last)
        return b.select_v2(b.greater(count, 1), b.add(b.mul(start, last), spread), middle)
    centres = b.div(b.add(at, 0.5), scale)
    if mode == "tf_half_pixel_for_nn":
        return centres
    require(mode in _CENTRED, f"there is no {TRANSFORM} {mode}")
    if mode == "half_pixel_symmetric":
        kept = b.div(count, b.mul(scale, size))
        centres = b.add(b.mul(b.mul(size, 0.5), b.sub(1, kept)), centres)
    sources = b.sub(centres, 0.5)
    return b.select_v2(b.greater(count, 1), sources, at) if mode.startswith("pytorch") else sources


def _rounded(b: Builder, node: Node, sources: Value, scale: Value) -> Value:
    match rounding := node.attrs.get("nearest_mode"):
        case "round_prefer_floor":
            return b.ceil(b.sub(sources, 0.5))
        case "round_prefer_ceil":
            return b.floor(b.add(sources, 0.5))
        case "floor" | "ceil":
            return b.op(rounding, sources)
    require(rounding is None, f"there is no nearest_mode {rounding}")
    return b.select_v2(b.less(scale, 1), b.ceil(sources), b.floor(sources))


def _weight(b: Builder, node: Node, distance: Value, is_near: bool) -> Value:
    if node["mode"] != "cubic":
        return b.sub(1, distance)
    a = node["cubic_coeff_a"]  # Keys's kernel
    first, *others = (a + 2, -a - 3, 0.0, 1.0) if is_near else (a, -5 * a, 8 * a, -4 * a)
    weight = constant(np.float32(first))
    for coefficient in others:
        weight = b.add(b.mul(weight, distance), coefficient)
    return weight


def _picked(b: Builder, x: Value, index: int, axis: _Axis, places: Value) -> Value:
    inside = b.minimum(b.maximum(b.cast(places, dtype=DType.I32), 0), b.sub(axis.size, 1))
    return b.gather(x, inside, axis=index)


def _is_inside(b: Builder, axis: _Axis, taps: Value) -> Value:
    """Returns 1.0 for the taps that lie in the input, and 0.0 for the others."""
    return _real(b, b.logical_and(b.greater_equal(taps, 0), b.less(taps, _real(b, axis.size))))


def _blended(b: Builder, node: Node, x: Value, index: int, axis: _Axis, sources: Value) -> Value:
    offsets = (-1, 0, 1, 2) if node["mode"] == "cubic" else (0, 1)
    left = b.floor(sources)
    taps = [b.add(left, offset) if offset else left for offset in offsets]
    weights = [
        _weight(b, node, b.abs(b.sub(tap, sources)), offset in (0, 1))
        for tap, offset in zip(taps, offsets, strict=True)
    ]
    if node.attrs.get("exclude_outside"):
        weights = [b.mul(w, _is_inside(b, axis, t)) for w, t in zip(weights, taps, strict=True)]
        total = functools.reduce(b.add, weights)
        weights = [b.div(weight, total) for weight in weights]
    column: list[Dim] = [Dynamic(), *[1] * (x.rank - 1 - index)]
    terms = (
        b.mul(_picked(b, x, index, axis, tap), b.cast(reshaped(b, w, column), dtype=x.dtype))
        for tap, w in zip(taps, weights, strict=True)
    )
    return functools.reduce(b.add, terms)


def _smoothed(
    b: Builder, node: Node, x: Value, index: int, axis: _Axis, sources: Value, scale: Value
) -> Value:
    """Blends with a filter whose width follows the scale, so the taps are an axis of their own."""
    support, squeeze = 2 if node["mode"] == "cubic" else 1, b.minimum(scale, 1)
    reach = b.cast(b.ceil(b.div(support, squeeze)), dtype=DType.I32)
    offsets = _real(b, b.range(b.sub(1, reach), b.add(reach, 1), 1))
    sources = with_axis(b, sources, 1)
    taps = b.add(b.floor(sources), offsets)
    distances = b.minimum(b.mul(b.abs(b.sub(taps, sources)), squeeze), support)
    weights = _weight(b, node, distances, is_near=True)
    if node["mode"] == "cubic":
        far = _weight(b, node, distances, is_near=False)
        weights = b.select_v2(b.greater(distances, 1), far, weights)
    if node.attrs.get("exclude_outside"):
        weights = b.mul(weights, _is_inside(b, axis, taps))
    weights = b.cast(b.div(weights, b.sum(weights, [1], keep_dims=True)), dtype=x.dtype)
    for _ in range(index + 1, x.rank):
        weights = with_axis(b, weights, -1)
    return b.sum(b.mul(_picked(b, x, index, axis, taps), weights), [index + 1])


def _axis_by_axis(b: Builder, node: Node, x: Value, axes: dict[int, _Axis]) -> Value:
    keeps_dtype = node["mode"] == "nearest" or x.dtype.kind == "f" or not axes
    y = x if keeps_dtype else as_floats(b, x)
    outside = []
    for index, axis in axes.items():
        scale = axis.scale or b.div(_real(b, axis.count), _real(b, axis.size))
        sources = _sources(b, transform_mode(node), axis, scale)
        if node["mode"] == "nearest":
            y = _picked(b, y, index, axis, _rounded(b, node, sources, scale))
        elif _is_smoothed(node, axis):
            y = _smoothed(b, node, y, index, axis, sources, scale)
        else:
            y = _blended(b, node, y, index, axis, sources)
        if axis.crop:
            column = reshaped(b, sources, [-1, *[1] * (x.rank - 1 - index)])
            last = _real(b, b.sub(axis.size, 1))
            outside.append(b.logical_or(b.less(column, 0), b.greater(column, last)))
    y = y if keeps_dtype else as_integers(b, node, y, x.dtype)
    for mask in outside:
        y = b.select_v2(mask, scalar(node["extrapolation_value"], y), y)
    return y
