"""Ops that change only the scale or signedness of stored integers, and that a later op undoes.

ONNX's integers carry no scale, so each of its quantized ops is lowered between such ops.
"""

from __future__ import annotations

from onetui.ir import DType, Value
from onetui.passes import Any, Match, Op, rule
from onetui.passes.catalogue import define_pass


@rule(Op("cast", Op("cast", Any("x"), name="first", shared=True)), quantized=True)
def skip_relabelling_cast(m: Match) -> Value:
    """A cast reads only the stored elements, and the cast before it left those as they were."""
    x: Value = m.x
    m.require(m.first.output.dtype is x.dtype, f"{m.first} changes the dtype")
    return x if x.type == m.root.output.type else m.rebuild(m.root, x)


@rule(Op("quantize", Op("quantize", Any("x"), name="first", shared=True)), quantized=True)
def drop_sign_round_trip(m: Match) -> Value:
    """Moving bytes between signed and unsigned loses nothing, so moving back gives the same."""
    x: Value = m.x
    other = m.first.output
    m.require({x.dtype, other.dtype} == {DType.I8, DType.U8}, f"{m.first} does not swap signs")
    shift = 128 if other.dtype is DType.U8 else -128
    same = (other.scale, other.zero_point) == (x.scale, x.zero_point + shift)
    m.require(same, f"{m.first} rounds or clamps")
    return x


define_pass(
    "remove_relabelling",
    "Drops changes of scale label or signedness that the next op undoes.",
    skip_relabelling_cast,
    drop_sign_round_trip,
)
