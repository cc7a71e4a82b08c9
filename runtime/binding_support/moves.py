"""Binds an op that only rearranges elements, given as assignments between NumPy views."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np

from onetui.ir import Array, DType, Node, Value
from onetui.kernels_cy.strided import StridedCopy
from onetui.runtime.binding import Binding, Function, Native, has_one_scale

# (target, source) pairs. A target is a view of a result. A source is a view of an operand or of a
# result, or a scalar; it is broadcast.
Moves: TypeAlias = Iterable[tuple[Array, Any]]


def moved(node: Node, moves: Callable[..., Moves], reads: Sequence[int] = (0,)) -> Binding:
    """`moves` gets the operands at `reads`, then the results, and may only take views of them."""

    def blank(values: Iterable[Value]) -> list[Array]:
        return [np.empty(value.dims, value.dtype.numpy) for value in values]

    def move_strings(*operands: Array) -> list[Array]:
        results = blank(node.outputs)
        for target, source in moves(*(operands[index] for index in reads), *results):
            target[...] = source
        return results

    if node.output.dtype is DType.STRING:
        return Function(move_strings)
    examples = blank([*map(node.input, reads), *node.outputs])
    return Native(StridedCopy(examples, moves(*examples)), tuple(reads))


def copier(dtype: np.dtype[Any], shape: tuple[int, ...], whole: tuple[int, ...]) -> StridedCopy:
    """Copies an array of one shape into one of a shape that it broadcasts to."""
    source, target = np.empty(shape, dtype), np.empty(whole, dtype)
    return StridedCopy([source, target], [(target, source)])


def along(array: Array, axis: int, part: slice | int) -> Array:
    return array[(*(slice(None),) * axis, part, ...)]


def box(array: Array, ranges: Iterable[range]) -> Array:
    # A range that runs backwards to the first element stops at −1, which a slice reads as the last.
    parts = (
        slice(r.start, r.stop if r.stop >= 0 else None, r.step) if r else slice(0) for r in ranges
    )
    return array[(*parts, ...)]


def stored_zero(value: Value) -> Any:
    return b"" if value.dtype is DType.STRING else value.dtype.numpy.type(0)


def real_zero(value: Value) -> Any:
    """Returns the stored value that represents the real number 0."""
    if value.type.is_quantized and has_one_scale(value):
        return value.dtype.numpy.type(value.zero_point)
    return stored_zero(value)
