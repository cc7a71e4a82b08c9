import numpy as np
import pytest
from onnx import parser

from onetui.debug.breakpoints import Breakpoint
from onetui.runtime.tracing.cache import TensorCache
from onetui.runtime.tracing.trace import Level, ModuleTrace
from onetui.samples import sample_file
from support import ROOT, model_of
from support.commanding import SHAPES, TRIANGLE, assert_refused, onetui
from support.looping import LOOP, written
from support.onnx_text import opened


def stopped(model, *conditions, flags=()):
    points = (word for condition in conditions for word in ("--break-on", condition))
    result = onetui("run", model, *flags, *points, "--json")
    assert result.status == (result.json["stopped"] is not None)
    return result.json["stopped"]


def traced(model, *arrays, **overrides):
    overrides = {int(key[1:]): array for key, array in overrides.items()}
    return ModuleTrace(model.module, arrays, TensorCache(), overrides)


def test_a_nan_is_caught_where_it_arises_though_a_relu_hides_it():
    found = stopped(sample_file("nan.tflite"), "nan", flags=("-i", TRIANGLE))
    assert (found["op"], found["name"]) == ("div", "norm/divide")
    assert [operand["nans"] for operand in found["operands"]] == [0, 0]
    assert stopped(SHAPES, "nan") is None


def test_saturation_finds_the_bad_scale():
    model = sample_file("shapes_int8.tflite")
    assert (
        stopped(model, "op:*conv* saturated:10%", flags=("-i", TRIANGLE))["name"] == "shrink/relu"
    )


@pytest.mark.parametrize(
    ("condition", "tensor", "iteration"),
    [
        ("nan", "%25", 4),
        ("%24", "%24", 1),
        ("op:DIV iteration:2", "%25", 2),
        ("name:g?p outside:..-1.5", "%24", 3),
        ("op:add outside:-9..4", "%22", 5),
    ],
)
def test_conditions_hold_inside_loops(tmp_path, condition, tensor, iteration):
    found = stopped(written(tmp_path).model, condition)
    assert (found["tensor"], found["inside"][0]["iteration"]) == (tensor, iteration)


def test_a_mask_need_not_stop_the_run(tmp_path):
    text = "graph(%0: f32[2]) {\n$1: f32[] = -inf\n%2 = add %0, $1\n%3 = sub %2, %2\nreturn %3\n}"
    model = written(tmp_path, text).model
    assert "it comes from $1" in stopped(model, "nan")["finding"]
    assert stopped(model, "nan-only")["tensor"] == "%3"


@pytest.mark.parametrize(
    ("condition", "saying"),
    [
        ("op:conv2d", "did you mean op:conv_2d"),
        ("%999", "no op matches"),
        ("saturated:5", "write saturated:5%"),
        ("outside:6..1", "write outside:-6..6"),
        ("iteration:2", "no loop"),
        ("name:'", "cannot break on"),
        ("", "write nan,"),
    ],
)
def test_a_mistake_is_not_a_clean_run(condition, saying):
    assert_refused("run", SHAPES, "--break-on", condition, saying=saying)


def test_an_op_that_fails_inside_a_loop_is_named(tmp_path):
    model = written(tmp_path, LOOP.replace("div %24, %24", "mystery %24 : f32[]")).model
    assert_refused("run", model, "--break-on", "%3", saying="mystery %25 one in while %1 body")


def test_overwrites_reach_loops_and_weights():
    x = np.float32([1, 2])
    assert traced(model_of(LOOP), x, v25=np.array(2, "f")).outputs()[0].tolist() == [-11, -12]
    dense = model_of(
        "graph(%0: f32[1,2]) {\n$1: f32[1,2] = [[1,1]]\n%2 = fully_connected %0, $1\nreturn %2\n}"
    )
    assert traced(dense, x[None], v1=np.float32([[10, 100]])).outputs()[0].item() == 210


def test_a_variable_shows_its_current_value():
    model = model_of((ROOT / "passes/examples/unroll_lstm.ir").read_text())
    graph = model.module.main
    hidden = next(value for value in graph.values.values() if value.name == "hidden")
    trace = traced(model).of(graph.id)
    assert not trace.tensor(hidden, after=0).any()
    assert trace.tensor(hidden).any()
    assert np.array_equal(trace.tensor(hidden), model.run()["hidden"])


@pytest.mark.parametrize(
    "op",
    [
        """Loop(n, go, start)
           <body = b (int64 i, bool c, float[2] s) => (bool d, float[2] t, float[2] r)
           { d = Identity(c)  row = Gather(x, i)  t = Add(s, row)  r = Neg(t) }>""",
        """Scan(start, x) <num_scan_inputs = 1, scan_input_directions = [1],
           body = b (float[2] s, float[2] row) => (float[2] t, float[2] r)
           { t = Add(s, row)  r = Neg(t) }>""",
    ],
)
def test_each_iteration_of_an_onnx_loop_is_what_the_loop_gave(op):
    model = opened(
        parser.parse_model(f"""<ir_version: 8, opset_import: ["": 17]>
        g (float[3,2] x, float[2] start) => (float[2] last, float[3,2] rows)
        <int64 n = {{3}}, bool go = {{1}}> {{ last, rows = {op} }}""")
    )
    traces, (loop,) = traced(model), model.module.main.nodes
    (body,), main = loop.graphs, Level(model.module.main.id)
    for number, row in enumerate(model.run().outputs[1]):
        run = traces.along((main, Level(body.id, loop.output.id, number))).of(body.id)
        assert np.array_equal(run.tensor(body.outputs[-1]), row)
    assert len(list(traces.of(main.graph).calls(loop))) == 3


def test_a_full_name_does_not_also_stop_at_longer_names_that_end_in_it():
    lines = '%a "block/relu" = relu %x\n%b "relu" = relu %a\nreturn %b'
    module = model_of(f"graph(%x: f32[2]) {{\n{lines}\n}}").module
    point = Breakpoint.parse("name:relu").resolved(module)
    assert list(map(point.watches, module.main.nodes)) == [False, True]
