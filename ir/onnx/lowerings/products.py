"""Matrix products: MatMul, Gemm and Einsum."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from onetui.ir.builder import Builder
from onetui.ir.dims import Dim, Dynamic
from onetui.ir.dtypes import DType
from onetui.ir.errors import require
from onetui.ir.graph import Node, Value
from onetui.ir.onnx.axes import with_axis, without_axis
from onetui.ir.onnx.dialect import lowering
from onetui.ir.onnx.idioms import (
    element_count,
    moved,
    reshaped,
    shape_of,
    size_along,
    sizes_along,
)
from onetui.ir.onnx.reshaping import leading_sizes, reshaped_to

_SPARE_LETTERS = 0x100  # the first character that no equation holds


def may_be_equal(a: Dim, b: Dim) -> bool:
    return a == b or isinstance(a, Dynamic) or isinstance(b, Dynamic)


def as_matrices(b: Builder, x: Value, y: Value, multiply: Callable[[Value, Value], Value]) -> Value:
    """NumPy's rule: a vector is one row on the left, or one column on the right."""
    require(x.rank and y.rank, "a scalar is not a matrix")
    z = multiply(with_axis(b, x, 0) if x.rank == 1 else x, with_axis(b, y, 1) if y.rank == 1 else y)
    z = without_axis(b, z, -2) if x.rank == 1 else z
    return without_axis(b, z, -1) if y.rank == 1 else z


def dense(b: Builder, x: Value, weights: Value, bias: Value | None = None) -> Value:
    """Builds a fully connected layer whose weights are [out, in]."""
    if x.dtype is DType.F32 and weights.type.is_static and weights.type.size:
        return b.fully_connected(x, weights, bias, keep_num_dims=x.rank != 2)
    y = as_matrices(b, x, weights, functools.partial(b.batch_matmul, adj_y=True))
    return b.add(y, bias) if bias else y


def product(b: Builder, x: Value, y: Value) -> Value:
    def multiply(x: Value, y: Value) -> Value:
        if y.constant and y.rank == 2 and y.dtype is DType.F32:
            return dense(b, x, b.transpose(y, [1, 0]))
        return b.batch_matmul(x, y)

    return as_matrices(b, x, y, multiply)


@lowering("MatMul", widen=True)
def matmul(b: Builder, node: Node) -> Value:
    return product(b, node.input(0), node.input(1))


def scaled(b: Builder, x: Value, factor: float) -> Value:
    return x if factor == 1 else b.mul(x, float(factor))


def gemm_of(b: Builder, node: Node, x: Value, y: Value, c: Value | None) -> Value:
    """Lowers Gemm with the attributes of `node`."""
    require(x.rank and y.rank == 2, f"{x.type} cannot be multiplied by {y.type}")
    x = moved(b, x, -2, -1) if node["transA"] and x.rank > 1 else x
    weights = y if node["transB"] else moved(b, y, 0, 1)
    units, depth = shape_of(weights)
    width = shape_of(x)[-1]
    require(may_be_equal(width, depth), f"rows of {width} cannot multiply columns of {depth}")
    c = scaled(b, c, node["beta"]) if c and node["beta"] else None
    if c and node["alpha"] == 1 and c.type.shape in ((units,), (1, units)[-x.rank :]):
        return dense(b, x, weights, reshaped(b, c, [units]))
    z = scaled(b, dense(b, x, weights), node["alpha"])
    return b.add(z, c) if c else z


def _scales_integers(node: Node) -> bool:
    return node.input(0).dtype.kind != "f" and (node["alpha"], node["beta"]) != (1, 1)


@lowering("Gemm", unless=_scales_integers, widen=True)
def gemm(b: Builder, node: Node) -> Value:
    return gemm_of(b, node, node.input(0), node.input(1), node.optional(2))


class _Term(NamedTuple):
    """An operand of Einsum, and one letter for each of its axes."""

    value: Value
    letters: str

    def axes(self, letters: Iterable[str]) -> list[int]:
        return [self.letters.index(letter) for letter in letters]

    def size(self, letter: str) -> Dim:
        return shape_of(self.value)[self.letters.index(letter)]

    def sizes(self, b: Builder, letters: Iterable[str]) -> Value:
        return sizes_along(b, self.value, self.axes(letters))

    def ordered(self, b: Builder, letters: Iterable[str]) -> Value:
        order = self.axes(letters)
        return b.transpose(self.value, order) if order else self.value


def _parse_equation(equation: str, operands: tuple[Value, ...]) -> tuple[list[_Term], str]:
    """The terms and the result's letters, with a letter of its own for each axis of `...`."""
    left, arrow, result = equation.replace(" ", "").partition("->")
    texts = left.split(",")
    require(
        all(re.fullmatch(r"[a-zA-Z]*(\.\.\.)?[a-zA-Z]*", text) for text in (*texts, result)),
        f"{equation!r} is not an equation",
    )
    require(len(texts) == len(operands), f"{equation!r} does not have {len(operands)} operands")
    spares = [
        value.rank - len(text) + 3 if "..." in text else 0
        for text, value in zip(texts, operands, strict=True)
    ]
    hidden = "".join(chr(_SPARE_LETTERS + index) for index in range(max(spares)))
    terms = []
    for text, value, spare in zip(texts, operands, spares, strict=True):
        letters = text.replace("...", hidden[len(hidden) - spare :])
        require(len(letters) == value.rank, f"{text!r} does not fit {value.type}")
        terms.append(_Term(value, letters))
    if not arrow:
        result = "..." + "".join(sorted(c for c in left if c.isalpha() and left.count(c) == 1))
    known = all(result.count(c) == 1 and c in left for c in result if c.isalpha())
    require(known, f"the result of {equation!r} must name axes of the operands, once each")
    return terms, result.replace("...", hidden)


def _diagonals(b: Builder, term: _Term) -> _Term:
    """Where a letter is repeated, only the elements at equal positions take part."""
    while twice := next((c for c in term.letters if term.letters.count(c) > 1), None):
        first, last = term.letters.index(twice), term.letters.rindex(twice)
        size, others = size_along(term.value, first), set(range(term.value.rank)) - {first, last}
        require(size_along(term.value, last) == size, f"the axes named {twice} differ in size")
        square = b.transpose(term.value, [*sorted(others), first, last])
        flat = reshaped_to(b, square, leading_sizes(b, square, -2), size * size)
        picked = b.gather(flat, np.arange(size, dtype=np.int32) * (size + 1), axis=len(others))
        term = _Term(picked, "".join(term.letters[axis] for axis in sorted(others)) + twice)
    return term


def _summed(b: Builder, term: _Term, kept: str) -> _Term:
    axes = [axis for axis, letter in enumerate(term.letters) if letter not in kept]
    letters = "".join(letter for letter in term.letters if letter in kept)
    return _Term(b.sum(term.value, axes), letters) if axes else term


def _contracted(b: Builder, x: _Term, y: _Term, kept: str) -> _Term:
    """Contracts two terms with one batched matrix product."""
    pairs = {c: (x.size(c), y.size(c)) for c in x.letters if c in y.letters}
    for left, right in pairs.values():
        fits = may_be_equal(left, right) or 1 in (left, right)
        require(fits, f"the sizes {left} and {right} do not broadcast")
    # An axis that meets one of size 1 is summed on its own.
    alike = "".join(c for c, sizes in pairs.items() if sizes.count(1) != 1)
    x, y = _summed(b, x, kept + alike), _summed(b, y, kept + alike)
    batch = [c for c in x.letters if c in y.letters and c in kept]
    inner = [c for c in alike if c not in kept]
    rows = [c for c in x.letters if c not in y.letters]
    columns = [c for c in y.letters if c not in x.letters]

    def matrices(term: _Term, down: list[str], across: list[str]) -> Value:
        ordered = term.ordered(b, batch + down + across)
        if len(down) == len(across) == 1:
            return ordered
        counts = (element_count(b, term.value, term.axes(side)) for side in (down, across))
        return reshaped_to(b, ordered, term.sizes(b, batch), *counts)

    z = product(b, matrices(x, rows, inner), matrices(y, inner, columns))
    if not len(rows) == len(columns) == 1:
        z = reshaped_to(b, z, leading_sizes(b, z, -2), x.sizes(b, rows), y.sizes(b, columns))
    return _Term(z, "".join(batch + rows + columns))


@lowering("Einsum", widen=True)
def einsum(b: Builder, node: Node) -> Value:
    terms, result = _parse_equation(node["equation"], node.operands)
    term, *pending = (_diagonals(b, term) for term in terms)
    while pending:
        other = pending.pop(0)
        term = _contracted(b, term, other, result + "".join(later.letters for later in pending))
    return _summed(b, term, result).ordered(b, result)
