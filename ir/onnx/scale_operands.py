"""Reads the quantization that an ONNX graph states in the operands of its ops."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator

import numpy as np

from onetui.ir import Array, Graph, Node, Quantization, Value

QUANTIZE = ("quantize", "onnx.QuantizeLinear")


@functools.cache
def _has_scales(op: str) -> bool:
    return any(word in op for word in ("uantizeLinear", "QLinear", "QGemm"))


def scaled_operands(node: Node) -> Iterator[tuple[Value, Value, Value | None]]:
    """Yields each quantized tensor of an ONNX node with its scale and zero point operands."""
    if not _has_scales(node.op):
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
    """Returns quantizations by value id. `fixed` gives a value's array if it is constant."""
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
        elif (
            node.is_onnx
            and node.traits.shares_scale
            and (kept := found.get(node.input(0).id))
            and kept.per_tensor
        ):
            found.update((v.id, kept) for v in node.outputs if v.dtype is node.input(0).dtype)
    for node in reversed(graph.nodes):  # an input may be moved before it is dequantized
        if node.is_onnx and node.traits.shares_scale and node.outputs:
            source, kept = node.input(0), found.get(node.output.id)
            if kept and kept.per_tensor and source.dtype is node.output.dtype:
                found.setdefault(source.id, kept)
    return found
