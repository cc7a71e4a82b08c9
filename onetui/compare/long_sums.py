"""Bounds the error of adding many float32 terms one by one, as runtimes do.

Each addition rounds. Where the terms are alike, as in a flat image, those roundings all go the
same way, so the error grows with the number of terms.
"""

from __future__ import annotations

import contextlib

from onetui.compare.execution import Execution, Region
from onetui.ir import DType, Error, Node, Value
from onetui.ir.builder import expansion
from onetui.ir.inference import infer
from onetui.ir.size_values import holds_sizes
from onetui.runtime.checking.distance import Distance
from onetui.runtime.checking.magnitudes import MAGNITUDE_WEIGHT

_LOSS_PER_TERM = 2.0**-24  # of the sum, at most
MOST_LOSS = 0.03  # a result that is further off is wrong, whatever the cause


def possible_loss(terms: int) -> float:
    """Returns the error that rounding explains, as a share of the largest result."""
    return min(terms * _LOSS_PER_TERM, MOST_LOSS)


def is_within(error: Distance, loss: float) -> bool:
    """Each group of magnitudes is held to its own largest element, so a mask excuses nothing."""
    return error.largest <= loss * error.peak and error.relative * MAGNITUDE_WEIGHT <= loss


def most_terms(side: Execution, region: Region) -> int:
    """Returns the length of the longest float32 sum among the ops, or 1 if there is none."""

    def as_run(value: Value) -> Value:
        array = side.tensor(value)
        shaped = value.with_type(value.type.with_shape(array.shape))
        return value.as_constant(array) if holds_sizes(shaped) else shaped

    nodes = (n.with_values(tuple(v and as_run(v) for v in n.inputs)) for n in region.nodes)
    return max(map(_terms, nodes), default=1)


def _terms(node: Node) -> int:
    with contextlib.suppress(Error):  # its shapes or its lowering may not be known
        if node.traits.sums and node.input(0).dtype is DType.F32:
            return node.input(0).type.size // max(infer(node)[0].size, 1)
        if node.decl and node.decl.expand:
            return max(map(_terms, expansion(node).nodes), default=1)
    return 1
