"""The inputs that a file is verified on: the user's own, plus other sizes and extreme values."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from onetui.export.sizes import other_shapes
from onetui.ir import Array, Error, Graph, Node, Value, limits
from onetui.ir.quantization import dequantize, quantize
from onetui.runtime.context import Context
from onetui.runtime.inputs import random_input
from onetui.runtime.tracing.streaming import stream
from onetui.session.loaded import LoadedModel

MAX_SAMPLES = 8
_LARGE = 100  # times the first sample
_OTHER_SIZES = 2
# Where values decide sizes or a loop's length, extreme ones may ask for any amount of work. They
# get a few times what the other inputs took, and this much more.
_GROWTH = 4
_SPARE_BYTES = 4 << 20
_SPARE_CALLS = 1000


@dataclass(frozen=True, eq=False)
class Probe:
    label: str
    arrays: Sequence[Array]  # for the loaded model
    outputs: Sequence[Array]  # of the graph that the file is compared with
    is_given: bool = False  # by the user, or else by default


class Prober:
    """Finds inputs on which `graph` runs. `adapted` turns the loaded model's into the graph's."""

    def __init__(
        self,
        loaded: LoadedModel,
        graph: Graph,
        adapted: Callable[[Sequence[Array]], Sequence[Array]],
        context: Context,
    ) -> None:
        self.failure = ""  # why the first input that failed did so
        self._loaded = loaded
        self._graph = graph
        self._adapted = adapted
        self._context = context
        self._most_bytes = 0  # in one tensor
        self._most_calls = 0
        self._has_empty_tensor = False

    def probes(self) -> list[Probe]:
        samples = itertools.islice(self._loaded.each_sample(), MAX_SAMPLES)
        found = list(filter(None, map(self._given, samples)))
        resized = self._resized(found[0].arrays if found else _tame(self._loaded))
        found += itertools.islice(resized, _OTHER_SIZES)
        if found:
            base = found[0]
            if all(each.is_random for each in self._loaded.inputs):
                base = min(found, key=lambda probe: sum(array.size for array in probe.arrays))
            extremes = _extremes(self._loaded.module.main.inputs, base.arrays)
            found += filter(None, (self._run(*each, is_extreme=True) for each in extremes))
        return found

    def _given(self, sample: LoadedModel) -> Probe | None:
        probe = self._run(sample.sources, sample.arrays) or self._run(sample.sources, _tame(sample))
        return probe and replace(probe, is_given=True)

    def _resized(self, arrays: Sequence[Array]) -> Iterator[Probe]:
        inputs = self._loaded.module.main.inputs
        for shapes in other_shapes(inputs, arrays):
            label = " and ".join(dict.fromkeys("x".join(map(str, s)) for s in shapes if s))
            had_empty_tensor, self._has_empty_tensor = self._has_empty_tensor, False
            probe = self._run(f"size {label}", list(map(_filled, inputs, arrays, shapes)))
            # An image that strides shrink to nothing is too small for the model.
            if probe and (had_empty_tensor or not self._has_empty_tensor):
                yield probe
            self._has_empty_tensor = had_empty_tensor

    def _run(self, label: str, arrays: Sequence[Array], is_extreme: bool = False) -> Probe | None:
        context = replace(self._context, state={})
        allowed_bytes = _GROWTH * self._most_bytes + _SPARE_BYTES
        if is_extreme:
            context.called = max(limits.CALLS - _GROWTH * self._most_calls - _SPARE_CALLS, 0)

        def watched(node: Node, value: Value, array: Array) -> Array:
            if not is_extreme:
                self._has_empty_tensor |= not array.size
                self._most_bytes = max(self._most_bytes, array.nbytes)
                self._most_calls = max(self._most_calls, context.called)
            elif array.nbytes > allowed_bytes:
                raise Error(f"{value.label} grows too large")
            return array

        try:
            outputs = stream(self._graph, self._adapted(arrays), context, watched)
        except Error as error:
            self.failure = self.failure or str(error)
            return None
        return Probe(label, arrays, outputs)


def _tame(sample: LoadedModel) -> Sequence[Array]:
    """Returns the inputs with 0 or 1 in place of random integers, as token types need."""
    return [
        np.asarray(each.array % 2)
        if each.is_random and each.array.dtype.kind == "i" and not _holds_reals(each.value)
        else each.array
        for each in sample.inputs
    ]


def _holds_reals(value: Value) -> bool:
    return value.dtype.kind == "f" or value.type.is_quantized


def _extremes(
    inputs: Sequence[Value], arrays: Sequence[Array]
) -> Iterator[tuple[str, Sequence[Array]]]:
    """Yields zeros and large values. Plain integers are ids, masks or sizes, and are kept."""
    if not any(map(_holds_reals, inputs)):
        return
    for label, factor in (("zeros", 0), ("large values", _LARGE)):
        with np.errstate(all="ignore"):
            scaled = [
                quantize(value.type, np.nan_to_num(dequantize(value.type, array)) * factor + 0.0)
                if _holds_reals(value)
                else array
                for value, array in zip(inputs, arrays, strict=True)
            ]
        yield label, scaled


def _filled(value: Value, array: Array, shape: tuple[int, ...]) -> Array:
    """Returns an array of a new shape. Integers repeat the sample's, which the model accepts."""
    if shape == array.shape:
        return array
    if _holds_reals(value) or not array.size:
        return random_input(value.with_type(value.type.with_shape(shape)), seed=value.id + 1)
    return np.resize(array, shape)
