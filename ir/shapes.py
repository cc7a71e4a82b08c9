"""Infers a whole graph's shapes again."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping, Sequence

from onetui.ir.errors import Error, InvalidNode
from onetui.ir.graph import Graph, Node, Value
from onetui.ir.inference import infer, refined
from onetui.ir.lookup import find_value
from onetui.ir.module import Module


def reinferred(graph: Graph, inputs: Sequence[Value] = ()) -> Graph:
    """With every result's shape as exact as its operands allow. `inputs` replace those of their id.

    A node that cannot be inferred keeps what it declares.
    """
    changed = {value.id: value for value in inputs}

    def current(value: Value) -> Value:
        return changed.get(value.id, value)

    def update(node: Node) -> Node:
        node = node.mapped(current)
        with contextlib.suppress(InvalidNode):
            for value, type in zip(node.outputs, infer(node), strict=False):
                if (better := refined(value.type, type)).shape != value.type.shape:
                    changed[value.id] = value.with_type(better)
        return node.mapped(current)

    nodes = tuple(map(update, graph.nodes))
    if not changed:
        return graph
    inputs, outputs = tuple(map(current, graph.inputs)), tuple(map(current, graph.outputs))
    return Graph(inputs, nodes, outputs, graph.name, graph.id)


def pinned(module: Module, shapes: Mapping[str, Sequence[int]]) -> Module:
    """With the named inputs of the main graph given these shapes."""
    graph, inputs = module.main, []
    for name, sizes in shapes.items():
        value = find_value(graph.inputs, name, "input", module.input_aliases)
        shape = tuple(map(int, sizes))
        if not value.type.admits(shape) or min(shape, default=0) < 0:
            raise Error(f"the input {name} is {value.type}, so it cannot be {list(shape)}")
        inputs.append(value.with_type(value.type.with_shape(shape)))
    return module.with_graphs({graph.id: reinferred(graph, inputs)})
