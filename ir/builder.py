"""Builds nodes, checking each against its declaration and inferring its types."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from onetui.ir import limits
from onetui.ir.declaration import Expansion, OpDecl, core_ops, find_op
from onetui.ir.dtypes import DType
from onetui.ir.errors import InvalidNode, did_you_mean
from onetui.ir.graph import Graph, Node, Value, constant, provisional_id
from onetui.ir.inference import infer, results_of
from onetui.ir.types import Quantization, TensorType


class Builder:
    """Collects nodes in execution order: `b.add(x, 1.0, act="relu")` is `b.op("add", x, ...)`.

    An operand may be a Value, None (omitted), an array, or Python numbers. A bare number takes the
    dtype of the first Value beside it, except where the op wants an integer.
    """

    def __init__(self) -> None:
        self.inputs: list[Value] = []
        self.nodes: list[Node] = []

    def __getattr__(self, op: str) -> Callable[..., Value]:
        if op.startswith("_"):
            raise AttributeError(op)
        return functools.partial(self.op, op)

    def input(self, type: TensorType, name: str = "") -> Value:
        self.inputs.append(value := Value(provisional_id(), type, name))
        return value

    def op(self, op: str, /, *operands: Any, **attrs: Any) -> Value:
        """Adds a node and returns its first result. Takes the same arguments as `results`."""
        return self.results(op, *operands, **attrs)[0]

    def results(
        self,
        op: str,
        /,
        *operands: Any,
        dtype: DType | None = None,
        quant: Quantization | None = None,
        **attrs: Any,
    ) -> tuple[Value, ...]:
        """Adds a node. `dtype` and `quant` set the first result's type if the operands do not."""
        decl = find_op(op)
        if decl is None:
            raise InvalidNode(f"there is no op {op}{did_you_mean(op, core_ops())}")
        inputs = _as_values(decl, operands)
        attrs = attrs and _checked_attributes(decl, attrs)
        wanted: tuple[Value, ...] = ()
        if dtype or quant:
            dtype = dtype or next(value.dtype for value in inputs if value)
            wanted = (Value(provisional_id(), TensorType(dtype, None, quant)),)
        template = Node(op, inputs, wanted, attrs)
        try:
            types = infer(template)
        except InvalidNode as error:
            raise InvalidNode(f"{op}: {error}") from error
        limits.check_ops(len(self.nodes))  # an expansion may unroll a long axis
        outputs = results_of(template, types)
        self.nodes.append(template.with_values(inputs, outputs))
        return outputs

    def inline(self, graph: Graph, operands: Sequence[Value]) -> tuple[Value, ...]:
        """Adds a copy of a graph's nodes that reads `operands`, and returns its outputs."""
        copies = {value.id: given for value, given in zip(graph.inputs, operands, strict=True)}
        for value in (value for node in graph.nodes for value in node.outputs):
            copies[value.id] = Value(provisional_id(), value.type, value.name)
        self.nodes += (node.mapped(lambda v: copies.get(v.id, v)) for node in graph.nodes)
        return tuple(copies.get(value.id, value) for value in graph.outputs)

    def graph(self, outputs: Value | Sequence[Value], name: str = "") -> Graph:
        results = (outputs,) if isinstance(outputs, Value) else tuple(outputs)
        return Graph(tuple(self.inputs), tuple(self.nodes), results, name)


def frozen(attribute: Any) -> Any:
    return tuple(map(frozen, attribute)) if isinstance(attribute, (list, tuple)) else attribute


def _checked_attributes(decl: OpDecl, attrs: Mapping[str, Any]) -> dict[str, Any]:
    if unknown := attrs.keys() - decl.attrs.keys():
        name = min(unknown)
        raise InvalidNode(f"{decl.name} has no attribute {name}{did_you_mean(name, decl.attrs)}")
    return decl.without_defaults({name: frozen(v) for name, v in decl.per_axis(attrs).items()})


def _as_values(decl: OpDecl, operands: Sequence[Any]) -> tuple[Value | None, ...]:
    values = list(operands)
    for index, operand in enumerate(operands):
        if type(operand) in (int, float):
            values[index] = _as_number(decl, operands, index)
        elif not (operand is None or isinstance(operand, Value)):
            values[index] = constant(operand)
    return tuple(values)


def _as_number(decl: OpDecl, operands: Sequence[Any], index: int) -> Value:
    slot = decl.operand_at(index)
    if slot and slot.family != "integral":
        for place, value in enumerate(operands):
            other = decl.operand_at(place)
            is_alike = other and other.family == slot.family and isinstance(value, Value)
            if is_alike and not value.type.is_quantized:
                with np.errstate(over="ignore"):  # a narrow float becomes infinite
                    return constant(np.asarray(operands[index], value.dtype.numpy))
    return constant(operands[index])


def expansion(node: Node, expand: Expansion | None = None) -> Graph:
    """Returns a graph of the simpler ops that a node decomposes into, on the same operands."""
    expand = expand or (node.decl.expand if node.decl else None)
    assert expand is not None
    builder = Builder()
    builder.inputs += {value.id: value for value in node.operands if not value.constant}.values()
    return builder.graph(expand(builder, node))
