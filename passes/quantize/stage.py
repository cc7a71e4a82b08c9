"""What the quantizer's rules and passes have in common."""

from __future__ import annotations

import functools
import math

from onetui.passes.engine.match import Match
from onetui.passes.engine.rule import Pass, Phase, Rule, Visits, rule

# How much noise a layer may add is for the user to say, so a verdict only reports it.
stage_rule = functools.partial(rule, quantized=True, visits=Visits.ONCE, budget_db=-math.inf)


def stage(name: str, *rules: Rule) -> Pass:
    return Pass(name, rules[0].explanation, rules, phase=Phase.QUANTIZE)


def result_id(m: Match) -> int:
    """Returns the id of the root's first result, which rewrites keep."""
    return m.require(m.root.outputs, "it has no result")[0].id
