"""What a converted file has besides its ops, and what is said about one that cannot be made."""

import itertools

import numpy as np
import onnx
import pytest

from onetui import Error, load
from onetui.passes.targets import LITERT
from support import assert_matches_litert, model_of
from support.commanding import onetui
from support.onnx_text import opened, proto_of

TWO_WAYS = """g (float[n,3] b, float[n,3] a) => (float[n,3] total, float[n,3] difference) {
    total = Add(a, b)
    difference = Sub(a, b)
}"""


def interpreter(path):
    runner = pytest.importorskip("ai_edge_litert.interpreter").Interpreter(str(path))
    runner.allocate_tensors()
    return runner


def convert(folder, text, *flags):
    onnx.save(proto_of(text), folder / "a.onnx")
    return onetui("convert", folder / "a.onnx", folder / "a.tflite", *flags)


@pytest.mark.parametrize("passes", [[], "O1"])
def test_a_converted_file_is_called_by_its_names(tmp_path, passes):
    opened(proto_of(TWO_WAYS)).optimize(passes).model.save(tmp_path / "a.tflite")
    call = interpreter(tmp_path / "a.tflite").get_signature_runner("serving_default")
    outputs = call(a=np.full((2, 3), 5, np.float32), b=np.full((2, 3), 2, np.float32))
    assert {name: array.tolist() for name, array in outputs.items()} == {
        "total": [[7] * 3] * 2,
        "difference": [[3] * 3] * 2,
    }


def test_a_file_without_a_signature_gains_none(tmp_path):
    model_of("graph(%x: f32[3]) {\n%y = neg %x\nreturn %y\n}").save(tmp_path / "a.circle")
    assert onetui("convert", tmp_path / "a.circle", tmp_path / "a.tflite").status == 0
    assert load(tmp_path / "a.tflite").signatures == ()


@pytest.mark.parametrize(
    ("text", "shapes"),
    [
        (
            """g (float[n,1,h,w] x) => (float[n,1,?,?] y) {
                y = MaxPool <kernel_shape = [5,5]> (x)
            }""",
            [[1, 1, 8, 8], [1, 1, 4, 4]],
        ),
        (
            """g (float[n] x) => (float[?,4] y) <int64[2] rows = {-1, 4}> {
                y = Reshape(x, rows)
            }""",
            [[4], [1, 4]],
        ),
        (
            """g (float[1,past] cache, float[1,seq] x, float[1,total] mask) => (float[2,?] y) {
                all = Concat <axis = 1> (cache, x)
                y = Concat <axis = 0> (all, mask)
            }""",
            [[1, 1], [1, 1], [1, 2], [2, 2]],
        ),
    ],
)
def test_a_dynamic_file_runs_before_any_resize(tmp_path, text, shapes):
    result = convert(tmp_path, text, "--no-verify")
    assert result.status == 0, result.err
    runner = interpreter(tmp_path / "a.tflite")
    runner.invoke()
    slots = [*runner.get_input_details(), *runner.get_output_details()]
    assert [slot["shape"].tolist() for slot in slots] == shapes
    assert all(-1 in slot["shape_signature"] for slot in slots)
    main = load(tmp_path / "a.tflite").module.main
    assert [list(value.type.default_dims) for value in (*main.inputs, *main.outputs)] == shapes


def test_narrowing_is_reported_as_lossy(tmp_path):
    text = "g (int64[3] x) => (int64[3] y) <int64 n = {2}> { y = Div(x, n) }"
    assert convert(tmp_path, text, "--json").json["lossy"] == ["narrow_to_32_bits"]
    runner = interpreter(tmp_path / "a.tflite").get_signature_runner()
    np.testing.assert_array_equal(runner(x=np.array([7, -7, 1]))["y"], [3, -3, 0], strict=True)


def test_infinities_are_found_on_xnnpack(tmp_path):
    text = """g (float[5] x) => (bool[5] any, bool[5] low) {
        any = IsInf(x)
        low = IsInf <detect_positive = 0> (x)
    }"""
    assert convert(tmp_path, text).status == 0
    runner = interpreter(tmp_path / "a.tflite").get_signature_runner()
    outputs = runner(x=np.array([np.inf, -np.inf, np.nan, 3.4e38, 0], np.float32))
    assert outputs["any"].tolist() == [True, True, False, False, False]
    assert outputs["low"].tolist() == [False, True, False, False, False]


def test_fixing_shapes_is_advised_where_it_helps(tmp_path):
    text = """g (float[n] x, float[2,1,1,4] m) => (float[?,?,?] y) {
        axes = Shape(x)
        y = Squeeze(m, axes)
    }"""
    assert "--shape" in convert(tmp_path, text).err
    assert convert(tmp_path, text, "--shape", "x=1").status == 0


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("y = Det(x)", "onnx.Det"),
        ("axes = Shape <end = 1> (x)\n s = Unsqueeze(x, axes)\n y = Det(s)", "onnx.Det"),
        ("axes = ArgMax <keepdims = 0> (row)\n y = Unsqueeze(x, axes)", "not a constant"),
    ],
)
def test_fixing_shapes_is_not_advised_where_it_cannot_help(tmp_path, body, cause):
    result = convert(tmp_path, f"g (float[n,n] x, float[2,1] row) => (float[] y) {{ {body} }}")
    assert result.status == 2
    assert cause in result.err
    assert "--shape" not in result.err


def test_a_shape_that_depends_on_the_data_is_traced_to_its_op(tmp_path):
    model = model_of("""graph(%x: f32[n]) {
        %found "positives" = where %x
        %deep = reshape %found, [1,1,1,1,1,1,1,1,-1]
        %y = squeeze %deep
        return %y
    }""")
    with pytest.raises(Error, match=r"the shape of where %\d \(positives\) depends on the data$"):
        model.save(tmp_path / "a.tflite")


def transposed_convolution(taps, stride, padding, size, crop=""):
    return model_of(f"""graph(%x: f32[1,1,4,2]) {{
        $w: f32[3,1,{taps},2] = random
        $b: f32[3] = random
        %t = transpose_conv [1,1,{size},3], $w, %x, $b stride=[1,{stride}] padding={padding}
        %y = {crop or "neg %t"}
        return %y
    }}""")


@pytest.mark.parametrize(("taps", "stride"), [(1, 2), (2, 2), (3, 1), (4, 2), (3, 3)])
def test_a_transposed_convolution_of_any_size_runs_on_litert(taps, stride):
    for padding, size in itertools.product(("valid", "same"), range(taps, 4 * stride + taps + 2)):
        assert_matches_litert(transposed_convolution(taps, stride, padding, size), resolver="AUTO")


@pytest.mark.parametrize(("taps", "stride"), [(2, 2), (3, 1), (4, 2)])
def test_crop_fusion_makes_only_what_litert_takes(taps, stride):
    whole = 3 * stride + taps
    for front, back in itertools.product(range(3), repeat=2):
        crop = f"slice %t, [0,0,{front},0], [1,1,{whole - front - back},3]"
        model = transposed_convolution(taps, stride, "valid", whole, crop)
        fused = model.optimize("fuse_crop_with_tconv").model
        assert not any(map(LITERT.refusal, fused.module.nodes()))
        assert_matches_litert(fused, resolver="AUTO")


def test_a_model_with_large_weights_is_verified_on_both_runtimes(tmp_path):
    """Its temporary ONNX files have external data, and memory is returned as it is freed."""
    pytest.importorskip("onnxruntime")
    pytest.importorskip("ai_edge_litert")
    proto = proto_of("g (float[1,1500] x) => (y) { y = MatMul(x, w) }")
    weights = np.random.default_rng(0).random((1500, 1500), np.float32)
    proto.graph.initializer.append(onnx.numpy_helper.from_array(weights, "w"))
    onnx.save(proto, tmp_path / "a.onnx")
    result = onetui("convert", tmp_path / "a.onnx", tmp_path / "a.tflite", "--json")
    outcomes = [check["outcome"] for check in result.json["checks"]]
    assert len(outcomes) == 3
    assert set(outcomes) <= {"identical", "rounding"}
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.onnx", "a.tflite"]
