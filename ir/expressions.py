"""Arithmetic on named sizes, such as `past+seq` or `4*(height//4)`.

An expression is kept as a sum of products, so two that are equal by the usual laws get the same
text. That text is a dynamic dimension's name. Every size is taken to be at least zero.
"""

from __future__ import annotations

import ast
import functools
import math
import operator
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import TypeAlias

_LONGEST = 200  # characters of a name that is still read as arithmetic
_FUNCTIONS: Mapping[str, Callable[[int, int], int]] = {
    "min": min,
    "max": max,
    "//": lambda a, b: a // b,
}


@dataclass(frozen=True)
class Call:
    """A floor division, a minimum or a maximum that could not be simplified."""

    function: str
    left: Expression
    right: Expression

    def __str__(self) -> str:
        if self.function != "//":
            return f"{self.function}({self.left},{self.right})"
        return f"{self.left.operand_text}//{self.right.operand_text}"


Factor: TypeAlias = str | Call  # a string is a symbol
Product: TypeAlias = tuple[Factor, ...]


@dataclass(frozen=True)
class Expression:
    terms: tuple[tuple[Product, int], ...]  # each with its coefficient, sorted

    @staticmethod
    @functools.lru_cache(4096)
    def of(item: int | Factor) -> Expression:
        return _sum([((), int(item))] if isinstance(item, int) else [((item,), 1)])

    @property
    def constant(self) -> int | None:
        if any(product for product, _ in self.terms):
            return None
        return sum(coefficient for _, coefficient in self.terms)

    @property
    def factor(self) -> Factor | None:
        """The symbol or call that it consists of, if there is nothing else."""
        if len(self.terms) == 1 and len(self.terms[0][0]) == self.terms[0][1] == 1:
            return self.terms[0][0][0]
        return None

    @property
    def is_nonnegative(self) -> bool:
        """False means that it is not known."""
        return all(c > 0 and all(map(_is_nonnegative, product)) for product, c in self.terms)

    def symbols(self) -> Iterator[str]:
        for factor in (factor for product, _ in self.terms for factor in product):
            if isinstance(factor, str):
                yield factor
            else:
                yield from (*factor.left.symbols(), *factor.right.symbols())

    def evaluate(self, sizes: Mapping[str, int]) -> int:
        def value(factor: Factor) -> int:
            if isinstance(factor, str):
                return sizes[factor]
            operands = factor.left.evaluate(sizes), factor.right.evaluate(sizes)
            return _FUNCTIONS[factor.function](*operands)

        return sum(c * math.prod(map(value, product)) for product, c in self.terms)

    def substituted(self, sizes: Mapping[str, int]) -> Expression:
        """Returns it with numbers in place of the symbols that `sizes` has."""

        def value(factor: Factor) -> Expression:
            if isinstance(factor, str):
                return Expression.of(sizes.get(factor, factor))
            left, right = factor.left.substituted(sizes), factor.right.substituted(sizes)
            return (
                left // right if factor.function == "//" else extreme(factor.function, left, right)
            )

        terms = (
            functools.reduce(operator.mul, map(value, product), Expression.of(c))
            for product, c in self.terms
        )
        return sum(terms, Expression(()))

    def __add__(self, other: Expression) -> Expression:
        return _sum((*self.terms, *other.terms))

    def __sub__(self, other: Expression) -> Expression:
        return _sum((*self.terms, *((product, -c) for product, c in other.terms)))

    def __mul__(self, other: Expression) -> Expression:
        return _sum((p + q, c * d) for p, c in self.terms for q, d in other.terms)

    def __floordiv__(self, other: Expression) -> Expression:
        if not other.terms:
            raise ZeroDivisionError("a size is divided by zero")
        if self == other:
            return Expression.of(1)
        if len(other.terms) > 1:
            return _exact_quotient(self, other) or Expression.of(Call("//", self, other))
        product, divisor = other.terms[0]
        if divisor < 0:
            return (Expression(()) - self) // (Expression(()) - other)
        whole, rest = [], []
        for own, coefficient in self.terms:
            if Counter(product) <= Counter(own):
                whole.append(
                    (tuple((Counter(own) - Counter(product)).elements()), coefficient // divisor)
                )
                coefficient %= divisor
            rest.append((own, coefficient))
        return _sum(whole) + _remaining_quotient(_sum(rest), other)

    def __mod__(self, other: Expression) -> Expression:
        return self - other * (self // other)

    def __str__(self) -> str:
        text = ""
        for product, coefficient in sorted(self.terms, key=lambda term: term[1] < 0):
            alone = len(product) == coefficient == 1
            parts = [str(f) if alone and isinstance(f, Call) else _factor_text(f) for f in product]
            if abs(coefficient) != 1 or not product:
                parts.insert(0, str(abs(coefficient)))
            text += ("-" if coefficient < 0 else "+") + "*".join(parts)
        return text.removeprefix("+") or "0"

    @property
    def operand_text(self) -> str:
        if self.factor is not None:
            return _factor_text(self.factor)
        return f"({self})" if self.constant is None else str(self)


def _factor_text(factor: Factor) -> str:
    if isinstance(factor, str):
        return factor if factor.isidentifier() else repr(factor)
    return f"({factor})" if factor.function == "//" else str(factor)


def _sum(terms: Iterable[tuple[Product, int]]) -> Expression:
    merged: Counter[Product] = Counter()
    for product, coefficient in terms:
        merged[tuple(sorted(product, key=str))] += coefficient
    kept = ((product, coefficient) for product, coefficient in merged.items() if coefficient)
    return Expression(tuple(sorted(kept, key=lambda term: (not term[0], list(map(str, term[0]))))))


def _is_nonnegative(factor: Factor) -> bool:
    if isinstance(factor, str):
        return True
    both = (factor.left.is_nonnegative, factor.right.is_nonnegative)
    return any(both) if factor.function == "max" else all(both)


def _exact_quotient(dividend: Expression, divisor: Expression) -> Expression | None:
    """Divides by long division, and returns None if something remains."""

    def leading(expression: Expression) -> tuple[Product, int]:
        return max(expression.terms, key=lambda term: (len(term[0]), list(map(str, term[0]))))

    quotient = Expression(())
    by_product, by_number = leading(divisor)
    while dividend.terms:
        product, number = leading(dividend)
        if number % by_number or not Counter(by_product) <= Counter(product):
            return None
        factors = (Counter(product) - Counter(by_product)).elements()
        part = _sum([(tuple(factors), number // by_number)])
        quotient += part
        dividend -= part * divisor
    return quotient


def _remaining_quotient(rest: Expression, divisor: Expression) -> Expression:
    number = divisor.constant
    if not rest.terms or (number and rest.constant is not None):
        return Expression(())  # a constant rest is smaller than the divisor
    offset = sum(coefficient for product, coefficient in rest.terms if not product)
    inner = (rest - Expression.of(offset)).factor
    if (
        number
        and isinstance(inner, Call)
        and inner.function == "//"
        and (inner.right.constant or 0) > 0
    ):
        return (inner.left + inner.right * Expression.of(offset)) // (inner.right * divisor)
    return Expression.of(Call("//", rest, divisor))


def _at_most(a: Expression, b: Expression) -> bool:
    if (b - a).is_nonnegative:
        return True
    low, high = a.factor, b.factor
    if (
        isinstance(low, Call)
        and low.function == "min"
        and (_at_most(low.left, b) or _at_most(low.right, b))
    ):
        return True
    if isinstance(high, Call) and high.function == "max":
        return _at_most(a, high.left) or _at_most(a, high.right)
    return False


def extreme(function: str, a: Expression, b: Expression) -> Expression:
    """`function` is "min" or "max"."""
    for low, high in ((a, b), (b, a)):
        if _at_most(low, high):
            return low if function == "min" else high
    return Expression.of(Call(function, *sorted((a, b), key=str)))


@functools.lru_cache(4096)
def parse(name: str) -> Expression:
    """A name that is not arithmetic, such as "batch size", is one symbol."""
    if len(name) <= _LONGEST and not name.isidentifier():
        try:
            return _read(ast.parse(name.strip(), mode="eval").body)
        except (SyntaxError, ValueError, ZeroDivisionError):
            pass
    return Expression.of(name)


def _read(node: ast.expr) -> Expression:
    match node:
        case ast.Name(name) | ast.Constant(str() as name):
            return Expression.of(name)
        case ast.Constant(int() as number):
            return Expression.of(number)
        case ast.UnaryOp(ast.USub(), operand):
            return Expression(()) - _read(operand)
        case ast.BinOp(left, ast.Add(), right):
            return _read(left) + _read(right)
        case ast.BinOp(left, ast.Sub(), right):
            return _read(left) - _read(right)
        case ast.BinOp(left, ast.Mult(), right):
            return _read(left) * _read(right)
        case ast.BinOp(left, ast.FloorDiv(), right):
            return _read(left) // _read(right)
        case ast.Call(ast.Name("min" | "max" | "Min" | "Max" as function), [left, right]):
            return extreme(function.lower(), _read(left), _read(right))
    raise ValueError("this is not arithmetic on sizes")
