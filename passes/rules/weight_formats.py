"""Turns uint8 and dynamic-range models into the formats that microcontrollers compute in."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from onetui.formats.tflite.versions import data_operand
from onetui.ir import Array, DType, Node, Quantization, Value, constant
from onetui.ir.graph import provisional_id
from onetui.ir.quantization import converted, dequantize, round_half_away, same_elements
from onetui.passes import Match, Numerics, Op, Phase, rule
from onetui.passes.catalogue import define_pass
from onetui.passes.rules.helpers.signs import with_other_sign
from onetui.passes.targets.micro import DEQUANTIZING_PASS, SIGNING_PASS
from onetui.passes.targets.micro_kernels import LAYERS
from onetui.passes.targets.retyping import READS_STORED_INTEGERS


def _is_uint8(value: Value) -> bool:
    return value.dtype is DType.U8 and value.type.is_quantized


def _signed_source(m: Match, value: Value) -> Value | None:
    """Returns the int8 tensor that a uint8 one was made from by adding 128."""
    producer = m.graph.producer(value)
    if producer is None or producer.op != "quantize":
        return None
    source = producer.input(0)
    return source if same_elements(source.type, with_other_sign(value.type)) else None


def _signed(m: Match, value: Value) -> Value:
    if not _is_uint8(value):
        return value
    type = with_other_sign(value.type)
    if value.constant:
        return constant((value.array ^ 0x80).view(np.int8), type.quant, value.name)
    if source := _signed_source(m, value):
        m.nodes += filter(None, [m.graph.producer(value)])
        return source
    return converted(m.build, value, type)


def _require_uint8_op(m: Match) -> None:
    root = m.root
    data = m.require(data_operand(root), "it has no operand")
    m.require(_is_uint8(data) or any(map(_is_uint8, root.outputs)), "it is not quantized to uint8")
    m.require(not root.is_onnx, "lower_onnx comes first")
    m.require(root.is_pure and not root.graphs, "it keeps state or runs a subgraph")
    m.require(root.op not in READS_STORED_INTEGERS, "it reads the stored integers")
    if root.op == "quantize":
        changes_sign = {data.dtype, root.output.dtype} == {DType.U8, DType.I8}
        m.require(not changes_sign or _signed_source(m, data), "it converts to or from int8 itself")
    if root.op == "dequantize":
        m.require(_signed_source(m, data), "it reads uint8 as well as int8")


def _in_int8(m: Match, given: Mapping[int, Value]) -> Sequence[Value]:
    """Builds the root on int8 tensors. `given` has some of its operands, by position."""
    root = m.root
    inputs = tuple(given.get(i) or (v and _signed(m, v)) for i, v in enumerate(root.inputs))
    types = (with_other_sign(v.type) if _is_uint8(v) else v.type for v in root.outputs)
    outputs = tuple(Value(provisional_id(), type) for type in types)
    m.build.nodes.append(Node(root.op, inputs, outputs, root.attrs, root.name))
    return outputs


def _has_offset_weights(node: Node) -> bool:
    slots = node.traits.weights
    weights = node.input(slots.weights) if slots and node.op in LAYERS else None
    quant = weights.type.quant if weights and _is_uint8(weights) else None
    return quant is not None and bool((quant.zero_points != 128).any())


@rule(
    Op(fused=True),
    numerics=Numerics.ROUNDING,
    quantized=True,
    changes_types=True,
    phase=Phase.LEGALIZE,
)
def compute_in_int8(m: Match) -> Sequence[Value]:
    """With 128 taken from every value and zero point, int8 stands for the same real numbers."""
    _require_uint8_op(m)
    m.require(not _has_offset_weights(m.root), "as int8, its weights would have a zero point")
    return _in_int8(m, {})


@rule(
    Op(" ".join(sorted(LAYERS)), fused=True),
    numerics=Numerics.LOSSY,
    quantized=True,
    changes_types=True,
    phase=Phase.LEGALIZE,
)
def center_uint8_weights(m: Match) -> Sequence[Value]:
    """int8 weights have no zero point, so those that reach beyond ±127 are rounded again."""
    root = m.root
    _require_uint8_op(m)
    m.require(_has_offset_weights(root), "its weights fit int8 as they are")
    slots = m.require(root.traits.weights, "it has no weights")
    x, weights = root.input(slots.input), root.input(slots.weights)
    # Older runtimes take only one scale for a dense layer.
    axis = None if root.op == "fully_connected" else slots.channel_axis
    centered = _centered(weights, axis)
    given = {slots.weights: centered}
    if slots.bias and (bias := root.optional(slots.bias)) and centered.type.quant:
        scales = np.float32(x.scale) * centered.type.quant.scales
        real = bias.array * (x.scale * _scales(weights).reshape(-1))
        stored = round_half_away(real / scales).astype(np.int32)
        given[slots.bias] = constant(stored, Quantization(scales), bias.name)
    return _in_int8(m, given)


def _scales(weights: Value) -> Array:
    assert weights.type.quant
    return weights.type.quant.spread(weights.dims)[0].astype(np.float64)


def _centered(weights: Value, axis: int | None) -> Value:
    """Returns symmetric int8 weights. A channel keeps its scale, and so its values, if it can."""
    assert weights.type.quant
    offsets = weights.array.astype(np.int64) - weights.type.quant.spread(weights.dims)[1]
    if not weights.type.quant.per_tensor:
        axis = weights.type.quant.axis
    others = tuple(each for each in range(weights.rank) if each != axis)
    growth = np.maximum(np.abs(offsets).max(others, keepdims=True) / 127, 1)
    stored = round_half_away(offsets / growth).astype(np.int8)
    return constant(stored, Quantization(_scales(weights) * growth, axis=axis or 0), weights.name)


@rule(Op(fused=True), numerics=Numerics.LOSSY, quantized=True, phase=Phase.LEGALIZE)
def dequantize_layer_weights(m: Match) -> Value:
    """With float weights the layer no longer rounds its input, but it takes more space."""
    root = m.root
    data = m.require(data_operand(root), "it has no operand")
    m.require(not root.is_onnx and len(root.outputs) == 1, "it is not a layer")
    m.require(data.dtype is root.output.dtype is DType.F32, "it does not compute on f32")
    weights = [value for value in root.operands if value.type.is_quantized]
    m.require(weights, "it has no quantized weights")

    def real(value: Value) -> Value:
        if value not in weights:
            return value
        return constant(dequantize(value.type, value.array), name=value.name)

    return m.rebuild(root, *(value and real(value) for value in root.inputs))


define_pass(
    SIGNING_PASS,
    "Computes a uint8 model in int8. Inputs and outputs keep their dtypes.",
    compute_in_int8,
    center_uint8_weights,
    phase=Phase.LEGALIZE,
)
define_pass(
    DEQUANTIZING_PASS,
    "Gives float weights to the layers that have float data and integer weights.",
    dequantize_layer_weights,
    phase=Phase.LEGALIZE,
)
