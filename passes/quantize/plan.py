"""Everything that calibration found and the user chose. The rules need nothing else."""

from __future__ import annotations

import contextlib
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

from onetui.ir import Array, Error, Graph
from onetui.ir.names import EQUALIZED
from onetui.passes.quantize.grids import Grid
from onetui.passes.quantize.schemes import Scheme

Range: TypeAlias = tuple[float, float]
_LARGEST_BOUND = 1e30


class Histogram(NamedTuple):
    """Equally wide bins over the smallest and largest value that a tensor held."""

    low: float
    high: float
    counts: Array


@dataclass(frozen=True)
class LayerFit:
    """What calibration makes of a layer's weights: a matrix with a row for each channel."""

    scheme: Scheme  # it is of no use for weights of another type
    grid: Grid
    stored: Array
    bias: Array  # keeps the result's mean as it was with the float weights
    corrected_bias: Array  # also makes up for the mean error of the layers before


@dataclass(frozen=True)
class Plan:
    """Tensors are named by `tensor_keys`, and an op by its first result."""

    scheme: Scheme
    block: int = 0  # the number of int4 weights of a dense layer that share a scale; 0 for a row
    factors: Mapping[str, Array] = field(default_factory=dict)  # of equalization, by channel
    smoothing: Mapping[str, Array] = field(default_factory=dict)  # for the inputs of dense layers
    histograms: Mapping[str, Histogram] = field(default_factory=dict)  # after both of those
    clipping_weight: float | None = None  # see ranges.py; None takes the whole range
    fits: Mapping[str, LayerFit] = field(default_factory=dict)
    # The user's choices, or those of the search for mixed precision.
    precisions: Mapping[str, Scheme] = field(default_factory=dict)
    ranges: Mapping[str, Range] = field(default_factory=dict)


def tensor_keys(graph: Graph) -> dict[int, str]:
    """Returns each tensor's name by id, or its number if the name is missing or not unique."""
    names = {id: value.name.removesuffix(EQUALIZED) for id, value in graph.values.items()}
    counts = Counter(names[id] for id, value in graph.values.items() if not value.constant)
    return {
        id: names[id] if names[id] and counts[names[id]] == 1 else str(value)
        for id, value in graph.values.items()
    }


def parse_range(text: str) -> Range:
    with contextlib.suppress(ValueError):
        low, high = map(float, text.split(".."))
        if -_LARGEST_BOUND < low < high < _LARGEST_BOUND:
            return low, high
    raise Error(f"a range is LOW..HIGH, such as -1..6.5; not {text}")
