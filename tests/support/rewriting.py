"""Rules are tested as IR text in and out, plus values."""

from dataclasses import replace

import numpy as np

from onetui.ir.numbering import renumbered
from onetui.ir.text import brief
from onetui.runtime.checking.judging import check
from onetui.runtime.checking.tolerance import Tolerance
from onetui.runtime.checking.verdict import Outcome
from support import assert_same, model_of

# These rules round to other quantized values than the ops that they replace.
REQUANTIZING = {
    "compute_on_integers",
    "lower_dynamic_dense",
    "multiply_by_int4_blocks",
    "recognize_dynamic_convolution",
    "recognize_dynamic_dense",
    "round_to_symmetric_int16",
}


def structure(model):
    """Ops, attributes, types and small constants, free of names and ids."""
    lines = []
    for graph in renumbered(model.module).graphs.values():
        for node in graph.nodes:
            constants = [str(value.type) for value in node.operands if value.constant]
            node = node.__class__(
                node.op, node.inputs, node.outputs, dict(sorted(node.attrs.items()))
            )
            lines.append(f"{brief.line(node)} : {brief.result_types(node)} {constants}")
        lines.append(f"return {' '.join(map(str, graph.outputs))}")
    return lines


def tolerance_after(history, type):
    """A rule that quantizes in another way adds noise, which must stay 30 dB below the values."""
    is_noisy = any(step.rule.name in REQUANTIZING for step in history.steps)
    return replace(Tolerance.of(type), budget_db=30 if is_noisy else None)


def assert_keeps_values(model, history):
    assert not history.failures
    for step in history.steps:
        assert step.verdict.outcome is not Outcome.DIFFERENT, f"{step.rule}: {step.verdict}"
    old, new = model.module.main, history.module.main
    assert [value.name for value in old.outputs] == [value.name for value in new.outputs]
    results = zip(old.outputs, history.model.run().outputs, model.run().outputs, strict=True)
    for value, got, want in results:
        if (tolerance := tolerance_after(history, value.type)).budget_db:
            assert not check(want, got, tolerance).differs
        else:
            assert_same(got, np.asarray(want))


def assert_rewrites(passes, before, after):
    """`after` may give its weights as `random`: their values are checked by running."""
    model = model_of(before)
    history = model.optimize(passes)
    assert structure(history.model) == structure(model_of(after))
    assert history.steps
    assert_keeps_values(model, history)


def assert_declines(passes, text):
    history = model_of(text).optimize(passes)
    assert not history.failures
    assert [step.diff for step in history.steps] == []
