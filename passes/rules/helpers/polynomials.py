"""Reads elementwise arithmetic on one tensor as a polynomial, however it is bracketed."""

from __future__ import annotations

import numpy as np

from onetui.ir import Array, Value
from onetui.passes.engine.match import Match
from onetui.passes.rules.helpers.idioms import one_number

_DEPTH = 6  # ops
_ARITHMETIC = ("add", "sub", "mul", "div", "neg", "square", "pow")
_POWERS = (2, 3)


def coefficients(m: Match, value: Value, x: Value, depth: int = _DEPTH) -> Array:
    """Returns the factors of 1, x, x² and so on in a value, and adds its ops to the match."""
    if value.id == x.id:
        return np.array([0.0, 1.0])
    if value.is_fixed:
        number = one_number(m, value)
        m.require(np.isfinite(number), f"{value} is not finite")
        return np.array([number])
    node = m.graph.producer(value)
    problem = f"{value} is not a polynomial in {x}"
    if not (node and depth and node.op in _ARITHMETIC and node.attrs.get("act", "none") == "none"):
        m.decline(problem)
    m.nodes.append(node)
    a, *others = (coefficients(m, operand, x, depth - 1) for operand in node.operands)
    b = others[0] if others else a
    match node.op:
        case "neg":
            return -a
        case "add":
            return np.polynomial.polynomial.polyadd(a, b)
        case "sub":
            return np.polynomial.polynomial.polysub(a, b)
        case "mul" | "square":
            return np.polynomial.polynomial.polymul(a, b)
        case "div" if b.size == 1 and b[0] != 0:
            return a / b
        case "pow" if b.size == 1 and b[0] in _POWERS:
            return np.polynomial.polynomial.polypow(a, int(b[0]))
    return m.decline(problem)
