"""A plausible rule that is wrong. Open it, and press ! to go to the rewrite that it gets wrong:

onetui samples/shapes.tflite --plugin samples/wrong_rule.py
"""

from onetui.ir import Value
from onetui.passes import Any, Const, Match, Numerics, Op, rule

_SHIFTED = Op("add", Any("x"), Const("shift"))


# It does matter, unless x and x + shift both lie between 0 and 6.
@rule(Op("relu6", _SHIFTED), numerics=Numerics.ROUNDING)
def clamp_before_shift(m: Match) -> Value:
    """Both ops work element by element, so their order should not matter."""
    return m.build.add(m.build.relu6(m.x), m.shift)
