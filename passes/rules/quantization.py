"""Removing quantization ops."""

from __future__ import annotations

from onetui.ir import DType, Value
from onetui.passes import Any, Match, Numerics, Op, Pattern, rule
from onetui.passes.catalogue import define_pass

# The conversions between integers that LiteRT's quantize makes.
_REQUANTIZES = {
    DType.U8: (DType.U8, DType.I8, DType.I16),
    DType.I8: (DType.U8, DType.I8, DType.I16),
    DType.I16: (DType.I8, DType.I16, DType.I32),
    DType.I32: (DType.I8, DType.I16),
}


def _RoundTrip(x: Pattern) -> Op:
    return Op("dequantize", Op("quantize", x, shared=True))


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
        direct or target in _REQUANTIZES.get(source, ()),
        f"LiteRT does not quantize {source} to {target} in one step",
    )
    return m.rebuild(m.root, m.x)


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
