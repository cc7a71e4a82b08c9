"""Compares tensors whose channels a quantizer has rescaled, by estimating each channel's factor.

The next layer's weights undo the factors, and the file does not hold them. Only the tensor's name
says that it has any.
"""

from __future__ import annotations

import math

import numpy as np

from onetui.ir import Array, Graph, Value
from onetui.ir.names import EQUALIZED

_LEAST_PER_CHANNEL = 8  # elements; with fewer, a factor would explain away real errors
_LARGEST_FACTOR = 1000


def is_equalized(value: Value) -> bool:
    return EQUALIZED in value.name


def equalized_ids(graph: Graph) -> set[int]:
    """Returns the ids of the tensors so named, and of the steps between each and its layer."""
    found: set[int] = set()
    for node in reversed(graph.nodes):
        found.update(value.id for value in node.outputs if is_equalized(value))
        if not node.traits.weights and any(value.id in found for value in node.outputs):
            found.update(value.id for value in node.operands)
    return found


def channel_axes(shape: tuple[int, ...]) -> list[int]:
    """Returns the axes that may hold the channels, if each has enough elements for a factor."""
    axes = {1, len(shape) - 1} if len(shape) > 1 and all(shape) else set()
    fits = all(math.prod(shape) >= _LEAST_PER_CHANNEL * shape[axis] for axis in axes)
    return sorted(axes) if fits else []


@np.errstate(all="ignore")
def channel_factors(reference: Array, scaled: Array) -> Array:
    """Returns the factors by which `scaled` is nearest to `reference`, shaped to broadcast."""
    if not channel_axes(reference.shape):
        return np.ones((), np.float32)
    reference, scaled = (np.nan_to_num(each.astype(np.float64)) for each in (reference, scaled))
    # Values that a scale has clipped would pull the factor down.
    reference = np.where((scaled.min() < scaled) & (scaled < scaled.max()), reference, 0)
    best, least = np.ones((), np.float32), math.inf
    for axis in channel_axes(reference.shape):
        others = tuple(each for each in range(reference.ndim) if each != axis)
        product = (reference * scaled).sum(others, keepdims=True)
        fitted = product / np.square(reference).sum(others, keepdims=True)
        # A channel that is dead on either side gives no factor.
        factors = np.where(fitted > 1 / _LARGEST_FACTOR, np.minimum(fitted, _LARGEST_FACTOR), 1)
        if (misfit := np.square(scaled - reference * factors).sum()) < least:
            best, least = factors.astype(np.float32), misfit
    return best
