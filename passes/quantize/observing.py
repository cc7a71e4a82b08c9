"""Runs the float model over the samples, one at a time, and keeps statistics of its tensors."""

from __future__ import annotations

import math
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from onetui.ir import Array, DType, Error, Graph, Value
from onetui.ir.quantization import quantize
from onetui.passes.quantize.plan import Histogram
from onetui.runtime.context import Context, check_stop
from onetui.runtime.memory.places import Frame
from onetui.runtime.plan import execute

BINS = 1024
_SAMPLED = 1 << 15  # elements of a tensor that enter its histogram, for each sample
_HELD_OUT_EVERY = 4


@dataclass(frozen=True)
class Samples:
    """Calibration samples, read when they are needed. Reading one reports progress."""

    read: Callable[[int], Sequence[Array]]
    name: Callable[[int], str]
    indices: Sequence[int]
    progress: Callable[[str], None] = lambda doing: None
    stop: threading.Event | None = None

    def __len__(self) -> int:
        return len(self.indices)

    def report(self, doing: str) -> None:
        check_stop(self.stop)
        self.progress(doing)

    def each(self, doing: str) -> Iterator[Sequence[Array]]:
        for number, index in enumerate(self.indices, 1):
            self.report(f"{doing}: sample {number} of {len(self)}")
            yield self.read(index)

    def at_most(self, count: int) -> Samples:
        """Returns evenly spaced samples."""
        total = len(self)
        chosen = (
            [self.indices[n * total // count] for n in range(count)]
            if total > count
            else self.indices
        )
        return replace(self, indices=chosen)

    def split(self) -> tuple[Samples, Samples]:
        """Returns the samples to fit on, and those that are held out to judge the fit."""
        held = self.indices[_HELD_OUT_EVERY - 1 :: _HELD_OUT_EVERY]
        fitted = [index for n, index in enumerate(self.indices, 1) if n % _HELD_OUT_EVERY]
        return replace(self, indices=fitted), replace(self, indices=held)


def runs(graph: Graph, samples: Samples, doing: str) -> Iterator[Frame]:
    for index, arrays in zip(samples.indices, samples.each(doing), strict=True):
        try:
            yield execute(graph, _as_taken(graph, arrays), Context(stop=samples.stop))
        except Error as error:
            raise Error(f"{samples.name(index)}: {error}") from error


def _as_taken(graph: Graph, arrays: Sequence[Array]) -> list[Array]:
    pairs = zip(graph.inputs, arrays, strict=True)
    return [
        quantize(v.type, a) if v.type.is_quantized and a.dtype.kind == "f" else a for v, a in pairs
    ]


def activations(graph: Graph) -> list[Value]:
    results = (value for node in graph.nodes for value in node.outputs)
    return [value for value in (*graph.inputs, *results) if value.dtype is DType.F32]


class Extremes(NamedTuple):
    """The smallest and the largest value in each channel: on the last axis, if that is static."""

    low: Array
    high: Array

    def joined(self, other: Extremes) -> Extremes:
        return Extremes(np.minimum(self.low, other.low), np.maximum(self.high, other.high))

    def scaled(self, factors: Array | None) -> Extremes:
        return self if factors is None else Extremes(self.low * factors, self.high * factors)


def channel_count(value: Value) -> int:
    last = (value.type.shape or (1,))[-1]
    return last if isinstance(last, int) and last else 1


def observe_extremes(graph: Graph, samples: Samples) -> dict[int, Extremes]:
    """Raises Error, naming the sample, for a NaN or for an infinite input."""
    found: dict[int, Extremes] = {}
    values, inputs = activations(graph), {value.id for value in graph.inputs}
    for index, frame in zip(samples.indices, runs(graph, samples, "Calibrating"), strict=True):
        for value in values:
            seen = _extremes(frame[value.id], channel_count(value))
            if value.id in inputs and not np.isfinite(seen).all():
                raise Error(
                    f"{samples.name(index)}: the input {value.label} holds a NaN or an infinity"
                )
            found[value.id] = seen.joined(found.get(value.id, seen))
        for value in graph.outputs:
            if value.id in found and np.isnan(found[value.id].high).any():
                raise Error(f"{samples.name(index)}: the float model gives NaN in {value.label}")
    return found


def _extremes(array: Array, channels: int) -> Extremes:
    # NumPy reduces short rows slowly, so many pixels are taken as one row first.
    width = channels * math.gcd(array.size // channels, 64)
    if array.ndim > 2 and array.size % (array.shape[-2] * channels or 1) == 0:
        width = max(width, array.shape[-2] * channels)
    rows = array.reshape(-1, width)
    low, high = rows.min(0, initial=0), rows.max(0, initial=0)
    return Extremes(low.reshape(-1, channels).min(0), high.reshape(-1, channels).max(0))


def observe_histograms(
    graph: Graph, samples: Samples, extremes: Mapping[int, Extremes]
) -> dict[int, Histogram]:
    """Zeros are left out, since every range holds them exactly."""
    found = whole_ranges(extremes)
    values = [v for v in activations(graph) if 0 < found[v.id].high - found[v.id].low < math.inf]
    for number, frame in enumerate(runs(graph, samples, "Collecting histograms")):
        for value in values:
            low, high, counts = found[value.id]
            flat = frame[value.id].reshape(-1)
            step = _coprime_step(flat.size, channel_count(value))
            part = flat[number % step :: step]
            bins = (part[part != 0].astype(np.float64) - low) * (BINS / (high - low))
            counts += np.bincount(bins.clip(0, BINS - 1).astype(np.intp), minlength=BINS) * step
    return found


def whole_ranges(extremes: Mapping[int, Extremes]) -> dict[int, Histogram]:
    """Returns empty histograms, which give just the smallest and the largest value."""
    return {
        id: Histogram(float(seen.low.min()), float(seen.high.max()), np.zeros(BINS))
        for id, seen in extremes.items()
    }


def _coprime_step(size: int, channels: int) -> int:
    """Returns a step through a tensor that meets every channel equally often."""
    step = max(size // _SAMPLED, 1)
    while math.gcd(step, channels) > 1:
        step += 1
    return step
