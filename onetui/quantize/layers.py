"""What quantization does to each layer: its range, what that clips, and its noise."""

from __future__ import annotations

import functools
import threading
from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np

from onetui.ir import Array, Builder, Node, Value
from onetui.ir.quantization import as_matrix, converted, dequantize, held_range
from onetui.passes.quantize.assignment import Assignment, computes_floats
from onetui.passes.quantize.converting import Converter
from onetui.passes.quantize.grids import weight_slot
from onetui.passes.quantize.observing import ReadSample
from onetui.passes.quantize.plan import Histogram, Range
from onetui.passes.quantize.ranges import bin_centres
from onetui.passes.quantize.schemes import Scheme
from onetui.quantize.result import Quantized
from onetui.runtime.checking.distance import Distance
from onetui.runtime.context import Context
from onetui.runtime.memory.places import Frame
from onetui.runtime.plan import run_nodes

_SAMPLES = 8


@dataclass(frozen=True)
class Layer:
    """A float tensor that an op computes, or that is an input of the model."""

    value: Value
    node: Node | None
    scheme: Scheme | None  # of the op
    reason: str  # why the op stays in float
    histogram: Histogram | None
    range: Range | None  # None while the tensor stays float
    added: Distance | None  # the op's own noise, when it reads the float model's tensors
    total: Distance | None  # with the noise of all the layers before

    @property
    def clipped(self) -> float:
        """The share of the calibration values, zeros aside, that lie outside the range."""
        if not (self.histogram and self.range and self.histogram.counts.any()):
            return 0
        centres, counts = bin_centres(self.histogram), self.histogram.counts
        return float(
            counts[(centres < self.range[0]) | (centres > self.range[1])].sum() / counts.sum()
        )

    @property
    def weight_peaks(self) -> Array | None:
        """The largest float weight of each channel, without its sign."""
        slot = weight_slot(self.node) if self.node else None
        if not (self.node and slot and self.node.input(slot[0]).is_fixed):
            return None
        return np.asarray(np.abs(as_matrix(self.node.input(slot[0]).array, slot[1])).max(1))


def layers(result: Quantized, stop: threading.Event | None = None) -> list[Layer]:
    assignment = result.assignment
    graph, types = assignment.graph, assignment.tensor_types()
    added, total = _noise(result, stop)
    tensors = [(value, None) for value in graph.inputs if value.id in types]
    found = []
    for value, node in (*tensors, *((n.output, n) for n in graph.nodes if computes_floats(n))):
        key = assignment.keys[value.id]
        found.append(
            Layer(
                value=value,
                node=node,
                scheme=assignment.scheme_of(node) if node else None,
                reason=assignment.reasons.get(key, ""),
                histogram=result.plan.histograms.get(key),
                range=held_range(types[value.id]) if value.id in types else None,
                added=added.get(value.id),
                total=total.get(value.id),
            )
        )
    return found


def _noise(
    result: Quantized, stop: threading.Event | None
) -> tuple[dict[int, Distance], dict[int, Distance]]:
    assignment, quantized = result.assignment, result.history.module.main
    added: dict[int, Distance] = defaultdict(Distance)
    total: dict[int, Distance] = defaultdict(Distance)
    # By a float tensor's id, the first computed tensor that stands for it.
    forms: dict[int, Value] = {}
    for value in (value for node in quantized.nodes for value in node.outputs):
        if original := result.float_tensor(value):
            forms.setdefault(original.id, value)
    samples = replace(result.calibrator.held_out.at_most(_SAMPLES), stop=stop)
    nodes = [n for n in assignment.graph.nodes if computes_floats(n) and n.is_pure and not n.graphs]

    def measure(sample: ReadSample) -> tuple[dict[int, Distance], dict[int, Distance]]:
        exact, rough = sample.run(assignment.graph), sample.run(quantized)
        alone = {
            node.output.id: Distance.between(exact[node.output.id], _alone(assignment, node, exact))
            for node in nodes
        }
        return alone, {
            id: Distance.between(exact[id], dequantize(value.type, rough[value.id]))
            for id, value in forms.items()
            if exact[id].shape == rough[value.id].shape
        }

    for measured in samples.map("Measuring each layer", measure):
        for sums, distances in zip((added, total), measured, strict=True):
            for id, distance in distances.items():
                sums[id] += distance
    return added, total


def _alone(assignment: Assignment, node: Node, exact: Frame) -> Array:
    b = Builder()
    converter = Converter(
        b, assignment.type_of, functools.partial(converted, b), assignment.plan.block
    )
    result = converter.op(node, assignment.scheme_of(node), assignment.fit_of(node))[0]
    arrays = run_nodes(
        b.nodes, lambda value: value.array if value.constant else exact[value.id], Context()
    )
    return dequantize(result.type, arrays[result.id])
