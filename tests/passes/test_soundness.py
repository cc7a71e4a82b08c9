import os
import zlib
from itertools import islice

import numpy as np
import pytest

from onetui.ir import Error
from onetui.passes import catalogue
from onetui.passes.examples import example
from onetui.runtime.checking.judging import check
from onetui.runtime.checking.tolerance import Tolerance
from onetui.runtime.checking.verdict import Outcome
from onetui.runtime.inputs import random_input
from support.mutating import Mutation
from support.rewriting import tolerance_after

TRIALS = int(os.environ.get("ONETUI_TRIALS", "16"))
SOUND = [rule for rule in catalogue.rules().values() if not rule.is_lossy]


def wide_inputs(model, rng):
    """Wide enough to reach the corners of ReLU6. Dynamic dimensions often leave their default."""
    grown, inputs = rng.integers(2), {}
    for value in model.module.main.inputs:
        sizes = [d if isinstance(d, int) else d.default + grown for d in value.type.shape]
        array = random_input(value.with_type(value.type.with_shape(sizes)), seed=value.id)
        inputs[value.label] = array * 7 if array.dtype == np.float32 else array
    return inputs


def runnable_mutants(rule):
    rng, graph = np.random.default_rng(zlib.crc32(rule.name.encode())), example(rule).main
    for _ in range(20 * TRIALS):
        try:
            model = Mutation(graph, rng).model()
            inputs = wide_inputs(model, rng)
            yield model, inputs, model.run(inputs).outputs
        except Error:
            continue


@pytest.mark.parametrize("rule", SOUND, ids=str)
def test_random_graphs_around_a_pattern_keep_their_values(rule):
    fired = 0
    for trial, (model, inputs, wanted) in enumerate(islice(runnable_mutants(rule), TRIALS)):
        history = model.optimize([rule, "O1"] if trial % 3 == 2 and in_o1(rule) else rule)
        fired += any(step.rule is rule for step in history.steps)
        story = "\n".join([model.text(), *(f"{s.rule}\n{s.diff}" for s in history.steps)])
        assert not history.failures, f"{history.failures[0]}\n{story}"
        results = zip(history.model.run(inputs).outputs, model.module.main.outputs, strict=True)
        for want, (got, value) in zip(wanted, results, strict=True):
            verdict = check(want, got, Tolerance.of(value.type))
            if verdict.differs:
                verdict = check(want, got, tolerance_after(history, value.type))
            assert verdict.outcome is not Outcome.DIFFERENT, f"{verdict}\n{story}"
    assert fired, "no graph was near enough to the pattern"


def in_o1(rule):
    return any(rule in pass_.rules for pass_ in catalogue.resolve("O1"))
