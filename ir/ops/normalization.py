"""Ops that scale each element by a statistic of its neighbours, and rotary embedding."""

from __future__ import annotations

from onetui.ir.builder import Builder
from onetui.ir.declaration import OneOf, op
from onetui.ir.dtypes import DType
from onetui.ir.errors import require
from onetui.ir.geometry import ACTIVATION, broadcast
from onetui.ir.graph import Node, Value
from onetui.ir.traits import Traits, Weights
from onetui.ir.types import Quantization, Shape, TensorType

# LiteRT fixes how these ops' results are quantized: (scale, zero point) by dtype.
USUAL_QUANTIZATION = {
    "softmax": {DType.U8: (1 / 256, 0), DType.I8: (1 / 256, -128), DType.I16: (1 / 32768, 0)},
    "log_softmax": {DType.U8: (1 / 16, 255), DType.I8: (1 / 16, 127)},
    "l2_normalization": {DType.U8: (1 / 128, 128), DType.I8: (1 / 128, 0)},
}


def _fixed_quantization(node: Node) -> TensorType:
    dtype = node.input(0).dtype
    usual = USUAL_QUANTIZATION[node.op].get(dtype)
    return TensorType(dtype, None, Quantization(*usual) if usual else None)


def _probabilities(node: Node) -> TensorType:
    """Bytes may give 16-bit probabilities."""
    widens = node.outputs and node.input(0).dtype.bits == 8 and node.output.dtype is DType.I16
    return node.output.type if widens else _fixed_quantization(node)


@op(
    "softmax",
    "input:number",
    "Turns scores along the last axis into probabilities that add up to 1.",
    "y[i] = exp(beta·x[i]) / Σ exp(beta·x[j])",
    attrs={"beta": 1.0},
    result=_probabilities,
    traits=Traits(layer=True, fixed_range=(0, 1)),
)
@op(
    "log_softmax",
    "input:number",
    "Turns scores along the last axis into the logarithms of probabilities.",
    "y[i] = x[i] − log Σ exp(x[j])",
    result=_fixed_quantization,
    traits=Traits(layer=True, fixed_range=(-16, 0)),
)
@op(
    "l2_normalization",
    "input:number",
    "Scales each vector along the last axis to length 1.",
    "y[i] = x[i] / max(√Σ x[j]², 10⁻⁶)",
    attrs={"act": ACTIVATION},
    result=_fixed_quantization,
    traits=Traits(fixed_range=(-1, 1)),
)
@op(
    "local_response_normalization",
    "input:floating",
    "Damps each element by the energy of the channels around it.",
    "y[c] = x[c] / (bias + alpha·Σ x[j]² for |j − c| ≤ radius)^beta",
    attrs={"radius": 5, "bias": 1.0, "alpha": 1.0, "beta": 0.5},
)
def along_last_axis(node: Node) -> Shape:
    require(node.input(0).rank > 0, "the input must have at least one dimension")
    return node.input(0).dims


def _check_per_channel(node: Node, axis: int) -> None:
    channels = node.input(0).dims[axis]
    for value in node.operands[1:]:
        require(value.type.size in (1, channels), f"{value.type} does not fit {channels} channels")


def _real(b: Builder, value: Value) -> Value:
    return b.dequantize(value) if value.type.is_quantized else value


def _stored(b: Builder, real: Value, node: Node) -> Value:
    type = node.output.type
    return b.quantize(real, dtype=type.dtype, quant=type.quant) if type.is_quantized else real


def _along(b: Builder, value: Value, shape: list[int]) -> Value:
    """A per-channel operand, shaped to broadcast. The first size in `shape` is −1."""
    return value if value.rank == len(shape) == 1 else b.reshape(value, shape)


def _expand_instance_norm(b: Builder, node: Node) -> Value:
    x, gamma, beta = (_real(b, value) for value in node.operands)
    axes, shape = ([2], [-1, 1]) if x.rank == 3 else ([1, 2], [-1])
    centred = b.sub(x, b.mean(x, axes, keep_dims=True))
    variance = b.mean(b.mul(centred, centred), axes, keep_dims=True)
    scale = b.mul(b.rsqrt(b.add(variance, float(node["epsilon"]))), _along(b, gamma, shape))
    return _stored(b, b.add(b.mul(centred, scale), _along(b, beta, shape), act=node["act"]), node)


@op(
    "instance_norm",
    "input:number gamma:number beta:number",
    "Normalizes each channel of an image [n, h, w, c] or a signal [n, c, w] on its own.",
    "y = act(gamma·(x − mean) / √(variance + epsilon) + beta)",
    attrs={"epsilon": 1e-5, "act": ACTIVATION},
    expand=_expand_instance_norm,
    traits=Traits(weights=Weights(channel_axis=None), fuses_activation=True),
)
def instance_norm(node: Node) -> Shape:
    input = node.input(0)
    require(input.rank in (3, 4), f"the input must have 3 or 4 dimensions, not {input.rank}")
    _check_per_channel(node, 1 if input.rank == 3 else 3)
    return input.dims


def _expand_rms_norm(b: Builder, node: Node) -> Value:
    x, gamma = (_real(b, value) for value in node.operands)
    mean_square = b.mean(b.mul(x, x), [-1], keep_dims=True)
    unit = b.mul(x, b.rsqrt(b.add(mean_square, float(node["epsilon"]))))
    return _stored(b, b.mul(unit, _along(b, gamma, [-1])), node)


@op(
    "rms_norm",
    "input:number gamma:number",
    "Divides each vector along the last axis by its root mean square.",
    "y = gamma·x / √(mean of x² + epsilon)",
    attrs={"epsilon": 1e-6},
    expand=_expand_rms_norm,
    traits=Traits(weights=Weights(bias=None, channel_axis=None)),
)
def rms_norm(node: Node) -> Shape:
    dims = along_last_axis(node)
    _check_per_channel(node, -1)
    return dims


def _expand_rope(b: Builder, node: Node) -> Value:
    x, sin, cos = (_real(b, value) for value in node.operands)
    if node["mode"] == "gpt_neox":
        first, second = b.results("split", x.rank - 1, x, num_splits=2)
        rotated = b.concatenation(b.neg(second), first, axis=x.rank - 1)
    else:
        first, second = b.results("split", 1, b.reshape(x, [-1, 2]), num_splits=2)
        shape = list(x.dims) if x.type.is_static else b.shape(x)
        rotated = b.reshape(b.concatenation(b.neg(second), first, axis=1), shape)
    return _stored(b, b.add(b.mul(x, cos), b.mul(rotated, sin)), node)


@op(
    "rope",
    "input:number sin:number cos:number",
    "Encodes positions by rotating pairs: of the two halves (gpt_neox) or neighbours (gpt_j).",
    "(y₁, y₂) = (x₁·cos − x₂·sin, x₂·cos + x₁·sin)",
    attrs={"mode": OneOf("gpt_neox", "gpt_j")},
    expand=_expand_rope,
)
def rope(node: Node) -> Shape:
    dims = node.input(0).dims
    require(dims and dims[-1] % 2 == 0, "the last dimension must be even")
    shapes = (value.dims for value in node.operands)
    require(broadcast(*shapes) == dims, "the tables must broadcast to the input's shape")
    return dims
