"""The builder that lowerings write to. It folds what can be computed while lowering."""

from __future__ import annotations

from typing import Any

from onetui.ir.builder import Builder
from onetui.ir.dtypes import Array
from onetui.ir.graph import Node, Value, provisional_id
from onetui.ir.size_values import as_constant, sizes_of
from onetui.ir.weights import Constant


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


def _on_shapes(node: Node) -> Value | None:
    sizes = sizes_of(node) if node.output.sizes is None else node.output.sizes
    return as_constant(node.output, sizes)
