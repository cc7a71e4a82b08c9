"""The smallest file for each kind of fault that fuzzing found."""

import base64
import io
from dataclasses import replace

import numpy as np
import pytest
from onnx import helper

import onetui
from onetui.formats.arrays import read_arrays
from onetui.ir.builder import expansion
from onetui.runtime.context import Context
from onetui.runtime.tracing.calls import calls
from onetui.tensors.statistics import summarize
from support import model_of
from support.commanding import onetui as command
from support.documents import document, written
from support.onnx_text import opened, proto_of


def graph(inputs, *lines):
    return model_of("\n".join([f"graph({inputs}) {{", *lines, "return %y", "}"]))


@pytest.mark.parametrize(
    ("line", "saying"),
    [
        ("leaky_relu %x alpha=steep", "alpha must be of type float"),
        ("max_pool_2d %x filter=[1.5,1]", "filter must be of type tuple"),
        ("max_pool_2d %x strides=[2,2]", "has no attribute strides; did you mean stride?"),
        ("onnx.Transpose %x perm=1", "the attribute perm must be of type ints"),
        ("onnx.Flatten %x axis=[1]", "the attribute axis must be of type int"),
        ("onnx.Neg %x captures=[1]", "captures must count some of its operands"),
        ("onnx.Resize %x, _, c64[4](1)", "the operand scales cannot be c64"),
    ],
)
def test_an_invalid_node_is_marked_and_does_not_run(line, saying):
    model = graph("%x: f32[1,2,2,1]", f"%y = {line} : f32[*]")
    assert f"invalid: {saying}" in model.text()
    with pytest.raises(onetui.Error):
        model.run()


@pytest.mark.parametrize(
    ("type", "line", "suffix", "saying"),
    [
        ("f32[1]", "call %x", ".recipe", "the attribute subgraph is missing"),
        ("f32[3]", "onnx.Size %x", ".tflite", "declared as f32"),
        ("f32[1]", "neg %x intermediates=[1]", ".tflite", "no place for intermediates"),
        ("f32[4294967296]", "neg %x", ".recipe", "does not fit the format's 32 bits"),
        ("i8[4]{scale=[1,1] zero=[1,1,1] block=2}", "neg %x", ".tflite", "3 zero points"),
        ("f32[1]", "onnx.Flatten %x axis=[1]", ".onnx", "cannot hold the attribute axis"),
    ],
)
def test_what_would_not_open_again_is_not_saved(type, line, suffix, saying, tmp_path):
    with pytest.raises(onetui.Error, match=saying):
        graph(f"%x: {type}", f"%y = {line} : f32[1]").save(tmp_path / f"a{suffix}")


@pytest.mark.parametrize("quant", ["scale=[1,2]", "scale=[1,2,3] axis=5", "scale=[1,2] block=-1"])
def test_scales_that_do_not_fit_their_tensor(quant):
    model = graph(f"%y: i8[3,3]{{{quant}}}")
    with pytest.raises(onetui.Error, match="scales or zero points do not fit axis"):
        summarize(model.run().outputs[0], model.module.main.outputs[0].type)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("type", ["i8[9]{scale=3e38}", "i8[9]{scale=inf}", "u64[9]{scale=1}"])
def test_extreme_quantization_gets_random_inputs_and_a_summary_without_warnings(type):
    model = graph(f"%y: {type}")
    assert summarize(model.run().outputs[0], model.module.main.outputs[0].type).size == 9


@pytest.mark.parametrize("op", ["conv_2d", "depthwise_conv_2d"])
def test_a_dilation_that_would_overflow_the_scratch_size(op):
    line = f"%y = {op} %x, f32[1,3,3,1](1) padding=same dilation=[2147483647,2147483647]"
    with pytest.raises(onetui.Error, match="the padded input is"):
        graph("%x: f32[1,2,2,1]", line).run()


def test_a_window_far_wider_than_its_image_is_not_walked():
    line = "%y = max_pool_2d %x padding=same filter=[2147483647,2147483647]"
    run = graph("%x: f64[1,9,9,1]", line).run()
    assert (run["y"] == run["x"].max()).all()


def test_the_other_axes_of_an_empty_tensor_are_not_walked():
    run = graph("%x: f32[200000,200000,0]", "%y = cumsum %x, 2").run()
    assert run["y"].shape == (200000, 200000, 0)


def test_the_reference_evaluator_does_not_return_numbers_as_strings():
    with pytest.raises(onetui.Error, match="is declared string"):
        graph("%x: f32[2,2]", "%y = onnx.Det %x : string[]").run()


@pytest.mark.parametrize(("save", "at"), [(np.save, 30), (np.savez_compressed, 60)])
def test_a_damaged_numpy_file(save, at, tmp_path):
    save(file := io.BytesIO(), np.arange(99))
    data = file.getvalue()
    (path := tmp_path / "x.npy").write_bytes(data[:at] + b"((((" + data[at + 4 :])
    with pytest.raises(onetui.Error, match="not a whole NumPy file"):
        read_arrays(path)


def test_onnx_refusing_to_write_an_ops_function_body():
    assert "bits must be" in graph("%x: u8[8]", "%y = onnx.Pack %x bits=9 : u8[*]").text()


def test_an_empty_batch_goes_through_a_lowerings_transposes():
    run = graph("%x: f32[0,3,4,4]", "%y = onnx.LpPool %x kernel_shape=[2,2] p=4").run()
    assert run["y"].shape == (0, 3, 3, 3)


def test_a_model_without_tensors_is_not_saved_as_a_recipe(tmp_path):
    with pytest.raises(onetui.Error, match="has no tensor"):
        model_of("graph() {\nreturn\n}").save(tmp_path / "a.recipe")


def test_custom_options_that_share_their_vectors_do_not_expand():
    data, child, vector = bytearray(1), 1, 40
    for _ in range(30):
        start = len(data) + 1
        data += bytes([2, start - child, start + 1 - child, vector, vector])
        child = start
    options = base64.b64encode(data + bytes([len(data) - child, vector, 1])).decode()
    model = graph("%x: f32[2,2]", f'%y = custom.MatMul %x, %x options=base64"{options}" : f32[2,2]')
    assert "the options are damaged" in model.text()


def test_nested_loops_are_not_inferred_again_at_every_level():
    lines = ["graph @{0}(%x: f32[1]) {{", "%y = while %x cond=@99 body=@{1} : f32[1]"]
    level = "\n".join([*lines, "%z = concatenation %y, %y : f32[2]", "return %z", "}}\n"])
    leaves = "graph @25(%x: f32[1]) {\nreturn %x\n}\n"
    leaves += "graph @99(%x: f32[1]) {\n$no: bool[] = false\nreturn $no\n}"
    model = model_of("".join(level.format(i, i + 1) for i in range(25)) + leaves)
    assert model.run().outputs[0].shape == (2,)


def test_scales_that_unknown_details_override_are_not_used(tmp_path):
    quantization = {"scale": [0.5], "zero_point": [0], "details_type": 99}
    content = document(weights={"type": 9, "quantization": quantization})
    assert "scale" not in onetui.load(written(tmp_path / "a.tflite", content)).text()


def test_a_sparse_level_of_an_unknown_format_is_not_taken_for_dense(tmp_path):
    sparsity = {"traversal_order": [0], "dim_metadata": [{"format": 2, "dense_size": 4}]}
    with pytest.raises(onetui.Error, match="unknown format 2"):
        onetui.load(written(tmp_path / "a.tflite", document(weights={"sparsity": sparsity})))


def test_an_empty_output_has_no_classes(tmp_path):
    graph("%x: f32[0]", "%y = neg %x").save(path := tmp_path / "empty.ir")
    assert command("run", path, "--json").json["classes"] == []


def test_a_scale_that_overflows_the_size():
    model = graph("%x: f32[1,1,4,4]", "%y = onnx.Resize %x, _, f32[4](3e38) : f32[*]")
    with pytest.raises(onetui.Error, match="scales must be between"):
        model.run()


@pytest.mark.parametrize("operand", ["f32", "f32[2]"])
def test_a_type_in_place_of_an_operand(operand):
    with pytest.raises(onetui.Error, match="not the type f32"):
        graph("%x: f32[2]", f"%y = onnx.Add %x, {operand}")


@pytest.mark.parametrize(
    "line", ["fully_connected %x, f32[2](1), _", "fill i32[1](3), f32[2](1)", "pad %x, i32[3](1)"]
)
def test_an_invalid_op_is_refused_when_it_is_raised_to_onnx(line, tmp_path):
    with pytest.raises(onetui.Error, match="cannot be"):
        graph("%x: f32[1,2]", f"%y = {line} : f32[*]").save(tmp_path / "a.onnx")


def test_an_array_in_place_of_an_attribute_is_refused(tmp_path):
    with pytest.raises(onetui.Error):
        graph("%x: f32[2]", "%y = softmax %x beta=f32[2](1) : f32[2]").save(tmp_path / "a.tflite")


@pytest.mark.parametrize(
    ("inputs", "line", "saying"),
    [
        ("%x: f32[3]", "onnx.Gather %x, f32[1](nan)", "an index is no integer"),
        ("%x: u8[1,1,2,2]", "onnx.Attention %x, %x, %x is_causal=1 !version=23", "u8 cannot hold"),
    ],
)
@pytest.mark.filterwarnings("error")
def test_a_number_that_an_integer_cannot_hold(inputs, line, saying):
    with pytest.raises(onetui.Error, match=saying):
        graph(inputs, f"%y = {line} : f32[*]").run()


def test_too_few_zero_points_are_refused_on_the_way_to_onnx(tmp_path):
    weights = "i8[4]{scale=[1,2,3,4] zero=[0,0,0]}(1)"
    model = graph("%x: f32[4]", f"%w = dequantize {weights} : f32[4]", "%y = add %x, %w")
    with pytest.raises(onetui.Error, match="zero points"):
        model.save(tmp_path / "a.onnx")


def test_a_scan_without_its_count_makes_no_call():
    body = helper.make_graph([], "body", [], [])
    node = helper.make_node("Scan", ["x"], ["y"], body=body)
    proto = proto_of("g (float[2] x) => (float[2] y) { y = Neg(x) }")
    proto.graph.node[0].CopyFrom(node)
    (scan,) = opened(proto).module.main.nodes
    assert list(calls(scan, [np.zeros(2, np.float32)], Context())) == []


def test_an_op_that_reads_a_later_result_is_drawn(tmp_path):
    model = graph(
        "%x: f32[2]", "%b: f32[2] = undefined", "%a = add %x, %b", "%b = neg %a", "%y = abs %b"
    )
    model.save(path := tmp_path / "cycle.ir")
    assert command("report", path, "-o", tmp_path / "a.html").status in (0, 1)
    assert "neg" in (tmp_path / "a.html").read_text()


def test_an_op_that_writes_an_input_is_not_saved_as_text(tmp_path):
    module = graph("%x: f32[2]", "%y = neg %x").module
    (node,) = module.main.nodes
    main = replace(module.main, nodes=(node.with_values(node.inputs, node.inputs),))
    with pytest.raises(onetui.Error, match="writes the input"):
        onetui.Model(replace(module, roots=(main,))).save(tmp_path / "a.ir")


@pytest.mark.filterwarnings("error")
def test_a_setting_beyond_float32_gives_no_warning():
    model = graph("%x: f32[2]", "%y = onnx.HardSigmoid %x alpha=0.5 beta=3e38")
    assert model(np.zeros(2, np.float32)).tolist() == [1, 1]


def test_a_list_is_not_saved_as_a_flag(tmp_path):
    model = graph("%x: f32[2]", "%y = mean %x, [0] keep_dims=[1] : f32[1]")
    with pytest.raises(onetui.Error, match="cannot hold keep_dims"):
        model.save(tmp_path / "a.recipe")


@pytest.mark.parametrize(
    ("inputs", "lines"),
    [
        ("%x: f32[2147483648]", ["%y = shape %x : i32[1]"]),
        ("%x: f32[2,2]", ["%t = transpose %x, c64[2](1) : f32[2,2]", "%y = neg %t"]),
    ],
)
def test_passes_leave_an_op_that_cannot_run(inputs, lines):
    history = graph(inputs, *lines).optimize("O1")
    assert len(history.model.module.main.nodes) == len(lines)


def test_a_pool_with_more_channels_than_memory_holds_is_refused_at_once():
    options = "{ksize=[1,1,1,1] strides=[1,1,1,1] padding=SAME Targmax=4}"
    line = f"%y, %at = custom.MaxPoolWithArgmax %x options={options}"
    (node,) = graph("%x: f32[32,1,1,2147483647]", line).module.main.nodes
    with pytest.raises(onetui.Error, match="MiB of memory"):
        expansion(node)
