from collections.abc import Callable, Iterable, Mapping, Set

from onetui.ir import Node, Value
from onetui.passes.engine.working import WorkingGraph

class Attempt:
    """A match in progress. A lenient one notes a failed guard and goes on, to answer "why not?"."""

    graph: WorkingGraph
    bound: Mapping[str, Value | Node]
    ops: tuple[tuple[Op, Node], ...]

    def __init__(self, graph: WorkingGraph, lenient: bool) -> None: ...
    @property
    def nodes(self) -> list[Node]:
        """The ops that it has matched, with the root first."""
    def binding(self, name: str, found: Value | Node) -> list[Attempt]: ...
    def objecting(self, reason: str) -> list[Attempt]: ...
    def objections(self, takes_quantized: bool) -> list[str]:
        """Returns the reasons to reject the match before a rule is called.

        Unless the attempt is lenient, it stops at the first op that gives one.
        """

class Pattern:
    @property
    def root_ops(self) -> Set[str] | None:
        """The ops that it can match as a rule's root; None for any."""
    def match(self, value: Value, attempt: Attempt) -> Iterable[Attempt]:
        """Returns every way in which `value` matches."""
    def match_node(self, node: Node, attempt: Attempt) -> Iterable[Attempt]: ...
    def may_match(self, value: Value, graph: WorkingGraph) -> bool:
        """A quick look at ops and constants alone. If it says no, `match` would find nothing."""
    def may_match_node(self, node: Node, graph: WorkingGraph) -> bool: ...
    def may_occur(self, graph: WorkingGraph) -> bool:
        """Whether the graph has the kinds of op that a match needs."""

class Any(Pattern):
    """Any value. A name used twice binds one value."""

    def __init__(self, name: str = "") -> None: ...

class Const(Any):
    """A constant."""

class Number(Const):
    """A constant that holds just this number. One such as 1/6 need only have five digits right."""

    def __init__(self, number: float, name: str = "") -> None: ...

class Either(Pattern):
    """The first of several alternative patterns that matches."""

    def __init__(self, *choices: Pattern) -> None: ...

class Op(Pattern):
    """A node of one of `ops`, and its leading operands.

    `ops` is a set or space-separated names; if it is empty, any op matches. `name` binds the node.
    Commutative ops match in either order. The node must have no fused activation unless `fused`
    (True for any, or the name of the one that it must have). It must have no consumer outside the
    match, unless it is `shared` or the root.
    """

    ops: Set[str]
    operands: tuple[Pattern, ...]
    name: str
    fused: bool | str
    shared: bool

    def __init__(
        self,
        ops: str | Set[str] = "",
        *operands: Pattern,
        name: str = "",
        fused: bool | str = False,
        shared: bool = False,
    ) -> None: ...

class Where(Op):
    """Any op. The engine offers it to the rule only if it passes a test that is quick to make.

    The rule still checks what it needs, since it is asked "why not?" about other ops too.
    """

    def __init__(self, test: Callable[[Node, WorkingGraph], bool]) -> None: ...
