"""Rules that change a model's inputs or outputs."""

from __future__ import annotations

from onetui.passes.engine.match import Match
from onetui.passes.engine.pattern import Op
from onetui.passes.engine.rule import Phase, Visits, rule

interface_rule = rule(
    Op(fused=True), quantized=True, visits=Visits.ONCE, phase=Phase.LOWER, changes_interface=True
)


def require_first_op(m: Match) -> None:
    """A rule for the whole model is shown every op, and acts at one of them."""
    m.require(m.graph.is_main and m.root is m.graph.nodes[0], "it acts at the first op")
