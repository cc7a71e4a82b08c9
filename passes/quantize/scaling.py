"""The passes that prepare a float model for quantization. They keep its outputs."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from onetui.ir import Array, DType, Graph, Node, Value, constant
from onetui.ir.names import EQUALIZED
from onetui.passes.engine.match import Match
from onetui.passes.engine.pattern import Any, Op
from onetui.passes.engine.regions import RegionChange
from onetui.passes.engine.rule import Numerics, Pass, rule
from onetui.passes.quantize.equalizing import Channels, scaled_node
from onetui.passes.quantize.observing import Extremes, channel_count
from onetui.passes.quantize.stage import result_id, stage, stage_rule

SMOOTHED = "/smoothed"  # ends the name of a smoothed tensor
_WIDEST_SMOOTHING = 1000  # the largest ratio between two channels' factors


@rule(Op("average_pool_2d", Any("x")), numerics=Numerics.ROUNDING)
def global_pool_to_mean(m: Match) -> Value:
    """A quantized pool must keep its input's scale, but a mean gets a finer one of its own."""
    m.require(m.x.dtype is DType.F32, "it is not a float32 op")
    image = m.size(m.x, 1), m.size(m.x, 2)
    is_global = (
        m.root["filter"] == image and m.size(m.root.output, 1) == m.size(m.root.output, 2) == 1
    )
    m.require(is_global, "its window is not the whole image")
    m.require(m.root["padding"] == "valid" or m.root["stride"] == image, "it is padded")
    return m.build.mean(m.x, [1, 2], keep_dims=True)


FREE_POOLS = stage("free_pool_ranges", global_pool_to_mean)


def equalize_channels(graph: Graph, factors: Mapping[int, Array]) -> Pass:
    positions = {value.id: n for n, node in enumerate(graph.nodes) for value in node.outputs}
    groups = {
        min(ids, key=positions.__getitem__): ids for ids in Channels(graph).groups(list(factors))
    }

    @stage_rule(Op(fused=True, shared=True))
    def equalize_group(m: Match) -> RegionChange:
        """Small channels are scaled up where they are written and down where they are read."""
        ids = m.require(groups.get(result_id(m)), "it starts no group of scaled tensors")
        values = [graph.values[id] for id in ids]
        producers = filter(None, map(m.graph.producer, values))
        consumers = (node for value in values for node in m.graph.consumers(value))
        own = {id: factors[id] for id in ids}
        # The name tells whoever compares this tensor with the original's that it is rescaled.
        renamed = {value.id: replace(value, name=value.name + EQUALIZED) for value in values}
        nodes = {
            node: scaled_node(node, own).mapped(lambda value: renamed.get(value.id, value))
            for node in (*producers, *consumers)
        }
        kept = (value for node in nodes for value in node.outputs if value.id not in own)
        return RegionChange(nodes, tuple(kept))

    return stage("equalize_channels", equalize_group)


def _is_smoothable(node: Node) -> bool:
    if node.op != "fully_connected" or node.input(0).constant:
        return False
    weights = node.input(1)
    return (
        weights.is_fixed
        and weights.dtype is DType.F32
        and weights.dims[-1] == channel_count(node.input(0))
    )


def smoothing_factors(
    graph: Graph, extremes: Mapping[int, Extremes], strength: float
) -> dict[int, Array]:
    """Returns factors for the inputs of dense layers. `strength` is SmoothQuant's alpha."""
    weight_peaks: dict[int, Array] = {}
    for node in filter(_is_smoothable, graph.nodes):
        id, peaks = node.input(0).id, np.abs(node.input(1).array).max(0)
        weight_peaks[id] = np.maximum(peaks, weight_peaks.get(id, peaks))
    factors = {}
    for id, weights in weight_peaks.items():
        inputs = np.maximum(extremes[id].high, -extremes[id].low)
        if 0 < inputs.max() < np.inf and weights.any():
            inputs, weights = (
                np.maximum(a / a.max(), 1 / _WIDEST_SMOOTHING) for a in (inputs, weights)
            )
            factors[id] = (weights ** (1 - strength) / inputs**strength).astype(np.float32)
    return factors


def smooth_activations(factors: Mapping[int, Array]) -> Pass:
    @stage_rule(Op("fully_connected", fused=True))
    def smooth_layer_input(m: Match) -> Value:
        """A few very large channels fill the input's range, so the weights take over their size."""
        x, weights, *rest = m.root.inputs
        assert x and weights
        m.require(_is_smoothable(m.root) and x.id in factors, "its input is not smoothed")
        name = x.label + SMOOTHED
        earlier = (
            n.output for n in m.graph.consumers(x) if n.op == "mul" and n.output.name == name
        )
        if not (smoothed := next(earlier, None)):
            product = m.build.mul(x, constant(factors[x.id]))
            smoothed = Value(product.id, product.type, name)
            m.build.nodes[-1] = m.build.nodes[-1].with_values(m.build.nodes[-1].inputs, (smoothed,))
        scaled = constant(weights.array / factors[x.id], name=weights.name)
        return m.rebuild(m.root, smoothed, scaled, *rest)

    return stage("smooth_activations", smooth_layer_input)
