"""Pooling that ONNX has no op for, written with one Gather for each position in the window."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence

import numpy as np

from onetui.ir.dtypes import DType
from onetui.ir.errors import require
from onetui.ir.geometry import Window
from onetui.ir.graph import Node, Value
from onetui.ir.onnx.initializers import setting
from onetui.ir.onnx.raising import activated, raising
from onetui.ir.onnx.raising_builder import RaisingBuilder
from onetui.ir.onnx.raisings.elementwise import selected
from onetui.ir.ops.pooling import Pooling, reduce_windows

_COMBINING_OPS = {"add": "Add", "mul": "Mul", "minimum": "Min", "maximum": "Max"}
_LOGICAL_OPS = {"add": "Or", "maximum": "Or", "any": "Or"}  # the others are And


def _taps(b: RaisingBuilder, x: Value, axis: int, window: Window) -> Iterator[Value]:
    for tap in range(window.taps):
        places = np.arange(window.steps) * window.stride + tap * window.dilation
        yield b.Gather(x, places, axis=axis)


@raising("reduce_window", widen=True)
def reduce_window(b: RaisingBuilder, node: Node) -> Value:
    x, function = node.input(0), node["reduce_function"]
    fits = x.dtype is DType.BOOL or function in _COMBINING_OPS
    require(fits, f"{function} needs bool, not {x.dtype}")
    op = _LOGICAL_OPS.get(function, "And") if x.dtype is DType.BOOL else _COMBINING_OPS[function]
    combine = functools.partial(b.op, op)
    for axis, window in enumerate(reduce_windows(node)):
        if window.taps > 1 or window.stride > 1:
            x = functools.reduce(combine, _taps(b, x, axis, window))
    return combine(x, b.reshaped(node.input(1), []))


@raising("custom.MaxPoolingWithArgmax2D")
def max_pool_with_positions(b: RaisingBuilder, node: Node) -> Sequence[Value]:
    x, pooling = node.input(0), Pooling.of(node)
    rows, columns = pooling.windows(x.dims)
    pads = [0, rows.before, columns.before, 0, 0, rows.after, columns.after, 0]
    padded = b.Pad(x, pads, setting(-np.inf, x.dtype))
    taps = (tap for row in _taps(b, padded, 1, rows) for tap in _taps(b, row, 2, columns))
    stacked = b.Concat(*(b.Unsqueeze(tap, [4]) for tap in taps), axis=4)
    maxima = activated(b, b.reduced("ReduceMax", stacked, [4]), pooling.act)
    indices = b.as_dtype(b.ArgMax(stacked, axis=4, keepdims=0), node.outputs[1].dtype)
    # MediaPipe adds a tenth, so that an index survives rounding to fewer bits.
    return maxima, b.Add(indices, 0.1) if indices.dtype.kind == "f" else indices


@raising("custom.MaxUnpooling2D")
def max_unpool(b: RaisingBuilder, node: Node) -> Value:
    x, indices = node.operands
    pooling = Pooling.of(node)
    require(pooling.filter == pooling.stride, "its windows overlap or leave gaps")
    (rows, columns), (batch, height, width, channels) = pooling.filter, x.dims
    shape = [batch, height, 1, width, 1, channels]
    positions = np.arange(rows * columns).reshape(rows, 1, columns, 1)
    is_here = b.Equal(b.reshaped(b.int64(indices), shape), positions)
    return b.reshaped(
        selected(b, is_here, b.reshaped(x, shape), setting(0, x.dtype)), node.output.dims
    )
