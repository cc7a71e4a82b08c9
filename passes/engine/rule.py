"""Rules, and the passes that name them."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum, StrEnum, auto
from typing import TypeAlias

from onetui.ir import Array, Node, Value
from onetui.passes.engine.interface import InterfaceChange
from onetui.passes.engine.match import Match
from onetui.passes.engine.pattern import Op, Pattern
from onetui.passes.engine.working import WorkingGraph

# Returns what stands for each of the root's results; nothing at all drops an unread root.
Rewrite: TypeAlias = Callable[[Match], Value | Sequence[Value] | InterfaceChange]
# What the root should give for these operands. Raises Error with the reason if it cannot say.
Reference: TypeAlias = Callable[[Node, Sequence[Array | None]], Sequence[Array]]


class Numerics(StrEnum):
    """What a rule promises, from most to least."""

    EXACT = "exact"
    ROUNDING = "rounding"
    LOSSY = "changes values"
    INTERFACE = "changes the interface"

    @property
    def keeps_values(self) -> bool:
        return self in (Numerics.EXACT, Numerics.ROUNDING)


class Visits(Enum):
    """When the engine shows a rule an op."""

    ALWAYS = auto()
    # What it built waits for the next round, so that it can finish a plan of several steps.
    DOWNSTREAM = auto()
    # Each op of the loaded model, once and before the other passes: it would fire for ever.
    ONCE = auto()


@dataclass(frozen=True, eq=False)
class Rule:
    pattern: Pattern
    rewrite: Rewrite
    numerics: Numerics = Numerics.EXACT
    quantized: bool = False  # whether it may match quantized tensors
    reshapes: bool = False  # whether a replacement may contradict the declared shape
    reference: Reference | None = None  # where running the root would test the rule against itself
    visits: Visits = Visits.ALWAYS

    def __str__(self) -> str:
        return self.name

    @property
    def name(self) -> str:
        return self.rewrite.__name__

    @functools.cached_property
    def explanation(self) -> str:
        """The first paragraph of its docstring: why the rewrite is right, in a sentence."""
        return " ".join((inspect.getdoc(self.rewrite) or "").split("\n\n")[0].split())

    @functools.cached_property
    def root_ops(self) -> frozenset[str] | None:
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
) -> Callable[[Rewrite], Rule]:
    """Makes a function a rule. Its docstring is the explanation that users read."""
    return lambda rewrite: Rule(pattern, rewrite, numerics, quantized, reshapes, reference, visits)


@dataclass(frozen=True, eq=False)
class Pass:
    """A name for some rules. `only` narrows them to the matches that contain one of these ops."""

    name: str
    summary: str
    rules: tuple[Rule, ...]
    only: frozenset[str] = frozenset()

    @staticmethod
    def of(rule: Rule) -> Pass:
        return Pass(rule.name, rule.explanation, (rule,))

    def candidates(self, graph: WorkingGraph) -> list[Node]:
        """The nodes that could be the root of a match."""
        roots = [rule.root_ops for rule in self.rules]
        if None not in roots:
            return graph.with_ops(frozenset().union(*filter(None, roots)))
        if self.only and all(rule.is_single_op for rule in self.rules):
            return graph.with_ops(self.only)
        return list(graph.nodes)

    @property
    def label(self) -> str:
        return self.name if self.numerics.keeps_values else f"{self.name} (lossy)"

    @property
    def runs_once(self) -> bool:
        return any(rule.visits is Visits.ONCE for rule in self.rules)

    @property
    def numerics(self) -> Numerics:
        ranks = list(Numerics)
        return max((rule.numerics for rule in self.rules), key=ranks.index, default=Numerics.EXACT)
