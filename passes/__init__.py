"""The rewrite engine and its rules. This module exports what you need to write a rule."""

from onetui.passes.engine.match import Match
from onetui.passes.engine.pattern import Any, Const, Either, Number, Op, Pattern
from onetui.passes.engine.rule import Numerics, Phase, Rule, rule

__all__ = [
    "Any",
    "Const",
    "Either",
    "Match",
    "Number",
    "Numerics",
    "Op",
    "Pattern",
    "Phase",
    "Rule",
    "rule",
]
