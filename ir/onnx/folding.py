"""The builder that lowerings write to. It folds what can be computed while lowering."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from onetui.ir.builder import Builder
from onetui.ir.dtypes import Array, DType
from onetui.ir.graph import Node, Value, constant, provisional_id
from onetui.ir.size_values import as_constant, sizes_of
from onetui.ir.weights import Constant

_MOST_FLOATS = 8
# These are correctly rounded, so every kernel gives the same result.
_ON_FLOATS: dict[str, Callable[..., Array]] = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": np.divide,
    "floor": np.floor,
    "ceil": np.ceil,
    "cast": np.asarray,
}


class FoldingBuilder(Builder):
    """Drops no-ops, rearranges weights without reading them, and does arithmetic on shapes."""

    def results(self, op: str, /, *operands: Any, **attrs: Any) -> tuple[Value, ...]:
        outputs = super().results(op, *operands, **attrs)
        node = self.nodes[-1]
        if len(outputs) == 1 and (found := _folded(node)):
            self.nodes.pop()
            return (found,)
        return outputs


def _folded(node: Node) -> Value | None:
    return _no_op(node) or _rearranged(node) or _on_shapes(node) or _on_scaled_shapes(node)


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


def _on_shapes(node: Node) -> Value | None:
    sizes = sizes_of(node) if node.output.sizes is None else node.output.sizes
    return as_constant(node.output, sizes)


def _on_scaled_shapes(node: Node) -> Value | None:
    """Exporters scale sizes and count positions in floats, and then cast them back."""
    values = (*node.operands, node.output)
    if not all(value.is_fixed for value in node.operands) or not all(map(_is_few, values)):
        return None
    if node.op not in _ON_FLOATS or node.attrs or DType.F32 not in (v.dtype for v in values):
        return None
    with np.errstate(all="ignore"):
        result = np.asarray(_ON_FLOATS[node.op](*(value.array for value in node.operands)))
    is_ordinary = (np.abs(result.astype(np.float64)) < 2**31).all()  # so that any cast is defined
    return constant(result.astype(node.output.dtype.numpy)) if is_ordinary else None


def _is_few(value: Value) -> bool:
    type = value.type
    is_plain = type.dtype in (DType.F32, DType.I32, DType.I64) and not type.quant
    return is_plain and type.is_static and type.size <= _MOST_FLOATS
