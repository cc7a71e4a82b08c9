from onetui.passes import Any, Op, rule
from onetui.runtime.checking.verdict import Outcome
from support import model_of
from support.rewriting import structure

CHAIN = """graph(%x: f32[8]) {
    %a = relu %x
    %b = mul %a, 2.0
    %y = relu6 %b
    return %y
}"""


def test_a_wrong_rule_gets_the_verdict_different():
    @rule(Op("relu", Any("x")))
    def forget_relu(m):
        return m.x

    (step,) = model_of(CHAIN).optimize(forget_relu).steps
    assert step.verdict.outcome is Outcome.DIFFERENT
    assert [line[0] for line in step.diff.splitlines()] == ["-", "~"]


def test_a_rule_that_raises_is_reported_and_changes_nothing():
    @rule(Op("relu"))
    def broken(m):
        raise KeyError("oops")

    history = model_of(CHAIN).optimize(broken)
    assert not history.steps
    assert "broken failed on relu %" in str(*history.failures)


def test_a_replacement_of_another_shape_is_declined():
    @rule(Op("relu", Any("x")))
    def widen(m):
        return m.build.reshape(m.x, [2, 4])

    assert not model_of(CHAIN).optimize(widen).steps


def test_rules_that_undo_each_other_are_named():
    @rule(Op("relu", Any("x")))
    def there(m):
        return m.build.add(m.x, 0.0, act="relu")

    @rule(Op("add", Any("x"), fused=True))
    def back(m):
        return m.build.relu(m.x)

    (failure,) = model_of(CHAIN).optimize([there, back]).failures
    assert "there" in str(failure)
    assert "back undo each other" in str(failure)


def test_a_history_replays_to_every_step_and_leaves_the_model_alone():
    model = model_of(CHAIN)
    text = model.text()
    history = model.optimize("O1")
    assert [(stage.pass_.name, stage.ops) for stage in history.stages] == [
        ("fuse_activation_function", 2)
    ]
    assert model.__class__(history.module_at(0)).text() == text == model.text()
    assert structure(model.__class__(history.module_at(1))) == structure(history.model)
