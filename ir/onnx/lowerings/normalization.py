"""Normalizations, softmax and related ops, and Dropout."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from onetui.ir.builder import Builder
from onetui.ir.dtypes import DType
from onetui.ir.errors import require
from onetui.ir.geometry import Window, normal_axis
from onetui.ir.graph import Node, Value
from onetui.ir.onnx.axes import along
from onetui.ir.onnx.dialect import lowering
from onetui.ir.onnx.idioms import element_count, moved, size_along, sizes_along
from onetui.ir.onnx.lowerings.pooling import lp_norm
from onetui.ir.onnx.reshaping import reshaped_like, reshaped_to
from onetui.ir.onnx.schemas import opset
from onetui.ir.onnx.window_reductions import reduced_windows


def moments(b: Builder, x: Value, axes: Sequence[int]) -> tuple[Value, Value, Value]:
    """Returns the mean, the input minus the mean, and the variance."""
    mean = b.mean(x, axes, keep_dims=True)
    centred = b.sub(x, mean)
    return mean, centred, b.mean(b.mul(centred, centred), axes, keep_dims=True)


def _inverse_deviation(b: Builder, variance: Value, node: Node) -> Value:
    return b.rsqrt(b.add(variance, float(node["epsilon"])))


def _affine(b: Builder, x: Value, scale: Value, bias: Value | None) -> Value:
    y = b.mul(x, b.cast(scale, dtype=x.dtype))
    return b.add(y, b.cast(bias, dtype=x.dtype)) if bias else y


@lowering("BatchNormalization")
def batch_normalization(b: Builder, node: Node) -> list[Value]:
    x = widened(b, node.input(0))
    gamma, beta, mean, variance = (b.cast(node.input(i), dtype=x.dtype) for i in range(1, 5))
    statistics = []
    if node["training_mode"] if opset(node) >= 14 else len(node.outputs) > 1:
        batch_mean, _, batch_variance = moments(b, x, [0, *range(2, x.rank)])
        seen = [b.reshape(value, [-1]) for value in (batch_mean, batch_variance)]
        momentum = float(node["momentum"])
        for old, new, given in zip((mean, variance), seen, node.operands[3:], strict=True):
            running = b.add(b.mul(old, momentum), b.mul(new, 1 - momentum))
            statistics.append(b.cast(running, dtype=given.dtype))
        if opset(node) < 14:
            statistics += (b.cast(value, dtype=node.input(0).dtype) for value in seen)
        mean, variance = seen
    scale = b.mul(gamma, _inverse_deviation(b, variance, node))
    shift = b.sub(beta, b.mul(mean, scale))
    if scale.rank == 1:  # before opset 9, each pixel may have statistics of its own
        scale, shift = along(b, scale, 1, x.rank), along(b, shift, 1, x.rank)
    return [b.cast(_affine(b, x, scale, shift), dtype=node.input(0).dtype), *statistics]


@lowering("InstanceNormalization", widen=True)
def instance_normalization(b: Builder, node: Node) -> Value:
    x = node.input(0)
    gamma, beta = (along(b, node.input(index), 1, x.rank) for index in (1, 2))
    _, centred, variance = moments(b, x, list(range(2, x.rank)))
    return _affine(b, centred, b.mul(_inverse_deviation(b, variance, node), gamma), beta)


@lowering("GroupNormalization", widen=True)
def group_normalization(b: Builder, node: Node) -> Value:
    """Works channels-last, so that its transposes cancel those of the convolutions around it."""
    x, groups = moved(b, node.input(0), 1, -1), node["num_groups"]
    channels = size_along(x, -1)
    require(groups > 0 and channels % groups == 0, f"{channels} channels have no {groups} groups")
    pixels = element_count(b, x, range(1, x.rank - 1))
    grouped = reshaped_to(b, x, sizes_along(b, x, 0), pixels, groups, channels // groups)
    _, centred, variance = moments(b, grouped, [1, 3])
    # Opset 18 has a scale for each group, later ones for each channel.
    gamma, beta = (b.reshape(node.input(index), [groups, -1]) for index in (1, 2))
    y = _affine(b, centred, b.mul(_inverse_deviation(b, variance, node), gamma), beta)
    return moved(b, reshaped_like(b, y, x), -1, 1)


def _trailing_axes(node: Node, x: Value) -> list[int]:
    return list(range(normal_axis(node.attrs.get("axis", -1), x.rank), x.rank))


def layer_normalized(
    b: Builder, node: Node, x: Value, gamma: Value, beta: Value | None
) -> list[Value]:
    """The result, the mean and the inverse deviation, with the attributes of `node`."""
    mean, centred, variance = moments(b, x, _trailing_axes(node, x))
    inverse = _inverse_deviation(b, variance, node)
    return [_affine(b, b.mul(centred, inverse), gamma, beta), mean, inverse]


def rms_normalized(b: Builder, node: Node, x: Value, gamma: Value) -> list[Value]:
    """The result and the inverse root mean square, with the attributes of `node`."""
    mean_square = b.mean(b.mul(x, x), _trailing_axes(node, x), keep_dims=True)
    inverse = _inverse_deviation(b, mean_square, node)
    return [_affine(b, b.mul(x, inverse), gamma, None), inverse]


def widened(b: Builder, x: Value) -> Value:
    """Casts narrow types to f32, for ops that compute their statistics in f32."""
    return b.cast(x, dtype=DType.F32) if x.dtype.bits < 32 else x


@lowering("LayerNormalization")
def layer_normalization(b: Builder, node: Node) -> list[Value]:
    x = node.input(0)
    y, *statistics = layer_normalized(b, node, widened(b, x), node.input(1), node.optional(2))
    stash = node["stash_type"] or DType.F32
    return [b.cast(y, dtype=x.dtype), *(b.cast(value, dtype=stash) for value in statistics)]


@lowering("RMSNormalization")
@lowering(
    "SimplifiedLayerNormalization", attrs={"axis": -1, "epsilon": 1e-5, "stash_type": DType.F32}
)
def rms_normalization(b: Builder, node: Node) -> list[Value]:
    """Divides by the root mean square of the trailing axes, then scales."""
    y, inverse = rms_normalized(b, node, widened(b, node.input(0)), node.input(1))
    return [b.cast(y, dtype=node.input(1).dtype), b.cast(inverse, dtype=DType.F32)]


@lowering("LpNormalization", widen=True)
def lp_normalization(b: Builder, node: Node) -> Value:
    x = node.input(0)
    axes = [normal_axis(node["axis"], x.rank)]
    norm = lp_norm(b, x, node["p"], lambda v: b.sum(v, axes, keep_dims=True))
    return b.div(x, b.select_v2(b.equal(norm, 0.0), 1.0, norm))


@lowering("LRN", widen=True)
def lrn(b: Builder, node: Node) -> Value:
    size = node["size"]
    require(size > 0, f"the size must be positive, not {size}")
    x = moved(b, node.input(0), 1, -1)
    alpha, beta, bias = node["alpha"], node["beta"], node["bias"]
    if size % 2 and x.dtype is DType.F32:
        y = b.local_response_normalization(
            x, radius=size // 2, alpha=alpha / size, beta=beta, bias=bias
        )
    else:
        window = Window(
            size=size_along(x, -1),
            taps=size,
            stride=1,
            dilation=1,
            before=(size - 1) // 2,
            after=size // 2,
        )
        squares = b.reshape(b.mul(x, x), [-1, window.size, 1])
        energy = reshaped_like(b, reduced_windows(b, squares, [window]), x)
        y = b.mul(x, b.pow(b.add(b.mul(energy, alpha / size), float(bias)), -float(beta)))
    return moved(b, y, -1, 1)


def along_rows(
    b: Builder, x: Value, axis: int, version: int, function: Callable[[Value], Value]
) -> Value:
    """Applies a function of the last axis to `axis`. Before opset 13 the later axes join it."""
    axis = normal_axis(axis, x.rank)
    if version >= 13 or axis == x.rank - 1:
        return moved(b, function(moved(b, x, axis, -1)), -1, axis)
    sizes = (element_count(b, x, axes) for axes in (range(axis), range(axis, x.rank)))
    return reshaped_like(b, function(reshaped_to(b, x, *sizes)), x)


@lowering("Softmax", "LogSoftmax", widen=True)
def softmax(b: Builder, node: Node) -> Value:
    function = b.log_softmax if "Log" in node.op else b.softmax
    return along_rows(b, node.input(0), node["axis"], opset(node), function)


@lowering("Hardmax", widen=True)
def hardmax(b: Builder, node: Node) -> Value:
    def mark_largest(x: Value) -> Value:
        on, off = np.array([1, 0], x.dtype.numpy)
        return b.one_hot(b.arg_max(x, x.rank - 1), sizes_along(b, x, -1), on, off)

    return along_rows(b, node.input(0), node["axis"], opset(node), mark_largest)


def _may_be_random(node: Node) -> bool:
    def is_off(value: Value | None) -> bool:
        return bool(value and value.constant and not value.array.any())

    ratio, training = node.optional(1), node.optional(2)
    return training is not None and not is_off(training) and not is_off(ratio)


@lowering("Dropout", unless=_may_be_random)
def dropout(b: Builder, node: Node) -> list[Value]:
    x = node.input(0)
    if len(node.outputs) < 2:
        return [x]
    shape = list(x.dims) if x.type.is_static else b.shape(x)
    return [x, b.fill(shape, np.ones((), bool if opset(node) >= 10 else x.dtype.numpy))]
