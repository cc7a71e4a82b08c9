"""Follows sizes through the small integer tensors that a model computes shapes with."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from onetui.ir.dims import Dim, Dynamic, is_nonnegative, largest, same_size, smallest
from onetui.ir.dtypes import Array, DType
from onetui.ir.errors import BAD_DATA, InvalidNode, NotKnown
from onetui.ir.geometry import broadcast
from onetui.ir.graph import Node, Value, constant

_SIZE_DTYPES = (DType.I32, DType.I64, DType.BOOL)
_MOST_SIZES = 32


def holds_sizes(value: Value) -> bool:
    """Whether a tensor is small and of a type that shapes have."""
    type = value.type
    return (
        type.dtype in _SIZE_DTYPES
        and not type.quant
        and type.is_static
        and type.size <= _MOST_SIZES
    )


def sizes_of(node: Node) -> Array | None:
    """Returns a core op's result as ints and dimensions, or None if nothing is known of it."""
    if len(node.outputs) != 1 or not holds_sizes(node.output):
        return None
    if node.op == "shape" and node.input(0).type.shape is not None:
        return np.array(node.input(0).type.shape, object)
    if node.op == "cast" and node.input(0).dtype.kind == "f":  # at least their count is known
        return _elements(node.output)
    compute = _ARITHMETIC.get(node.op)
    if compute is None or node.attrs.get("act", "none") != "none":
        return None
    if not all(holds_sizes(value) and not value.variable for value in node.operands):
        return None
    try:
        found = np.array(compute(node, *map(_elements, node.operands)), object)
        return found.reshape(node.output.dims)
    except (NotKnown, InvalidNode, *BAD_DATA):  # the op reports what is wrong with it when it runs
        return None


def as_constant(value: Value, sizes: Array | None) -> Value | None:
    """Returns a constant of the value's dtype, if every one of the sizes is a number."""
    if sizes is None or any(isinstance(size, Dynamic) for size in sizes.flat):
        return None
    wrapped = [int(size) % 2**64 for size in sizes.flat]  # integers wrap on overflow
    return constant(np.array(wrapped, np.uint64).astype(value.dtype.numpy).reshape(sizes.shape))


def _elements(value: Value) -> Array:
    return np.array(value.symbolic_ints, object).reshape(value.dims)


def _numbers(array: Array) -> Array:
    if any(isinstance(size, Dynamic) for size in array.flat):
        raise NotKnown("a size is not known")
    return array.astype(np.int64)


def _each(function: Callable[..., Dim]) -> Callable[..., Any]:
    return lambda node, *arrays: np.frompyfunc(function, len(arrays), 1)(*arrays)


def _less(a: Dim, b: Dim) -> Dim:
    if is_nonnegative(b - a - 1):
        return 1
    return 0 if is_nonnegative(a - b) else Dynamic()


def _equal(a: Dim, b: Dim) -> Dim:
    if same_size(a, b):
        return 1
    return 0 if 1 in (_less(a, b), _less(b, a)) else Dynamic()


def _truncating_div(a: Dim, b: Dim) -> Dim:
    if isinstance(a, int) and isinstance(b, int):
        return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)
    return a // b if is_nonnegative(a) and is_nonnegative(b) else Dynamic()


def _select(condition: Dim, a: Dim, b: Dim) -> Dim:
    if isinstance(condition, Dynamic):
        return a if same_size(a, b) else Dynamic()
    return a if condition else b


def _cast(node: Node, x: Array) -> Any:
    if node.output.dtype is DType.BOOL:
        return np.frompyfunc(lambda size: 1 - _equal(size, 0), 1, 1)(x)
    known = as_constant(node.output, x)
    return known.array.astype(object) if known else x


def _gather(node: Node, x: Array, indices: Array) -> Any:
    if node["batch_dims"] or (_numbers(indices) < 0).any():
        raise NotKnown("the indices are unusual")
    return x.take(_numbers(indices), node["axis"])


def _slice(node: Node, x: Array, begin: Array, size: Array) -> Any:
    start = _numbers(begin)
    return x[tuple(map(slice, start, start + node.output.dims))]


def _strided_slice(node: Node, x: Array, *bounds: Array) -> Any:
    if node["ellipsis_mask"] or node["new_axis_mask"] or node["offset"]:
        raise NotKnown("the slice is unusual")
    index: list[int | slice] = []
    for axis, (begin, end, stride) in enumerate(zip(*map(_numbers, bounds), strict=True)):
        start = None if node["begin_mask"] >> axis & 1 else begin
        stop = None if node["end_mask"] >> axis & 1 else end
        is_dropped = node["shrink_axis_mask"] >> axis & 1
        index.append((start or 0) if is_dropped else slice(start, stop, stride))
    return x[tuple(index)]


def _broadcast_args(node: Node, first: Array, second: Array) -> Any:
    return broadcast(first.tolist(), second.tolist())


def _pad(node: Node, x: Array, margins: Array, value: Array | int = 0) -> Any:
    result = np.full(node.output.dims, value, object)
    start = _numbers(margins)[:, 0]
    result[tuple(map(slice, start, start + x.shape))] = x
    return result


def _product(node: Node, x: Array, axes: Array) -> Any:
    if node.output.type.size != 1:
        raise NotKnown("only some of the axes are reduced")
    return functools.reduce(operator.mul, x.flat, 1)


_ARITHMETIC: dict[str, Callable[..., Any]] = {
    "add": _each(operator.add),
    "sub": _each(operator.sub),
    "mul": _each(operator.mul),
    "neg": _each(operator.neg),
    "div": _each(_truncating_div),
    "floor_div": _each(operator.floordiv),
    "floor_mod": _each(operator.mod),
    "maximum": _each(largest),
    "minimum": _each(smallest),
    "equal": _each(_equal),
    "not_equal": _each(lambda a, b: 1 - _equal(a, b)),
    "less": _each(_less),
    "greater": _each(lambda a, b: _less(b, a)),
    "less_equal": _each(lambda a, b: 1 - _less(b, a)),
    "greater_equal": _each(lambda a, b: 1 - _less(a, b)),
    "logical_not": _each(lambda a: 1 - a),
    "logical_and": _each(lambda a, b: 0 if 0 in (a, b) else a * b),
    "select_v2": _each(_select),
    "cast": _cast,
    "broadcast_args": _broadcast_args,
    "pad": _pad,
    "tile": lambda node, x, times: np.tile(x, _numbers(times)),
    "gather": _gather,
    "slice": _slice,
    "strided_slice": _strided_slice,
    "reduce_prod": _product,
    "reshape": lambda node, x, *shape: x,
    "squeeze": lambda node, x: x,
    "expand_dims": lambda node, x, axis: x,
    "transpose": lambda node, x, order: x.transpose(_numbers(order)),
    "fill": lambda node, shape, x: np.broadcast_to(x.reshape(()), node.output.dims),
    "broadcast_to": lambda node, x, shape: np.broadcast_to(x, node.output.dims),
    "concatenation": lambda node, *parts: np.concatenate(parts, node["axis"]),
    "pack": lambda node, *parts: np.stack(parts, node["axis"]),
    "range": lambda node, *limits: np.arange(*(_numbers(limit).item() for limit in limits)),
    "reverse_v2": lambda node, x, axes: np.flip(x, tuple(_numbers(axes).flat)),
}
