"""Chooses sizes for the dynamic dimensions of inputs, so that the inputs fit one another."""

from __future__ import annotations

import contextlib
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from onetui.ir.dims import Dim, Dynamic, expression_of
from onetui.ir.expressions import Expression
from onetui.ir.graph import Graph, Value
from onetui.ir.types import TensorType

_SIDE = 224  # the most common image size, and a multiple of every usual stride
_LARGEST_TRIED = 256


def usual_dims(type: TensorType) -> tuple[int, ...]:
    """Returns the default shape, in which a dynamic image size is 224, not 1 pixel."""
    shape, dims = type.shape or (), list(type.default_dims)
    for channels, sides in ((1, (2, 3)), (3, (1, 2))) if len(shape) == 4 else ():
        if shape[channels] == 3 and all(
            isinstance(shape[a], Dynamic) and dims[a] == 1 for a in sides
        ):
            dims[sides[0]] = dims[sides[1]] = _SIDE
    return tuple(dims)


def sized_inputs(
    graph: Graph, given: Mapping[int, Sequence[int]], enlarge_images: bool = True
) -> list[Value]:
    """Returns the inputs, with defaults for their named dimensions that agree with each other.

    `given` has the shapes that are already decided, by the id of the input.
    """
    expressions = _expressions(graph)
    decided = {
        expressions[dim]: size
        for value in graph.inputs
        for dim, size in zip(value.type.shape or (), given.get(value.id, ()), strict=False)
        if dim in expressions
    }
    usual = {
        expressions[dim]: size
        for value in graph.inputs
        for dim, size in zip(value.type.shape or (), usual_dims(value.type), strict=True)
        if isinstance(dim, Dynamic) and dim in expressions and size > 1
        if enlarge_images or size == dim.default
    }
    known = {e.factor: size for e, size in (usual | decided).items() if isinstance(e.factor, str)}
    for sizes in _candidates(expressions, known):
        if all(size > 0 or expressions[dim] in decided for dim, size in sizes.items()) and all(
            decided.get(expressions[dim], size) == size for dim, size in sizes.items()
        ):
            return [_with_defaults(value, sizes) for value in graph.inputs]
    return list(graph.inputs)


def _candidates(
    expressions: Mapping[Dim, Expression], known: Mapping[str, int]
) -> Iterator[dict[Dim, int]]:
    """Yields sizes for the dimensions, with the unknown names at 1, then at 2, and so on."""
    names = {name for expression in expressions.values() for name in expression.symbols()}
    for size in range(1, _LARGEST_TRIED + 1):
        sizes = {name: known.get(name, size) for name in names}
        with contextlib.suppress(ZeroDivisionError):
            yield {dim: expression.evaluate(sizes) for dim, expression in expressions.items()}


def _with_defaults(value: Value, sizes: Mapping[Dim, int]) -> Value:
    if value.type.shape is None:
        return value
    shape = (
        replace(dim, default=sizes[dim]) if isinstance(dim, Dynamic) and dim in sizes else dim
        for dim in value.type.shape
    )
    return value.with_type(value.type.with_shape(shape))


def _expressions(graph: Graph) -> dict[Dim, Expression]:
    """Returns what each named dimension of the inputs stands for.

    Files rarely say that a decoder's mask covers the cached tokens and the new ones. It is taken
    to do so if the last dimension of an integer or boolean input has a name of its own.
    """
    uses = Counter(dim for value in graph.inputs for dim in value.type.shape or ())
    found: dict[Dim, Expression] = {
        dim: dim.expression for dim in uses if isinstance(dim, Dynamic) and dim.expression
    }
    masks = [
        shape[-1]
        for value in graph.inputs
        if value.dtype.kind in "iub" and len(shape := value.type.shape or ()) > 1
        if shape[-1] in found and found[shape[-1]].factor and uses[shape[-1]] == 1
    ]
    if masks and (total := _cache_length(graph)):
        names = set(total.symbols())
        found |= {dim: total for dim in masks if found[dim].factor not in names}
    return found


def _cache_length(graph: Graph) -> Expression | None:
    """Returns the length of the first cache, which is a float input that is joined with more."""
    caches = {v.id for v in graph.inputs if v.dtype.kind == "f" and len(v.type.shape or ()) > 2}
    for node in graph.nodes:
        if node.op in ("onnx.Concat", "concatenation") and any(
            v.id in caches for v in node.operands
        ):
            shapes, axis = [v.type.shape or () for v in node.operands], node.attrs.get("axis", 0)
            if all(-len(shape) <= axis < len(shape) for shape in shapes):
                return expression_of(sum(shape[axis] for shape in shapes))
    return None
