"""Phases, the context, rules that change types, tolerances and traits."""

import numpy as np
import pytest

import onetui
from onetui.ir import DType, Quantization, TensorType
from onetui.passes import Any, Numerics, Op, Phase, rule
from onetui.passes.engine.context import PassContext
from onetui.passes.engine.history import RewriteHistory
from onetui.passes.engine.rule import Pass, Visits
from support import model_of
from support.commanding import SHAPES

INT8 = TensorType(DType.I8, None, Quantization(1 / 127, 0))
RELUS = "graph(%x: f32[4,50]) {\n%a = relu %x\n%b = relu %a\nreturn %b\n}"


def ops(module):
    return [node.op for node in module.main.nodes]


def in_int8(budget_db):
    @rule(Op("relu", Any("x")), phase=Phase.QUANTIZE, changes_types=True, budget_db=budget_db)
    def relu_in_int8(m):
        """A ReLU can work on int8."""
        return m.build.relu(m.converted(m.x, INT8))

    return relu_in_int8


def test_conversions_stay_at_the_border_of_what_changed_its_type():
    history = model_of(RELUS).optimize(in_int8(30))
    assert ops(history.module) == ["quantize", "relu", "relu", "dequantize"]
    first = history.steps[0]
    assert first.verdict.reason == "quantization_noise"
    assert 40 < first.verdict.sqnr_db < 55 and 0 < first.verdict.max_error <= 0.5 / 127
    assert not first.rule.is_broken_by(first.verdict)


def test_noise_beyond_the_budget_breaks_the_guarantee():
    first = model_of(RELUS).optimize(in_int8(60)).steps[0]
    assert (first.verdict.outcome, first.verdict.reason) == ("different", "over_budget")
    assert first.rule.is_broken_by(first.verdict)


def test_a_type_change_that_was_not_declared_is_declined():
    @rule(Op("relu", Any("x")))
    def undeclared(m):
        """It forgets to say so."""
        return m.build.relu(m.converted(m.x, INT8))

    assert not model_of(RELUS).optimize(undeclared).steps


def test_a_pass_that_runs_once_waits_for_the_phases_before_it():
    seen = []

    @rule(Op(fused=True), phase=Phase.QUANTIZE, visits=Visits.ONCE)
    def look(m):
        """It only looks."""
        seen.append(m.root.op)
        m.decline("seen")

    history = onetui.load(SHAPES).optimize([look, "O1"])
    assert history.steps and seen == ops(history.module)


def test_rules_that_undo_each_other_do_not_meet_in_different_phases():
    @rule(Op("relu", Any("x")), phase=Phase.LOWER)
    def down(m):
        """One way."""
        return m.build.maximum(m.x, 0.0)

    @rule(Op("maximum", Any("x")), phase=Phase.LEGALIZE)
    def up(m):
        """And back."""
        return m.build.relu(m.x)

    history = model_of(RELUS).optimize([up, down])
    assert [step.rule.name for step in history.steps] == ["down", "down", "up", "up"]
    assert not history.failures


def test_a_rule_reads_the_context():
    @rule(Op("relu", Any("x")), numerics=Numerics.LOSSY)
    def drop_where_positive(m):
        """Calibration saw no negative value."""
        m.require(m.context.calibration[m.x.id][0] >= m.context.options["least"], "it is negative")
        return m.x

    context = PassContext(options={"least": 0}, calibration={0: (-1, 1), 1: (0, 1), 2: (0, 1)})
    module = model_of(RELUS).module
    history = RewriteHistory(module, [Pass.of(drop_where_positive)], context=context)
    assert ops(history.module) == ["relu"]


@pytest.mark.parametrize(("arithmetic", "want"), [("reference", [1, 3]), ("xnnpack", [0, 2])])
def test_folding_and_its_verdict_follow_the_arithmetic(arithmetic, want):
    model = model_of("graph() {\n%y = quantize [0.5,2.5] : i8[2] {scale=1.0}\nreturn %y\n}")
    history = model.optimize("fold_constants", arithmetic=arithmetic)
    assert model.run(arithmetic=arithmetic).outputs[0].tolist() == want
    assert history.model.run().outputs[0].tolist() == want
    assert [step.verdict.outcome for step in history.steps] == ["identical"]


def test_a_sound_int8_rewrite_gets_one_verdict_from_opt_and_compare():
    model = model_of("""graph(%x: i8[500] {scale=0.01}) {
      %a = add %x, %x : i8[500] {scale=0.1}
      %y = quantize %a : i8[500] {scale=0.02}
      return %y
    }""")

    @rule(Op("quantize", Op("add", name="sum")), numerics=Numerics.ROUNDING, quantized=True)
    def round_once(m):
        """The sum can be written at its final scale."""
        return m.rebuild(m.sum, like=m.root.output)

    history = model.optimize(round_once)
    (step,) = history.steps
    (pair,) = onetui.compare(model, history.model).outputs
    assert step.verdict.max_error > 0.02  # more than one LSB
    assert step.verdict.reason == pair.verdict.reason == "quantization_noise"
    assert step.verdict.sqnr_db == pytest.approx(pair.verdict.sqnr_db)


def test_a_verdict_over_several_samples_is_the_worst():
    @rule(Op("relu6", Any("x")))
    def forget_the_cap(m):
        """This is wrong above 6."""
        return m.build.relu(m.x)

    model = model_of("graph(%x: f32[1,2]) {\n%y = relu6 %x\nreturn %y\n}")
    small, large = np.float32([[1, 2]]), np.float32([[1, 9]])
    assert model.optimize(forget_the_cap, {"x": small}).steps[0].verdict.outcome == "identical"
    verdict = model.optimize(forget_the_cap, [{"x": small}, {"x": large}]).steps[0].verdict
    assert (verdict.outcome, verdict.max_error) == ("different", 3)
