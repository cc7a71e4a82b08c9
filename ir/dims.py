"""The size of an axis: an integer, or a `Dynamic` that is decided at run time.

Both kinds take `+`, `-`, `*`, `//` and `%`; use `smallest` and `largest` for `min` and `max`. Named
dimensions give named results, and a result that no longer depends on them is an int.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias, TypeVar, cast

from onetui.ir import expressions
from onetui.ir.expressions import Expression

# Exporters write these for any unknown size, so two that are equal say nothing.
_PLACEHOLDERS = ("", "?", "None", "-1", "*")
_LONGEST_NAME = 120


def _operator(
    function: Callable[[Any, Any], Any], reverse: bool = False
) -> Callable[[Any, Any], Any]:
    def method(self: Any, other: Any) -> Any:
        if not isinstance(other, (int, Dynamic)):
            return NotImplemented
        operands = (other, self) if reverse else (self, other)
        return _combined(function, *operands)

    return method


class _Arithmetic:
    __slots__ = ()
    __add__ = __radd__ = _operator(operator.add)
    __mul__ = __rmul__ = _operator(operator.mul)
    __sub__ = _operator(operator.sub)
    __rsub__ = _operator(operator.sub, reverse=True)
    __floordiv__ = _operator(operator.floordiv)
    __rfloordiv__ = _operator(operator.floordiv, reverse=True)
    __mod__ = _operator(operator.mod)
    __rmod__ = _operator(operator.mod, reverse=True)

    def __neg__(self) -> Any:
        return 0 - self


@dataclass(frozen=True, slots=True)
class Dynamic(_Arithmetic):
    """`default` is its size when nobody fixes it. Dimensions with one name have one size."""

    name: str = ""
    default: int = 1

    @property
    def expression(self) -> Expression | None:
        """None if nothing is known about it."""
        return None if self.name in _PLACEHOLDERS else expressions.parse(self.name)


Dim: TypeAlias = int | Dynamic


class TrialSize(_Arithmetic, int):
    """A size that inference tries for a dynamic dimension, and that remembers how it came about.

    It is an int, so a shape rule that is written for static shapes yields named dimensions too.
    """

    dim: Dynamic

    def __new__(cls, size: int, dim: Dynamic) -> TrialSize:
        self = super().__new__(cls, size)
        self.dim = dim
        return self


_Size = TypeVar("_Size", bound=Dim)


def dim_of(size: Dim) -> Dim:
    return size.dim if isinstance(size, TrialSize) else size


def is_dynamic(size: Dim) -> bool:
    return isinstance(size, (Dynamic, TrialSize))


def expression_of(size: Dim) -> Expression | None:
    dim = dim_of(size)
    return dim.expression if isinstance(dim, Dynamic) else Expression.of(dim)


def same_size(a: Dim, b: Dim) -> bool:
    """Whether two dimensions are equal in every run. Two unnamed ones may differ."""
    if type(a) is int and type(b) is int:
        return a == b
    expression = expression_of(a)
    return expression is not None and expression == expression_of(b)


def is_nonnegative(size: Dim) -> bool:
    """Whether a size, or arithmetic on sizes, is at least zero in every run."""
    expression = expression_of(size)
    return expression is not None and expression.is_nonnegative


def smallest(a: _Size, b: _Size) -> _Size:
    return cast(_Size, _extreme(min, a, b))


def largest(a: _Size, b: _Size) -> _Size:
    return cast(_Size, _extreme(max, a, b))


def _extreme(function: Callable[[Any, Any], Any], a: Dim, b: Dim) -> Dim:
    if not (is_dynamic(a) or is_dynamic(b)):
        return int(function(a, b))
    return _combined(function, a, b)


def _combined(function: Callable[[Any, Any], Any], a: Dim, b: Dim) -> Dim:
    result = _symbolic(function, dim_of(a), dim_of(b))
    if not isinstance(result, int) and isinstance(a, int) and isinstance(b, int):
        return TrialSize(function(int(a), int(b)), result or Dynamic())
    return Dynamic() if result is None else result


@functools.lru_cache(4096)
def _symbolic(function: Callable[[Any, Any], Any], a: Dim, b: Dim) -> Dim | None:
    """Returns None if the result has no name."""
    left, right = expression_of(a), expression_of(b)
    if left is None or right is None:
        return None
    if function in (min, max):
        expression = expressions.extreme(function.__name__, left, right)
    else:
        expression = function(left, right)
    return _named(expression, a, b) if expression.constant is None else expression.constant


def _named(expression: Expression, *operands: Dim) -> Dynamic | None:
    for dim in operands:
        if isinstance(dim, Dynamic) and dim.expression == expression:
            return dim
    name = expression.factor if isinstance(expression.factor, str) else str(expression)
    return Dynamic(name) if len(name) <= _LONGEST_NAME else None
