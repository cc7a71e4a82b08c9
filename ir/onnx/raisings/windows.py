"""Convolutions, pools and other ops on images, which ONNX wants channels-first."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from onetui.ir.dims import Dim
from onetui.ir.dtypes import DType
from onetui.ir.errors import NotKnown, require
from onetui.ir.geometry import Window
from onetui.ir.graph import Node, Value
from onetui.ir.onnx.idioms import shape_of
from onetui.ir.onnx.initializers import setting
from onetui.ir.onnx.raising import raising
from onetui.ir.onnx.raising_builder import RaisingBuilder
from onetui.ir.onnx.raisings.products import bias_vector, zero_point

# The order that turns an op's weights into ONNX's.
_WEIGHT_ORDERS = {
    "conv_2d": (0, 3, 1, 2),
    "depthwise_conv_2d": (3, 0, 1, 2),
    "conv_3d": (4, 3, 0, 1, 2),
    "transpose_conv": (3, 0, 1, 2),
    "conv_3d_transpose": (4, 3, 0, 1, 2),
}


def _geometry(node: Node, taps: Sequence[int]) -> dict[str, Any]:
    """Returns the attributes of ONNX's sliding window."""
    strides, dilations = node["stride"], node.attrs.get("dilation", (1,) * len(taps))
    attrs = {"kernel_shape": tuple(taps)}
    attrs |= {k: v for k, v in (("strides", strides), ("dilations", dilations)) if max(v) > 1}
    if node["padding"] == "valid":
        return attrs
    windows = []
    for size, *axis in zip(shape_of(node.input(0))[1:-1], taps, strides, dilations, strict=True):
        count, stride, dilation = axis
        if not isinstance(size, int) and stride > 1 and count > 1:
            if max(dilations) > 1:
                raise NotKnown("the padding of a dilated window depends on a dynamic size")
            return {**attrs, "auto_pad": "SAME_UPPER"}
        known = size if isinstance(size, int) else 1
        windows.append(Window.padded(known, count, stride, dilation, "same"))
    pads = [*(w.before for w in windows), *(w.after for w in windows)]
    return {**attrs, "pads": pads} if any(pads) else attrs


def _channels(x: Value) -> int:
    channels = shape_of(x)[-1]
    if not isinstance(channels, int):
        raise NotKnown(f"the number of channels of {x} is not known until run time")
    return channels


def _before_padding(b: RaisingBuilder, x: Value) -> tuple[Value, list[int]] | None:
    """If `x` is an image with a border of zeros, returns the image and the border's widths."""
    padded = b.stored(x) or x
    pad = b.producer(padded, "Pad")
    if pad is None or pad.attrs or len(pad.inputs) not in (2, 3):
        return None
    if not all(value.constant for value in pad.operands[1:]):
        return None
    image, widths, value = pad.input(0), pad.input(1).array.reshape(2, -1), pad.optional(2)
    zero = padded.zero_point if padded.type.is_quantized else 0
    is_zeros = (value.array.item() if value else 0) == zero
    if not is_zeros or image.type.quant != padded.type.quant or widths[:, :2].any():
        return None
    if widths.min() < 0:
        return None
    return image if padded is x else b.real(image), widths[:, 2:].reshape(-1).tolist()


@raising("conv_2d", "depthwise_conv_2d", "conv_3d")
def convolution(b: RaisingBuilder, node: Node) -> Value:
    x = b.channels_first(node.input(0))
    weights = b.transposed(node.input(1), _WEIGHT_ORDERS[node.op])
    groups = _channels(node.input(0)) // weights.dims[1]
    attrs = {**_geometry(node, weights.dims[2:]), "group": groups if groups > 1 else None}
    bias = bias_vector(b, node.optional(2))
    if x.dtype.kind == "f":
        if "auto_pad" not in attrs and (found := _before_padding(b, x)):
            x, pads = found
            attrs["pads"] = np.add(pads, attrs.get("pads", 0)).tolist()
        return b.channels_last(b.Conv(x, weights, bias, **attrs))
    y = b.channels_last(b.ConvInteger(x, weights, zero_point(x), zero_point(weights), **attrs))
    return b.Add(y, bias) if bias else y


@raising("transpose_conv", "conv_3d_transpose")
def transposed_convolution(b: RaisingBuilder, node: Node) -> Value:
    x = b.channels_first(node.input(2))
    weights = b.transposed(node.input(1), _WEIGHT_ORDERS[node.op])
    bias = bias_vector(b, node.optional(3))
    taps, strides = weights.dims[2:], node["stride"]
    dilations = node.attrs.get("dilation", (1,) * len(taps))
    attrs = {"kernel_shape": taps, "strides": strides, "dilations": dilations}
    spans = [(count - 1) * dilation + 1 for count, dilation in zip(taps, dilations, strict=True)]
    axes = zip(shape_of(x)[2:], node.input(0).symbolic_ints[1:-1], spans, strides, strict=True)
    crops = [crop for axis in axes if (crop := _crop(*axis, node["padding"]))]
    if len(crops) < len(taps):
        y = _cropped_at_run_time(b, node, b.ConvTranspose(x, weights, **attrs), spans)
        return b.channels_last(b.Add(y, b.reshaped(bias, [-1, *[1] * len(taps)])) if bias else y)
    pads = [*(before for before, _ in crops), *(max(after, 0) for _, after in crops)]
    extra = [max(-after, 0) for _, after in crops]
    attrs |= {"pads": pads, "output_padding": extra if any(extra) else None}
    return b.channels_last(b.ConvTranspose(x, weights, bias, **attrs))


def _crop(size: Dim, wanted: Dim, span: int, stride: int, padding: str) -> tuple[int, int] | None:
    """Returns how much of the whole result is cut at each end, if ONNX's attributes can say it."""
    if not (isinstance(size, int) and isinstance(wanted, int)):
        return None
    before = Window.padded(wanted, span, stride, 1, padding).before
    after = (size - 1) * stride + span - before - wanted
    return (before, after) if after > -stride else None


def _cropped_at_run_time(b: RaisingBuilder, node: Node, y: Value, spans: list[int]) -> Value:
    wanted = b.Slice(b.int64(node.input(0)), [1], [-1])
    before = setting([0] * len(spans))
    if node["padding"] == "same":
        last = b.Mod(b.Sub(wanted, 1), list(node["stride"]))
        before = b.Div(b.Max(b.Sub([span - 1 for span in spans], last), 0), 2)
    end = b.Add(before, wanted)
    missing = b.Max(b.Sub(end, b.Slice(b.Shape(y), [2], [y.rank])), 0)
    y = b.Pad(y, b.Concat([0] * (y.rank + 2), missing, axis=0))
    return b.Slice(y, before, end, list(range(2, y.rank)))


@raising("average_pool_2d", "max_pool_2d", "l2_pool_2d")
def pool(b: RaisingBuilder, node: Node) -> Value:
    x, attrs = b.channels_first(node.input(0)), _geometry(node, node["filter"])
    if node.op == "max_pool_2d":
        if x.dtype.kind != "f" and x.dtype.bits > 8:
            require(x.dtype.bits <= 32, f"ONNX has no MaxPool for {x.dtype}")
            x = b.Cast(x, to=DType.F64)
        y = b.MaxPool(x, **attrs)
    elif node.op == "l2_pool_2d":
        y = b.Sqrt(b.AveragePool(b.Mul(x, x), **attrs))
    else:
        y = b.AveragePool(x, **attrs)
    return b.channels_last(y)


@raising("resize_bilinear", "resize_nearest_neighbor")
def resize(b: RaisingBuilder, node: Node) -> Value:
    corners, centres = node["align_corners"], node["half_pixel_centers"]
    require(not (corners and centres), "ONNX cannot both align corners and centre pixels")
    coordinates = "align_corners" if corners else "half_pixel" if centres else "asymmetric"
    attrs = {"coordinate_transformation_mode": coordinates, "mode": "linear"}
    if node.op == "resize_nearest_neighbor":
        rounding = "round_prefer_ceil" if corners or centres else "floor"
        attrs |= {"mode": "nearest", "nearest_mode": rounding}
    x = b.channels_first(node.input(0))
    sizes = b.vector([*b.sizes(x)[:2], *b.elements(node.input(1))])
    type = x.type.with_shape([*shape_of(x)[:2], *shape_of(node.output)[1:3]])
    return b.channels_last(b.onnx("Resize", [x, None, None, sizes], attrs, [type])[0])


@raising("depth_to_space", "space_to_depth")
def blocks(b: RaisingBuilder, node: Node) -> Value:
    x, size = node.input(0), node["block_size"]
    if x.dtype.kind == "f":
        op = "DepthToSpace" if node.op == "depth_to_space" else "SpaceToDepth"
        return b.channels_last(b.op(op, b.channels_first(x), blocksize=size))
    # ONNX Runtime has those ops for floats only.
    _, height, width, channels = x.dims
    if node.op == "depth_to_space":
        parts = [-1, height, width, size, size, channels // size**2]
    else:
        parts = [-1, height // size, size, width // size, size, channels]
    return b.reshaped(b.transposed(b.reshaped(x, parts), (0, 1, 3, 2, 4, 5)), node.output.dims)


@raising("local_response_normalization")
def local_response_normalization(b: RaisingBuilder, node: Node) -> Value:
    size = 2 * node["radius"] + 1
    attrs = {"alpha": node["alpha"] * size, "beta": node["beta"], "bias": node["bias"]}
    return b.channels_last(b.LRN(b.channels_first(node.input(0)), size=size, **attrs))


@raising("instance_norm")
def instance_norm(b: RaisingBuilder, node: Node) -> Value:
    x, *factors = node.operands
    is_image = x.rank == 4
    x = b.channels_first(x) if is_image else x
    channels = b.sizes(x)[1]
    gamma, beta = (b.reshaped(value, [-1]) for value in factors)
    gamma, beta = (
        v if v.type.shape == (channels,) else b.Expand(v, b.vector([channels]))
        for v in (gamma, beta)
    )
    y = b.InstanceNormalization(x, gamma, beta, epsilon=float(node["epsilon"]))
    return b.channels_last(y) if is_image else y
