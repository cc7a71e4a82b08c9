"""Ops that combine or rank the elements along some axes."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

import numpy as np

from onetui.ir.builder import Builder
from onetui.ir.dims import Dynamic
from onetui.ir.dtypes import DType
from onetui.ir.geometry import normal_axis
from onetui.ir.graph import Node, Value, constant
from onetui.ir.onnx.dialect import lowering
from onetui.ir.onnx.idioms import (
    counting,
    filled,
    given_ints,
    int32,
    moved,
    normal_axes,
    reshaped,
    scalar,
    shape_of,
    sizes_along,
    sliced,
    trimmed,
)
from onetui.ir.onnx.lowerings.control import repeated

_PLAIN = {
    "ReduceMax": "reduce_max",
    "ReduceMean": "mean",
    "ReduceMin": "reduce_min",
    "ReduceProd": "reduce_prod",
    "ReduceSum": "sum",
}
_ON_BOOLS = {"reduce_max": "reduce_any", "reduce_min": "reduce_all"}
_OF_NOTHING = {"reduce_max": -math.inf, "reduce_min": math.inf}  # the core's are finite


def _reducer(b: Builder, node: Node) -> Callable[..., Value]:
    """Applies a core reduction along the node's axes."""
    axes, rank = given_ints(node, "axes", 1), node.input(0).rank
    if not axes and not node.attrs.get("noop_with_empty_axes"):
        axes = list(range(rank))

    def reduce(op: str, x: Value, keep_dims: bool = bool(node["keepdims"])) -> Value:
        if not axes:
            return x
        y = b.op(op, x, int32(sorted(set(normal_axes(axes, rank)))), keep_dims=keep_dims)
        if op in _OF_NOTHING and x.dtype.kind == "f" and x.type.is_static and not x.type.size:
            return filled(b, y.dims, scalar(_OF_NOTHING[op], x))
        return y

    return reduce


def _real(b: Builder, x: Value) -> Value:
    return x if x.dtype.kind == "f" else b.cast(x, dtype=DType.F64)


@lowering(*_PLAIN)
def plain(b: Builder, node: Node) -> Value:
    x, op = node.input(0), _PLAIN[node.op.removeprefix("onnx.")]
    return _reducer(b, node)(_ON_BOOLS.get(op, op) if x.dtype is DType.BOOL else op, x)


@lowering("ReduceL1", widen=True)
def l1(b: Builder, node: Node) -> Value:
    return _reducer(b, node)("sum", b.abs(node.input(0)))


@lowering("ReduceSumSquare", widen=True)
def sum_square(b: Builder, node: Node) -> Value:
    return _reducer(b, node)("sum", b.square(node.input(0)))


@lowering("ReduceL2", widen=True)
def l2(b: Builder, node: Node) -> Value:
    x = node.input(0)
    return b.cast(b.sqrt(_reducer(b, node)("sum", b.square(_real(b, x)))), dtype=x.dtype)


@lowering("ReduceLogSum", widen=True)
def log_sum(b: Builder, node: Node) -> Value:
    x = node.input(0)
    return b.cast(b.log(_reducer(b, node)("sum", _real(b, x))), dtype=x.dtype)


@lowering("ReduceLogSumExp", widen=True)
def log_sum_exp(b: Builder, node: Node) -> Value:
    """The largest element is taken out first, so that nothing overflows; an infinite one is not."""
    x, reduce = _real(b, node.input(0)), _reducer(b, node)
    largest = float(np.finfo(x.dtype.numpy).max)
    peak = b.maximum(b.minimum(reduce("reduce_max", x, True), largest), -largest)
    total = reduce("sum", b.exp(b.sub(x, peak)))
    peak = peak if node["keepdims"] else reduce("reduce_max", peak)
    return b.cast(b.add(b.log(total), peak), dtype=node.input(0).dtype)


@lowering("ArgMax", "ArgMin")
def position(b: Builder, node: Node) -> Value:
    x, op = node.input(0), "arg_max" if node.op == "onnx.ArgMax" else "arg_min"
    axis = normal_axis(node["axis"], x.rank)
    if node.attrs.get("select_last_index"):
        from_end = b.op(op, b.reverse_v2(x, int32([axis])), int32(axis))
        found = b.sub(b.cast(b.sub(sizes_along(b, x, axis), 1), dtype=DType.I64), from_end)
    else:
        found = b.op(op, x, int32(axis))
    return b.expand_dims(found, axis) if node["keepdims"] else found


@lowering("CumSum")
def cumulative_sum(b: Builder, node: Node) -> Value:
    flags = {name: bool(node[name]) for name in ("exclusive", "reverse")}
    return b.cumsum(node.input(0), int32(node.input(1).item), **flags)


@lowering("CumProd", widen=True)
def cumulative_product(b: Builder, node: Node) -> Value:
    """Each iteration multiplies by the products twice as far back as the last did."""
    x = node.input(0)
    axis = normal_axis(node.input(1).item, x.rank)
    if isinstance(size := shape_of(x)[axis], Dynamic):
        return _cumulative_product_in_a_loop(b, node, axis)

    def shifted(x: Value, distance: int) -> Value:
        margins = np.zeros((x.rank, 2))
        side = 1 if node["reverse"] else 0
        margins[axis, side] = distance
        kept = range(distance, size) if node["reverse"] else range(size - distance)
        return b.padv2(sliced(b, x, {axis: kept}), int32(margins), scalar(1, x))

    x = shifted(x, 1) if node["exclusive"] and size else x
    for iteration in range(max(size - 1, 0).bit_length()):
        x = b.mul(x, shifted(x, 1 << iteration))
    return x


def _cumulative_product_in_a_loop(b: Builder, node: Node, axis: int) -> Value:
    """A 1 in front is the empty product, which is read in place of whatever lies before it."""

    def directed(x: Value) -> Value:
        return b.reverse_v2(x, int32([axis])) if node["reverse"] else x

    def iteration(
        g: Builder, number: Value, state: Sequence[Value], fixed: Sequence[Value]
    ) -> tuple[list[Value], list[Value]]:
        _, distance, products = state
        size = sizes_along(g, products, axis)
        earlier = g.gather(products, g.maximum(g.sub(counting(g, size), distance), 0), axis=axis)
        distance = g.mul(distance, 2)
        return [g.less(distance, size), distance, g.mul(products, earlier)], []

    x = node.input(0)
    margins = [[int(each == axis), 0] for each in range(x.rank)]
    start = [constant(np.True_), int32(1), b.padv2(directed(x), margins, scalar(1, x))]
    (_, _, products), _ = repeated(b, iteration, start, [], None, stops=True)
    return directed(trimmed(b, products, {axis: (0, 1) if node["exclusive"] else (1, 0)}))


@lowering("TopK")
def top_k(b: Builder, node: Node) -> list[Value]:
    x, axis = node.input(0), node["axis"]
    count = b.cast(reshaped(b, node.optional(1) or int32(node["k"]), ()), dtype=DType.I32)

    def ranked(x: Value) -> Value:
        """Reverses the order where the smallest are wanted; it is its own inverse."""
        if node.attrs.get("largest", 1):
            return x
        return b.neg(x) if x.dtype.kind == "f" else b.sub(scalar(-1, x), x)

    values, indices = b.results("topk_v2", ranked(moved(b, x, axis, -1)), count)
    return [moved(b, v, -1, axis) for v in (ranked(values), b.cast(indices, dtype=DType.I64))]
