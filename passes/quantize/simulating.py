"""Quick forms of a quantized model, for the many runs that choosing between methods takes."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from onetui.ir import Array, Builder, Graph, TensorType, Value
from onetui.ir.quantization import converted, dequantize
from onetui.passes.quantize.observing import Samples, runs
from onetui.runtime.checking.distance import Distance

_BEST_SQNR = 120.0  # dB, for equal outputs; a mean needs a finite number


class Quality(NamedTuple):
    sqnr_db: float  # the mean over the outputs, each over all samples
    agreement: float  # the share of the first output's rows with the same largest element
    by_sample: Array  # each sample's SQNR

    def beats(self, other: Quality) -> bool:
        """Whether it is better on the same samples, by more than chance would explain."""
        gains = self.by_sample - other.by_sample
        standard_error = gains.std() / math.sqrt(max(len(gains) - 1, 1))
        return bool(gains.mean() > 2 * standard_error and self.sqnr_db > other.sqnr_db)


def quality(reference: Graph, graph: Graph, samples: Samples, doing: str) -> Quality:
    """Compares the outputs of two graphs that take the same inputs."""
    totals = [Distance()] * len(reference.outputs)
    agreeing, each = [], []
    for exact, rough in zip(
        runs(reference, samples, doing), runs(graph, samples, doing), strict=True
    ):
        pairs = [
            (dequantize(a.type, exact[a.id]), dequantize(b.type, rough[b.id]))
            for a, b in zip(reference.outputs, graph.outputs, strict=True)
        ]
        distances = [_distance(*pair) for pair in pairs]
        totals = [total + distance for total, distance in zip(totals, distances, strict=True)]
        each.append(_mean_sqnr(distances))
        agreeing.append(_agreement(*pairs[0]))
    return Quality(_mean_sqnr(totals), float(np.mean(agreeing)), np.array(each))


def _distance(exact: Array, rough: Array) -> Distance:
    if exact.shape != rough.shape:  # such as another number of detections
        rough = np.zeros_like(exact)
    return Distance.between(exact, rough)


def _mean_sqnr(distances: Sequence[Distance]) -> float:
    return float(np.mean([np.clip(each.sqnr, -_BEST_SQNR, _BEST_SQNR) for each in distances]))


def _agreement(exact: Array, rough: Array) -> float:
    if exact.shape != rough.shape or not exact.size:
        return float(exact.shape == rough.shape)
    if exact.dtype.kind != "f" or not exact.ndim:
        return float(np.mean(exact == rough))
    return float(np.mean(exact.argmax(-1) == rough.argmax(-1)))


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
