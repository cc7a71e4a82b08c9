"""Runs the float model over the samples, one on each core, and keeps statistics of its tensors."""

from __future__ import annotations

import math
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeVar

import numpy as np

from onetui.ir import Array, DType, Error, Graph, Value
from onetui.ir.quantization import quantize
from onetui.passes.quantize.plan import Histogram
from onetui.runtime.context import Context, check_stop
from onetui.runtime.memory.places import Frame
from onetui.runtime.parallel import over_samples
from onetui.runtime.plan import execute
from onetui.runtime.progress import counting

BINS = 1024
_SAMPLED = 1 << 15  # elements of a tensor that enter its histogram, for each sample
_HELD_OUT_EVERY = 4
_CACHED_BYTES = 48 << 20

T = TypeVar("T")


class ReadSample(NamedTuple):
    position: int  # among the samples that are being run
    name: str
    arrays: Sequence[Array]
    stop: threading.Event | None

    def run(self, graph: Graph) -> Frame:
        try:
            return execute(graph, _as_taken(graph, self.arrays), Context(stop=self.stop))
        except Error as error:
            raise Error(f"{self.name}: {error}") from error


@dataclass(frozen=True)
class Samples:
    """Calibration samples, read when they are needed."""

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

    def map(self, doing: str, work: Callable[[ReadSample], T]) -> Iterator[T]:
        """Yields what `work` makes of each sample, in order. It is called on several threads."""

        def read(position: int) -> T:
            check_stop(self.stop)
            index = self.indices[position]
            return work(ReadSample(position, self.name(index), self.read(index), self.stop))

        self.report(doing)
        return counting(over_samples(read, range(len(self))), "sample", len(self))

    def cached(self) -> Samples:
        """Returns samples that are read only once, as many as a fixed amount of memory holds."""
        kept: dict[int, Sequence[Array]] = {}
        room = _CACHED_BYTES

        def read(index: int) -> Sequence[Array]:
            nonlocal room
            if (arrays := kept.get(index)) is None:
                arrays = self.read(index)
                room -= sum(array.nbytes for array in arrays)
                if room >= 0:
                    kept[index] = arrays
            return arrays

        return replace(self, read=read)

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
    values = activations(graph)

    def observe(sample: ReadSample) -> dict[int, Extremes]:
        frame = sample.run(graph)
        seen = {value.id: _extremes(frame[value.id], channel_count(value)) for value in values}
        for value in graph.inputs:
            if value.id in seen and not np.isfinite(seen[value.id]).all():
                raise Error(f"{sample.name}: the input {value.label} holds a NaN or an infinity")
        for value in graph.outputs:
            if value.id in seen and np.isnan(seen[value.id].high).any():
                raise Error(f"{sample.name}: the float model gives NaN in {value.label}")
        return seen

    found: dict[int, Extremes] = {}
    for seen in samples.map("Calibrating", observe):
        found = {id: new.joined(found.get(id, new)) for id, new in seen.items()}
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

    def count(value: Value, flat: Array, position: int) -> Array:
        low, high, _ = found[value.id]
        step = _coprime_step(flat.size, channel_count(value))
        part = flat[position % step :: step].astype(np.float64)
        # Taking the zeros out of their bin afterwards is much quicker than selecting the others.
        zeros, scale = np.count_nonzero(part == 0), BINS / (high - low)
        part -= low
        part *= scale
        counts = np.bincount(part.clip(0, BINS - 1, out=part).astype(np.intp), minlength=BINS)
        counts[min(int(-low * scale), BINS - 1)] -= zeros
        return counts * step

    def observe(sample: ReadSample) -> list[Array]:
        frame = sample.run(graph)
        return [count(value, frame[value.id].reshape(-1), sample.position) for value in values]

    for seen in samples.map("Collecting histograms", observe):
        for value, counts in zip(values, seen, strict=True):
            found[value.id].counts[:] += counts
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
