"""Measures how far a model's own outputs move when every op's result changes in its last bits."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Callable, Iterator

import numpy as np

from onetui.ir import Array, DType, Error, Graph, Node, Value
from onetui.ir.traversal import derived_constants
from onetui.runtime.checking.magnitudes import LEAST_IN_FIXED_RANGE, group_magnitudes
from onetui.runtime.checking.tolerance import is_random
from onetui.runtime.context import Context
from onetui.runtime.tracing.streaming import stream

_SEEDS = 2
_LAST_BITS = 1 / 32  # of the float tolerance: about 30 units in the last place of a float32
_NARROW_STEPS = {DType.F16: 2.0**-10, DType.BF16: 2.0**-7}


def perturbed_outputs(
    graph: Graph, tensor: Callable[[Value], Array], share: float, context: Callable[[], Context]
) -> Iterator[list[Array]]:
    """Yields the outputs of several perturbed runs. `tensor` gives those of the plain run.

    Each noise is used with both signs, so that a value at a threshold crosses it in one run.
    """
    for seed in range(_SEEDS):
        for sign in (1, -1):
            noise = _Noise(graph, tensor, seed, sign * share * _LAST_BITS)
            with contextlib.suppress(Error):
                inputs = [noise.added(tensor(value)) for value in graph.inputs]
                yield stream(graph, inputs, context(), noise.on_result)


class _Noise:
    def __init__(
        self, graph: Graph, tensor: Callable[[Value], Array], seed: int, fraction: float
    ) -> None:
        self._weights = derived_constants(graph)
        self._tensor = tensor
        self._rng = np.random.default_rng(seed)
        self._fraction = fraction
        self._shapes = {value.id: tensor(value).shape for value in graph.inputs}

    def on_result(self, node: Node, value: Value, array: Array) -> Array:
        self._shapes[value.id] = array.shape
        if is_random(node):
            return self._tensor(value)
        if value.id in self._weights or node.traits.shares_scale or value.dtype.kind not in "fc":
            return array
        if node.traits.fixed_range:
            return self.added(array, LEAST_IN_FIXED_RANGE)
        # A sum is only as accurate as its terms, which the other elements give an idea of.
        is_reshaped = all(self._shapes.get(operand.id) != array.shape for operand in node.operands)
        if node.traits.layer or is_reshaped:
            return self.added(array, group_magnitudes(array))
        return self.added(array)

    @np.errstate(all="ignore")
    def added(self, array: Array, least: Array | float = 0.0) -> Array:
        """Returns the array with noise. No element counts as smaller than `least`."""
        dtype = DType.of(array)
        if dtype.kind not in "fc" or np.array_equal(array, np.round(array)):
            return array  # whole numbers, such as sizes, are computed exactly
        noise = self._rng.random(array.shape, np.float32) * 2 - 1
        if dtype.kind == "c":
            noise = noise + 1j * (self._rng.random(array.shape, np.float32) * 2 - 1)
        step = max(abs(self._fraction), _NARROW_STEPS.get(dtype, 0))
        sizes = np.nan_to_num(np.maximum(abs(array), least), posinf=0)
        moved = array + noise * math.copysign(step, self._fraction) * sizes
        if dtype.kind == "f" and not (array < 0).any():
            moved = abs(moved)  # a variance or a probability stays one
        return np.asarray(moved, array.dtype)
