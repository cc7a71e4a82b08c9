"""Activations that the op before them can apply."""

from __future__ import annotations

import math

from onetui.ir import DType, Value
from onetui.ir.geometry import CLAMPS
from onetui.passes import Match, Op, rule
from onetui.passes.catalogue import define_pass

# Others have the attribute too, but LiteRT refuses or ignores it there.
_CLAMPING = (
    "conv_2d depthwise_conv_2d fully_connected transpose_conv conv_3d add sub mul div "
    "average_pool_2d max_pool_2d l2_pool_2d instance_norm"
)


@rule(Op(" ".join(CLAMPS), Op(_CLAMPING, name="layer", fused=True)), quantized=True)
def fuse_activation(m: Match) -> Value:
    """A ReLU only clamps, so the layer does it as it writes."""
    result, act = m.layer.output, m.layer["act"]
    m.require(result.dtype is DType.F32 or result.type.is_quantized, f"{result} is {result.dtype}")
    m.require(act == "none" or act in CLAMPS, f"{m.layer} has a fused {act}")
    low, high = CLAMPS.get(act, (-math.inf, math.inf))
    both = max(low, CLAMPS[m.root.op][0]), min(high, CLAMPS[m.root.op][1])
    name = next((name for name, clamp in CLAMPS.items() if clamp == both), None)
    return m.rebuild(m.layer, act=m.require(name, f"no activation is both {act} and {m.root.op}"))


define_pass(
    "fuse_activation_function",
    "Moves a ReLU, ReLU6 or ReLU−1..1 into the op before it.",
    fuse_activation,
)
