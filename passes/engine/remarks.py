"""Why a rule did not act on an op, and where it could."""

from __future__ import annotations

import functools
import threading
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from onetui.ir import Module, Node
from onetui.ir.numbering import Numbering
from onetui.passes.engine.context import DEFAULT_CONTEXT, PassContext
from onetui.passes.engine.driver import attempts, propose
from onetui.passes.engine.match import Declined
from onetui.passes.engine.pattern import Attempt
from onetui.passes.engine.rule import Pass, Phase, Rule
from onetui.passes.engine.working import WorkingGraph, WorkingModule
from onetui.runtime.context import check_stop

_REACH = 3  # how many ops downstream the root of a pattern that contains an op is looked for

_RuleOfPass: TypeAlias = tuple[Pass, Rule]


@dataclass(frozen=True)
class Remark:
    """A rule whose pattern has the right ops around `root`. With no `reasons`, it applies."""

    pass_: Pass
    rule: Rule
    root: Node
    reasons: tuple[str, ...]
    size: int  # how many ops the pattern covers

    @property
    def distance(self) -> tuple[bool, bool, bool, int, int]:
        """A sort key that puts the nearest miss first, and rules that match any op later.

        Last come those that would legalize any op, which say nothing about this one.
        """
        is_general = self.rule.root_ops is None
        is_beside_the_point = is_general and self.pass_.phase is Phase.LEGALIZE
        return is_beside_the_point, bool(self.reasons), is_general, len(self.reasons), -self.size


class RuleTester:
    """Tries rules on a module without changing it."""

    def __init__(
        self,
        module: Module,
        stop: threading.Event | None = None,
        context: PassContext = DEFAULT_CONTEXT,
    ) -> None:
        self._context = context
        self.working = WorkingModule(module)
        self._numbering = Numbering(module)
        self._stop = stop

    def about(self, graph_id: int, node: Node, passes: Sequence[Pass]) -> list[Remark]:
        """Returns each rule that matches or nearly matches around a node, nearest first."""
        graph = self.working.graphs[graph_id]
        rules, roots = _rules_of(passes), {node: None}
        for _ in range(_REACH):
            roots |= {r: None for n in roots for value in n.outputs for r in graph.consumers(value)}
        return _nearest(r for root in roots for r in self._at(graph, root, rules, node))

    def near_misses(self, passes: Sequence[Pass]) -> Iterator[list[Remark]]:
        """Yields, for each op, the rules written for that op that a guard stopped there."""

        @functools.cache
        def written_for(op: str) -> list[_RuleOfPass]:
            return [(p, rule) for p, rule in _rules_of(passes) if op in (rule.root_ops or ())]

        for graph in self.working.live_graphs():
            for node in graph.nodes:
                found = self._at(graph, node, written_for(node.op), node)
                if remarks := _nearest(r for r in found if r.reasons):
                    yield remarks

    def count(self, pass_: Pass) -> int:
        """Returns how many ops the pass could rewrite now."""
        rules = _rules_of([pass_])
        return sum(
            any(not r.reasons for r in self._at(graph, node, rules, node, lenient=False))
            for graph in self.working.live_graphs()
            for node in pass_.candidates(graph)
        )

    def _at(
        self,
        graph: WorkingGraph,
        root: Node,
        rules: Sequence[_RuleOfPass],
        containing: Node,
        lenient: bool = True,
    ) -> Iterator[Remark]:
        check_stop(self._stop)
        for pass_, rule in rules:
            for attempt in attempts(pass_, rule, graph, root, lenient):
                if containing in attempt.nodes:
                    yield Remark(pass_, rule, root, self._reasons(rule, attempt), len(attempt.ops))

    def _reasons(self, rule: Rule, attempt: Attempt) -> tuple[str, ...]:
        if objections := tuple(dict.fromkeys(attempt.objections(rule.quantized))):
            return objections
        try:
            propose(rule, attempt, self._numbering, self._context)
        except Declined as declined:
            return (str(declined),)
        except Exception as error:
            return (f"it raises {type(error).__name__}: {error}",)
        return ()


def _rules_of(passes: Sequence[Pass]) -> list[_RuleOfPass]:
    return [(pass_, rule) for pass_ in passes for rule in pass_.rules]


def _nearest(remarks: Iterable[Remark]) -> list[Remark]:
    """Returns the nearest remark of each rule."""
    best: dict[Rule, Remark] = {}
    for remark in sorted(remarks, key=lambda remark: remark.distance):
        best.setdefault(remark.rule, remark)
    return list(best.values())
