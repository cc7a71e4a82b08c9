"""The fixed-point parameters with which LiteRT combines two quantized tensors."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from onetui.ir import Array, DType, Node, Value
from onetui.ir.quantization import activation_range
from onetui.runtime.arithmetic.rounding import in_int32, require_defined
from onetui.runtime.binding import Binding, Function, has_one_scale
from onetui.runtime.binding_support import in_float
from onetui.runtime.binding_support.elementwise import (
    check_quantization,
    fixed_point,
    looped,
    rescale,
)
from onetui.runtime.binding_support.integer_functions import scaled_down

_Parameters: TypeAlias = dict[str, Any]
_UNUSED = (0, 0)
_NEARLY_ONE = 2**31 - 1  # as a multiplier it leaves any 16-bit number as it is


def bind(node: Node) -> Binding:
    a, b, result = *node.operands, node.output
    if not (has_one_scale(a) and has_one_scale(b)):
        return in_float(node)
    loop = f"{node.op}_q{a.dtype}"
    if result.dtype is DType.BOOL:
        check_quantization(a, b)
        if max(a.scale, b.scale) > 1:
            return _comparison_of_large_values(node)
        rescales = rescale(a.scale), rescale(b.scale), _UNUSED
        zeros = a.zero_point, b.zero_point, 0
        return looped(node, loop, zero_points=zeros, rescales=rescales, headroom=8)
    check_quantization(a, b, result)
    bounds = activation_range(node.attrs.get("act", "none"), result)
    zeros = a.zero_point, b.zero_point, result.zero_point
    with np.errstate(all="ignore"):
        parameters = _PARAMETERS[node.op](node)
    low, high = result.dtype.limits
    if not all(low <= zero <= high for zero in zeros):
        parameters["scalar"] = True  # the vector loops have no room for these
    return looped(node, loop, bounds=bounds, zero_points=zeros, **parameters)


def _comparison_of_large_values(node: Node) -> Binding:
    """LiteRT takes each scale to be below 1, and so shifts by a negative number of bits."""
    require_defined(node.input(0).dtype.bits == 8)
    compare = getattr(np, node.op)

    def scaled(value: Value, stored: Array) -> Array:
        lsbs = stored.astype(np.int64) - value.zero_point
        return scaled_down(lsbs << 8, *fixed_point(value.scale))

    return Function(lambda *arrays: np.asarray(compare(*map(scaled, node.operands, arrays))))


def _scales(node: Node) -> Array:
    """Returns the operands' and the result's scales, as numbers that may be divided by 0."""
    return np.array([value.scale for value in (*node.operands, node.output)], np.float64)


def _sum(node: Node) -> _Parameters:
    a, b, result = _scales(node)
    wide = node.output.dtype is DType.I16
    if wide and node["pot_scale_int16"] and (shifts := _powers_of_two(a / result, b / result)):
        return {"rescales": [(_NEARLY_ONE, shift) for shift in (*shifts, 0)]}
    headroom = 15 if wide else 20
    common = 2 * max(a, b)
    require_defined(node.op == "add" or not result or common < 2**headroom * result)
    rescales = rescale(a / common), rescale(b / common), rescale(common / (2**headroom * result))
    shortcut = None if wide else _shortcut(node, common / (2**headroom * result))
    vector = {"shortcut": shortcut} if shortcut else {"scalar": True}
    return {"rescales": rescales, "headroom": headroom, **vector}


def _powers_of_two(*ratios: float) -> list[int]:
    """Returns the exponents if all ratios are powers of two and the largest is 1, or else []."""
    if not all(0 < ratio < math.inf for ratio in ratios):
        return []
    logs = [math.log2(ratio) for ratio in ratios]
    shifts = list(map(round, logs))
    near = all(abs(log - shift) < 1e-3 for log, shift in zip(logs, shifts, strict=True))
    return shifts if near and max(shifts) == 0 else []


def _shortcut(node: Node, last_multiplier: float) -> tuple[int, ...] | None:
    """Returns the Shortcut of micro/elementwise.h, or None if 32 bits are not precise enough."""
    if not 2**-30 <= last_multiplier < 1:
        return None
    a, b, result = _scales(node)
    ratios = a / result, b / result * (-1 if node.op == "sub" else 1)
    shift = math.floor(31 - math.log2(255 * (a + b) / result + 257))
    if shift < 12:
        return None
    weights = [round(ratio * 2**shift) for ratio in ratios]
    # How far it can be from the reference, by rounded weights and the latter's three roundings.
    margin = 258 + math.ceil(3 * last_multiplier * 2**shift)
    doubtful_bits = (2 * margin).bit_length()
    bias = ((2 * node.output.zero_point + 1) << (shift - 1)) + margin
    bias -= sum(w * value.zero_point for w, value in zip(weights, node.operands, strict=True))
    return (*weights, in_int32(bias), shift, max(2**shift - 2**doubtful_bits, 0))


def _product(node: Node) -> _Parameters:
    a, b, result = _scales(node)
    last = rescale(a * b / result)
    return {"rescales": (_UNUSED, _UNUSED, last), "scalar": not -22 <= last[1] < 0}


def _quotient(node: Node) -> _Parameters:
    a, b, result = _scales(node)
    last = fixed_point(a / (b * result))
    require_defined(abs(last[1]) < 32 - node.output.dtype.bits)
    return {"rescales": (_UNUSED, _UNUSED, last), "failure": "division by zero"}


def _squared_difference(node: Node) -> _Parameters:
    a, b, result = _scales(node)
    headroom = 0 if node.output.dtype is DType.I16 else 7
    common = 2 * max(a, b)
    last = rescale(common**2 / (4**headroom * result))
    return {"rescales": (rescale(a / common), rescale(b / common), last), "headroom": headroom}


def _prelu(node: Node) -> _Parameters:
    input, alpha, result = _scales(node)
    return {"rescales": (rescale(input / result), rescale(input * alpha / result), _UNUSED)}


_PARAMETERS: dict[str, Callable[[Node], _Parameters]] = {
    "add": _sum,
    "sub": _sum,
    "mul": _product,
    "div": _quotient,
    "squared_difference": _squared_difference,
    "prelu": _prelu,
}
