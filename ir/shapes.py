"""Infers a whole graph's shapes again."""

from __future__ import annotations

import contextlib
import functools
from collections import defaultdict
from collections.abc import Mapping, Sequence

from onetui.ir import limits
from onetui.ir.dims import Dim, Dynamic
from onetui.ir.errors import Error, InvalidNode
from onetui.ir.graph import Graph, Node, Value
from onetui.ir.inference import infer_in_graph, refined
from onetui.ir.module import Module


def reinferred(graph: Graph, inputs: Sequence[Value] = ()) -> Graph:
    """Returns the graph with every shape inferred again. `inputs` replace those with their ids.

    A node that cannot be inferred keeps what it declares.
    """
    changed = {value.id: value for value in inputs}
    known: dict[int, Value] = {}

    def current(value: Value) -> Value:
        return changed.get(value.id, value)

    def update(node: Node) -> Node:
        node = node.mapped(current)
        with contextlib.suppress(InvalidNode):
            for value, type in zip(node.outputs, infer_in_graph(node, known), strict=False):
                if (better := refined(value.type, type)).shape != value.type.shape:
                    changed[value.id] = value.with_type(better)
        return node.mapped(current)

    nodes = tuple(map(update, graph.nodes))
    if not changed:
        return graph
    inputs, outputs = tuple(map(current, graph.inputs)), tuple(map(current, graph.outputs))
    return Graph(inputs, nodes, outputs, graph.name, graph.id)


def with_fixed_shapes(module: Module, shapes: Mapping[str, Sequence[int]]) -> Module:
    """Returns the module with the named inputs of its main graph fixed to these shapes.

    A named dimension gets its size wherever it occurs, unless the shapes disagree about it.
    """
    graph = module.main
    inputs = []
    named: dict[str, set[int]] = defaultdict(set)
    for name, sizes in shapes.items():
        value = module.find_input(name)
        shape = tuple(map(int, sizes))
        if not value.type.admits(shape) or min(shape, default=0) < 0:
            raise Error(f"the input {name} is {value.type}, so it cannot be {list(shape)}")
        inputs.append(value.with_type(value.type.with_shape(shape)))
        limits.check_type(inputs[-1].type, f"the input {name}")
        for dim, size in zip(value.type.shape or (), shape, strict=False):
            if isinstance(dim, Dynamic) and dim.name:
                named[dim.name].add(size)
    if agreed := {name: min(found) for name, found in named.items() if len(found) == 1}:
        module = module.with_graphs({id: _sized(g, agreed) for id, g in module.graphs.items()})
    return module.with_graphs({graph.id: reinferred(module.main, inputs)})


def _sized(graph: Graph, sizes: Mapping[str, int]) -> Graph:
    def sized(value: Value) -> Value:
        if value.type.shape is None or value.type.is_static:
            return value
        shape = (_evaluated(dim, sizes) for dim in value.type.shape)
        return value.with_type(value.type.with_shape(shape))

    return graph.mapped(functools.cache(sized))


def _evaluated(dim: Dim, sizes: Mapping[str, int]) -> Dim:
    if not isinstance(dim, Dynamic):
        return dim
    if dim.name not in sizes and dim.expression and set(dim.expression.symbols()) <= sizes.keys():
        with contextlib.suppress(ZeroDivisionError):
            return max(dim.expression.evaluate(sizes), 0)
    return sizes.get(dim.name, dim)
