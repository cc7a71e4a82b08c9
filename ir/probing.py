"""Infers dynamic shapes with rules that only know static ones.

The rule runs several times, with a `TrialSize` in place of each dynamic dimension. A dimension of
the result that is the same number each time is static. One that comes with the same expression each
time has that name, and any other is unknown.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np

from onetui.ir.dims import Dim, Dynamic, TrialSize, dim_of, same_size
from onetui.ir.errors import InvalidNode, NotKnown
from onetui.ir.graph import Node, Value
from onetui.ir.types import Shape, TensorType
from onetui.ir.weights import Constant

_Sizing = Callable[[Dynamic], int]
_Trial = list[TensorType]
_LARGE = (3840, 7680)  # most block sizes and strides divide them


def probed_types(node: Node, static_types: Callable[[Node], _Trial]) -> list[TensorType]:
    dynamic = list(dict.fromkeys(_dynamic_dims(node)))
    symbols = sorted(
        {name for dim in dynamic if dim.expression for name in dim.expression.symbols()}
    )

    def trial(sizing: _Sizing) -> _Trial | None:
        try:
            return static_types(
                node.with_values(tuple(v and _sized(v, sizing) for v in node.inputs))
            )
        except (InvalidNode, ZeroDivisionError):
            return None

    def evaluated(size: int) -> _Sizing:
        sizes = dict(zip(symbols, itertools.count(size, size), strict=False))
        return lambda dim: dim.expression.evaluate(sizes) if dim.expression else size

    if (shape := _kept_shape(node)) and (types := trial(evaluated(_LARGE[0]))):
        return [type.with_shape(shape) for type in types]  # the trial has checked the node
    large = [trial(evaluated(size)) for size in _LARGE]
    if None in large:  # the op needs dimensions to be equal whose names do not say so
        large = [trial(lambda dim, size=size: size) for size in _LARGE]  # type: ignore[misc]
    if None in large:
        raise NotKnown("the shape depends on dynamic dimensions")
    small = [trial(lambda dim: max(dim.default, 1))]
    if any(dim.default > 1 for dim in dynamic):
        small.append(trial(lambda dim: 1))
    trials = [found for found in (*small, *large) if found is not None]
    by_name = {dim.name: dim for dim in dynamic if dim.name}
    return [
        first.with_shape(_generalized([found[index].shape for found in trials], by_name))
        for index, first in enumerate(trials[0])
    ]


def _kept_shape(node: Node) -> Shape | None:
    """Returns the shape of an elementwise op's operands, if it is named and none is broadcast."""
    shapes = {value.type.shape for value in node.operands} - {()}
    if not node.traits.elementwise or len(shapes) != 1:
        return None
    shape = shapes.pop()
    return shape if all(same_size(dim, dim) for dim in shape or ()) else None


def _dynamic_dims(node: Node) -> Iterator[Dynamic]:
    for value in node.operands:
        if value.type.shape is None:
            raise NotKnown(f"the rank of {value} is not known until run time")
        sizes = () if value.sizes is None else value.sizes.flat
        yield from (dim for dim in (*value.type.shape, *sizes) if isinstance(dim, Dynamic))


def _sized(value: Value, sizing: _Sizing) -> Value:
    def size(dim: Dim) -> int:
        return TrialSize(sizing(dim), dim) if isinstance(dim, Dynamic) else dim

    if value.sizes is not None:
        sizes = np.empty(value.sizes.size, object)
        sizes[:] = tried = list(map(size, value.sizes.flat))
        clipped = [min(max(each, -(2**63)), 2**63 - 1) for each in tried]
        numbers = np.array(clipped, np.int64).reshape(value.sizes.shape)
        return Value(value.id, value.type, value.name, Constant(numbers), value.variable, sizes)
    if value.type.is_static:
        return value
    return value.with_type(value.type.with_shape(map(size, value.type.shape or ())))


def _generalized(trials: Sequence[Shape | None], by_name: Mapping[str, Dynamic]) -> Shape | None:
    shapes = [shape for shape in trials if shape is not None]
    if len(shapes) < len(trials) or len(set(map(len, shapes))) > 1:
        return None

    def general(sizes: tuple[Dim, ...]) -> Dim:
        first, last = sizes[0], dim_of(sizes[-1])
        if isinstance(last, Dynamic) and last.name and all(dim_of(size) == last for size in sizes):
            return by_name.get(last.name, last)
        if not isinstance(last, Dynamic) and all(size == last for size in sizes):
            return last
        return first if isinstance(first, Dynamic) else Dynamic(default=int(first))

    return tuple(map(general, zip(*shapes, strict=True)))
