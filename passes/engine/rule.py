"""Rules, and the passes that name them."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Iterator, Sequence, Set
from dataclasses import dataclass
from enum import Enum, StrEnum, auto
from typing import TypeAlias

from onetui.ir import Array, Error, Node, Value
from onetui.passes.engine.interface import InterfaceChange
from onetui.passes.engine.match import Match
from onetui.passes.engine.pattern import Op, Pattern
from onetui.passes.engine.regions import RegionChange
from onetui.passes.engine.reordering import Reordering
from onetui.passes.engine.working import WorkingGraph
from onetui.passes.targets.target import Target
from onetui.runtime.checking.verdict import Reason, Verdict

# Returns a replacement for each of the root's results. An empty sequence removes an unused root.
Rewrite: TypeAlias = Callable[
    [Match], Value | Sequence[Value] | InterfaceChange | RegionChange | Reordering
]
# Gives results that were asked of another process, which can then take many ops at once.
PendingResults: TypeAlias = Callable[[], Sequence[Array]]
# What the root should give for these operands. Raises Error with the reason if it cannot say.
Reference: TypeAlias = Callable[[Node, Sequence[Array | None]], Sequence[Array] | PendingResults]
# A size of a graph that cannot fall for ever: numbers that are never negative, compared in order.
Measure: TypeAlias = Callable[[WorkingGraph], tuple[int, ...]]


class Numerics(StrEnum):
    """What a rule guarantees about values, from most to least."""

    EXACT = "exact"
    ROUNDING = "rounding"
    NOISE = "adds noise"  # within the rule's `budget_db`
    LOSSY = "changes values"

    @property
    def keeps_values(self) -> bool:
        return self in (Numerics.EXACT, Numerics.ROUNDING)


class Phase(Enum):
    """The parts of a pipeline, in order. Each runs to its own fixed point."""

    LOWER = auto()
    OPTIMIZE = auto()
    QUANTIZE = auto()
    LEGALIZE = auto()


class Visits(Enum):
    """When the engine shows a rule an op."""

    ALWAYS = auto()
    # What it built waits for the next round, so that it can finish a plan of several steps.
    DOWNSTREAM = auto()
    # Each op once, at the start of the phase: the rule would otherwise match its own result.
    ONCE = auto()


_CHANGES_INTERFACE = "changes the interface"


@dataclass(frozen=True, eq=False)
class Rule:
    pattern: Pattern
    rewrite: Rewrite
    numerics: Numerics = Numerics.EXACT
    quantized: bool = False  # whether it may match quantized tensors
    reshapes: bool = False  # whether a replacement may contradict the declared shape
    reference: Reference | None = None  # where running the root would test the rule against itself
    visits: Visits = Visits.ALWAYS
    phase: Phase = Phase.OPTIMIZE  # when it runs as a pass of its own
    changes_types: bool = False  # whether a replacement may have another dtype or quantization
    changes_interface: bool = False  # whether the model gets other inputs or outputs
    budget_db: float | None = None  # the least SQNR that a rule which adds noise guarantees
    # For a rule that visits DOWNSTREAM: it gets another round only once this measure has fallen.
    measure: Measure | None = None

    def __str__(self) -> str:
        return self.name

    @property
    def name(self) -> str:
        return self.rewrite.__name__

    @functools.cached_property
    def explanation(self) -> str:
        """The first paragraph of its docstring: why the rewrite is right, in a sentence."""
        return " ".join((inspect.getdoc(self.rewrite) or "").split("\n\n")[0].split())

    @property
    def is_built_in(self) -> bool:
        return self.rewrite.__module__.startswith("onetui.passes.")

    @property
    def is_lossy(self) -> bool:
        """Whether the result is not a drop-in replacement for the model."""
        return self.changes_interface or not self.numerics.keeps_values

    @property
    def guarantee(self) -> str:
        return _CHANGES_INTERFACE if self.changes_interface else str(self.numerics)

    def is_broken_by(self, verdict: Verdict) -> bool:
        """Whether a verdict on one of its rewrites shows that it broke its guarantee."""
        if self.numerics is Numerics.EXACT and verdict.reason is Reason.QUANTIZATION_NOISE:
            return True
        return verdict.differs and self.numerics is not Numerics.LOSSY

    @functools.cached_property
    def root_ops(self) -> Set[str] | None:
        return self.pattern.root_ops

    @property
    def is_single_op(self) -> bool:
        return isinstance(self.pattern, Op) and not self.pattern.operands


def rule(
    pattern: Pattern,
    *,
    numerics: Numerics = Numerics.EXACT,
    quantized: bool = False,
    reshapes: bool = False,
    reference: Reference | None = None,
    visits: Visits = Visits.ALWAYS,
    phase: Phase = Phase.OPTIMIZE,
    changes_types: bool = False,
    changes_interface: bool = False,
    budget_db: float | None = None,
    measure: Measure | None = None,
) -> Callable[[Rewrite], Rule]:
    """Makes a function a rule. Its docstring is the explanation that users read."""
    if numerics is Numerics.NOISE and budget_db is None:
        raise Error("a rule that adds noise must state its budget_db")
    return functools.partial(
        Rule,
        pattern,
        numerics=numerics if budget_db is None else Numerics.NOISE,
        quantized=quantized,
        reshapes=reshapes,
        reference=reference,
        visits=visits,
        phase=phase,
        changes_types=changes_types,
        changes_interface=changes_interface,
        budget_db=budget_db,
        measure=measure,
    )


@dataclass(frozen=True, eq=False)
class Pass:
    """A name for some rules. `only` narrows them to the matches that contain one of these ops."""

    name: str
    summary: str
    rules: tuple[Rule, ...]
    only: Set[str] = frozenset()
    phase: Phase = Phase.OPTIMIZE
    also_in: tuple[Phase, ...] = ()  # phases that it joins when another pass makes them run
    only_for: type[Target] | None = None  # it runs only when the context has such a target

    @staticmethod
    def of(rule: Rule) -> Pass:
        """Wraps a rule as a pass. It also runs during lowering, so that it can match ONNX ops."""
        also_in = (Phase.LOWER,) if rule.phase is Phase.OPTIMIZE else ()
        return Pass(rule.name, rule.explanation, (rule,), phase=rule.phase, also_in=also_in)

    def runs_for(self, target: Target | None) -> bool:
        return self.only_for is None or isinstance(target, self.only_for)

    @functools.cached_property
    def _root_ops(self) -> list[Set[str]]:
        """The root ops of each rule, or nothing if some rule takes any op."""
        roots = [rule.root_ops for rule in self.rules]
        return list(filter(None, roots)) if all(roots) else []

    def candidates(self, graph: WorkingGraph) -> list[Node]:
        """Returns the nodes that could be the root of a match."""
        if self.only and not graph.has_any(self.only):
            return []
        if self._root_ops and not any(map(graph.has_any, self._root_ops)):
            return []
        if not any(rule.pattern.may_occur(graph) for rule in self.rules):
            return []
        if self._root_ops:
            return graph.with_ops(frozenset().union(*self._root_ops))
        if self.only and all(rule.is_single_op for rule in self.rules):
            return graph.with_ops(self.only)
        return list(graph.nodes)

    @property
    def label(self) -> str:
        return f"{self.name} (lossy)" if self.is_lossy else self.name

    @property
    def is_lossy(self) -> bool:
        return any(rule.is_lossy for rule in self.rules)

    @property
    def changes_interface(self) -> bool:
        return any(rule.changes_interface for rule in self.rules)

    @property
    def guarantee(self) -> str:
        return _CHANGES_INTERFACE if self.changes_interface else str(self.numerics)

    @property
    def runs_once(self) -> bool:
        return any(rule.visits is Visits.ONCE for rule in self.rules)

    @property
    def numerics(self) -> Numerics:
        ranks = list(Numerics)
        return max((rule.numerics for rule in self.rules), key=ranks.index, default=Numerics.EXACT)


def by_phase(passes: Sequence[Pass]) -> Iterator[list[Pass]]:
    """Yields the passes of each phase that has any of its own."""
    phases = [phase for phase in Phase if any(pass_.phase is phase for pass_ in passes)]
    for phase in phases or [Phase.OPTIMIZE]:
        yield [pass_ for pass_ in passes if pass_.phase is phase or phase in pass_.also_in]
