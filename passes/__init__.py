"""The rewrite engine and its rules. What is exported here is what a rule is written with."""

from onetui.passes.match import Match
from onetui.passes.pattern import Any, Const, Either, Number, Op, Pattern
from onetui.passes.rule import Numerics, Rule, rule

__all__ = ["Any", "Const", "Either", "Match", "Number", "Numerics", "Op", "Pattern", "Rule", "rule"]
