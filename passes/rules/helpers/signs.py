"""int8 and uint8 tensors that stand for the same real numbers."""

from __future__ import annotations

from onetui.ir import DType, Quantization, TensorType


def with_other_sign(type: TensorType) -> TensorType:
    """Turns a quantized uint8 type into int8, or the reverse, by moving its zero point."""
    quant = type.quant
    assert quant is not None
    dtype, shift = (DType.I8, -128) if type.dtype is DType.U8 else (DType.U8, 128)
    zeros = quant.zero_points + shift if quant.zero_points.size else [shift]
    return TensorType(dtype, type.shape, Quantization(quant.scales, zeros, quant.axis))
