"""The ops of a quantized model that still compute in float, each with its reason."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from onetui.ir import Builder, Error, Graph, Node
from onetui.ir.traversal import derived_constants
from onetui.passes.engine.context import DEFAULT_CONTEXT
from onetui.passes.engine.history import RewriteHistory
from onetui.passes.engine.match import Declined, Match
from onetui.passes.engine.working import WorkingGraph
from onetui.passes.rules.helpers import integer_ops as ops
from onetui.passes.rules.helpers.integer_region import (
    FLOAT_INPUT,
    NO_KERNEL,
    NO_SCALE,
    IntegerRegion,
    StaysFloat,
)
from onetui.passes.rules.quantized_weights import multiply_by_int4_blocks

_QUANTIZES = ("quantize", "quantize_by")
_NEGATIVE_SCALES = (
    "XNNPACK takes no negative scales, so a much slower kernel of LiteRT runs its int4 weights; "
    "the lossy pass make_block_scales_positive avoids that"
)


class FloatOp(NamedTuple):
    node: Node
    reason: str


def left_in_float(history: RewriteHistory) -> list[FloatOp]:
    """Returns the float ops of the history's final model; none unless that model is quantized.

    Ops that only move data are left out. Where only weights are quantized, only layers are listed.
    """
    module = history.module
    quantized = [v for node in module.nodes() for v in node.operands if v.type.is_quantized]
    if not quantized:
        return []
    only_weights = all(value.constant for value in quantized)
    return [op for graph in module.graphs.values() for op in _float_ops(graph, only_weights)]


def _float_ops(graph: Graph, only_weights: bool) -> Iterator[FloatOp]:
    working, constants = WorkingGraph(graph), derived_constants(graph)
    for node in graph.nodes:
        computes = node.op not in (*_QUANTIZES, "dequantize") and not node.traits.only_moves
        if not computes or node.is_onnx or not node.outputs or node.output.id in constants:
            continue
        if not any(value.dtype.kind == "f" for value in node.outputs):
            continue
        slots = node.traits.weights
        if not only_weights:
            yield FloatOp(node, _activations_reason(working, node))
        elif slots and not node.input(slots.weights).type.is_quantized:
            yield FloatOp(node, _weights_reason(working, node, constants))
        elif slots and (quant := node.input(slots.weights).type.quant) and quant.scales.min() < 0:
            yield FloatOp(node, _NEGATIVE_SCALES)


def _weights_reason(graph: WorkingGraph, layer: Node, constants: set[int]) -> str:
    assert layer.traits.weights is not None
    weights = source = layer.input(layer.traits.weights.weights)
    while (node := graph.producer(source)) and source.id in constants:
        source = node.input(0)
    if not source.type.is_quantized:
        return "its weights are not quantized"
    reason = FLOAT_INPUT
    if layer.op == "fully_connected" and (source.dtype.bits < 8 or source.dims != weights.dims):
        bound = {"x": layer.input(0), "real": weights}
        try:
            multiply_by_int4_blocks.rewrite(Match(graph, [layer], bound, DEFAULT_CONTEXT))
        except (Declined, Error) as declined:
            reason = str(declined)
    return f"{reason}, so its weights are dequantized when the model runs"


def _activations_reason(graph: WorkingGraph, node: Node) -> str:
    """Tries the fusion again from the quantize that follows the node."""
    if not ops.has_integer_form(node):
        return NO_KERNEL
    last, quantize = node, None
    while quantize is None:
        consumers = [n for value in last.outputs for n in graph.consumers(value)]
        quantize = next((n for n in consumers if n.op in _QUANTIZES), None)
        if quantize is None:
            if len(consumers) != 1 or not _passes_scale_up(consumers[0]):
                return NO_SCALE
            last = consumers[0]
    if not ops.has_one_scale(quantize.output):
        return "its result does not have one constant scale"
    type = ops.signed(quantize.output.type)
    try:
        IntegerRegion(graph, Builder(), type.dtype).result(quantize.input(0), type)
    except StaysFloat as stop:
        if stop.node is node:
            return stop.reason
        is_earlier = graph.key_of[stop.node] < graph.key_of[node]
        return FLOAT_INPUT if is_earlier else f"the {stop.node.op} after it stays in float"
    except (Declined, Error) as error:
        return str(error)
    return "the source model computes it in float"


def _passes_scale_up(node: Node) -> bool:
    is_scaling = node.op in ("mul", "div") and any(
        value.constant and value.type.size == 1 for value in node.operands
    )
    return ops.selects(node) or node.op in ops.BOUNDS or is_scaling


def float_lines(left: Sequence[FloatOp]) -> list[str]:
    """Returns a line for each reason, with the ops that it holds for."""
    by_reason: defaultdict[str, list[Node]] = defaultdict(list)
    for node, reason in left:
        by_reason[reason].append(node)
    lines = []
    for reason, nodes in by_reason.items():
        counts = Counter(node.op for node in nodes).most_common()
        listed = ", ".join(f"{count} {op}" for op, count in counts)
        lines.append(f"left in float: {nodes[0] if len(nodes) == 1 else listed} ({reason})")
    return lines


def float_json(left: Sequence[FloatOp]) -> list[dict[str, Any]]:
    return [
        {"op": node.op, "id": node.output.id, "name": node.output.label, "reason": reason}
        for node, reason in left
    ]
