"""Reductions, running totals, segments and ranking."""

from __future__ import annotations

import math

import numpy as np

from onetui.ir import Builder, DType, Node, Value, require
from onetui.ir.builder import expansion
from onetui.ir.geometry import Window
from onetui.ir.ops.reductions import reduced_axes, single_axis
from onetui.kernels_cy.reduction import (
    Position,
    QuantizedProduct,
    Reduce,
    RunningTotal,
    SegmentFold,
    TopK,
)
from onetui.runtime.arithmetic.rounding import ratio, wrapped_multipliers
from onetui.runtime.binding import Binding, Function, Native, kernel
from onetui.runtime.binding_support import QUANTIZABLE, REALS, filled, in_float, is_scaled
from onetui.runtime.binding_support.reducing import AxisByAxis, around, identity

_FOLDS = {
    "mean": "mean",
    "sum": "sum",
    "reduce_prod": "product",
    "reduce_max": "max",
    "reduce_min": "min",
    "reduce_any": "max",
    "reduce_all": "min",
    "segment_sum": "sum",
    "unsorted_segment_sum": "sum",
    "unsorted_segment_prod": "product",
    "unsorted_segment_max": "max",
    "unsorted_segment_min": "min",
}


@kernel("mean", "sum", "reduce_prod", "reduce_max", "reduce_min", on=REALS)
@kernel("sum", "reduce_prod", "reduce_max", "reduce_min", on=(DType.BOOL,))
@kernel("reduce_any", "reduce_all", on=(DType.BOOL,))
def reduction(node: Node) -> Binding:
    input, result, fold = node.input(0), node.output, _FOLDS[node.op]
    dims, dtype = input.dims, input.dtype
    if dtype is DType.BOOL:
        fold = {"sum": "max", "product": "min"}.get(fold, fold)
    if input.type.size == 0:
        undefined = fold == "mean" and dtype.kind == "f"
        return filled(node, math.nan if undefined else identity(fold, dtype, finite=True))
    axes = [axis for axis in reduced_axes(node) if dims[axis] > 1]
    shape = around(dims, axes[0], axes[-1] + 1) if axes else (1, 1, input.type.size)
    if shape[1] * result.type.size != input.type.size:
        return expansion(node, _with_axes_together)
    if is_scaled(input) and (fold not in ("max", "min") or _requantizes(node)):
        return _quantized(node, shape, fold)
    compares = fold in ("max", "min") and dtype in (*QUANTIZABLE, DType.BOOL)
    if compares or (dtype is DType.F32 and fold != "product"):
        return Native(Reduce(shape, dtype.numpy, fold))
    folded = AxisByAxis(shape, {1: Window(shape[1], shape[1], 1, 1, 0, 0)}, dtype, fold)
    return Function(lambda array, _: folded(array).reshape(result.dims))


def _requantizes(node: Node) -> bool:
    return node.output.type.is_quantized and node.output.type.quant != node.input(0).type.quant


def _with_axes_together(b: Builder, node: Node) -> Value:
    input, axes = node.input(0), reduced_axes(node)
    kept = [axis for axis in range(input.rank) if axis not in axes]
    last = list(range(len(kept), input.rank))
    rows = b.op(node.op, b.transpose(input, kept + axes), last, quant=node.output.type.quant)
    return b.reshape(rows, list(node.output.dims))


def _quantized(node: Node, shape: tuple[int, int, int], fold: str) -> Binding:
    input, result = node.input(0), node.output
    if input.dtype not in QUANTIZABLE or fold in ("max", "min"):
        return in_float(node)
    scales, zero_points = (input.scale, result.scale), (input.zero_point, result.zero_point)
    require(all(0 <= scale < math.inf for scale in scales), "a scale is negative or not finite")
    if fold == "product":
        require(result.scale, f"the scale of {result} must be positive")
        return Native(QuantizedProduct(shape, input.dtype.numpy, scales, zero_points))
    multiplier = float(wrapped_multipliers(ratio(*scales)))
    return Native(Reduce(shape, input.dtype.numpy, fold, multiplier, zero_points))


def _along_axis(node: Node) -> tuple[int, int, int]:
    axis = single_axis(node)
    return around(node.input(0).dims, axis, axis + 1)


@kernel("arg_max", "arg_min", on=(*REALS, DType.BOOL))
def position(node: Node) -> Binding:
    if node.input(0).type.size == 0:
        return filled(node)
    dtypes = node.input(0).dtype.numpy, node.output.dtype.numpy
    return Native(Position(_along_axis(node), *dtypes, smallest=node.op == "arg_min"))


@kernel("cumsum", on=REALS)
def cumsum(node: Node) -> Binding:
    if is_scaled(node.input(0)):
        return in_float(node)
    dtype = node.input(0).dtype.numpy
    return Native(RunningTotal(_along_axis(node), dtype, node["exclusive"], node["reverse"]))


@kernel(*(op for op in _FOLDS if "segment" in op), on=REALS)
def segments(node: Node) -> Binding:
    input, numbers, fold = node.input(0), node.input(1), _FOLDS[node.op]
    if is_scaled(input):
        return in_float(node)
    _, rows, inner = around(input.dims, 0, numbers.rank)
    initial = identity(fold, input.dtype, finite=True)
    folding = SegmentFold(rows, inner, node.output.dims[0], numbers.dtype.numpy, fold, initial)
    return Native(folding, (0, 1))


@kernel("topk_v2", on=REALS)
def top_k(node: Node) -> Binding:
    require(len(node.outputs) == 2, "gives the values and their indices")
    input, (values, indices) = node.input(0), node.outputs
    *outer, length = input.dims
    require(length - 1 <= np.iinfo(indices.dtype.numpy).max, f"{indices} cannot index {input.type}")
    dtypes = input.dtype.numpy, indices.dtype.numpy
    return Native(TopK(math.prod(outer), length, values.dims[-1], *dtypes))
