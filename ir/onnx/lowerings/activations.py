"""Activations that are not one core op. Those that ONNX defines as functions need no entry."""

from __future__ import annotations

from onetui.ir.builder import Builder
from onetui.ir.dtypes import DType
from onetui.ir.graph import Node, Value
from onetui.ir.onnx.dialect import lowering
from onetui.ir.onnx.idioms import reshaped, scalar

_FUSED_CLAMPS = {(0, 6): "relu6", (-1, 1): "relu_n1_to_1", (0, None): "relu"}


@lowering("Clip")
def clip(b: Builder, node: Node) -> Value:
    x = node.input(0)
    low, high = (
        node.optional(index) if node.attrs.get(name) is None else scalar(node[name], x)
        for index, name in ((1, "min"), (2, "max"))
    )

    if x.dtype is DType.F32 and all(bound.constant for bound in (low, high) if bound):
        bounds = (low and low.array.item(), high and high.array.item())
        if op := _FUSED_CLAMPS.get(bounds):  # type: ignore[arg-type]
            return b.op(op, x)
    x = b.maximum(x, reshaped(b, low, ())) if low else x
    return b.minimum(x, reshaped(b, high, ())) if high else x


@lowering("LeakyRelu")
def leaky_relu(b: Builder, node: Node) -> Value:
    return b.leaky_relu(node.input(0), alpha=node["alpha"])


@lowering("PRelu")
def prelu(b: Builder, node: Node) -> Value:
    return b.prelu(*node.inputs)


@lowering("Elu", unless=lambda node: node["alpha"] != 1)
def elu(b: Builder, node: Node) -> Value:
    return b.elu(node.input(0))


@lowering("Gelu")
def gelu(b: Builder, node: Node) -> Value:
    return b.gelu(node.input(0), approximate=node["approximate"] == "tanh")


@lowering("HardSigmoid", widen=True)
def hard_sigmoid(b: Builder, node: Node) -> Value:
    return b.relu_0_to_1(b.add(b.mul(node.input(0), node["alpha"]), node["beta"]))


@lowering("Softplus", widen=True)
def softplus(b: Builder, node: Node) -> Value:
    """Uses a stable form, because ONNX's own body, log(eˣ + 1), overflows from x = 89."""
    x = node.input(0)
    return b.add(b.relu(x), b.log(b.add(b.exp(b.neg(b.abs(x))), 1)))
