"""Layers of ONNX that quantize their input at run time, as TFLite's dynamic-range layers."""

from __future__ import annotations

from onetui.ir import Value
from onetui.ir.onnx.folding import FoldingBuilder
from onetui.ir.onnx.quantization import Scaling, retyped
from onetui.passes import Any, Const, Match, Numerics, Op, Pattern, Phase, rule
from onetui.passes.catalogue import define_pass
from onetui.passes.rules.helpers.idioms import require_f32
from onetui.passes.rules.helpers.integer_weights import is_symmetric, symmetric_weights
from onetui.passes.rules.helpers.onnx_nodes import BothWays


def _ScaledSums(op: str) -> Pattern:
    """The ops that ONNX Runtime's dynamic quantizer writes for one layer."""
    sums = Op(op, Any("stored"), Const("weights"), Any("zero"), name="layer")
    scale = BothWays("onnx.Mul", Any("input_scale"), Const("scale"), shared=True)
    return BothWays("onnx.Mul", Op("onnx.Cast", sums), scale)


def _real_input(m: Match) -> Value:
    """Returns the float tensor that the layer's input, scale and zero point all come from."""
    source = m.graph.producer(m.stored)
    if source is None or source.op != "onnx.DynamicQuantizeLinear":
        m.decline(f"{m.stored} is not quantized at run time")
    given = [value.id for value in (m.stored, m.input_scale, m.zero)]
    m.require(given == [v.id for v in source.outputs], f"it does not use the scale of {m.stored}")
    m.nodes.append(source)
    require_f32(m, m.root.output)
    return source.input(0)


def _weights(m: Match, weights: Value, scale: Value, zero: Value | None, axis: int) -> Value:
    quant = m.require(
        Scaling(scale, zero, axis).typed(weights.dtype, weights),
        f"{weights} is not quantized by constants",
    )
    m.require(weights.type.size, f"{weights} is empty")
    return retyped(m.build, weights, quant)


def _dense(m: Match, x: Value, scale: Value, zero: Value | None, bias: Value | None) -> Value:
    require_f32(m, x)
    m.require(m.weights.rank == 2 <= x.rank, "it is no dense layer")
    transposed = FoldingBuilder().transpose(m.weights, [1, 0])
    weights = _weights(m, transposed, scale, zero, 0)
    if not is_symmetric(weights, 0):
        return m.build.fully_connected(x, m.build.dequantize(weights), bias, keep_num_dims=True)
    return m.build.fully_connected(
        x, symmetric_weights(weights, 0), bias, keep_num_dims=True, asymmetric_quantize_inputs=True
    )


@rule(_ScaledSums("onnx.MatMulInteger"), numerics=Numerics.ROUNDING, phase=Phase.LOWER)
def recognize_dynamic_dense(m: Match) -> Value:
    """These ops are a dense layer with int8 weights, which quantizes its input as it runs."""
    return _dense(m, _real_input(m), m.scale, m.layer.optional(3), None)


@rule(
    Op("onnx.com.microsoft.DynamicQuantizeMatMul", Any("x"), Const("weights"), Const("scale")),
    numerics=Numerics.ROUNDING,
    phase=Phase.LOWER,
)
def lower_dynamic_dense(m: Match) -> Value:
    """This op is a dense layer with int8 weights, which quantizes its input as it runs."""
    return _dense(m, m.x, m.scale, m.root.optional(3), m.root.optional(4))


@rule(_ScaledSums("onnx.ConvInteger"), numerics=Numerics.ROUNDING, phase=Phase.LOWER)
def recognize_dynamic_convolution(m: Match) -> Value:
    """These ops are a convolution with 8-bit weights. LiteRT has none that gives integer sums."""
    from onetui.ir.onnx.dialect import lowered  # it imports onnx, which is slow

    x, layer = _real_input(m), m.layer
    m.require(m.scale.type.size == 1, f"{m.scale} is not a single number")
    weights = m.build.dequantize(_weights(m, m.weights, m.scale, layer.optional(3), 0))
    return lowered(m.build, "Conv", x, weights, **layer.attrs)


define_pass(
    "fuse_dynamic_quantization",
    "Turns ONNX's dynamically quantized layers into float layers with 8-bit weights.",
    recognize_dynamic_dense,
    lower_dynamic_dense,
    recognize_dynamic_convolution,
    phase=Phase.LOWER,
)
