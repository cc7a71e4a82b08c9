"""Other sizes to try for the dynamic dimensions of a model's inputs."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import TypeAlias

from onetui.ir import Array, Dynamic, Value
from onetui.ir.expressions import Expression

Shapes: TypeAlias = tuple[tuple[int, ...], ...]  # one for each input

_KEEP = 0
# Sizes for a dynamic batch, and for the first of the other dynamic dimensions with the step to
# the next. Many models need sides that are equal, or multiples of their strides.
_SIZES = (
    (2, 3, 1),
    (3, 5, 0),
    (3, 4, -1),
    (2, 32, 32),
    (3, 64, 0),
    (2, 96, 0),
    (2, _KEEP, 0),
    (3, _KEEP, 0),
    (1, 3, 1),
    (1, 5, 0),
    (1, 64, 0),
    (1, 96, 0),
)
_MOST_TERMS = 5  # with more dimensions than this, there are too many sums to try


def other_shapes(inputs: Sequence[Value], arrays: Sequence[Array]) -> Iterator[Shapes]:
    """Yields shapes that fit the inputs' types and are not those of `arrays`, likeliest first."""
    dims = [_expressions(value, array) for value, array in zip(inputs, arrays, strict=True)]
    seen = {tuple(array.shape for array in arrays)}
    for sizes in _assignments(dims, arrays):
        try:
            shapes = tuple(tuple(dim.evaluate(sizes) for dim in shape) for shape in dims)
        except ZeroDivisionError:
            continue
        if shapes not in seen and all(size >= 0 for shape in shapes for size in shape):
            seen.add(shapes)
            yield shapes


def _expressions(value: Value, array: Array) -> list[Expression]:
    """Returns an input's dimensions. Unnamed ones on the same axis are taken to be equal."""
    return [
        dim.expression or Expression.of(f"axis {axis}")
        if isinstance(dim, Dynamic)
        else Expression.of(dim)
        for axis, dim in enumerate(value.type.shape or array.shape)
    ]


def _assignments(
    dims: Sequence[Sequence[Expression]], arrays: Sequence[Array]
) -> Iterator[Mapping[str, int]]:
    batches = {name for shape in dims for dim in shape[:1] for name in dim.symbols()}
    symbols = dict.fromkeys(name for shape in dims for dim in shape for name in dim.symbols())
    others = [name for name in symbols if name not in batches]
    current = {
        dim.factor: size
        for shape, array in zip(dims, arrays, strict=True)
        for dim, size in zip(shape, array.shape, strict=True)
    }
    for batch, first, step in _SIZES:
        sizes = dict.fromkeys(batches, batch)
        for index, name in enumerate(others):
            sizes[name] = current.get(name, 1) if first == _KEEP else max(first + index * step, 2)
        yield sizes
        # Files rarely say that one size is the sum of two others, as a decoder's mask covers
        # the cached tokens and the new ones.
        if step and first < 32 and len(others) <= _MOST_TERMS:
            for a, b in itertools.combinations(others, 2):
                for total in (name for name in others if name not in (a, b)):
                    yield sizes | {total: sizes[a] + sizes[b]}
