"""The values of a tensor that can matter: `tanh` gives the same for 4 as for 40."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable

from onetui.ir.graph import Node, Value
from onetui.ir.traits import UNBOUNDED

SATURATION = {
    "hard_swish": (-3.0, math.inf),
    "logistic": (-7.0, 7.0),
    "tanh": (-3.5, 3.5),
    "relu": (0.0, math.inf),
    "relu6": (0.0, 6.0),
}
_CONVERSIONS = ("quantize", "dequantize")
_READS_ONLY_SHAPE = ("shape", "onnx.Shape")
_MOST_STEPS = 16  # through ops that pass a tensor on; it keeps the time for all tensors linear


def useful_bounds(
    value: Value, consumers: Callable[[Value], Iterable[Node]], is_output: Callable[[Value], bool]
) -> tuple[float, float]:
    """Returns the bounds beyond which every op that reads the tensor is saturated."""
    bounds, pending = [], [value]
    for _ in range(_MOST_STEPS):
        if is_output(value := pending.pop()):
            return UNBOUNDED
        for node in consumers(value):
            if node.traits.only_moves or node.op in _CONVERSIONS:
                pending += node.outputs[:1]
            elif node.op not in _READS_ONLY_SHAPE:
                bounds.append(node.traits.saturation)
        if not pending:
            return widest(bounds)
    return UNBOUNDED


def widest(bounds: Iterable[tuple[float, float]]) -> tuple[float, float]:
    lows, highs = zip(*(list(bounds) or [UNBOUNDED]), strict=True)
    return min(lows), max(highs)
