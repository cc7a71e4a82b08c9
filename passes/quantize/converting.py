"""Builds the quantized form of one op."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from onetui.ir import (
    Array,
    Builder,
    Constant,
    DType,
    Node,
    Quantization,
    TensorType,
    Value,
    constant,
)
from onetui.ir.graph import provisional_id
from onetui.ir.quantization import (
    as_matrix,
    converted,
    dequantize,
    fixed_type,
    quantize,
    quantized_type,
)
from onetui.passes.quantize.grids import Grid, covering_grid, stored_weights, weight_slot
from onetui.passes.quantize.plan import LayerFit
from onetui.passes.quantize.schemes import DYNAMIC, Scheme

_LARGEST_BIAS = 2**30  # in int32; the rest of the range is for the sum of products
_SMALLEST_RESCALING = 2**-31  # XNNPACK refuses a layer with a smaller one
_FLOAT32 = TensorType(DType.F32, None)


@dataclass(frozen=True)
class Converter:
    b: Builder
    type_of: Callable[[Value, DType], TensorType]  # of a computed tensor
    convert: Callable[[Value, TensorType], Value]  # gives a tensor of the float graph that type
    block: int = 0
    name_of: Callable[[Value, DType], str] = lambda value, dtype: ""  # of a quantized result

    def op(self, node: Node, scheme: Scheme, fit: LayerFit | None = None) -> tuple[Value, ...]:
        """Builds the op in this scheme, and returns its results. Weights follow `fit`, if given."""
        if node.op == "div" and scheme.activations is DType.I16:
            node = _as_product(node)
        results = tuple(self._result(value, scheme) for value in node.outputs)
        slot = weight_slot(node)
        if slot and scheme.weights and (node.traits.weights or not scheme.result):
            inputs = self._layer_inputs(node, scheme, results[0], fit)
        else:
            shared = (
                results[0].type
                if node.traits.shares_scale and results[0].type.is_quantized
                else None
            )
            inputs = [value and self._operand(value, scheme, shared, node) for value in node.inputs]
        attrs = dict(node.attrs)
        if node.op == "fully_connected" and scheme is DYNAMIC:
            attrs["asymmetric_quantize_inputs"] = True
        if node.op in ("add", "sub") and scheme.activations is DType.I16:
            attrs["pot_scale_int16"] = False
        self.b.nodes.append(
            replace(node, inputs=tuple(inputs), outputs=results, attrs=attrs, version=None)
        )
        return results

    def _result(self, value: Value, scheme: Scheme) -> Value:
        if value.dtype is not DType.F32 or not scheme.result:
            return Value(provisional_id(), value.type)
        type = self.type_of(value, scheme.result).with_shape(value.type.shape)
        return Value(provisional_id(), type, self.name_of(value, scheme.result))

    def _operand(self, value: Value, scheme: Scheme, type: TensorType | None, node: Node) -> Value:
        if value.dtype is not DType.F32:
            return value
        if not scheme.activations:
            return self.convert(value, _FLOAT32)
        if not value.constant:
            stored = self.convert(value, type or self.type_of(value, scheme.activations))
        else:
            low, high = float(value.array.min(initial=0)), float(value.array.max(initial=0))
            if node.traits.macs:  # a matrix of weights, which runtimes want symmetric
                low, high = min(low, -high), max(high, -low)
            type = type or quantized_type(scheme.activations, (low, high))
            stored = constant(quantize(type, value.array), type.quant, value.name)
        return converted(self.b, stored, _FLOAT32) if scheme.computes_in_float else stored

    def _layer_inputs(
        self, node: Node, scheme: Scheme, result: Value, fit: LayerFit | None
    ) -> list[Value | None]:
        slots, slot = node.traits.weights, weight_slot(node)
        assert slot is not None
        inputs, input = list(node.inputs), None
        if slots:
            inputs[slots.input] = input = self._operand(node.input(slots.input), scheme, None, node)
        weights, *bias = weight_operands(self.b, node, scheme, input, result, self.block, fit)
        inputs[slot[0]] = weights
        if slots and slots.bias and bias:
            inputs[slots.bias :] = bias
        return inputs


def _as_product(node: Node) -> Node:
    """LiteRT's int16 division overflows at the scale that a constant divisor gets."""
    x, divisor = node.operands
    is_float = divisor.is_fixed and divisor.dtype is DType.F32
    if not is_float or not (abs(divisor.array) >= np.finfo(np.float32).tiny).all():
        return node
    return replace(node, op="mul", inputs=(x, constant(1 / divisor.array, name=divisor.name)))


def weight_operands(
    b: Builder,
    node: Node,
    scheme: Scheme,
    input: Value | None,
    result: Value,
    block: int = 0,
    fit: LayerFit | None = None,
) -> list[Value]:
    """Returns a float layer's weights in a scheme, and its bias if it has or needs one."""
    slot = weight_slot(node)
    assert slot is not None
    weights = node.input(slot[0])
    if scheme.weights is DType.F16:
        largest = float(np.finfo(np.float16).max)
        halves = weights.array.clip(-largest, largest).astype(np.float16)
        return [b.dequantize(constant(halves, name=weights.name))]
    bias: Array | None
    if fit:
        grid, matrix, bias = fit.grid, fit.grid.real(fit.stored), fit.corrected_bias
    else:
        matrix, bias = as_matrix(weights.array, slot[1]), bias_of(node)
        grid = covering_grid(matrix, scheme, block_of(node, scheme, block))
    stored, stored_bias = _layer_constants(node, scheme, grid, matrix, bias, input, result)
    if scheme.computes_in_float and not (stored.type.quant and stored.type.quant.block):
        stored = b.dequantize(stored)
    return [stored, stored_bias] if stored_bias else [stored]


def block_of(node: Node, scheme: Scheme, block: int) -> int:
    """Returns how many of a layer's weights share a scale, or 0 if a whole channel does."""
    if not (block and scheme.weights is DType.I4 and node.op == "fully_connected"):
        return 0
    depth = node.input(1).dims[1]
    return block if depth > block and depth % block == 0 else 0


def bias_of(node: Node) -> Array | None:
    slots = node.traits.weights
    bias = node.optional(slots.bias) if slots and slots.bias else None
    return dequantize(bias.type, bias.array).reshape(-1) if bias else None


def _layer_constants(
    node: Node,
    scheme: Scheme,
    grid: Grid,
    matrix: Array,
    bias: Array | None,
    input: Value | None,
    result: Value,
) -> tuple[Value, Value | None]:
    """Returns a layer's stored weights and bias, for real ones and this input and result."""
    slots, slot = node.traits.weights, weight_slot(node)
    assert slot is not None
    old_bias = node.optional(slots.bias) if slots and slots.bias else None
    name = _name(old_bias, node, "bias")
    weights, axis = node.input(slot[0]), slot[1]
    weights = replace(weights, name=_name(weights, node, "weights"))
    if input is None or not input.type.is_quantized:
        stored = stored_weights(weights, axis, grid, grid.rounded(matrix), scheme)
        return stored, None if bias is None else constant(bias.astype(np.float32), name=name)
    real_bias = np.zeros(len(matrix)) if bias is None else bias.astype(np.float64)
    dtype = DType.I64 if input.dtype is DType.I16 else DType.I32
    # Tiny weights would make the bias overflow. Clipping it would ruin the channel, so the
    # weights get a larger scale instead.
    largest = _LARGEST_BIAS if dtype is DType.I32 else 2**45
    least = (
        np.maximum(np.abs(real_bias) / largest, result.scale * _SMALLEST_RESCALING) / input.scale
    )
    grid = grid.at_least(least if scheme.per_channel else np.full_like(least, least.max()))
    stored = stored_weights(weights, axis, grid, grid.rounded(matrix), scheme)
    assert stored.type.quant is not None
    quant = Quantization(np.float32(input.scale) * stored.type.quant.scales)
    type = TensorType(dtype, real_bias.shape, quant)
    return stored, constant(quantize(type, real_bias), quant, name)


def _name(operand: Value | None, layer: Node, role: str) -> str:
    """Folding leaves constants without a name, so they get one from their layer."""
    return (operand and operand.name) or (layer.output.name and f"{layer.output.name}/{role}")


def trial_node(node: Node, scheme: Scheme) -> Node:
    """Returns the op with the dtypes that it would have, to ask a target about. It has no data."""
    slots, slot = node.traits.weights, weight_slot(node)
    if scheme.computes_in_float:
        return node

    def retyped(value: Value, dtype: DType | None, type: TensorType | None = None) -> Value:
        if value.dtype is not DType.F32 or dtype is None:
            return value
        type = type or TensorType(dtype, None, Quantization(1 / 128))
        blank = value.constant and Constant(lambda: np.zeros(value.dims, dtype.numpy))
        return Value(value.id, type.with_shape(value.type.shape), value.name, blank)

    inputs = [value and retyped(value, scheme.activations) for value in node.inputs]
    if slots and slot and slots.bias:
        inputs[slot[0]] = retyped(node.input(slot[0]), scheme.weights)
        if (bias := node.optional(slots.bias)) and scheme.activations:
            inputs[slots.bias] = retyped(
                bias, DType.I64 if scheme.activations is DType.I16 else DType.I32
            )
    fixed, dtype = node.traits.fixed_range, scheme.result
    type = fixed_type(dtype, fixed) if fixed and dtype else None
    results = tuple(retyped(value, dtype, type) for value in node.outputs)
    return replace(node, inputs=tuple(inputs), outputs=results, version=None)
