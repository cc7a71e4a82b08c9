"""The inputs that a file is verified on: the user's own, plus other sizes and extreme values."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from onetui.ir import Array, Dynamic, Value
from onetui.ir.quantization import dequantize, quantize
from onetui.runtime.inputs import random_input
from onetui.session.loaded import LoadedModel

_MAX_SAMPLES = 8
_LARGE = 100  # times the first sample
_OTHER_SIZES = 2
# Sizes to try for a dynamic batch, and for the first of the other dynamic dimensions with the
# step to the next. Many models need sides that are equal, or multiples of their strides.
_SIZES = (
    (2, 3, 1),
    (3, 5, 0),
    (2, 32, 32),
    (3, 64, 0),
    (2, 96, 0),
    (2, 0, 0),
    (3, 0, 0),
    (1, 3, 0),
    (1, 64, 0),
    (1, 96, 0),
)


class Probe(NamedTuple):
    label: str
    arrays: Sequence[Array]
    is_given: bool = False  # by the user, or else by default


def probes(loaded: LoadedModel, runs: Callable[[Sequence[Array]], bool]) -> list[Probe]:
    """Returns inputs on which the model runs, according to `runs`."""
    samples = itertools.islice(loaded.each_sample(), _MAX_SAMPLES)
    given = [Probe(each.sources, _accepted(each, runs), is_given=True) for each in samples]
    found = [probe for probe in given if runs(probe.arrays)]
    resized = (probe for probe in _resized(loaded, given[0].arrays) if runs(probe.arrays))
    found += itertools.islice(resized, _OTHER_SIZES)
    if found:
        extremes = _extremes(loaded.module.main.inputs, found[0].arrays)
        found += (probe for probe in extremes if runs(probe.arrays))
    return found


def _accepted(loaded: LoadedModel, runs: Callable[[Sequence[Array]], bool]) -> Sequence[Array]:
    """Returns the inputs. If the model fails, random integers become 0 or 1, as for token types."""
    if runs(loaded.arrays):
        return loaded.arrays
    return [
        np.asarray(each.array % 2)
        if each.is_random and each.array.dtype.kind == "i"
        else each.array
        for each in loaded.inputs
    ]


def _holds_reals(value: Value) -> bool:
    return value.dtype.kind == "f" or value.type.is_quantized


def _extremes(inputs: Sequence[Value], arrays: Sequence[Array]) -> Iterator[Probe]:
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
        yield Probe(label, scaled)


def _resized(loaded: LoadedModel, arrays: Sequence[Array]) -> Iterator[Probe]:
    """Yields the arrays with other sizes on their dynamic dimensions."""
    inputs = loaded.module.main.inputs
    seen = {tuple(array.shape for array in arrays)}
    for batch, first, step in _SIZES:
        sizes: dict[object, int] = {}
        others = itertools.count(first, step)
        shapes = []
        for value, array in zip(inputs, arrays, strict=True):
            shape = list(array.shape)
            for axis, dim in enumerate(value.type.shape or ()):
                if isinstance(dim, Dynamic):
                    key = dim.name or axis
                    if key not in sizes:
                        sizes[key] = batch if axis == 0 else next(others) or shape[axis]
                    shape[axis] = sizes[key]
            shapes.append(tuple(shape))
        if tuple(shapes) not in seen:
            seen.add(tuple(shapes))
            label = " and ".join(dict.fromkeys("x".join(map(str, shape)) for shape in shapes))
            yield Probe(f"size {label}", list(map(_filled, inputs, arrays, shapes)))


def _filled(value: Value, array: Array, shape: tuple[int, ...]) -> Array:
    """Returns an array of a new shape. Integers repeat the sample's, which the model accepts."""
    if shape == array.shape:
        return array
    if _holds_reals(value) or not array.size:
        return random_input(value.with_type(value.type.with_shape(shape)), seed=value.id + 1)
    return np.resize(array, shape)
