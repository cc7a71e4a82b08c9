"""Models of any size for the benchmarks."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

import onetui
from onetui import ops


def residual_chain(op_count: int, channels: int = 8) -> onetui.Model:
    """Unfused residual blocks of five ops, which O1 makes two."""
    rng = np.random.default_rng(0)

    def weights(*shape: int) -> np.ndarray:
        return rng.normal(0, 0.1, shape).astype(np.float32)

    with ops.graph() as g:
        x = g.input("x", "f32", (1, 8, 8, channels))
        for _ in range(op_count // 5):
            y = ops.conv_2d(x, weights(channels, 1, 1, channels), weights(channels))
            y = ops.add(ops.mul(y, weights(channels)), weights(channels))
            x = ops.relu6(ops.add(x, y))
    return g.model(x)


def with_scopes(model: onetui.Model) -> onetui.Model:
    """Names a chain's results so that every five ops are a block."""
    graph = model.module.main
    names = {n.output.id: f"net/blocks.{i // 5}/{n.op}_{i}" for i, n in enumerate(graph.nodes)}
    named = graph.mapped(lambda value: replace(value, name=names.get(value.id, value.name)))
    return onetui.Model(replace(model.module, roots=(named,)))


def mobile_classifier() -> onetui.Model:
    """A float stack of depthwise and pointwise layers, in the manner of MobileNet."""
    rng = np.random.default_rng(0)

    def weights(*shape: int) -> np.ndarray:
        return rng.normal(0, 0.1, shape).astype(np.float32)

    def layer(x: Any, filters: int, side: int = 1, stride: int = 1) -> Any:
        kernel = weights(filters, side, side, x.dims[3])
        options = {"stride": (stride, stride), "padding": "same", "act": "relu6"}
        return ops.conv_2d(x, kernel, weights(filters), **options)

    with ops.graph() as g:
        x = layer(g.input("x", "f32", (1, 160, 160, 3)), 16, side=3, stride=2)
        for filters in (32, 64, 64, 128, 128, 256, 256, 256, 512, 512):
            channels = x.dims[3]
            stride = (2, 2) if filters > max(channels, 32) else (1, 1)
            kernel, bias = weights(1, 3, 3, channels), weights(channels)
            options = {"stride": stride, "padding": "same", "depth_multiplier": 1, "act": "relu6"}
            x = layer(ops.depthwise_conv_2d(x, kernel, bias, **options), filters)
        x = ops.fully_connected(ops.mean(x, [1, 2]), weights(100, 512), weights(100))
        x = ops.softmax(x)
    return g.model(x)


def encoder_block() -> bytes:
    """An ONNX file: attention and a feed-forward layer, of MiniLM's sizes."""
    import onnx.parser

    proto = onnx.parser.parse_model("""<ir_version: 10, opset_import: ["": 21]>
    block (float[1,128,384] x) => (float[1,128,384] y)
      <int64[4] heads = {1,128,12,32}, int64[3] whole = {1,128,384}> {
      q0 = MatMul(x, wq)  q1 = Reshape(q0, heads)  q = Transpose <perm = [0,2,1,3]> (q1)
      k0 = MatMul(x, wk)  k1 = Reshape(k0, heads)  k = Transpose <perm = [0,2,3,1]> (k1)
      v0 = MatMul(x, wv)  v1 = Reshape(v0, heads)  v = Transpose <perm = [0,2,1,3]> (v1)
      scores = MatMul(q, k)  shares = Softmax(scores)  m0 = MatMul(shares, v)
      m1 = Transpose <perm = [0,2,1,3]> (m0)  m2 = Reshape(m1, whole)  m = MatMul(m2, wo)
      a0 = Add(m, x)  a = LayerNormalization(a0, gain)
      h0 = MatMul(a, up)  h1 = Gelu(h0)  h = MatMul(h1, down)
      y0 = Add(h, a)  y = LayerNormalization(y0, gain)
    }""")
    shapes = dict.fromkeys(("wq", "wk", "wv", "wo"), (384, 384))
    rng = np.random.default_rng(0)
    for name, shape in (shapes | {"up": (384, 1536), "down": (1536, 384), "gain": (384,)}).items():
        array = rng.normal(0, 0.05, shape).astype(np.float32)
        proto.graph.initializer.append(onnx.numpy_helper.from_array(array, name))
    return proto.SerializeToString()
