"""Infers a whole graph's shapes again."""

from __future__ import annotations

import contextlib
import functools
from collections import defaultdict
from collections.abc import Mapping, Sequence

from onetui.ir import limits
from onetui.ir.dims import Dim, Dynamic
from onetui.ir.errors import Error
from onetui.ir.graph import Graph, Value
from onetui.ir.module import Module
from onetui.ir.numbering import Numbering
from onetui.ir.retyping import Retyping


def reinferred(graph: Graph, inputs: Sequence[Value] = ()) -> Graph:
    """Returns the graph with every shape inferred again. `inputs` replace those with their ids.

    A node that cannot be inferred keeps what it declares.
    """
    walk = Retyping()
    for value in inputs:
        walk.replace(graph.values[value.id], value)
    return walk.graph(graph, [walk.node(node) for node in graph.nodes])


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
    if not any(node.is_onnx and node.graphs for node in graph.nodes):
        return module.with_graphs({graph.id: reinferred(module.main, inputs)})
    from onetui.ir.onnx.subgraphs import with_fixed_inputs  # importing onnx is slow

    return module.with_graphs({graph.id: with_fixed_inputs(module.main, inputs, Numbering(module))})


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
    if dim.name not in sizes and dim.expression and sizes.keys() & dim.expression.symbols():
        with contextlib.suppress(ZeroDivisionError):
            rest = dim.expression.substituted(sizes)
            return Dynamic(str(rest)) if rest.constant is None else max(rest.constant, 0)
    return sizes.get(dim.name, dim)
