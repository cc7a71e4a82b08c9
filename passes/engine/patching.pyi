from collections.abc import Iterable, Sequence

from onetui.ir import Value
from onetui.ir.numbering import Numbering
from onetui.passes.engine.change import Change
from onetui.passes.engine.match import Match
from onetui.passes.engine.working import Placed

def to_change(
    match: Match, results: Sequence[Value], numbering: Numbering, reshapes: bool = False
) -> Change:
    """With `reshapes`, a new result's shape holds even where the old one was more exact."""

def in_order(placed: Iterable[Placed]) -> tuple[Placed, ...]: ...
