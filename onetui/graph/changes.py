"""A diff as marks on the ops that are left. A removed op is listed on the op that took over."""

from __future__ import annotations

import bisect
from collections import Counter
from dataclasses import dataclass, field

from onetui.passes.engine.diff import Diff
from onetui.passes.engine.working import Key, WorkingGraph


@dataclass
class OpChange:
    mark: str = " "  # or "+", "~"
    removed: list[str] = field(default_factory=list)  # the types of the ops, in running order


class Changes:
    def __init__(self, graph: WorkingGraph, diff: Diff) -> None:
        self.counts = Counter(line.mark for line in diff.lines)
        self.at: dict[Key, OpChange] = {}
        self.interface = diff.before  # the former inputs and outputs, if they differ
        fed: dict[int, Key] = {}  # by value id, the op that now does what consumed that value
        for line in reversed(diff.lines):
            key: Key | None = line.key
            if line.mark == "-":
                producers = filter(None, map(graph.producer, line.node.outputs))
                consumers = (fed[value.id] for value in line.node.outputs if value.id in fed)
                key = next((graph.key_of[node] for node in producers), next(consumers, None))
            if key is None:  # it was dead code
                continue
            change = self.at.setdefault(key, OpChange())
            if line.mark == "-":
                change.removed.insert(0, line.node.op)
            else:
                change.mark = line.mark
            if line.mark != "+":
                fed.update((value.id, key) for value in (line.was or line.node).operands)
        self.keys = sorted(self.at)

    def between(self, first: Key, last: Key) -> list[OpChange]:
        start, stop = bisect.bisect_left(self.keys, first), bisect.bisect_right(self.keys, last)
        return [self.at[key] for key in self.keys[start:stop]]


def tally(added: int, removed: int, changed: int) -> str:
    counts = {"+": added, "-": removed, "~": changed}
    return " ".join(f"{sign}{count:,}" for sign, count in counts.items() if count)
