"""The answer to "will it run there?": the place of each op, and the memory that is needed."""

from __future__ import annotations

import functools
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum

from onetui.ir import Module, Node


class Placement(StrEnum):
    NPU = "npu"
    DELEGATE = "delegate"
    CPU = "cpu"
    UNSUPPORTED = "unsupported"


@dataclass(frozen=True)
class Place:
    placement: Placement
    reason: str = ""  # why the op is not on the accelerator, or cannot run
    partition: int | None = None  # which of the delegate's partitions it is in, counted from 1


ON_CPU, ON_NPU = Place(Placement.CPU), Place(Placement.NPU)


def unsupported(reason: str) -> Place:
    return Place(Placement.UNSUPPORTED, reason)


@dataclass(frozen=True, kw_only=True)
class PlacedOp(Place):
    node: Node = field(repr=False)
    graph: int  # the id of the graph that it is in
    op: str
    id: str | None  # of its first result, such as %12; None if it has no result


def placed_ops(module: Module, places: Mapping[Node, Place]) -> list[PlacedOp]:
    """Returns the ops of every graph in order. Those without a place are on the CPU."""
    return [
        PlacedOp(
            **vars(places.get(node, ON_CPU)),
            node=node,
            graph=graph.id,
            op=node.op,
            id=str(node.output) if node.outputs else None,
        )
        for graph in module.graphs.values()
        for node in graph.nodes
    ]


@dataclass(frozen=True)
class Fit:
    """How a model fits a target. The sizes are None if it does not run, or has no arena."""

    target: str
    ops: Sequence[PlacedOp] = field(repr=False)
    problem: str = ""  # why the model does not run, if no single op is the cause
    head_bytes: int | None = None
    arena_bytes: int | None = None
    notes: Sequence[str] = ()

    @property
    def runs(self) -> bool:
        return not self.problem and Placement.UNSUPPORTED not in self.counts

    @functools.cached_property
    def counts(self) -> dict[Placement, int]:
        """The number of ops for each placement that has any."""
        found = Counter(op.placement for op in self.ops)
        return {placement: found[placement] for placement in Placement if found[placement]}

    @functools.cached_property
    def partitions(self) -> int:
        return max((op.partition or 0 for op in self.ops), default=0)
