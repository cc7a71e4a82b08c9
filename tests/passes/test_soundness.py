import os
import zlib

import numpy as np
import pytest

from mutating import Mutation
from onetui.ir import Error
from onetui.passes import catalogue
from onetui.passes.examples import example
from onetui.runtime import feeds
from onetui.runtime.difference import Outcome, judge

TRIALS = int(os.environ.get("ONETUI_TRIALS", "12"))
SOUND = [rule for rule in catalogue.rules().values() if rule.numerics.keeps_values]


def runnable_mutants(rule):
    """Each with inputs that are wide enough to reach the corners of ReLU6, and its outputs."""
    rng, graph = np.random.default_rng(zlib.crc32(rule.name.encode())), example(rule).main
    for _ in range(TRIALS):
        try:
            model = Mutation(graph, rng).model()
            inputs = {v.label: feeds.seeded(v, seed=v.id) for v in model.module.main.inputs}
            inputs = {k: a * 7 if a.dtype == np.float32 else a for k, a in inputs.items()}
            yield model, inputs, model.run(inputs).outputs
        except Error:
            continue


@pytest.mark.parametrize("rule", SOUND, ids=str)
def test_random_graphs_around_a_pattern_keep_their_values(rule):
    for trial, (model, inputs, wanted) in enumerate(runnable_mutants(rule)):
        history = model.optimize([rule, "O1"] if trial % 3 == 2 and in_o1(rule) else rule)
        story = "\n".join([model.text(), *(f"{s.rule}\n{s.diff}" for s in history.steps)])
        assert not history.failures, f"{history.failures[0]}\n{story}"
        results = zip(history.model.run(inputs).outputs, model.module.main.outputs, strict=True)
        for want, (got, value) in zip(wanted, results, strict=True):
            verdict = judge(want, got, value.type)
            assert verdict.outcome is not Outcome.DIFFERENT, f"{verdict}\n{story}"


def in_o1(rule):
    return any(rule in pass_.rules for pass_ in catalogue.resolve("O1"))
