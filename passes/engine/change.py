"""What one rewrite does."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

from onetui.ir import Array, Node, Value
from onetui.passes.engine.working import Patch

# Turns the array for the input at some position into what a changed interface takes there.
InputAdapter: TypeAlias = Callable[[int, Array], Array]


class Change(NamedTuple):
    """A patch, with the information that is needed to check it."""

    patch: Patch
    matched: tuple[Node, ...]  # in running order
    root: Node
    built: tuple[Node, ...]
    rewired: tuple[tuple[Node, Node], ...]  # the same op before and after its operands changed
    replaced: tuple[tuple[Value, Value], ...]  # each old result and its replacement
    adapt_input: InputAdapter | None = None
    changes_inner_values: bool = False  # whether some tensor keeps its id but not its values

    def adapted_inputs(self, arrays: Sequence[Array]) -> Sequence[Array]:
        """Adapts input arrays to the model's interface after this change."""
        return (
            [self.adapt_input(*pair) for pair in enumerate(arrays)] if self.adapt_input else arrays
        )
