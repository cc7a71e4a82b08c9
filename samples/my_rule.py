"""An unfinished rule. `onetui learn 11` completes it."""

from onetui.ir import Value
from onetui.passes import Any, Const, Match, Op, rule


@rule(Op("maximum", Any("x"), Const("floor")))
def maximum_to_relu(m: Match) -> Value:
    """A maximum with zero is a ReLU."""
    m.require(True, "its floor is not zero")
    return m.decline("it is not written yet")
