"""Removing quantization ops."""

from __future__ import annotations

from collections.abc import Sequence

from onetui.ir import DType, Value
from onetui.passes import Any, Const, Match, Numerics, Op, Pattern, Phase, rule
from onetui.passes.catalogue import define_pass
from onetui.passes.rules.folding import evaluated, fold_constant
from onetui.passes.targets.litert_kernels import QUANTIZES_TO, elements_name


def _RoundTrip(x: Pattern) -> Op:
    return Op("dequantize", Op("quantize quantize_by", x, shared=True))


@rule(Op("fake_quant", Any("x")), numerics=Numerics.LOSSY)
def drop_fake_quant(m: Match) -> Value:
    """This op only imitates the rounding of quantization, so without it floats pass unrounded."""
    x: Value = m.x
    return x


@rule(_RoundTrip(Any("x")), numerics=Numerics.LOSSY, quantized=True)
def drop_quantize_round_trip(m: Match) -> Value:
    """Quantizing and dequantizing again gives back the same floats, only rounded and clamped."""
    x: Value = m.x
    m.require(x.dtype.kind == "f", f"{x} is quantized already")
    return x


@rule(
    Op("quantize", _RoundTrip(Op("fully_connected batch_matmul", name="layer", fused=True))),
    numerics=Numerics.LOSSY,
    quantized=True,
)
def quantize_product_once(m: Match) -> Value:
    """This result is quantized twice in a row, so the first rounding is skipped."""
    result = m.layer.output
    m.require(result.dtype.kind == "f", f"{result} is quantized already")
    return m.rebuild(m.root, result)


@rule(Op("quantize", Any("x")), quantized=True)
def drop_idle_quantize(m: Match) -> Value:
    """The tensor already has this dtype, scale and zero point."""
    x: Value = m.x
    return x


@rule(
    Op("quantize", Op("quantize", Any("x"), shared=True)), numerics=Numerics.LOSSY, quantized=True
)
def skip_earlier_quantize(m: Match) -> Value:
    """Going straight to the last scale skips the rounding and clamping of the one in between."""
    source, target = m.x.dtype, m.root.output.dtype
    direct = source.kind == "f" and target is not DType.I32
    m.require(
        direct or str(target) in QUANTIZES_TO.get(elements_name(source, quantized=True), ()),
        f"LiteRT does not quantize {source} to {target} in one step",
    )
    return m.rebuild(m.root, m.x)


@rule(Op("dequantize", Const("weights")), quantized=True)
def fold_quantized_weights(m: Match) -> Sequence[Value]:
    """The weights are stored as floats, which takes more space but saves an op."""
    m.require(m.weights.type.is_quantized, f"{m.weights} is not quantized")
    return evaluated(m)


@rule(Op("dequantize", Const("vector")), quantized=True)
def fold_quantized_vector(m: Match) -> Sequence[Value]:
    """A float op reads this small constant, and its dequantize takes more space than it saves."""
    m.require(m.vector.type.is_quantized, f"{m.vector} is not quantized")
    is_vector = m.vector.type.size == max(m.vector.dims, default=1)
    consumers = m.graph.consumers(m.root.output)
    slots = ((node, node.traits.weights) for node in consumers if node.traits.layer)
    is_weights = any(s and node.input(s.weights).id == m.root.output.id for node, s in slots)
    m.require(is_vector and not is_weights, f"{m.vector} holds weights, which stay quantized")
    return evaluated(m)


define_pass(
    "fold_dequantize",
    "Evaluates dequantize on constants, and so turns quantized weights into floats.",
    fold_constant,
    fold_quantized_weights,
    only="dequantize",
    also_in=(Phase.LOWER,),
)
define_pass(
    "fold_dequantized_vectors",
    "Stores quantized vectors and scalars that float ops read as floats.",
    fold_quantized_vector,
)
define_pass("remove_fakequant", "Deletes ops that imitate quantization.", drop_fake_quant)
define_pass(
    "remove_quantdequant", "Deletes a quantize and its dequantize.", drop_quantize_round_trip
)
define_pass(
    "remove_qdq_for_mpo",
    "Skips the first of two quantize and dequantize pairs after a matrix product.",
    quantize_product_once,
)
define_pass(
    "remove_redundant_quantize",
    "Drops a quantize that changes nothing, or the first of two in a row.",
    drop_idle_quantize,
    skip_earlier_quantize,
)
