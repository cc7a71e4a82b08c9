"""Convolutions, forward and transposed. The core ops are channels-last."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from onetui.ir.builder import Builder
from onetui.ir.dims import Dynamic
from onetui.ir.dtypes import DType
from onetui.ir.errors import require
from onetui.ir.geometry import Window
from onetui.ir.graph import Node, Value, constant
from onetui.ir.onnx.axes import channels_first, channels_last, parts
from onetui.ir.onnx.dialect import lowering
from onetui.ir.onnx.idioms import int32, moved, shape_of, size_along, trimmed
from onetui.ir.onnx.window_reductions import HARMLESS_PADDING
from onetui.ir.onnx.windows import (
    ONE_ROW,
    auto_pad,
    core_padding,
    declared_windows,
    padded,
    per_axis,
    positions,
    windows_over,
)
from onetui.ir.types import TensorType

_STAND_IN = 1009  # stands for a dynamic size where any size gives the same attributes


def exceeds_axes(axes: int) -> Callable[[Node], bool]:
    """Picks out convolutions along more axes than the core has kernels for."""
    return lambda node: any(len(value.type.shape or ()) > axes + 2 for value in node.operands)


def _taps(node: Node, x: Value, weights: Value) -> tuple[int, ...]:
    require(x.rank == weights.rank >= 3, f"the weights {weights.type} do not fit {x.type}")
    taps, stated = weights.dims[2:], node.attrs.get("kernel_shape")
    require(stated in (None, (), taps), f"kernel_shape does not fit the weights {weights.type}")
    return taps


def _per_channel(weights: Value, axis: int) -> Value:
    """Sets the axis of per-channel scales after the weights were transposed."""
    quant = weights.type.quant
    if quant is None or quant.per_tensor:
        return weights
    return weights.with_type(TensorType(weights.dtype, weights.type.shape, quant.along(axis)))


def _is_wasteful(image: Value, axis: int, margins: int, count: int, taps: int) -> bool:
    """Whether an axis's margins are far larger than all that `count` windows read."""
    is_static = isinstance(shape_of(image)[axis], int)
    return is_static and margins > max(HARMLESS_PADDING, 4 * count * taps) and count > 0


def _unfolded(
    b: Builder, image: Value, axis: int, window: Window, spacing: int = 1
) -> tuple[Value, Window]:
    """Lays out side by side what each window reads, so that the padding is never made.

    The window slides over the image as if its elements lay `spacing` apart.
    """
    size = size_along(image, axis)
    at, between = np.divmod(positions(window).reshape(-1), spacing)
    at = np.where((between == 0) & (at >= 0) & (at < size), at, size).astype(np.int32)
    with_zero = b.pad(image, [[0, int(other == axis)] for other in range(image.rank)])
    return b.gather(with_zero, at, axis=axis), Window(len(at), window.taps, window.taps, 1, 0, 0)


def _slide(
    b: Builder,
    image: Value,
    weights: Value,
    bias: Value | None,
    windows: Sequence[Window],
    groups: int,
    padding: str | None = None,
    **result: Any,
) -> Value:
    """Convolves a channels-last image with weights [out, in / groups, …].

    Unless `padding` is given, it pads as the windows say.
    """
    filters, depth = weights.dims[:2]
    channels = size_along(image, -1)
    require(
        groups > 0 and channels == depth * groups and filters % groups == 0,
        f"the weights {weights.type} do not fit {channels} channels in {groups} groups",
    )
    if padding is None:
        windows = list(windows)
        for axis, w in enumerate(windows, 1):
            if _is_wasteful(image, axis, w.before + w.after, w.steps, w.taps):
                image, windows[axis - 1] = _unfolded(b, image, axis, w)
        image, padding = padded(b, image, windows)
    options = {
        "stride": [window.stride for window in windows],
        "dilation": [window.dilation for window in windows],
        "padding": padding,
        **result,
    }
    if len(windows) == 3:
        kernels = parts(b, b.transpose(weights, [2, 3, 4, 1, 0]), -1, groups)
        biases = parts(b, bias, 0, groups) if bias else [None] * groups
        split = zip(parts(b, image, -1, groups), kernels, biases, strict=True)
        return b.concatenation(*(b.conv_3d(*group, **options) for group in split), axis=4)
    weights = b.reshape(weights, [filters, depth, *(window.taps for window in windows)])
    if bias is None and weights.dtype is DType.F32:
        bias = constant(np.zeros(filters, np.float32))  # LiteRT requires a bias
    if depth == 1 < groups:
        weights = _per_channel(b.transpose(weights, [1, 2, 3, 0]), 3)
        multiplier = filters // groups
        return b.depthwise_conv_2d(image, weights, bias, depth_multiplier=multiplier, **options)
    return b.conv_2d(image, b.transpose(weights, [0, 2, 3, 1]), bias, **options)


def convolved(
    b: Builder, node: Node, x: Value, weights: Value, bias: Value | None, **result: Any
) -> Value:
    """Lowers Conv with the attributes of `node`. `result` types an integer result."""
    taps = _taps(node, x, weights)
    image, padding = channels_last(b, x), None
    if _padding_varies(node, x):
        windows = declared_windows(node, [_STAND_IN] * len(taps), taps)
        windows = [ONE_ROW, *windows] if len(taps) == 1 else windows
        if auto_pad(node) == "SAME_UPPER":
            padding = "same"
        else:
            image, padding = b.pad(image, _lower_margins(b, image, windows)), "valid"
    else:
        windows = windows_over(node, x, taps)
    y = _slide(b, image, weights, bias, windows, node["group"], padding, **result)
    return channels_first(b, y, x.rank)


def _padding_varies(node: Node, x: Value) -> bool:
    has_dynamic_size = any(isinstance(size, Dynamic) for size in shape_of(x)[2:])
    is_strided = max(per_axis(node, "strides", x.rank - 2, 1)) > 1
    return has_dynamic_size and is_strided and auto_pad(node).startswith("SAME")


def _lower_margins(b: Builder, image: Value, windows: Sequence[Window]) -> Value:
    """Computes SAME_LOWER's padding at run time: an odd element goes before."""
    strides = int32([1, *(window.stride for window in windows), 1])
    reach = int32([0, *(window.span - 1 for window in windows), 0])
    past_last_start = b.floor_mod(b.sub(b.shape(image), 1), strides)
    total = b.maximum(b.sub(reach, past_last_start), 0)
    after = b.floor_div(total, 2)
    return b.pack(b.sub(total, after), after, values_count=2, axis=1)


@lowering("Conv", unless=exceeds_axes(3), widen=True)
def conv(b: Builder, node: Node) -> Value:
    return convolved(b, node, node.input(0), node.input(1), node.optional(2))


def _result_windows(node: Node, sizes: Sequence[int], taps: Sequence[int]) -> list[Window]:
    """The windows, over a transposed convolution's result, that lead back to `sizes`."""
    count, mode = len(sizes), auto_pad(node)
    extras = per_axis(node, "output_padding", count, 0)
    stated = (node["output_shape"] or ())[-count:]
    require(len(stated) in (0, count), f"output_shape must have {count} elements")
    windows = []
    for axis, window in enumerate(declared_windows(node, sizes, taps)):
        full = (window.size - 1) * window.stride + window.span + extras[axis]
        size, before = full - window.before - window.after, window.before
        if stated or mode.startswith("SAME"):
            size = stated[axis] if stated else min(window.size * window.stride, full)
            total = max(full - size, 0)
            before = total // 2 if mode == "SAME_UPPER" else total - total // 2
        require(size > 0, "the padding leaves nothing of the result")
        after = full - extras[axis] - size - before  # negative where the result gains zeros
        windows.append(replace(window, size=size, before=before, after=after))
    return [ONE_ROW, *windows] if count == 1 else windows


def _stand_in_sizes(node: Node, x: Value) -> list[int]:
    """Unless it is stated, the result's size is stride × size + a number that any size shows."""
    return [
        _STAND_IN if isinstance(size, Dynamic) and not node["output_shape"] else size_along(x, axis)
        for axis, size in enumerate(shape_of(x)[2:], 2)
    ]


def _image_sizes(image: Value) -> list[int]:
    return [_STAND_IN if isinstance(size, Dynamic) else size for size in shape_of(image)[1:-1]]


def _is_mostly_cropped(image: Value, axis: int, window: Window) -> bool:
    return _is_wasteful(image, axis, window.before + window.after, window.size, window.taps)


def _scattered(
    b: Builder, image: Value, weights: Value, bias: Value | None, windows: Sequence[Window]
) -> Value:
    """Uses the core op `transpose_conv`, which has no groups and no dilation."""
    own, strides = _image_sizes(image), [window.stride for window in windows]
    padding = core_padding(windows)
    if padding and not image.type.is_static:
        # LiteRT limits how far the op crops, and legalizing mends that for static shapes only.
        axes = zip(windows, own, strict=True)
        if any(Window.padded(w.size, w.taps, w.stride, 1, padding).steps < n for w, n in axes):
            padding = None
    sizes = [w.size if padding else w.before + w.size + max(w.after, 0) for w in windows]
    extras = [size - n * stride for size, n, stride in zip(sizes, own, strides, strict=True)]
    shape = b.mul(b.shape(image), int32([1, *strides, 0]))
    y = b.transpose_conv(
        b.add(shape, int32([0, *extras, weights.dims[1]])),
        b.transpose(weights, [1, 2, 3, 0]),
        image,
        *([bias] if bias else []),
        stride=strides,
        padding=padding or "valid",
    )
    if padding:
        return y
    return trimmed(b, y, {a: (w.before, max(w.after, 0)) for a, w in enumerate(windows, 1)})


def _gathered(
    b: Builder,
    image: Value,
    weights: Value,
    bias: Value | None,
    windows: Sequence[Window],
    groups: int,
) -> Value:
    """Dilates the input by the strides, then convolves it with mirrored filters."""
    channels, filters, *taps = weights.dims
    require(groups > 0 and channels % groups == 0, f"{channels} channels have no {groups} groups")
    grouped = moved(b, b.reshape(weights, [groups, channels // groups, filters, -1]), 1, 2)
    mirrored = b.reshape(b.reverse_v2(grouped, [3]), [groups * filters, -1, *taps])
    sliding, crops, steps = [], {}, [1] * image.rank
    for axis, (w, size) in enumerate(zip(windows, _image_sizes(image), strict=True), 1):
        before, after = w.span - 1 - w.before, w.span - 1 - w.after
        dilated = (size - 1) * w.stride + 1
        if _is_mostly_cropped(image, axis, w):
            whole = Window(dilated, w.taps, 1, w.dilation, before, after)
            image, window = _unfolded(b, image, axis, whole, w.stride)
            sliding.append(window)
            continue
        steps[axis] = w.stride
        sliding.append(Window(dilated, w.taps, 1, w.dilation, max(before, 0), max(after, 0)))
        crops[axis] = (max(-before, 0), sliding[-1].steps - max(-before, 0) - w.size)
    if max(steps) > 1:
        image = b.dilate(image, steps, np.zeros((), image.dtype.numpy))
    return trimmed(b, _slide(b, image, mirrored, bias, sliding, groups), crops)


@lowering("ConvTranspose", unless=exceeds_axes(3), widen=True)
def conv_transpose(b: Builder, node: Node) -> Value:
    x, weights, bias = node.input(0), node.input(1), node.optional(2)
    taps = _taps(node, x, weights)
    windows = _result_windows(node, _stand_in_sizes(node, x), taps)
    weights = b.reshape(weights, [*weights.dims[:2], *(window.taps for window in windows)])
    image = channels_last(b, x)
    plain = len(windows) == 2 and all(w.dilation == 1 and -w.after < w.stride for w in windows)
    cropped = any(_is_mostly_cropped(image, axis, w) for axis, w in enumerate(windows, 1))
    if plain and node["group"] == 1 and not cropped:
        y = _scattered(b, image, weights, bias, windows)
    else:
        y = _gathered(b, image, weights, bias, windows, node["group"])
    return channels_first(b, y, x.rank)
