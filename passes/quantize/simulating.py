"""Quick forms of a quantized model, for the many runs that choosing between methods takes."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

from onetui.ir import Array, Builder, Graph, Node, TensorType, Value
from onetui.ir.quantization import converted
from onetui.passes.quantize.converting import weight_operands
from onetui.passes.quantize.observing import ReadSample, Samples
from onetui.passes.quantize.schemes import Scheme
from onetui.runtime.checking.quality import Quality, QualityMeter, real_outputs


def quality(reference: Graph, graph: Graph, samples: Samples, doing: str) -> Quality:
    """Compares the outputs of two graphs that take the same real values."""

    def outputs(sample: ReadSample) -> list[list[Array]]:
        return [real_outputs(each, sample.run(each)) for each in (reference, graph)]

    meter = QualityMeter(len(reference.outputs))
    for exact, rough in samples.map(doing, outputs):
        meter.add(exact, rough)
    return meter.quality


def with_rounded_tensors(graph: Graph, types: Mapping[int, TensorType]) -> Graph:
    """Returns the float graph with these tensors rounded to their types, and nothing else."""
    b = Builder()
    current: dict[int, Value] = {}

    def round_trip(values: Sequence[Value]) -> None:
        for value in values:
            if value.id in types:
                current[value.id] = b.dequantize(converted(b, value, types[value.id]))

    round_trip(graph.inputs)
    for node in graph.nodes:
        b.nodes.append(node.with_values(tuple(v and current.get(v.id, v) for v in node.inputs)))
        round_trip(node.outputs)
    outputs = tuple(current.get(value.id, value) for value in graph.outputs)
    return replace(graph, nodes=tuple(b.nodes), outputs=outputs)


def with_rounded_weights(graph: Graph, layer: Node, scheme: Scheme, block: int) -> Graph:
    """Returns the float graph with one layer's weights rounded, and nothing else."""
    b = Builder()
    weights_only = replace(scheme, activations=None, computes_in_float=True)
    weights = weight_operands(b, layer, weights_only, None, layer.output, block)[0]
    inputs = (layer.input(0), weights, *layer.inputs[2:])
    nodes = (node.with_values(inputs) if node is layer else node for node in graph.nodes)
    return replace(graph, nodes=(*b.nodes, *nodes))
