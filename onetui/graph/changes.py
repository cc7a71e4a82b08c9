"""Rewrites as marks and verdicts on the ops that are left, which stand for the removed ones."""

from __future__ import annotations

import bisect
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from onetui.passes.engine.diff import Diff
from onetui.passes.engine.history import Step
from onetui.passes.engine.working import Key, WorkingGraph
from onetui.runtime.checking.verdict import Verdict, worst


@dataclass
class OpChange:
    mark: str = " "  # or "+", "~"
    removed: list[str] = field(default_factory=list)  # the types of the ops, in running order


class Changes:
    def __init__(self, graph: WorkingGraph, diff: Diff) -> None:
        self.counts = Counter(line.mark for line in diff.lines)
        self.at: dict[Key, OpChange] = {}
        self.interface = diff.before  # the former inputs and outputs, if they differ
        successors: dict[int, Key] = {}  # by value id, the op that now does what consumed it
        for line in reversed(diff.lines):
            key: Key | None = line.key
            if line.mark == "-":
                producers = filter(None, map(graph.producer, line.node.outputs))
                consumers = (successors[v.id] for v in line.node.outputs if v.id in successors)
                key = next((graph.key_of[node] for node in producers), next(consumers, None))
            if key is None:  # it was dead code
                continue
            change = self.at.setdefault(key, OpChange())
            if line.mark == "-":
                change.removed.insert(0, line.node.op)
            else:
                change.mark = line.mark
            if line.mark != "+":
                successors.update((value.id, key) for value in (line.was or line.node).operands)
        self.keys = sorted(self.at)

    def between(self, first: Key, last: Key) -> list[OpChange]:
        start, stop = bisect.bisect_left(self.keys, first), bisect.bisect_right(self.keys, last)
        return [self.at[key] for key in self.keys[start:stop]]


def placed_verdicts(graph: int, checked: Iterable[tuple[Step, Verdict]]) -> dict[Key, Verdict]:
    """Puts each rewrite's verdict on the ops that it built, or else on those that it rewired.

    These also take over the verdicts of the ops that it removed, and keep the worst. A rewrite
    that leaves no op has its verdict where the last removed one was.
    """
    placed: dict[Key, Verdict] = {}
    for step, verdict in checked:
        if (patch := step.patch).graph != graph:
            continue
        copies = {new for _, new in step.rewritten.change.rewired}
        built = [key for key, node in patch.added if node not in copies]
        rewired = dict.fromkeys(key for key, node in patch.added if node in copies)
        removed = [key for key, _ in patch.removed if key not in rewired]
        if earlier := [placed.pop(key) for key in removed if key in placed]:
            verdict = worst([*earlier, verdict])
        for key in built or rewired or removed[-1:]:
            placed[key] = worst([placed[key], verdict]) if key in placed else verdict
    return placed


def tally(added: int, removed: int, changed: int) -> str:
    counts = {"+": added, "-": removed, "~": changed}
    return " ".join(f"{sign}{count:,}" for sign, count in counts.items() if count)
