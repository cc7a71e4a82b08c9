"""The fused ops that ONNX Runtime's optimizers write, in the domain com.microsoft."""

from __future__ import annotations

from onetui.ir.builder import Builder
from onetui.ir.errors import require
from onetui.ir.graph import Node, Value
from onetui.ir.onnx.dialect import lowered, lowering
from onetui.ir.onnx.idioms import counting, moved, scalar, sizes_along
from onetui.ir.onnx.lowerings.convolutions import convolved
from onetui.ir.onnx.lowerings.normalization import layer_normalized, rms_normalized, widened
from onetui.ir.onnx.lowerings.products import gemm_of, product, scaled
from onetui.ir.onnx.lowerings.recurrent import ACTIVATIONS, activated

# ONNX Runtime fuses more activations than the recurrent ops have.
_ACTIVATIONS = ACTIVATIONS | {
    "ParametricSoftplus": {"alpha": 1.0, "beta": 1.0},
    "Selu": {"alpha": 1.6732632, "gamma": 1.050701},
}
_CONV = {
    **dict.fromkeys(("dilations", "kernel_shape", "pads", "strides", "activation_params"), ()),
    "auto_pad": "NOTSET",
    "group": 1,
    "activation": "",
}
_GEMM = {
    **dict.fromkeys(("activation_alpha", "activation_beta", "activation_gamma")),
    **{"alpha": 1.0, "beta": 1.0, "transA": 0, "transB": 0, "activation": ""},
}
_MATMUL = {"alpha": 1.0, "transA": 0, "transB": 0, "transBatchA": 0, "transBatchB": 0}


def plus(b: Builder, x: Value, *others: Value | None) -> Value:
    for other in filter(None, others):
        x = b.add(x, other)
    return x


def _activated(b: Builder, node: Node, y: Value, parameters: dict[str, float]) -> Value:
    """Applies the node's activation. `parameters` are the values that it gives, by name."""
    if not (name := node["activation"]):
        return y
    require(name in _ACTIVATIONS, f"there is no activation {name}")
    used = {key: parameters.get(key, default) for key, default in _ACTIVATIONS[name].items()}
    return activated(b, y, name, used)


@lowering("com.microsoft.FusedConv", attrs=_CONV, widen=True)
def fused_conv(b: Builder, node: Node) -> Value:
    """Conv, an optional sum and an activation."""
    y = convolved(b, node, node.input(0), node.input(1), node.optional(2))
    y, given = plus(b, y, node.optional(3)), node["activation_params"]
    if node["activation"] == "Clip":
        return lowered(b, "Clip", y, *(scalar(bound, y) for bound in given))
    return _activated(b, node, y, dict(zip(("alpha", "beta"), given, strict=False)))


@lowering("com.microsoft.FusedGemm", attrs=_GEMM, widen=True)
def fused_gemm(b: Builder, node: Node) -> Value:
    """Gemm and an activation."""
    y = gemm_of(b, node, node.input(0), node.input(1), node.optional(2))
    given = {key: node[f"activation_{key}"] for key in ("alpha", "beta", "gamma")}
    return _activated(b, node, y, {key: value for key, value in given.items() if value is not None})


@lowering("com.microsoft.FusedMatMul", attrs=_MATMUL, widen=True)
def fused_matmul(b: Builder, node: Node) -> Value:
    """MatMul of operands that may be transposed first, times a factor."""

    def arranged(x: Value, side: str) -> Value:
        x = moved(b, x, 0, -2) if node[f"transBatch{side}"] else x
        return moved(b, x, -1, -2) if node[f"trans{side}"] and x.rank > 1 else x

    z = product(b, arranged(node.input(0), "A"), arranged(node.input(1), "B"))
    return scaled(b, z, node["alpha"])


@lowering(
    "com.microsoft.Gelu", "com.microsoft.BiasGelu", "com.microsoft.FastGelu", attrs={}, widen=True
)
def bias_gelu(b: Builder, node: Node) -> Value:
    """GELU of the input plus any bias."""
    return b.gelu(plus(b, node.input(0), node.optional(1)), approximate="Fast" in node.op)


@lowering("com.microsoft.QuickGelu", attrs={"alpha": 1.702}, widen=True)
def quick_gelu(b: Builder, node: Node) -> Value:
    """Multiplies x by the sigmoid of alpha·x."""
    return b.mul(node.input(0), b.logistic(scaled(b, node.input(0), node["alpha"])))


@lowering(
    "com.microsoft.SkipLayerNormalization",
    "com.microsoft.SkipSimplifiedLayerNormalization",
    attrs={"epsilon": 1e-12},
)
def skip_normalization(b: Builder, node: Node) -> list[Value]:
    """Adds a residual and a bias, then normalizes the last axis."""
    simplified, gamma = "Simplified" in node.op, node.input(2)
    total = plus(b, node.input(0), node.input(1), node.optional(3 if simplified else 4))
    x = widened(b, total)
    if simplified:
        y, inverse = rms_normalized(b, node, x, gamma)
        mean = b.zeros_like(inverse)
    else:
        y, mean, inverse = layer_normalized(b, node, x, gamma, node.optional(3))
    return [b.cast(y, dtype=total.dtype), mean, inverse, total]


@lowering(
    "com.microsoft.EmbedLayerNormalization",
    attrs={"epsilon": 1e-12, "mask_index_type": 0},
    widen=True,
)
def embed_layer_normalization(b: Builder, node: Node) -> list[Value]:
    """BERT's first layer: adds word, position and segment embeddings, then normalizes."""
    words, segments, mask = node.input(0), node.optional(1), node.optional(7)
    require(words.rank == 2, f"the input must have 2 dimensions, not {words.rank}")
    places = node.optional(8) or counting(b, sizes_along(b, words, 1))
    total = b.add(b.gather(node.input(2), words), b.gather(node.input(3), places))
    total = plus(b, total, segments and b.gather(node.input(4), segments))
    y = layer_normalized(b, node, widened(b, total), node.input(5), node.input(6))[0]
    lengths = b.sum(mask, [1]) if mask else b.fill(sizes_along(b, words, [0]), 0)
    return [b.cast(y, dtype=total.dtype), lengths, total]
