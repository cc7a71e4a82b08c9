from collections.abc import Iterable, Iterator, Sequence

from onetui.ir import Node
from onetui.passes.engine.rule import Rule
from onetui.passes.engine.working import WorkingGraph

class Agenda:
    """Yields ops in running order. Those that have left the graph meanwhile are skipped.

    Each comes with the rules that pass their quick test on it, and with whether a rewrite may have
    made its shape more exact. An op with neither is skipped.
    """

    def __init__(
        self, graph: WorkingGraph, nodes: Iterable[Node], rules: Sequence[Rule]
    ) -> None: ...
    def revisit(self, nodes: Iterable[Node]) -> None: ...
    def __iter__(self) -> Iterator[tuple[Node, list[Rule], bool]]: ...
