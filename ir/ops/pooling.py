"""Ops that reduce a sliding window to one element."""

from __future__ import annotations

import struct
from dataclasses import dataclass

import numpy as np

from onetui.ir.builder import Builder
from onetui.ir.custom_options import flex_options
from onetui.ir.declaration import OneOf, op
from onetui.ir.dtypes import Array, DType
from onetui.ir.errors import require
from onetui.ir.geometry import ACTIVATION, PADDING, Window, dims_of_rank
from onetui.ir.graph import Node, Value
from onetui.ir.limits import require_table
from onetui.ir.traits import Traits
from onetui.ir.types import Shape, TensorType

_WINDOW = "x[n, h·stride + i, w·stride + j, c]"
_MEDIAPIPE_OPTIONS = struct.Struct("<6i")


@dataclass(frozen=True)
class Pooling:
    """A pooling op's settings, wherever the op keeps them."""

    filter: tuple[int, ...]
    stride: tuple[int, ...]
    padding: str
    act: str = "none"

    @staticmethod
    def of(node: Node) -> Pooling:
        if node.op == "custom.MaxPoolWithArgmax":
            return _tensorflow_pooling(node)
        if node.op.startswith("custom."):
            return _mediapipe_pooling(node)
        return Pooling(node["filter"], node["stride"], node["padding"], node["act"])

    def windows(self, image: tuple[int, ...]) -> tuple[Window, Window]:
        rows, columns = (
            Window.padded(size, taps, stride, 1, self.padding)
            for size, taps, stride in zip(image[1:3], self.filter, self.stride, strict=True)
        )
        return rows, columns


def _tensorflow_pooling(node: Node) -> Pooling:
    options = flex_options(node)
    filter, stride = (options.get(name, []) for name in ("ksize", "strides"))
    for sizes in (filter, stride):
        fits = isinstance(sizes, list) and len(sizes) == 4 and sizes[::3] == [1, 1]
        require(
            fits and all(isinstance(n, int) for n in sizes),
            "ksize and strides must be [1, h, w, 1]",
        )
    padding = str(options.get("padding")).lower()
    require(padding in PADDING, "the padding must be SAME or VALID")
    return Pooling(tuple(filter[1:3]), tuple(stride[1:3]), padding)


def _mediapipe_pooling(node: Node) -> Pooling:
    """MediaPipe stores LiteRT's C struct as it is."""
    require(len(node["options"]) >= _MEDIAPIPE_OPTIONS.size, "the options are cut short")
    padding, stride_w, stride_h, width, height, act = _MEDIAPIPE_OPTIONS.unpack_from(
        node["options"]
    )
    require(padding in (1, 2) and 0 <= act < len(ACTIVATION), "the options are not a pooling's")
    word = "same" if padding == 1 else "valid"
    return Pooling((height, width), (stride_h, stride_w), word, ACTIVATION[act])


def _windows(node: Node) -> tuple[Window, Window]:
    return Pooling.of(node).windows(node.input(0).dims)


def _pooled(node: Node) -> Shape:
    image = dims_of_rank(node.input(0), 4, "input")
    rows, columns = Pooling.of(node).windows(image)
    return image[0], rows.steps, columns.steps, image[3]


for _name, _what, _formula in (
    ("average_pool_2d", "mean", f"mean of {_WINDOW}"),
    ("max_pool_2d", "largest element", f"max of {_WINDOW}"),
    ("l2_pool_2d", "root mean square", f"√(mean of {_WINDOW}²)"),
):
    op(
        _name,
        "input:number",
        f"Takes the {_what} of each window of a channels-last image. Padding does not count.",
        f"y[n,h,w,c] = act({_formula})",
        attrs={"filter": (1, 1), "stride": (1, 1), "padding": PADDING, "act": ACTIVATION},
        traits=Traits(
            layer=True,
            fuses_activation=True,
            windows=_windows,
            shares_scale=_name != "l2_pool_2d",
            sums=_name != "max_pool_2d",
        ),
    )(_pooled)


def _with_indices(node: Node) -> list[TensorType]:
    usual = DType.I64 if node.op == "custom.MaxPoolWithArgmax" else DType.F32
    indices = node.outputs[1].dtype if len(node.outputs) > 1 else usual
    return [node.input(0).type, TensorType(indices, None)]


def _starts(window: Window) -> Array:
    return np.arange(window.steps, dtype=np.int32)[:, None] * window.stride - window.before


def _positions(window: Window) -> Array:
    """Returns each tap's position at each step. One in the padding repeats the nearest pixel."""
    positions = _starts(window) + np.arange(window.taps, dtype=np.int32)
    return np.clip(positions, 0, window.size - 1).reshape(-1)


def _expand_pool_with_argmax(b: Builder, node: Node) -> tuple[Value, Value]:
    x, pooling = node.input(0), Pooling.of(node)
    batch, height, width, channels = x.dims
    rows, columns = pooling.windows(x.dims)
    shape = (batch, rows.steps, columns.steps, channels)
    require_table(rows.steps * rows.taps + columns.steps * columns.taps + batch * channels)
    taps = b.gather(b.gather(x, _positions(rows), axis=1), _positions(columns), axis=2)
    taps = b.reshape(taps, [-1, rows.taps, columns.steps, columns.taps, channels])
    taps = b.reshape(b.transpose(taps, [0, 2, 4, 1, 3]), [*shape, rows.taps * columns.taps])
    best = b.arg_max(taps, 4, output_type=DType.I32)
    row = b.maximum(b.add(b.floor_div(best, columns.taps), _starts(rows)[:, None]), 0)
    column = b.maximum(b.add(b.floor_mod(best, columns.taps), _starts(columns)), 0)
    first = np.arange(channels, dtype=np.int32)
    if flex_options(node).get("include_batch_in_index"):
        images = np.arange(batch, dtype=np.int32) * (height * width * channels)
        first = first + images.reshape(-1, 1, 1, 1)
    index = b.add(b.mul(b.add(b.mul(row, width), column), channels), first)
    dtype = _with_indices(node)[1].dtype
    maxima = b.max_pool_2d(x, filter=pooling.filter, stride=pooling.stride, padding=pooling.padding)
    return maxima, index if dtype is DType.I32 else b.cast(index, dtype=dtype)


@op(
    "custom.MaxPoolWithArgmax",
    "input:number",
    "TensorFlow's max pooling that also returns where in the flattened image each maximum is.",
    f"y = max of {_WINDOW}; index = (row·width + column)·channels + c",
    attrs={"options": b""},
    result=_with_indices,
    expand=_expand_pool_with_argmax,
    several=True,
    traits=Traits(layer=True, windows=_windows),
)
@op(
    "custom.MaxPoolingWithArgmax2D",
    "input:number",
    "MediaPipe's max pooling that also returns where in its window each maximum is.",
    f"y = act(max of {_WINDOW}); index = i·filter width + j",
    attrs={"options": b""},
    result=_with_indices,
    several=True,
    traits=Traits(layer=True, windows=_windows),
)
def max_pool_with_argmax(node: Node) -> list[Shape]:
    return [_pooled(node)] * 2


@op(
    "custom.MaxUnpooling2D",
    "input:number indices:number",
    "Puts each element back where MaxPoolingWithArgmax2D found it, among zeros.",
    "y[n, h·stride + i, w·stride + j, c] = x[n,h,w,c], where indices = i·filter width + j",
    attrs={"options": b""},
)
def max_unpooling(node: Node) -> Shape:
    batch, height, width, channels = dims_of_rank(node.input(0), 4, "input")
    require(node.input(1).dims == node.input(0).dims, "the indices must have the input's shape")
    pooling = Pooling.of(node)
    image = (batch, height * pooling.filter[0], width * pooling.filter[1], channels)
    pooling.windows(image)  # checks the filter and the strides
    return image


def reduce_windows(node: Node) -> list[Window]:
    """How reduce_window's window slides along each axis."""
    dims, settings = node.input(0).dims, [node.input(index).ints for index in (2, 3, 4)]
    require(
        all(len(setting) == len(dims) for setting in settings),
        f"the window's shape, strides and dilations must each have {len(dims)} elements",
    )
    return [
        Window.padded(size, taps, stride, dilation, "valid")
        for size, taps, stride, dilation in zip(dims, *settings, strict=True)
    ]


@op(
    "reduce_window",
    "input:number|bool initial:number|bool shape:integral strides:integral dilations:integral",
    "Reduces each window of a tensor of any rank, starting from an initial value.",
    "y[p] = reduce_function(initial, x[p·strides + i·dilations] for i in the window)",
    attrs={"reduce_function": OneOf("add", "mul", "minimum", "maximum", "all", "any")},
)
def reduce_window(node: Node) -> Shape:
    input, initial = node.input(0), node.input(1)
    require(
        initial.dtype is input.dtype and initial.type.size == 1,
        f"the initial value must be one {input.dtype}",
    )
    return tuple(window.steps for window in reduce_windows(node))
