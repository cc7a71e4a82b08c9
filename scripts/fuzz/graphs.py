"""Changes to a model that often leave it valid, so that they reach the kernels and the rules."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from random import Random

import numpy as np
import values

from onetui.ir import Constant, DType, Dynamic, Graph, Module, Node, Quantization, TensorType, Value
from onetui.ir.declaration import OneOf, core_ops
from onetui.ir.shapes import reinferred

_USUAL = (DType.F32, DType.I8, DType.U8, DType.I16, DType.I32, DType.I64, DType.F16, DType.BOOL)
_LARGEST_CONSTANT = 1 << 16


def mutated(module: Module, rng: Random) -> Module:
    graph = rng.choice(list(module.graphs.values()))
    for _ in range(rng.choice([1, 1, 2, 3])):
        if graph.nodes and graph.values:
            graph = rng.choice(_CHANGES)(graph, rng)
    return module.with_graphs({graph.id: reinferred(graph) if rng.random() < 0.8 else graph})


def _retyped(value: Value, type: TensorType) -> Value:
    if value.constant is None:
        return value.with_type(type)
    dims = tuple(max(size, 0) for size in type.default_dims)
    if len(dims) > 64 or math.prod(filter(None, dims)) > _LARGEST_CONSTANT:
        return value
    array = np.resize(value.array, dims)
    if "O" in (value.dtype.kind, type.dtype.kind):
        array = np.full(dims, b"a b" if type.dtype.kind == "O" else 1, type.dtype.numpy)
    return replace(
        value, type=type.with_shape(dims), constant=Constant(array.astype(type.dtype.numpy))
    )


def _some_value(graph: Graph, rng: Random) -> Value:
    return rng.choice(list(graph.values.values()))


def _with(graph: Graph, new: Value) -> Graph:
    return graph.mapped(lambda value: new if value.id == new.id else value)


def _one_size_everywhere(graph: Graph, rng: Random) -> Graph:
    old = rng.choice(_some_value(graph, rng).type.default_dims or (1,))
    new = rng.choice([0, Dynamic(), *[abs(values.integer(old, rng))] * 6])

    def resized(value: Value) -> Value:
        if old not in (shape := value.type.shape or ()) or (
            value.constant
            and value.dtype.bits > 16
            and value.dtype.kind == "i"
            and not value.type.quant
        ):
            return value
        return _retyped(value, value.type.with_shape(new if dim == old else dim for dim in shape))

    return graph.mapped(resized)


def _shape(graph: Graph, rng: Random) -> Graph:
    value = rng.choice([*graph.inputs, _some_value(graph, rng)])
    shape = [abs(size) for size in values.sequence(value.type.default_dims, rng)]
    return _with(
        graph, _retyped(value, value.type.with_shape(shape if rng.random() < 0.95 else None))
    )


def _dtype(graph: Graph, rng: Random) -> Graph:
    chosen, everywhere = _some_value(graph, rng), rng.random() < 0.7
    dtype = rng.choice(rng.choice([_USUAL, list(DType)]))
    quant = Quantization(0.05, 1) if dtype.kind in "iu" and rng.random() < 0.6 else None

    def cast(value: Value) -> Value:
        struck = value.dtype is chosen.dtype if everywhere else value.id == chosen.id
        return _retyped(value, TensorType(dtype, value.type.shape, quant)) if struck else value

    return graph.mapped(cast)


def _quantization(graph: Graph, rng: Random) -> Graph:
    quantized = [value for value in graph.values.values() if value.type.quant]
    value = rng.choice(quantized) if quantized else _some_value(graph, rng)
    old = value.type.quant or Quantization(0.1)
    scales, zeros, axis, block = old.scales, old.zero_points, old.axis, old.block
    match rng.randrange(8):
        case 0:
            axis = values.integer(axis, rng)
        case 1:
            block = values.integer(block, rng)
        case 2:
            axis, size = rng.choice(list(enumerate(value.type.default_dims or (2,))))
            scales, zeros = np.resize(scales, size % 300), np.resize(zeros, size % 300)
        case 3:
            zeros = np.resize(zeros, rng.randrange(4))
        case 4 | 5:
            zeros = values.elements(zeros, rng)
        case _:
            scales = values.elements(scales, rng)
    quant = Quantization(scales, zeros, axis, block) if rng.random() < 0.9 else None
    return _with(graph, value.with_type(replace(value.type, quant=quant)))


def _constant(graph: Graph, rng: Random) -> Graph:
    constants = [value for value in graph.values.values() if value.constant]
    sizes = [value for value in constants if value.dtype.kind == "i" and value.array.size < 17]
    if not constants:
        return _freeze(graph, rng)
    value = rng.choice(rng.choice([sizes or constants, constants]))
    return _with(graph, value.as_constant(values.elements(value.array, rng)))


def _freeze(graph: Graph, rng: Random) -> Graph:
    """An input becomes a constant with an odd element, or a constant becomes an input."""
    value = _some_value(graph, rng)
    if value.constant:
        given = replace(value, constant=None)
        return replace(_with(graph, given), inputs=(*graph.inputs, given))
    if not graph.inputs:
        return graph
    value = rng.choice(graph.inputs)
    ones = _retyped(value.as_constant(np.ones(1)), value.type)
    if ones.array.dtype != value.dtype.numpy:
        return graph
    graph = _with(graph, ones.as_constant(values.elements(ones.array, rng)))
    return replace(graph, inputs=tuple(v for v in graph.inputs if v.id != value.id))


def _on_a_node(change: Callable[[Node, Graph, Random], Node]) -> Callable[[Graph, Random], Graph]:
    def changed(graph: Graph, rng: Random) -> Graph:
        chosen = rng.choice(graph.nodes)
        new = change(chosen, graph, rng)
        return replace(graph, nodes=tuple(new if n is chosen else n for n in graph.nodes))

    return changed


@_on_a_node
def _attribute(node: Node, graph: Graph, rng: Random) -> Node:
    known = {**(node.decl.defaults if node.decl else {}), **node.attrs}
    if not known:
        return node
    name = rng.choice(list(known))
    old, spec = known[name], node.decl and node.decl.attrs.get(name)
    if old is None or rng.random() < 0.05:
        old = rng.choice([1, 1.5, "x", b"x", (1, 1), ((1,), (1,)), DType.I8, np.ones(2)])
    if isinstance(spec, OneOf):
        new = rng.choice(spec)
    elif isinstance(old, DType):
        new = rng.choice(list(DType))
    elif isinstance(old, tuple):
        new = tuple(values.sequence(old, rng))
    elif isinstance(old, np.ndarray):
        new = values.elements(old, rng)
    else:
        new = old if isinstance(old, Graph | TensorType) else values.scalar(old, rng)
    return replace(node, attrs={**node.attrs, name: new})


@_on_a_node
def _wiring(node: Node, graph: Graph, rng: Random) -> Node:
    inputs = list(node.inputs) or [None]
    match rng.randrange(5):
        case 0:
            return replace(
                node, outputs=tuple(values.sequence(node.outputs, rng)) if node.outputs else ()
            )
        case 1:
            inputs = values.sequence(inputs, rng)
        case _:
            inputs[rng.randrange(len(inputs))] = rng.choice([None, *[_some_value(graph, rng)] * 3])
    return replace(node, inputs=tuple(inputs))


@_on_a_node
def _op(node: Node, graph: Graph, rng: Random) -> Node:
    if node.op.startswith("onnx."):
        return replace(node, version=rng.randrange(1, 26))
    alike = [d for d in core_ops().values() if len(d.operands) == len(node.inputs)]
    decl = rng.choice(alike or list(core_ops().values()))
    return replace(
        node, op=decl.name, attrs={k: v for k, v in node.attrs.items() if k in decl.attrs}
    )


_CHANGES = (
    *(_one_size_everywhere, _shape, _dtype, _quantization, _constant, _attribute) * 2,
    *(_freeze, _wiring, _op),
)
