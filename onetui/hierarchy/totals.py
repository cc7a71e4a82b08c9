"""What a run of ops adds up to, and how a folded row words it."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable
from dataclasses import dataclass, replace

from onetui import wording
from onetui.ir import Graph
from onetui.ir.traversal import derived_constants
from onetui.profile import costs, counting
from onetui.profile.timing import Profile


@dataclass(frozen=True)
class RunningTotals:
    """Sums over a graph's first ops, so that any block's total is one subtraction."""

    graph: Graph
    parameters: list[int]  # a constant counts for its first consumer
    seconds: list[float] | None = None  # until the graph has been timed

    @staticmethod
    def of(graph: Graph) -> RunningTotals:
        return RunningTotals(graph, [0, *itertools.accumulate(_parameter_counts(graph))])

    def timed(self, profile: Profile) -> RunningTotals:
        times = itertools.accumulate(op.cost.seconds for op in profile.ops)
        return replace(self, seconds=[0, *times])

    def parameters_in(self, ops: range) -> int:
        return self.parameters[ops.stop] - self.parameters[ops.start]

    def parameters_text(self, ops: range) -> str:
        count = self.parameters_in(ops)
        return f"{costs.amount(count)} params" if count else ""

    def share_text(self, ops: range) -> str:
        """Returns the share of the graph's time, or nothing if the ops took none."""
        spent, whole = self._nanoseconds(ops), self._nanoseconds(range(len(self.graph.nodes)))
        return wording.share(spent, whole) if spent else ""

    def time_text(self, ops: range) -> str:
        spent = self._nanoseconds(ops)
        return f"{costs.duration(spent / 1e9)} {self.share_text(ops):>4}" if spent else ""

    def _nanoseconds(self, ops: range) -> int:
        if self.seconds is None:
            return 0
        return round(1e9 * (self.seconds[ops.stop] - self.seconds[ops.start]))


def _parameter_counts(graph: Graph) -> Iterable[int]:
    """Weights that an op only decodes count for the layer that uses the result."""
    counted: set[int] = set()
    decoded: dict[int, int] = {}
    derived = derived_constants(graph)
    for node in graph.nodes:
        fresh = {v.id: v for v in counting.parameters(node) if v.id not in counted}
        counted.update(fresh)
        count = sum(math.prod(value.dims) for value in fresh.values())
        count += sum(decoded.pop(value.id, 0) for value in node.operands)
        if node.outputs and node.output.id in derived:
            decoded[node.output.id] = count
            count = 0
        yield count
