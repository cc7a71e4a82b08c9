"""Optimizing and legalizing for TFLite Micro. Nothing here needs it installed."""

import numpy as np
import pytest

import onetui
from onetui.ir import DType, Error, Node
from onetui.passes import catalogue
from onetui.passes.engine.remarks import RuleTester
from onetui.passes.legalizing import legalized
from onetui.passes.targets import MICRO
from onetui.passes.targets.micro_kernels import resolver_method
from support import commanding, model_of, shared_file
from support.onnx_text import opened, ops_of, proto_of

CLAMP = """graph(%x "x": f32[4]) {
  %low = maximum %x, -1.0
  %y = minimum %low, 1.0
  return %y
}"""
UINT8 = """graph(%x "x": u8[1,1,2,2]{scale=0.1 zero=100}) {
  $weights: u8[2,1,1,2]{scale=0.01 zero=60} = [[[[0,187]]],[[[255,59]]]]
  $bias: i32[2]{scale=0.001} = [500,-300]
  %conv = conv_2d %x, $weights, $bias : u8[1,1,2,2]{scale=0.2 zero=120}
  %flat = reshape %conv, [4]
  %y = logistic %flat : u8[4]{scale=0.00390625}
  return %y
}"""


def fitted(model):
    history = legalized(model.optimize([]), MICRO)
    assert not history.failures
    assert not any(map(MICRO.refusal, history.module.nodes()))
    return history.model


def test_o1_does_not_build_an_op_that_the_target_lacks():
    model = model_of(CLAMP)
    assert ops_of(model.optimize("O1").model) == ["relu_n1_to_1"]
    assert not model.optimize("O1", target="tflite-micro").steps


def test_the_guard_says_why_not():
    history = model_of(CLAMP).optimize("O1", target="tflite-micro")
    graph = history.module.main
    tester = RuleTester(history.module, context=history.context)
    remarks = tester.about(graph.id, graph.nodes[-1], catalogue.resolve("O1"))
    reasons = [reason for remark in remarks for reason in remark.reasons]
    assert any(reason.endswith("TFLite Micro has no relu_n1_to_1") for reason in reasons)


def test_what_lowering_builds_is_fitted_too():
    model = opened(proto_of("g (float[4] x) => (float[4] y) { y = Gelu(x) }"))
    assert "gelu" in ops_of(model.optimize("O1").model)
    result = model.optimize("O1", target="tflite-micro").model
    assert not any(map(MICRO.refusal, result.module.nodes()))
    x = np.float32([-3, -1, 1, 3])
    wanted = [-0.0040497, -0.1586553, 0.8413447, 2.9959503]
    np.testing.assert_allclose(result.run({"x": x}).outputs[0], wanted, atol=1e-6)


def test_uint8_becomes_int8_between_the_same_inputs_and_outputs():
    model = model_of(UINT8)
    result = fitted(model)
    assert ops_of(result) == ["quantize", "conv_2d", "reshape", "logistic", "quantize"]
    _, weights, bias = result.module.main.nodes[1].operands
    # The first channel fits as it is, and the second is rounded again.
    assert weights.array.reshape(2, 2).tolist() == [[-60, 127], [127, -1]]
    np.testing.assert_allclose(weights.type.quant.scales, [0.01, 0.01 * 195 / 127], rtol=1e-6)
    assert bias.array.tolist() == [500, -195]
    inputs = {"x": np.uint8([[[[90, 104], [110, 97]]]])}
    got, want = result.run(inputs).outputs[0], model.run(inputs).outputs[0]
    assert got.dtype == np.uint8 and got.tolist() == want.tolist()


def test_a_dynamic_range_layer_gets_float_weights():
    model = model_of("""graph(%x "x": f32[1,2]) {
      $weights: i8[1,2]{scale=0.5} = [[3,-4]]
      %y = fully_connected %x, $weights, _
      return %y
    }""")
    assert fitted(model).run({"x": np.float32([[1, 0.25]])}).outputs[0].tolist() == [[1.0]]


@pytest.mark.parametrize("name", ["FullyConnected_004", "Net_Densify_Dequantize_Add_000"])
def test_sparse_and_float16_weights_become_dense_floats(name):
    model = onetui.load(shared_file(f"recipes/{name}.recipe"))
    assert any(map(MICRO.refusal, model.module.nodes()))
    result = fitted(model)
    assert {v.dtype for node in result.module.nodes() for v in node.operands} == {DType.F32}
    np.testing.assert_array_equal(result.run().outputs[0], model.run().outputs[0])


@pytest.mark.parametrize(
    ("shapes", "is_refused"), [(("?,2,3", "?2,3"), False), (("?,2,3", "?,3"), True)]
)
def test_the_stored_size_of_a_dynamic_axis_must_be_right(shapes, is_refused):
    text = "graph(%x: f32[{}]) {{\n%y = reshape %x, [-1,3] : f32[{}]\nreturn %y\n}}"
    (node,) = model_of(text.format(*shapes)).module.nodes()
    assert bool(MICRO.refusal(node)) == is_refused


def test_convert_legalizes_for_the_target_or_names_the_op(tmp_path):
    source, output = tmp_path / "in.tflite", tmp_path / "out.tflite"
    model_of(CLAMP).optimize("O1").model.save(source)
    assert commanding.onetui("convert", source, output, "--target", "tflite-micro")[0] == 0
    assert ops_of(onetui.load(output)) == ["maximum", "minimum"]
    model_of("graph(%x: f32[4]) {\n%y = atan2 %x, %x\nreturn %y\n}").save(source)
    commanding.assert_refused(
        "convert", source, output, "--target", "tflite-micro", saying="TFLite Micro has no atan2"
    )


@pytest.mark.parametrize(
    ("op", "method"),
    [
        ("conv_2d", "AddConv2D"),
        ("l2_pool_2d", "AddL2Pool2D"),
        ("select_v2", "AddSelectV2"),
        ("relu6", "AddRelu6"),
        ("padv2", "AddPadV2"),
        ("custom.SignalPCAN", "AddPCAN"),
        ("custom.ethos-u", "AddEthosU"),
    ],
)
def test_resolver_methods(op, method):
    assert resolver_method(Node(op, (), ())) == method


def test_a_missing_op_has_no_resolver_method():
    with pytest.raises(Error, match="has no gelu"):
        resolver_method(Node("gelu", (), ()))


def test_a_rule_that_would_legalize_any_op_is_the_last_remark():
    module = model_of("graph(%x: f32[2]) {\n  %y = add %x, 1.0\n  return %y\n}").module
    passes = catalogue.resolve("raise_to_onnx,remove_unnecessary_add")
    remarks = RuleTester(module).about(module.main.id, module.main.nodes[0], passes)
    assert [(each.rule.name, not each.reasons) for each in remarks[:2]] == [
        ("drop_neutral_operand", False),
        ("raise_op_to_onnx", True),
    ]
