"""Activations that are not one core op. Those that ONNX defines as functions need no entry."""

from __future__ import annotations

import numpy as np

from onetui.ir.builder import Builder
from onetui.ir.dtypes import DType
from onetui.ir.errors import require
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


def _elu(b: Builder, x: Value, alpha: float) -> Value:
    """Uses the core op, because ONNX's own body, eˣ − 1, loses its digits near zero."""
    return b.elu(x) if alpha == 1 else b.leaky_relu(b.elu(x), alpha=alpha)


@lowering("Elu", widen=True)
def elu(b: Builder, node: Node) -> Value:
    return _elu(b, node.input(0), node["alpha"])


@lowering("Selu", widen=True)
def selu(b: Builder, node: Node) -> Value:
    return b.mul(_elu(b, node.input(0), node["alpha"]), float(node["gamma"]))


@lowering("Celu", unless=lambda node: node["alpha"] <= 0, widen=True)
def celu(b: Builder, node: Node) -> Value:
    x, alpha = node.input(0), float(node["alpha"])
    return b.elu(x) if alpha == 1 else b.mul(b.elu(b.div(x, alpha)), alpha)


@lowering("Gelu")
def gelu(b: Builder, node: Node) -> Value:
    formula = node["approximate"]
    require(formula in ("none", "tanh"), f"approximate must be none or tanh, not {formula}")
    return b.gelu(node.input(0), approximate=formula == "tanh")


@lowering("HardSigmoid", widen=True)
def hard_sigmoid(b: Builder, node: Node) -> Value:
    """Clamps to 0..6, because XNNPACK and TFLite Micro have no clamp to 0..1."""
    x = node.input(0)
    slope = 6 * node["alpha"]
    ramp = x if np.float32(slope) == 1 and x.dtype is DType.F32 else b.mul(x, float(slope))
    return b.mul(b.add(ramp, 6.0 * node["beta"], act="relu6"), 1 / 6)


@lowering("Softplus", widen=True)
def softplus(b: Builder, node: Node) -> Value:
    """ONNX's own body, log(eˣ + 1), overflows from x = 89 and is 0 below x = −17."""
    x = node.input(0)
    return b.add(b.relu(x), b.log1p(b.exp(b.neg(b.abs(x)))))
