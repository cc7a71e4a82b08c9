"""Models of any size for the benchmarks."""

from __future__ import annotations

from dataclasses import replace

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
