"""The quantizer narrows a range to the values that the next op tells apart. That is no fault."""

from dataclasses import replace

import numpy as np
import pytest

import onetui
from onetui import ops
from onetui.ir import Quantization
from onetui.ir.saturation import useful_bounds
from onetui.ir.traits import UNBOUNDED
from onetui.passes.engine.working import WorkingGraph
from support import model_of

RANDOM = np.random.default_rng(0)
WEIGHTS = RANDOM.normal(0, 3, (16, 16)).astype(np.float32)
SAMPLES = [{"x": x} for x in RANDOM.normal(size=(16, 1, 16)).astype(np.float32)]


def layers(activation):
    with ops.graph() as g:
        x = g.input("x", np.float32, (1, 16))
        wide = ops.fully_connected(x, WEIGHTS, np.zeros(16, np.float32))
        squashed = getattr(ops, activation)(wide)
        return g.model(ops.fully_connected(squashed, WEIGHTS.T, np.zeros(16, np.float32)))


@pytest.mark.parametrize("activation", ["tanh", "logistic", "hard_swish"])
def test_values_that_the_next_op_ignores_are_no_added_error(activation):
    model = layers(activation)
    done = model.quantize(SAMPLES)
    found = onetui.compare(model, done.model, SAMPLES[0])
    (narrowed,) = [pair for pair in found.pairs if pair.clips_ignored]
    assert found.faults == []
    assert narrowed.total.sqnr < 14 < 25 < narrowed.added.sqnr
    assert min(step.verdict.sqnr_db or 99 for step in done.steps) > 25


def test_a_scale_that_clips_what_the_next_op_tells_apart_is_a_fault():
    model = layers("tanh")
    module = model.quantize(SAMPLES).model.module
    read = next(node for node in module.main.nodes if node.op == "tanh").input(0)
    small = read.with_type(replace(read.type, quant=Quantization(read.scale / 8, 0)))
    main = module.main.mapped(lambda value: small if value.id == read.id else value)
    found = onetui.compare(model, onetui.Model(replace(module, roots=(main,))), SAMPLES[0])
    assert [pair.verdict.reason for pair in found.faults] == ["clipped"]


@pytest.mark.parametrize(
    ("lines", "returned", "wanted"),
    [
        ("%m = reshape %x, [2,2]; %y = tanh %m", "%y", (-3.5, 3.5)),
        ("%y = tanh %x; %z = relu6 %x", "%y, %z", (-3.5, 6)),
        ("%y = tanh %x; %z = neg %x", "%y, %z", UNBOUNDED),
        ("%m = reshape %x, [2,2]; %y = tanh %m", "%y, %m", UNBOUNDED),
    ],
)
def test_every_consumer_must_ignore_a_value(lines, returned, wanted):
    body = lines.replace(";", "\n")
    graph = WorkingGraph(
        model_of(f"graph(%x: f32[4]) {{\n{body}\nreturn {returned}\n}}").module.main
    )
    assert useful_bounds(graph.inputs[0], graph.consumers, graph.is_output) == wanted
