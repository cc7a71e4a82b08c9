"""Ops that a target lacks, written as ops that it has."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from onetui.formats.tflite.versions import data_operand
from onetui.ir import DType, Value
from onetui.passes import Any, Match, Numerics, Op, Phase, rule
from onetui.passes.catalogue import define_pass
from onetui.passes.rules.folding import evaluated
from onetui.passes.rules.helpers.idioms import expanded, with_own_tensors
from onetui.passes.rules.helpers.own_kernel import own_kernel
from onetui.passes.rules.helpers.value_ranges import IntegerBounds, holds_float32, only_selects
from onetui.passes.targets import CIRCLE, LITERT, MICRO
from onetui.passes.targets.litert import NARROWING_PASS, narrower_dtype
from onetui.passes.targets.micro import TfliteMicro
from onetui.passes.targets.retyping import computed_in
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
    return with_own_tensors(m, expanded(m, m.root, expand))


@_legalizing_rule
def spell_out_for_tflite(m: Match) -> Sequence[Value]:
    """TFLite or LiteRT lacks this op, or this form of it, so it is written with other ops."""
    return _decomposed(m, LITERT)


@_legalizing_rule
def decompose_op_for_circle(m: Match) -> Sequence[Value]:
    """Circle lacks this op, so it is decomposed."""
    return _decomposed(m, CIRCLE)


@_legalizing_rule
def decompose_op_for_micro(m: Match) -> Sequence[Value]:
    """TFLite Micro lacks this op, or this form of it, so it is written with ops that it has."""
    return _decomposed(m, MICRO)


@rule(Op(fused=True), quantized=True, phase=Phase.LEGALIZE)
def fold_constant_for_micro(m: Match) -> Sequence[Value]:
    """TFLite Micro cannot run this op, but its operands are constants, so its result is stored."""
    for value in m.root.operands:
        m.require(value.is_fixed, f"{value} is not a constant")
    m.require(not m.root.is_onnx, "lower_onnx comes first")
    m.require(MICRO.refusal(m.root), f"{MICRO.name} has this op")
    return evaluated(m)


def _narrowing(m: Match) -> tuple[list[Value], DType]:
    """Returns the operands that are too wide for LiteRT's kernel, and the dtype that it takes."""
    dtype = m.require(narrower_dtype(m.root), "no narrower dtype would help it run on litert")
    data = m.require(data_operand(m.root), "it has no operand")
    return [value for value in m.root.operands if value.dtype is data.dtype], dtype


# If their operands fit a signed dtype, their results do.
_NEVER_GROW = ("div", "floor_div", "abs", "sign", "bitwise_xor", "right_shift")


@rule(Op(fused=True), phase=Phase.LEGALIZE)
def narrow_exactly(m: Match) -> Sequence[Value]:
    """LiteRT lacks this op for 64 bits, and these values are known to fit in 32."""
    root = m.root
    operands, dtype = _narrowing(m)
    wide = operands[0].dtype
    computes_nothing = only_selects(root) or root.output.dtype is DType.BOOL
    keeps_range = computes_nothing or root.op in ("arg_max", "arg_min")
    if wide is DType.F64:
        m.require(keeps_range, f"its result may need the precision of {wide}")
        for value in operands:
            m.require(holds_float32(m.graph, value), f"{value} may need the precision of {wide}")
    else:
        m.require(keeps_range or root.op in _NEVER_GROW, f"its result may not fit in {dtype}")
        bounds = IntegerBounds(m.graph)
        for value in operands:
            m.require(bounds.of(value).fits(dtype), f"{value} may not fit in {dtype}")
    return computed_in(dtype, m.build, root)


@rule(Op(fused=True), numerics=Numerics.LOSSY, phase=Phase.LEGALIZE)
def narrow_with_loss(m: Match) -> Sequence[Value]:
    """LiteRT lacks this op for this dtype, so it runs in a narrower one that not all values fit."""
    operands, dtype = _narrowing(m)
    m.require(not LITERT.decomposition(m.root), f"{LITERT.decomposing_pass} keeps its values")
    for value in operands:
        m.require(not _overflows(value, dtype), f"the constant {value} does not fit in {dtype}")
    return computed_in(dtype, m.build, m.root)


def _overflows(value: Value, dtype: DType) -> bool:
    if not value.is_fixed:
        return False
    with np.errstate(all="ignore"):
        narrow = value.array.astype(dtype.numpy)
    if dtype.kind == "f":
        return bool((np.isinf(narrow) != np.isinf(value.array)).any())
    return bool((narrow != value.array).any())


@rule(Op("cast", Op("cast", Any("x"), name="wide", shared=True)), phase=Phase.LEGALIZE)
def skip_widening_to_64_bits(m: Match) -> Value:
    """The wide dtype holds every value of the narrow one, so casting back gives them again."""
    narrow, wide = m.x.dtype, m.wide.output.dtype
    widens = (narrow, wide) in ((DType.F32, DType.F64), (DType.I32, DType.I64))
    m.require(widens, f"the first cast is from {narrow} to {wide}")
    m.require(m.root.output.dtype is narrow, f"it does not cast back to {narrow}")
    x: Value = m.x
    return x


@rule(Op("cast", Op("arg_max arg_min", name="search")), quantized=True, phase=Phase.LEGALIZE)
def find_position_in_32_bits(m: Match) -> Value:
    """The position is cast to i32 at once, so it can be found as one."""
    dtypes = m.search.output.dtype, m.root.output.dtype
    m.require(dtypes == (DType.I64, DType.I32), "it is not a cast from i64 to i32")
    return m.build.op(m.search.op, *m.search.inputs, output_type=DType.I32)


define_pass(
    "decompose_for_tflite",
    "Rewrites the ops that a .tflite file cannot hold or LiteRT cannot run, as saving to one does.",
    narrow_exactly,
    spell_out_for_tflite,
    skip_widening_to_64_bits,
    phase=Phase.LEGALIZE,
    also_in=(Phase.OPTIMIZE,),
)
define_pass(
    MICRO.decomposing_pass,
    "Rewrites the ops and the float16 or sparse weights that TFLite Micro cannot run.",
    fold_constant_for_micro,
    decompose_op_for_micro,
    find_position_in_32_bits,
    phase=Phase.LEGALIZE,
)
define_pass(
    "fit_to_target",
    f"Does what {MICRO.decomposing_pass} does, but only if --target runs on TFLite Micro.",
    fold_constant_for_micro,
    decompose_op_for_micro,
    find_position_in_32_bits,
    phase=Phase.LEGALIZE,
    only_for=TfliteMicro,
)
define_pass(
    "decompose_for_circle",
    "Decomposes the ops that a .circle file cannot hold, as saving to one does.",
    decompose_op_for_circle,
    phase=Phase.LEGALIZE,
    also_in=(Phase.OPTIMIZE,),
)
define_pass(
    NARROWING_PASS,
    "Computes in 32 bits what LiteRT cannot in 64. Inputs and outputs keep their dtypes.",
    narrow_with_loss,
    phase=Phase.LEGALIZE,
)
