import pytest

import onetui
from onetui.passes import catalogue
from onetui.passes.examples import example
from support.rewriting import assert_keeps_values


@pytest.mark.parametrize("rule", catalogue.rules().values(), ids=str)
def test_every_rule_has_an_example_that_it_fires_on(rule):
    module = example(rule)
    assert module, f"passes/examples/{rule}.ir is missing"
    model = onetui.Model(module)
    history = model.optimize(rule)
    assert not history.failures
    assert rule in [step.rule for step in history.steps]
    assert rule.explanation.endswith(".")
    if not rule.is_lossy:
        assert_keeps_values(model, history)
