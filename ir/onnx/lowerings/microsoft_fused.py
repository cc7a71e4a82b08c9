"""The fused ops that ONNX Runtime's optimizers write, in the domain com.microsoft."""

from __future__ import annotations

import numpy as np

from onetui.ir.builder import Builder
from onetui.ir.dtypes import DType
from onetui.ir.errors import require
from onetui.ir.geometry import dims_of_rank
from onetui.ir.graph import Node, Value
from onetui.ir.onnx.axes import parts
from onetui.ir.onnx.dialect import lowered, lowering
from onetui.ir.onnx.idioms import moved
from onetui.ir.onnx.lowerings.convolutions import convolved
from onetui.ir.onnx.lowerings.normalization import layer_normalized, rms_normalized, widened
from onetui.ir.onnx.lowerings.products import gemm_of, product, scaled
from onetui.ir.onnx.lowerings.recurrent import ACTIVATIONS, activated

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


def _plus(b: Builder, x: Value, *others: Value | None) -> Value:
    for other in filter(None, others):
        x = b.add(x, other)
    return x


def _finished(b: Builder, y: Value, name: str, given: tuple[float | None, ...]) -> Value:
    if not name:
        return y
    if name == "Clip":
        return lowered(b, name, y, *(b.reshape(np.array(v, y.dtype.numpy), []) for v in given))
    require(name in ACTIVATIONS, f"there is no activation {name}")
    stated = {key: v for key, v in zip(ACTIVATIONS[name], given, strict=False) if v is not None}
    return activated(b, y, name, ACTIVATIONS[name] | stated)


@lowering("com.microsoft.FusedConv", attrs=_CONV, widen=True)
def fused_conv(b: Builder, node: Node) -> Value:
    """Conv, an optional sum and an activation."""
    y = convolved(b, node, node.input(0), node.input(1), node.optional(2))
    return _finished(
        b, _plus(b, y, node.optional(3)), node["activation"], node["activation_params"]
    )


@lowering("com.microsoft.FusedGemm", attrs=_GEMM, widen=True)
def fused_gemm(b: Builder, node: Node) -> Value:
    """Gemm and an activation."""
    y = gemm_of(b, node, node.input(0), node.input(1), node.optional(2))
    return _finished(b, y, node["activation"], (node["activation_alpha"], node["activation_beta"]))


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
    return b.gelu(_plus(b, node.input(0), node.optional(1)), approximate="Fast" in node.op)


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
    total = _plus(b, node.input(0), node.input(1), node.optional(3 if simplified else 4))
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
    batch, length = dims_of_rank(words, 2, "input")
    places = node.optional(8) or np.arange(length, dtype=np.int32)
    total = b.add(b.gather(node.input(2), words), b.gather(node.input(3), places))
    total = _plus(b, total, segments and b.gather(node.input(4), segments))
    y = layer_normalized(b, node, widened(b, total), node.input(5), node.input(6))[0]
    lengths = b.sum(mask, [1]) if mask else b.fill([batch], 0)
    return [b.cast(y, dtype=total.dtype), lengths, total]


def _attended(b: Builder, mask: Value, batch: int, length: int) -> Value:
    """Returns the mask of the keys to attend to, as [batch, 1, queries or 1, keys]."""
    if mask.rank > 1:
        return b.reshape(b.greater(mask, 0), [batch, 1, -1, length])
    keys = np.arange(length, dtype=np.int32)
    ends, *starts = parts(b, b.reshape(mask, [-1, 1, 1, 1]), 0, mask.dims[0] // batch)
    before_end = b.less(keys, ends)
    return b.logical_and(before_end, b.greater_equal(keys, starts[0])) if starts else before_end


@lowering(
    "com.microsoft.Attention",
    attrs={
        **dict.fromkeys(("num_heads", "unidirectional", "do_rotary", "rotary_embedding_dim"), 0),
        **{"past_present_share_buffer": 0, "mask_filter_value": -10000.0, "scale": 0.0},
        "qkv_hidden_sizes": (),
    },
    widen=True,
)
def attention(b: Builder, node: Node) -> list[Value]:
    """Multi-head self-attention, with the projections of its input."""
    require(not node["do_rotary"], "do_rotary is not supported")
    require(not node["past_present_share_buffer"], "past_present_share_buffer is not supported")
    batch, length, _ = dims_of_rank(node.input(0), 3, "input")
    projected = _plus(b, product(b, node.input(0), node.input(1)), node.optional(2))
    sizes = node["qkv_hidden_sizes"] or [projected.dims[2] // 3] * 3
    queries, keys, values = (
        moved(b, b.reshape(part, [batch, length, node["num_heads"], -1]), 2, 1)
        for part in b.results("split_v", projected, sizes, 2, num_splits=3)
    )
    if past := node.optional(4):
        old_keys, old_values = (b.reshape(part, past.dims[1:]) for part in parts(b, past, 0, 2))
        keys = b.concatenation(old_keys, keys, axis=2)
        values = b.concatenation(old_values, values, axis=2)
    total = keys.dims[2]
    penalty = np.array(node["mask_filter_value"], queries.dtype.numpy)
    scale = node["scale"] or queries.dims[3] ** -0.5
    scores = _plus(b, scaled(b, b.batch_matmul(queries, keys, adj_y=True), scale), node.optional(5))
    if mask := node.optional(3):
        counted = _attended(b, b.cast(mask, dtype=DType.I32), batch, total)
        scores = b.add(scores, b.select_v2(counted, np.zeros_like(penalty), penalty))
    if node["unidirectional"]:
        earlier = np.tri(length, total, total - length, bool)
        scores = b.select_v2(earlier, scores, np.finfo(penalty.dtype).min)
    y = b.reshape(moved(b, b.batch_matmul(b.softmax(scores), values), 1, 2), [batch, length, -1])
    return [y, b.pack(keys, values, values_count=2)] if len(node.outputs) > 1 else [y]
