"""Helpers for the bindings of elementwise ops."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from onetui.ir import Array, Node, Value, require
from onetui.kernels_cy.broadcast import has_short_rows
from onetui.kernels_cy.chain import Chain
from onetui.kernels_cy.elementwise import Elementwise
from onetui.kernels_cy.fixed_point import split
from onetui.runtime.arithmetic.rounding import wrapped_multipliers
from onetui.runtime.binding import Native
from onetui.runtime.binding_support.moves import copier


def looped(
    node: Node, loop: str, shapes: Sequence[tuple[int, ...]] = (), **parameters: Any
) -> Native:
    """Runs a row loop over a node's operands. `shapes` replace theirs, then the result's."""
    values = [*node.operands, node.output]
    shapes = shapes or [value.dims for value in values]
    *operands, result = ((s, v.dtype.numpy.itemsize) for s, v in zip(shapes, values, strict=True))
    reads, whole = tuple(range(len(operands))), shapes[-1]
    small = {i: f"{i}" for i in reads if math.prod(shapes[i]) != math.prod(whole)}
    if not small or "constants" in parameters or not has_short_rows(shapes[:-1], whole):
        return Native(Elementwise(loop, operands, result, **parameters), reads)
    # Broadcasting the small operands first costs less than a call for every few elements.
    copies = [(copier(values[i].dtype.numpy, shapes[i], whole), i, small[i]) for i in small]
    flat = Elementwise(loop, [(whole, size) for _, size in operands], result, **parameters)
    return Native(Chain(*copies, (flat, *(small.get(i, i) for i in reads), len(reads))), reads)


def applied(loop: str, array: Array, dtype: Any, **parameters: Any) -> Array:
    """Applies a row loop to one array immediately and returns the result."""
    result = np.empty(array.shape, dtype)
    layouts = [(array.shape, array.itemsize)], (array.shape, result.itemsize)
    Elementwise(loop, *layouts, **parameters)(np.asarray(array, order="C"), result)
    return result


def bits_of(value: Value) -> str:
    """Returns the unsigned type of the same width, for loops that only use the bits."""
    return f"u{8 * value.dtype.numpy.itemsize}"


def rescale(multiplier: float | np.floating) -> tuple[int, int]:
    """Returns a real multiplier as the Rescale of micro/elementwise.h."""
    return fixed_point(wrapped_multipliers(multiplier))


def fixed_point(multiplier: ArrayLike) -> tuple[int, int]:
    """Like `rescale`, but the exponent may be too large to shift by."""
    fraction, exponent = split(np.nan_to_num(multiplier, posinf=0))
    return int(fraction), int(exponent)


def check_quantization(*values: Value) -> None:
    """Checks that each value has one usable scale and zero point."""
    for value in values:
        require(0 <= value.scale < np.inf, f"the scale of {value} must be finite and not negative")
        # Real files put it outside the type, as −128 for uint8, and LiteRT computes with that.
        reach = 2 ** min(value.dtype.bits, 31)
        require(-reach <= value.zero_point < reach, f"the zero point of {value} is too large")
