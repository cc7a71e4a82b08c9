"""Ops that a target lacks, written as ops that it has."""

from __future__ import annotations

from collections.abc import Sequence

from onetui.ir import Value
from onetui.passes import Match, Numerics, Op, Phase, rule
from onetui.passes.catalogue import define_pass
from onetui.passes.rules.helpers.idioms import with_own_tensors
from onetui.passes.rules.helpers.own_kernel import own_kernel
from onetui.passes.targets import CIRCLE, LITERT
from onetui.passes.targets.target import Target

_legalizing_rule = rule(
    Op(fused=True),
    numerics=Numerics.ROUNDING,
    quantized=True,
    reference=own_kernel,
    phase=Phase.LEGALIZE,
)


def _decomposed(m: Match, target: Target) -> Sequence[Value]:
    m.require(not m.root.is_onnx, "lower_onnx comes first")
    m.require(target.refusal(m.root), f"{target.name} has this op")
    expand = m.require(target.decomposition(m.root), f"onetui has no other form of {m.root.op}")
    results = expand(m.build, m.root)
    return with_own_tensors(m, [results] if isinstance(results, Value) else results)


@_legalizing_rule
def spell_out_for_tflite(m: Match) -> Sequence[Value]:
    """TFLite lacks this op, or this form of it, so it is decomposed."""
    return _decomposed(m, LITERT)


@_legalizing_rule
def decompose_op_for_circle(m: Match) -> Sequence[Value]:
    """Circle lacks this op, so it is decomposed."""
    return _decomposed(m, CIRCLE)


for _format, _rule in (("tflite", spell_out_for_tflite), ("circle", decompose_op_for_circle)):
    define_pass(
        f"decompose_for_{_format}",
        f"Decomposes the ops that a .{_format} file cannot hold, as saving to one does.",
        _rule,
        phase=Phase.LEGALIZE,
        also_in=(Phase.OPTIMIZE,),
    )
