import numpy as np

import onetui
from onetui import ops
from onetui.model import History
from onetui.passes.catalogue import resolve
from onetui.runtime.tracing.cache import TensorCache
from onetui.runtime.tracing.trace import ModuleTrace
from support.commanding import SHAPES, assert_refused
from support.commanding import onetui as command

BUDGET = 64 << 10


def scaled_layers():
    rng = np.random.default_rng(0)
    with ops.graph() as g:
        x = g.input("x", "f32", (32, 64))
        for _ in range(12):
            weights, scale = (rng.normal(0, 0.3, s).astype(np.float32) for s in ((64, 64), 64))
            x = ops.tanh(ops.mul(ops.fully_connected(x, weights), scale))
    return g.model(x)


def test_a_small_budget_holds_and_changes_no_result():
    model, cache = scaled_layers(), TensorCache(BUDGET)
    tight, roomy = History(model.module, resolve("O1"), (), cache), model.optimize("O1")
    assert [step.verdict for step in tight.steps] == [step.verdict for step in roomy.steps]
    assert tight.model.text(weights=True) == roomy.model.text(weights=True)
    weights = [v.constant for v in tight.module.main.values.values() if v.constant]
    assert sum(w.own_bytes for w in weights) <= BUDGET // 2 < sum(w.array.nbytes for w in weights)

    trace, run = ModuleTrace(tight.module, (), cache).of(0), onetui.Model(roomy.module).run()
    for node in reversed(tight.module.main.nodes):
        np.testing.assert_array_equal(trace.tensor(node.output), run[str(node.output)])
        assert cache.size + cache.weights <= BUDGET


def test_the_flag_takes_a_size():
    assert command("opt", SHAPES, "--memory", "16k") == command("opt", SHAPES)
    assert_refused("opt", SHAPES, "--memory", "lots", saying="512M or 2G")
