"""Finds small sizes for a model's dynamic inputs at which every op is valid."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping

from onetui.ir.dims import Dim, Dynamic
from onetui.ir.errors import Error, InvalidNode
from onetui.ir.graph import Graph, Value
from onetui.ir.inference import infer_in_graph, refined
from onetui.ir.module import Module
from onetui.ir.shapes import with_fixed_shapes

# Strided networks need multiples of a power of two, windows multiples of 7, and audio long inputs.
_SIZES = (1, 2, 4, 8, 16, 32, 64, 128, 224, 256, 384, 512, 1024, 4096, 16000)


def stored_sizes(value: Value) -> tuple[int, ...]:
    """Returns the shape that a .tflite file stores, which has a size for each dynamic axis."""
    return tuple(d.default if isinstance(d, Dynamic) else d for d in value.type.shape or ())


def with_working_sizes(module: Module) -> Module | None:
    """Returns the module with fixed input shapes, or None if it is static or no sizes work."""
    graph = module.main
    shapes = {
        value.id: [_symbolic(dim, f"_{index}_{axis}") for axis, dim in enumerate(value.type.shape)]
        for index, value in enumerate(graph.inputs)
        if value.type.shape is not None and not value.type.is_static
    }
    if not shapes:
        return None
    for sizes in _candidates(shapes):
        with contextlib.suppress(Error, ZeroDivisionError):
            fixed = {id: [_size(dim, sizes) for dim in shape] for id, shape in shapes.items()}
            if _works(graph, fixed):
                return with_fixed_shapes(module, {f"%{id}": dims for id, dims in fixed.items()})
    return None


def _symbolic(dim: Dim, name: str) -> Dim:
    return Dynamic(name) if isinstance(dim, Dynamic) and dim.expression is None else dim


def _symbols(dim: Dim) -> list[str]:
    return list(dim.expression.symbols()) if isinstance(dim, Dynamic) and dim.expression else []


def _size(dim: Dim, sizes: Mapping[str, int]) -> int:
    if isinstance(dim, int):
        return dim
    assert dim.expression is not None
    return dim.expression.evaluate(sizes)


def _candidates(shapes: Mapping[int, list[Dim]]) -> Iterator[dict[str, int]]:
    """Yields growing sizes with a batch of 1, then the same with a larger batch."""
    names = [name for shape in shapes.values() for dim in shape for name in _symbols(dim)]
    inner = [name for shape in shapes.values() for dim in shape[1:] for name in _symbols(dim)]
    ones = dict.fromkeys(names, 1)
    yield ones
    # A mask may be as long as the cache and the sequence together, without saying so.
    yield from (ones | {name: 2} for name in ones)
    if inner:
        yield from (ones | dict.fromkeys(inner, size) for size in _SIZES[1:])
    if set(inner) != set(names):
        yield from (dict.fromkeys(names, size) for size in _SIZES[1:])


def _works(graph: Graph, shapes: Mapping[int, list[int]]) -> bool:
    """Whether every op is valid for these input shapes, and no dynamic axis becomes empty."""
    sized = {
        value.id: value.with_type(value.type.with_shape(shapes[value.id]))
        for value in graph.inputs
        if value.id in shapes
    }
    known: dict[int, Value] = {}
    for node in graph.nodes:
        if node.decl is None:
            continue
        operands = tuple(value and sized.get(value.id, value) for value in node.inputs)
        try:
            types = infer_in_graph(node.with_values(operands), known)
        except InvalidNode:
            return False
        for value, type in zip(node.outputs, types, strict=False):
            if 0 in (type.shape or ()) and 0 not in (value.type.shape or ()):
                return False
            sized[value.id] = value.with_type(refined(value.type, type))
    return True
