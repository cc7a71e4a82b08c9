"""What integers stand for, and which integers stand for given real numbers."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator

import numpy as np

from onetui.ir import Array, Graph, Node, Quantization, TensorType, Value
from onetui.ir.quantization import round_half_away

QUANTIZE = ("quantize", "onnx.QuantizeLinear")
_KEEPS_CODES = {
    f"onnx.{op}"
    for op in (
        "Identity", "Reshape", "Flatten", "Squeeze", "Unsqueeze", "Transpose", "MaxPool", "Pad",
        "Slice", "Split", "Gather", "Resize", "Cast",
    )
}  # fmt: skip


def lsb_of(type: TensorType) -> float:
    """The largest gap between neighbouring values of a quantized type; 0 for any other."""
    return float(np.abs(type.quant.scales).max()) if type.quant and type.is_quantized else 0.0


def real_range(type: TensorType) -> tuple[float, float]:
    """The real numbers that round to one of a type's codes."""
    if not (type.quant and type.is_quantized and type.quant.per_tensor):
        return -math.inf, math.inf
    (least, most), zero = type.dtype.limits, int(type.quant.zero_points.sum())
    return (least - zero - 0.5) * lsb_of(type), (most - zero + 0.5) * lsb_of(type)


def quantize(type: TensorType, real: Array) -> Array:
    """The nearest elements of a type."""
    with np.errstate(all="ignore"):
        if type.quant and type.is_quantized:
            scales, zeros = type.quant.spread(real.shape)
            real = round_half_away(real / scales) + zeros
        if type.dtype.kind in "iu" and real.dtype.kind == "f":
            real = np.clip(np.rint(np.nan_to_num(real)), *type.dtype.limits)
        return np.asarray(real, order="C").astype(type.dtype.numpy, copy=False)


def input_scale_drift(node: Node) -> float:
    """1 unless a layer breaks the rule that its bias's scale is its input's times its weights'."""
    if node.op not in ("conv_2d", "depthwise_conv_2d", "fully_connected"):
        return 1.0
    steps = [lsb_of(value.type) for value in node.operands]
    return steps[0] * steps[1] / steps[2] if len(steps) == 3 and all(steps) else 1.0


def scaled_operands(node: Node) -> Iterator[tuple[Value, Value, Value | None]]:
    """ONNX passes scales as operands: each plain integer tensor, its scale and its zero point."""
    if not any(word in node.op for word in ("uantizeLinear", "QLinear", "QGemm")):
        return
    for index, scale in enumerate(node.inputs[1:], 1):
        if scale and scale.dtype.kind == "f":
            before, zero = node.inputs[index - 1], node.optional(index + 1)
            is_zero_point = index > 2 and (v := node.inputs[index - 2]) and v.dtype.kind == "f"
            reads = before and before.dtype.kind in "iu" and not is_zero_point
            yield before if before and reads else node.output, scale, zero


def onnx_quantizations(
    graph: Graph, fixed: Callable[[Value], Array | None]
) -> dict[int, Quantization]:
    """By value id. `fixed` gives a value's array if it is the same in every run."""
    found: dict[int, Quantization] = {}
    for node in graph.nodes:
        for value, scale, zero in scaled_operands(node):
            scales, zeros = fixed(scale), fixed(zero) if zero else np.zeros(1)
            if scales is None or zeros is None or zeros.size not in (1, scales.size):
                continue
            axis = node.attrs.get("axis", 1) if "uantizeLinear" in node.op else 0
            axis = -1 if "MatMul" in node.op else axis
            axis %= max(len(value.type.shape or ()), 1)
            if value.dtype.kind in "iu" and (scales.size == 1 or value.type.shape):
                zeros = np.broadcast_to(zeros.reshape(-1), scales.size)
                quant = Quantization(scales, zeros, axis, node.attrs.get("block_size", 0))
                found.setdefault(value.id, quant)
        if node.op == "onnx.DynamicQuantizeLinear":  # its scale is not fixed, but it rounds
            found[node.output.id] = Quantization(1.0)
        elif node.op in _KEEPS_CODES and (kept := found.get(node.input(0).id)) and kept.per_tensor:
            found.update((v.id, kept) for v in node.outputs if v.dtype is node.input(0).dtype)
    return found
