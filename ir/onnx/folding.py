"""The builder that lowerings write to. It folds what can be computed while lowering."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from onetui.ir.builder import Builder
from onetui.ir.dtypes import Array, DType
from onetui.ir.graph import Node, Value, constant, provisional_id
from onetui.ir.weights import Constant

_SHAPE_DTYPES = (DType.I32, DType.I64, DType.BOOL)
_SHAPE_SIZE = 32


class FoldingBuilder(Builder):
    """Drops no-ops, rearranges weights without reading them, and does arithmetic on shapes."""

    def results(self, op: str, /, *operands: Any, **attrs: Any) -> tuple[Value, ...]:
        outputs = super().results(op, *operands, **attrs)
        node = self.nodes[-1]
        if len(outputs) == 1 and (found := _no_op(node) or _rearranged(node) or _on_shapes(node)):
            self.nodes.pop()
            return (found,)
        return outputs


def _no_op(node: Node) -> Value | None:
    match node.op:
        case "cast":
            given, found = node.input(0).type, node.output.type
            same = (given.dtype, given.quant) == (found.dtype, found.quant)
        case "reshape" | "broadcast_to" | "slice" | "tile" | "pad" | "padv2":
            same = node.output.type.is_static and node.input(0).type == node.output.type
        case "transpose":
            order = node.input(1)
            same = order.constant is not None and order.ints == list(range(len(order.ints)))
        case "concatenation":
            same = len(node.inputs) == 1
        case _:
            same = False
    return node.input(0) if same else None


def _rearranged(node: Node) -> Value | None:
    if node.op not in ("reshape", "transpose") or not all(v.constant for v in node.operands):
        return None
    source, type = node.input(0), node.output.type

    def data() -> Array:
        if node.op == "reshape":
            return source.array.reshape(type.dims)
        return source.array.transpose(node.input(1).ints)

    return Value(provisional_id(), type, source.name, Constant(data))


def _elementwise(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda node, *arrays: function(*arrays) if not node.attrs else None


def _dividing(function: Callable[[Array, Array], Any]) -> Callable[..., Any]:
    return _elementwise(lambda x, y: function(x, y) if y.all() else None)


def _gather(node: Node, x: Array, indices: Array) -> Any:
    inside = ((indices >= 0) & (indices < x.shape[node["axis"]])).all()
    return x.take(indices, node["axis"]) if inside and not node["batch_dims"] else None


_SHAPE_ARITHMETIC: dict[str, Callable[..., Any]] = {
    "add": _elementwise(np.add),
    "sub": _elementwise(np.subtract),
    "mul": _elementwise(np.multiply),
    "neg": _elementwise(np.negative),
    "maximum": _elementwise(np.maximum),
    "minimum": _elementwise(np.minimum),
    "equal": _elementwise(np.equal),
    "less": _elementwise(np.less),
    "greater": _elementwise(np.greater),
    "logical_not": _elementwise(np.logical_not),
    "logical_and": _elementwise(np.logical_and),
    "select_v2": _elementwise(np.where),
    "div": _dividing(lambda x, y: (x - np.fmod(x, y)) // y),
    "floor_mod": _dividing(np.mod),
    "gather": _gather,
    "cast": lambda node, x: x.astype(node.output.dtype.numpy),
    "fill": lambda node, shape, x: np.full(shape, x),
    "broadcast_to": lambda node, x, shape: np.broadcast_to(x, shape),
    "concatenation": lambda node, *parts: np.concatenate(parts, node["axis"]),
    "slice": lambda node, x, begin, size: x[tuple(map(slice, begin, begin + node.output.dims))],
    "range": lambda node, *limits: np.arange(*limits),
    "reverse_v2": lambda node, x, axes: np.flip(x, tuple(axes)),
}


def _is_shape_like(value: Value) -> bool:
    type = value.type
    plain = type.dtype in _SHAPE_DTYPES and type.quant is None
    return plain and type.is_static and type.size <= _SHAPE_SIZE


def _on_shapes(node: Node) -> Value | None:
    compute = _SHAPE_ARITHMETIC.get(node.op)
    if compute is None or not all(value.constant for value in node.operands):
        return None
    if not all(map(_is_shape_like, (*node.operands, node.output))):
        return None
    with np.errstate(all="ignore"):
        found = compute(node, *(value.array for value in node.operands))
    return None if found is None else constant(np.array(found, node.output.dtype.numpy))
