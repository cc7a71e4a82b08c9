from onetui import Model
from onetui.graph.colouring import by_verdict
from onetui.ir.text import parse
from onetui.passes import Any, Op, rule
from onetui.passes.engine.history import Replay


@rule(Op("tanh", Any("x")))
def spoil(m):
    """This changes the values."""
    return m.build.abs(m.x)


@rule(Op("relu", Op("abs", Any("x"))))
def absorb(m):
    """This does not."""
    return m.build.abs(m.x)


def test_an_op_keeps_the_verdict_of_one_that_it_absorbs():
    module = parse("graph(%x: f32[8]) {\n %a = tanh %x\n %b = relu %a\n %c = sin %b\n return %c\n}")
    steps = Model(module).optimize([spoil, absorb]).steps
    assert [step.verdict.outcome for step in steps] == ["different", "identical"]
    replay = Replay(module, [step.rewritten for step in steps])
    replay.seek(2)
    graph = replay.working.graphs[module.main.id]
    colouring = by_verdict(graph, ((step, step.verdict) for step in steps))
    absorbing, untouched = (colouring.read([key]) for key in graph.keys)
    assert absorbing.text.startswith("≠") and untouched is None
