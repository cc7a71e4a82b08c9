"""Applies passes until none fires."""

from __future__ import annotations

import itertools
import threading
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from onetui.ir import Error, Module, Node, NotKnown, Value
from onetui.ir.errors import BAD_DATA, describe_bug, wants_traceback
from onetui.ir.numbering import Numbering
from onetui.ir.quantization import converted
from onetui.passes.engine import guards
from onetui.passes.engine.agenda import Agenda
from onetui.passes.engine.change import Change
from onetui.passes.engine.context import PassContext
from onetui.passes.engine.interface import InterfaceChange, interface_change
from onetui.passes.engine.match import BadArgument, Declined, Match
from onetui.passes.engine.patching import to_change
from onetui.passes.engine.pattern import Attempt
from onetui.passes.engine.regions import RegionChange, region_change
from onetui.passes.engine.reordering import Reordering, reordering_change
from onetui.passes.engine.rule import Pass, Rule, Visits, by_phase
from onetui.passes.engine.working import WorkingGraph, WorkingModule
from onetui.passes.rules.housekeeping import HOUSEKEEPING, infer_shape
from onetui.runtime.context import Stopped, check_stop

# How often a rule may rewrite one value without shrinking the graph before it counts as a loop.
_MAX_REPEATS = 12


class Rewritten(NamedTuple):
    stage: int  # which run of which pass; consecutive rewrites share it
    pass_: Pass
    rule: Rule
    change: Change
    ops: int  # how many the module has after it


@dataclass(frozen=True)
class Failure:
    """A rule that raised, broke the graph or would not stop. The graph is left unchanged."""

    rule: Rule
    node: Node
    reason: str

    def __str__(self) -> str:
        return f"{self.rule} failed on {self.node}: {self.reason}"


def propose(rule: Rule, attempt: Attempt, numbering: Numbering, context: PassContext) -> Change:
    """Returns the change that a rule would make. Raises Declined if a guard stops it."""
    change = _change(rule, attempt, numbering, context)
    if context.target:
        guards.check_target(rule, change, context.target)
    return change


def _change(rule: Rule, attempt: Attempt, numbering: Numbering, context: PassContext) -> Change:
    if objections := attempt.objections(rule.quantized):
        raise Declined(objections[0])
    match = Match(attempt.graph, attempt.nodes, attempt.bound, context)
    try:
        returned = rule.rewrite(match)
    except NotKnown as unknown:
        raise Declined(str(unknown)) from unknown
    except (Declined, BadArgument):
        raise
    except Exception:
        guards.check_valid(rule, match)
        raise
    if isinstance(returned, InterfaceChange):
        return interface_change(match, returned, numbering)
    if isinstance(returned, RegionChange):
        return region_change(match, returned, numbering)
    if isinstance(returned, Reordering):
        return reordering_change(match, returned)
    results = [returned] if isinstance(returned, Value) else list(returned)
    if results:
        guards.check_valid(rule, match)
        guards.check_state(match.nodes, results)
    if rule.changes_types:  # the rest of the graph still reads the old types
        pairs = zip(match.root.outputs, results, strict=False)
        results = [converted(match.build, new, old.type) for old, new in pairs]
    for old, new in zip(match.root.outputs, results, strict=False):
        guards.check_replacement(rule, old, new)
    return to_change(match, results, numbering, rule.reshapes)


def _describe_failure(rule: Rule, error: Exception) -> str:
    if wants_traceback():
        raise error
    if rule.is_built_in and not isinstance(error, (Error, *BAD_DATA)):
        return describe_bug(error)
    return str(error) if isinstance(error, Error) else f"{type(error).__name__}: {error}"


def attempts(
    pass_: Pass, rule: Rule, graph: WorkingGraph, node: Node, lenient: bool = False
) -> Iterable[Attempt]:
    found = rule.pattern.match_node(node, Attempt(graph, lenient))
    if not pass_.only:
        return found
    return [each for each in found if any(node.op in pass_.only for node in each.nodes)]


def _touched(pass_: Pass, graph: WorkingGraph, rule: Rule, change: Change) -> Iterable[Node]:
    """Returns the ops to visit again after a rewrite."""
    rewired = [new for _, new in change.rewired if new in graph.key_of]
    if pass_.runs_once:
        here = next((key for key, node in change.patch.removed if node is change.root), ())
        return [node for node in rewired if graph.key_of[node] >= here]
    added = [node for _, node in change.patch.added]
    consumers = [each for node in added for v in node.outputs for each in graph.consumers(v)]
    near = dict.fromkeys((*added, *consumers))
    if rule.visits is Visits.DOWNSTREAM:
        return near.keys() - set(added).difference(rewired)
    return near


class Engine:
    """Runs passes on a module, continuing after the rewrites in `done`."""

    def __init__(
        self,
        module: Module,
        context: PassContext,
        stop: threading.Event | None = None,
        done: Sequence[Rewritten] = (),
    ) -> None:
        self._context = context
        self.working = WorkingModule(module)
        self.numbering = Numbering(module)
        for rewritten in done:
            self.working.apply(rewritten.change.patch)
            self.numbering.skip(node for _, node in rewritten.change.patch.added)
        self.failures: dict[str, Failure] = {}  # by their text, so that a repeat is told once
        self._stop = stop
        self._stages = itertools.count(done[-1].stage + 1 if done else 0)
        self._done = {rewritten.pass_.name for rewritten in done}
        self._settled: set[Pass] = set()  # passes that have no match in the current graph
        self._disabled: set[Rule] = set()
        self._repeats: Counter[tuple[Rule, int]] = Counter()
        # By pass, rule and graph, the rule's measure before the last round in which it fired.
        self._measured: dict[tuple[Pass, Rule, int], tuple[int, ...]] = {}
        self._recent: list[Rule] = []
        self._limit = 10_000 + 500 * module.op_count

    def run(self, passes: Sequence[Pass]) -> Iterator[Rewritten]:
        """Runs each phase to its fixed point."""
        for phase in by_phase([p for p in passes if p.runs_for(self._context.target)]):
            yield from self._phase(phase)

    def _phase(self, passes: Sequence[Pass]) -> Iterator[Rewritten]:
        """Repeats the passes until none of them changes the graph."""
        once = [pass_ for pass_ in passes if pass_.runs_once and pass_.name not in self._done]
        # Passes that change the model's inputs or outputs run first.
        for pass_ in sorted(once, key=lambda pass_: not pass_.is_lossy):
            self._done.add(pass_.name)
            yield from self._stage(pass_)
        repeated = [*HOUSEKEEPING, *(pass_ for pass_ in passes if not pass_.runs_once)]
        while not self._settled.issuperset(repeated):
            for pass_ in repeated:
                if pass_ not in self._settled:
                    self._settled.add(pass_)  # until it, or a later pass, rewrites something
                    yield from self._stage(pass_)

    def _stage(self, pass_: Pass) -> Iterator[Rewritten]:
        stage = next(self._stages)
        for graph in self.working.walk():
            if not (candidates := pass_.candidates(graph)):
                continue
            sizes = {rule: rule.measure(graph) for rule in pass_.rules if rule.measure}
            stalled = {
                rule
                for rule, size in sizes.items()
                if (last := self._measured.get((pass_, rule, graph.id))) and size >= last
            }
            rules = [rule for rule in pass_.rules if rule not in stalled]
            for rule, change in self._run_on_graph(pass_, rules, graph, candidates):
                if rule in sizes:
                    self._measured[pass_, rule, graph.id] = sizes[rule]
                yield Rewritten(stage, pass_, rule, change, self.working.op_count)

    def run_once(self, passes: Sequence[Pass], value: int) -> Rewritten:
        """Makes one rewrite, with the op that computes a value as its root."""
        for graph in self.working.live_graphs():
            for node in (n for n in graph.nodes if any(v.id == value for v in n.outputs)):
                for pass_ in passes:
                    found = self._first_change(pass_, pass_.rules, graph, node)
                    if found and self._commit(*found):
                        return Rewritten(next(self._stages), pass_, *found, self.working.op_count)
        raise Error(f"{', '.join(p.name for p in passes)} does not apply at %{value}")

    def _run_on_graph(
        self, pass_: Pass, rules: Sequence[Rule], graph: WorkingGraph, candidates: list[Node]
    ) -> Iterator[tuple[Rule, Change]]:
        """Visits candidates in running order, and then whatever each rewrite touches."""
        agenda = Agenda(graph, candidates, rules)
        for node, possible, may_be_refined in agenda:
            check_stop(self._stop)
            found = self._first_change(pass_, possible, graph, node)
            if not found and may_be_refined:
                # An operand that became known may determine a shape that the next rewrite needs.
                found = self._first_change(HOUSEKEEPING[0], [infer_shape], graph, node)
            if found and self._commit(*found):
                yield found
                agenda.revisit(_touched(pass_, graph, *found))

    def _first_change(
        self, pass_: Pass, rules: Iterable[Rule], graph: WorkingGraph, node: Node
    ) -> tuple[Rule, Change] | None:
        for rule in rules:
            if rule in self._disabled:
                continue
            for attempt in attempts(pass_, rule, graph, node):
                try:
                    return rule, propose(rule, attempt, self.numbering, self._context)
                except Declined:
                    continue
                except (Stopped, BadArgument):
                    raise
                except Exception as error:
                    self._fail(rule, node, _describe_failure(rule, error))
                    break
        return None

    def _fail(self, rule: Rule, node: Node, reason: str) -> None:
        failure = Failure(rule, node, reason)
        self.failures.setdefault(str(failure), failure)

    def _commit(self, rule: Rule, change: Change) -> bool:
        patch, root = change.patch, change.root
        if len(patch.added) >= len(patch.removed) and change.replaced:
            self._repeats[rule, root.output.id] += 1
            if (
                self._repeats[rule, root.output.id] > _MAX_REPEATS
                or len(self._recent) > self._limit
            ):
                others = sorted({other.name for other in self._recent[-4:]} - {rule.name})
                reason = (
                    f"it and {', '.join(others)} undo each other" if others else "it never ends"
                )
                self._fail(rule, root, reason)
                self._disabled.add(rule)
                return False
        self._recent.append(rule)
        self._settled.clear()
        self.working.apply(patch)
        return True
