"""Pooling and reduce_window."""

from __future__ import annotations

import numpy as np

from onetui.ir import DType, Node, require
from onetui.ir.custom_options import flex_options
from onetui.ir.geometry import CLAMPS, Window
from onetui.ir.ops.pooling import Pooling, reduce_windows
from onetui.ir.quantization import activation_range
from onetui.kernels_cy.pooling import ArgMaxPool, MaxUnpool, Pool
from onetui.runtime.binding import Binding, Function, Native, kernel
from onetui.runtime.binding_support import QUANTIZABLE, REALS, in_float
from onetui.runtime.binding_support.reducing import AxisByAxis

_STATISTICS = {"average_pool_2d": "mean", "max_pool_2d": "max", "l2_pool_2d": "l2"}
_FOLDS = {
    "add": "sum",
    "mul": "product",
    "minimum": "min",
    "maximum": "max",
    "all": "min",
    "any": "max",
}


def _geometry(node: Node, image: tuple[int, ...]) -> tuple[int, Window, Window, int]:
    return image[0], *Pooling.of(node).windows(image), image[3]


@kernel(*_STATISTICS, on=(DType.F32, *QUANTIZABLE))
def pool(node: Node) -> Binding:
    input, statistic = node.input(0), _STATISTICS[node.op]
    if statistic == "l2" and input.type.is_quantized:
        return in_float(node)
    clamp = activation_range(node["act"], node.output)
    return Native(Pool(*_geometry(node, input.dims), input.dtype.numpy, statistic, *clamp))


@kernel("average_pool_2d", on=(DType.F64,))
@kernel("max_pool_2d", on=set(REALS) - {DType.F32, *QUANTIZABLE})
def wide_pool(node: Node) -> Binding:
    input = node.input(0)
    require(node["act"] not in CLAMPS, f"there is no kernel for {input.dtype} with an activation")
    windows = dict(enumerate(Pooling.of(node).windows(input.dims), 1))
    return Function(AxisByAxis(input.dims, windows, input.dtype, _STATISTICS[node.op]))


@kernel("custom.MaxPoolWithArgmax", "custom.MaxPoolingWithArgmax2D", on=REALS)
def pool_with_indices(node: Node) -> Binding:
    require(len(node.outputs) == 2, "gives the maxima and their indices")
    input, (result, indices) = node.input(0), node.outputs
    within = "window"
    if node.op == "custom.MaxPoolWithArgmax":
        within = "batch" if flex_options(node).get("include_batch_in_index") else "image"
    bounds = np.array(activation_range(Pooling.of(node).act, result), input.dtype.numpy)
    return Native(ArgMaxPool(*_geometry(node, input.dims), indices.dtype.numpy, within, bounds))


@kernel("custom.MaxUnpooling2D", on=REALS)
def unpool(node: Node) -> Binding:
    input, indices = node.operands
    batch, height, width, channels = input.dims
    pooling = Pooling.of(node)

    def window(steps: int, taps: int, stride: int) -> Window:
        """MediaPipe centres the windows on the result, whatever the padding option says."""
        spare = max((steps - 1) * (stride - taps), 0)
        return Window(steps * taps, taps, stride, 1, spare // 2, spare - spare // 2)

    rows, columns = map(window, (height, width), pooling.filter, pooling.stride)
    dtypes = input.dtype.numpy, indices.dtype.numpy
    return Native(MaxUnpool(batch, rows, columns, channels, height, width, *dtypes), (0, 1))


@kernel("reduce_window", on=(*REALS, DType.BOOL))
def reduce_window(node: Node) -> Binding:
    input, function = node.input(0), node["reduce_function"]
    logical = function in ("all", "any")
    require(not logical or input.dtype is DType.BOOL, f"{function} needs bool, not {input.dtype}")
    fold = "max" if function == "add" and input.dtype is DType.BOOL else _FOLDS[function]
    # A leading axis of one lets a scalar meet the initial value too.
    windows = [Window(1, 1, 1, 1, 0, 0), *reduce_windows(node)]
    moving = {i: w for i, w in enumerate(windows) if w.taps > 1 or w.stride > 1} or {0: windows[0]}
    folded = AxisByAxis((1, *input.dims), moving, input.dtype, fold)
    return Function(lambda array, initial, *_: folded(array, initial)[0])
