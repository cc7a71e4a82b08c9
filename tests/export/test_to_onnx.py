"""The form of the ONNX files that core ops become, and the commands that write them."""

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

import onetui
from onetui.ir import Error
from onetui.samples import sample_file
from support import model_of
from support.commanding import SHAPES, assert_refused
from support.commanding import onetui as command
from support.onnx_text import opened, proto_of
from support.raising import as_onnx, assert_raises_well, op_types


def initializers(proto):
    return [numpy_helper.to_array(tensor) for tensor in proto.graph.initializer]


def test_a_cnn_has_a_transpose_at_its_input_only():
    proto = assert_raises_well(
        model_of("""graph(%image: f32[batch,8,8,3]) {
          $w: f32[4,3,3,3] = random
          $slopes: f32[4] = random
          $dense: f32[2,128] = random
          %padded = pad %image, [[0,0],[0,0],[0,0],[0,0]]
          %c = conv_2d %padded, $w padding=same act=relu
          %p = prelu %c, $slopes
          %m = mean %p, [1,2] keep_dims=true
          %s = mul %p, %m
          %j = concatenation %s, %c axis=3
          %q = max_pool_2d %j filter=[2,2] stride=[2,2]
          %flat = reshape %q, [-1,128]
          %scores = fully_connected %flat, $dense
          return %scores
        }""")
    )
    assert op_types(proto).count("Transpose") == 1
    assert [value.name for value in (*proto.graph.input, *proto.graph.output)] == [
        "image",
        "scores",
    ]
    assert proto.graph.output[0].type.tensor_type.shape.dim[0].dim_param == "batch"


@pytest.mark.parametrize(
    ("zero", "clamp"), [(-128, []), (0, ["Relu"])], ids=["in the range", "as an op"]
)
def test_a_quantized_layer_becomes_qdq(zero, clamp):
    proto = assert_raises_well(
        model_of(f"""graph(%x: i8[1,4,4,2]{{scale=0.05 zero=3}}) {{
          $w: i8[2,3,3,2]{{scale=[0.002,0.004] axis=0}} = random
          $b: i32[2]{{scale=[0.0001,0.0002] axis=0}} = [900,-700]
          %p = pad %x, [[0,0],[1,1],[1,1],[0,0]] : i8[1,6,6,2]{{scale=0.05 zero=3}}
          %y = conv_2d %p, $w, $b act=relu : i8[1,4,4,2]{{scale=0.1 zero={zero}}}
          return %y
        }}""")
    )
    kinds = [kind for kind in op_types(proto) if kind not in ("Transpose", "Pad")]
    assert kinds == [*["DequantizeLinear"] * 3, "Conv", *clamp, "QuantizeLinear"]
    scales = np.concatenate([a.ravel() for a in initializers(proto) if a.dtype == np.float32])
    assert sorted(scales) == sorted(np.float32([0.05, 0.002, 0.004, 0.0001, 0.0002, 0.1]))


def test_a_quantized_dense_layer_with_a_bias_is_one_gemm_at_any_rank():
    proto = assert_raises_well(
        model_of("""graph(%x: i8[batch,seq,4]{scale=0.05}) {
          $w: i8[3,4]{scale=0.002} = random
          $b: i32[3]{scale=0.0001} = [900,-700,5]
          %y = fully_connected %x, $w, $b keep_num_dims=true : i8[batch,seq,3]{scale=0.1}
          return %y
        }"""),
        {"x": np.arange(24, dtype=np.int8).reshape(2, 3, 4)},
    )
    (gemm,) = (node for node in proto.graph.node if node.op_type == "Gemm")
    consumers = [node.op_type for node in proto.graph.node if gemm.output[0] in node.input]
    assert consumers == ["QuantizeLinear"]


@pytest.mark.parametrize(
    "weights",
    [
        "f16[64,64]",
        "i8[64,64]{scale=0.01}",
        f"i8[64,64]{{scale={[0.01, 0.02] * 32} axis=0}}",
        f"i4[64,64]{{scale={[0.25, 0.5, 0.125, 1.0] * 32} axis=1 block=32}}",
    ],
    ids=["float16", "int8", "per channel", "blockwise"],
)
@pytest.mark.parametrize("use", ["fully_connected %x, %w keep_num_dims=true", "gather %w, %ids"])
def test_weights_behind_a_dequantize_keep_their_size(weights, use):
    model = model_of(f"""graph(%x: f32[1,2,64], %ids: i32[3]) {{
      $stored: {weights} = random
      %w = dequantize $stored : f32[64,64]
      %y = {use}
      return %y
    }}""")
    proto = assert_raises_well(model, {"ids": np.int32([5, 0, 62])})
    stored = model.module.main.nodes[0].input(0)
    assert proto.ByteSize() < 64 * 64 * stored.dtype.bits / 8 + 1500


def test_weights_that_two_layers_share_are_stored_once():
    proto = assert_raises_well(
        model_of("""graph(%x: f32[1,2,16]) {
          $w: f32[16,16] = random
          %a = fully_connected %x, $w keep_num_dims=true
          %y = fully_connected %a, $w keep_num_dims=true
          return %y
        }""")
    )
    assert [array.shape for array in initializers(proto)] == [(16, 16)]


CONTROL = """graph(%x: f32[2], %n: i32[]) {
  %count, %y, %limit = while 0, %x, %n cond=@1 body=@2
  %large = greater %count, 2
  %z = if %large, %y then=@3 otherwise=@4
  return %z
}
graph @1(%i: i32[], %v: f32[?], %m: i32[]) {
  %go = less %i, %m
  return %go
}
graph @2(%j: i32[], %u: f32[?], %k: i32[]) {
  %next = add %j, 1
  %longer = concatenation %u, %u
  return %next, %longer, %k
}
graph @3(%a: f32[?]) {
  %b = neg %a
  return %b
}
graph @4(%c: f32[?]) {
  return %c
}"""


@pytest.mark.parametrize("count", [0, 1, 3])
def test_loops_and_branches(count):
    proto = assert_raises_well(model_of(CONTROL), {"n": np.int32(count)})
    assert {"Loop", "If"} <= set(op_types(proto))


def test_onnx_ops_of_another_opset_join_the_core_ops():
    proto = assert_raises_well(
        model_of("""graph(%x: f32[2,3,4]) {
          %a = onnx.Softmax %x !version=11
          %b = onnx.Unsqueeze %a axes=[0] !version=11
          %c = onnx.Sigmoid %b !version=11
          %y = square %c
          return %y
        }""")
    )
    assert [(entry.domain, entry.version) for entry in proto.opset_import] == [("", 21)]


def test_an_onnx_model_keeps_its_opset_unless_one_is_asked_for():
    model = onetui.load(path := sample_file("shapes.onnx"))
    assert as_onnx(model).opset_import == onnx.load(path).opset_import
    assert assert_raises_well(model, opset=19).opset_import[0].version == 19
    assert "Transpose" not in op_types(assert_raises_well(model.optimize("O1").model))


def test_a_refusal_names_the_node_and_the_opset_that_would_do(tmp_path):
    model = model_of("""graph(%x: i16[4]{scale=0.5}) {
      %wide = dequantize %x : f32[4]
      return %wide
    }""")
    with pytest.raises(Error, match=r"\(wide\) cannot be converted: .* i16 needs opset 21, not 17"):
        model.save(tmp_path / "a.onnx", opset=17)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["shapes.tflite", "shapes_int8.tflite", "shapes.onnx"])
def test_convert_verifies_the_file_on_onnx_runtime(name, tmp_path):
    pytest.importorskip("onnxruntime")
    done = command("convert", sample_file(name), tmp_path / "a.onnx", "--opset", 15, "--json")
    assert done.status == 0
    assert {check["outcome"] for check in done.json["checks"]} <= {"identical", "rounding"}
    assert onnx.load(tmp_path / "a.onnx").opset_import[0].version == 15


def test_a_branch_raises_in_the_default_opset(tmp_path):
    source, path = sample_file("shapes.onnx"), tmp_path / "a.onnx"
    assert command("opt", source, "--branch", "3:raise_to_onnx", "-o", path).status == 0
    assert onnx.load(path).opset_import[0].version == 21


def test_a_wrong_opset_is_refused(tmp_path):
    assert_refused("convert", SHAPES, tmp_path / "a.onnx", "--opset", 9, saying="from 13 to")
    assert_refused("convert", SHAPES, tmp_path / "a.circle", "--opset", 17, saying="only a .onnx")


@pytest.mark.parametrize(("own", "wanted"), [(17, 21), (20, 17)])
def test_a_dft_keeps_its_default_axis_in_another_opset(own, wanted):
    proto = proto_of("g (float[1,4,4,1] x) => (float[1,4,4,2] y) { y = DFT(x) }", own)
    assert_raises_well(opened(proto), opset=wanted)


@pytest.mark.parametrize(("begin", "end", "stride"), [(-5, 2, 1), (9, -2, -1), (9, 2, 1)])
def test_an_offset_counts_from_the_clamped_start_of_a_slice(begin, end, stride):
    sliced = f"strided_slice %x, [{begin}], [{end}], [{stride}] offset=true"
    assert_raises_well(model_of(f"graph(%x: f32[4]) {{\n  %y = {sliced}\n  return %y\n}}"))


@pytest.mark.parametrize("mask", [0, 1])
def test_a_backward_slice_from_before_the_axis_is_empty(mask):
    sliced = f"strided_slice %x, [-9], [-20], [-1] end_mask={mask}"
    lines = f"%s = {sliced}\n  %y = concatenation %s, %x axis=0"
    assert_raises_well(model_of(f"graph(%x: f32[4]) {{\n  {lines}\n  return %y\n}}"))


@pytest.mark.parametrize(
    "op", ["slice %d, [1,0], [2,-1]", "strided_slice %d, [0,0], [4,2], [2,1]", "expand_dims %d, 0"]
)
def test_onnx_runtime_loads_a_selection_from_dequantized_values(op, tmp_path):
    pytest.importorskip("onnxruntime")
    (source := tmp_path / "model.ir").write_text(f"""graph(%x: f32[4,2]) {{
      %e = exp %x
      %q = quantize %e : i8[4,2]{{scale=0.1 zero=3}}
      %d = dequantize %q
      %s = {op}
      %y = sin %s
      return %y
    }}""")
    result = command("convert", source, tmp_path / "out.onnx", "--json")
    assert result.status == 0, result.err
    assert result.json["checks"][-1]["outcome"] in ("identical", "rounding")
