"""Patterns, guards and replacements that several families of rules share."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from onetui.ir import Array, DType, Node, Value, constant
from onetui.ir.builder import expansion
from onetui.ir.declaration import Expansion
from onetui.ir.geometry import CLAMPS
from onetui.passes.engine.match import Match
from onetui.passes.engine.pattern import Either, Number, Op, Pattern


def Scaled(x: Pattern, factor: float) -> Pattern:
    return Either(Op("mul", x, Number(factor)), Op("div", x, Number(1 / factor)))


def ScaledProduct(a: Pattern, b: Pattern, factor: float) -> Pattern:
    """a · b · factor, multiplied in any order."""
    return Either(
        Scaled(Op("mul", a, b), factor),
        Op("mul", Scaled(a, factor), b),
        Op("mul", a, Scaled(b, factor)),
    )


def require_f32(m: Match, value: Value) -> None:
    """Integers truncate and wrap, and LiteRT has few kernels for the other floats."""
    m.require(value.dtype is DType.F32, f"{value} is {value.dtype}, not f32")


def require_one_scale(m: Match, *values: Value) -> None:
    """Scales for each channel are tied to an axis, so the tensor cannot take another shape."""
    for value in values:
        if value.type.is_quantized and value.type.quant:
            m.require(value.type.quant.per_tensor, f"{value} has a scale for each channel")


def require_no_widening(m: Match, x: Value, operand: Value) -> None:
    """Broadcasting `operand` must leave the shape of `x` alone, whatever its dynamic sizes are."""
    sizes = operand.type.shape
    if sizes != ():
        fits = operand.rank <= x.rank and all(
            size == 1 or (isinstance(size, int) and size == own)
            for size, own in zip(reversed(sizes or ()), reversed(x.type.shape or ()), strict=False)
        )
        m.require(fits, f"{operand} broadcasts {x} to a larger shape")


def one_number(m: Match, value: Value) -> float:
    m.require(value.array.size == 1, f"{value} is not a single number")
    return float(value.array.item())


def along_axis(m: Match, value: Value, x: Value, axis: int = -1) -> Array:
    """Returns a constant that broadcasts over `x` as one finite number per position on an axis."""
    size = m.size(x, axis)
    require_no_widening(m, x, value)
    aligned = (1,) * (x.rank - value.rank) + value.dims
    m.require(aligned[axis] == value.type.size, f"{value} is not one number for each channel")
    m.require(np.isfinite(value.array).all(), f"{value} is not finite")
    return np.full(size, value.array.reshape(-1))


def combined(m: Match, operation: np.ufunc, a: Array, b: Array) -> Value:
    """Combines two constants, or stops the rule if the result would overflow or underflow."""
    with np.errstate(all="ignore"):
        result = np.asarray(operation(a, b))
        exact = operation(a.astype(np.float64), b.astype(np.float64))
        error, size = _largest(result - exact), _largest(exact)
    if not error <= 0.01 * size < np.inf:
        m.decline(f"the new constant would not fit in {result.dtype}")
    return constant(result)


def require_small_offset(m: Match, offsets: Array, what: object, limit: float = 1024) -> None:
    """A large offset usually cancels a large value, and magnifies any rounding that moves."""
    if not (largest := _largest(offsets)) <= limit:
        m.decline(f"{what} reaches {largest:g}, so folding it would lose precision")


def _largest(array: Array) -> float:
    return float(np.maximum.reduce(np.abs(array), None, initial=0))


def activated(m: Match, value: Value, act: str) -> Value:
    """Returns `value` with the activation `act` applied as a separate op."""
    if act == "none":
        return value
    m.require(act in CLAMPS, f"{m.root} has a fused {act}")
    require_f32(m, value)
    return m.build.op(act, value)


def expanded(m: Match, node: Node, expand: Expansion | None = None) -> Sequence[Value]:
    """Builds the ops that a node decomposes into, and returns their results."""
    graph = expansion(node, expand)
    m.build.nodes += graph.nodes
    return graph.outputs


def with_own_tensors(m: Match, results: Sequence[Value]) -> list[Value]:
    """Returns the results, copied where needed so that each model output has its own tensor."""
    interface_ids = [value.id for value in (*m.graph.inputs, *m.graph.outputs)]
    ids = [value.id for value in results]
    owned = []
    for old, new in zip(m.root.outputs, results, strict=False):
        is_shared = (*interface_ids, *ids).count(new.id) > 1
        if m.graph.is_output(old) and not new.constant and is_shared:
            new = m.build.reshape(new, list(new.dims) if new.type.is_static else m.build.shape(new))
        owned.append(new)
    return owned
