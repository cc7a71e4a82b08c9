from collections.abc import Callable, Hashable, Sequence
from typing import ClassVar

from onetui.ir import Array, Graph, Node
from onetui.ir.caching import StructureCache
from onetui.kernels_cy.kernel import Kernel
from onetui.runtime.arithmetic import Arithmetic
from onetui.runtime.context import Context
from onetui.runtime.invoking import Bound, Call

class Dispatcher:
    """Runs a node on the arrays that arrive, through the binding for their shapes.

    A subclass gives the two caches, which equal nodes share, and `bind`.
    """

    needed_values: ClassVar[StructureCache[frozenset[int]]]
    bindings: ClassVar[StructureCache[Bound]]
    needed: frozenset[int]  # the operands whose values decide the binding

    def __init__(self, node: Node, runs_again: bool = False) -> None: ...
    @property
    def node(self) -> Node: ...
    @property
    def structure(self) -> Hashable | None: ...
    @property
    def runs_again(self) -> bool: ...
    def __call__(self, arrays: Sequence[Array | None], context: Context) -> list[Array]:
        """Returns the results, or raises a RunError that names the node."""

    def bind(
        self, arrays: Sequence[Array | None], arithmetic: Arithmetic, key: Hashable
    ) -> Bound | None:
        """Returns None to be asked again, after it has added to `needed`."""

class NativeCall:
    """Calls a kernel on the operands at `reads`, and on new arrays for the node's results."""

    def __init__(self, node: Node, kernel: Kernel, reads: Sequence[int]) -> None: ...
    def __call__(self, arrays: Sequence[Array | None], context: Context) -> list[Array]: ...

class Steps:
    """Runs a node's expansion op by op."""

    def __init__(self, node: Node, graph: Graph, runner_of: Callable[[Node], Call]) -> None: ...
    def __call__(self, arrays: Sequence[Array | None], context: Context) -> list[Array]: ...
