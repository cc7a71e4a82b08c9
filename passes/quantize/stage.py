"""What the quantizer's rules and passes have in common."""

from __future__ import annotations

import functools
import math

from onetui.passes.engine.match import Match
from onetui.passes.engine.rule import Pass, Phase, Rule, Visits, rule

# How much noise a layer may add is for the user to say, so a verdict only reports it.
stage_rule = functools.partial(rule, quantized=True, visits=Visits.ONCE, budget_db=-math.inf)


# Each pass's rule. Most are made only after calibration, so the catalogue does not list them.
STAGES = {
    "free_pool_ranges": "global_pool_to_mean",
    "equalize_channels": "equalize_group",
    "smooth_activations": "smooth_layer_input",
    "select_ranges": "round_operands",
    "convert_layers": "quantize_op",
    "compensate_rounding": "refit_weights",
    "correct_biases": "correct_bias",
    "quantize_interface": "quantize_inputs_and_outputs",
    "skip_round_trips": "skip_float_round_trip",
}


def stage(name: str, rule: Rule) -> Pass:
    assert STAGES[name] == rule.name
    return Pass(name, rule.explanation, (rule,), phase=Phase.QUANTIZE)


def result_id(m: Match) -> int:
    """Returns the id of the root's first result, which rewrites keep."""
    return m.require(m.root.outputs, "it has no result")[0].id
