"""`simplify` on ONNX files of several opsets. ONNX Runtime runs the original and the result."""

import numpy as np
import onnx
import pytest
from onnx import numpy_helper, parser

import onetui

onnxruntime = pytest.importorskip("onnxruntime")

SIZES = ({"b": 2, "s": 3}, {"b": 5, "s": 1})


def simplified(tmp_path, opset, x, body, **weights):
    """Returns the saved nodes. A weight is an array, a list of int64, or a random one's shape."""
    rng = np.random.default_rng(0)
    header = f'<ir_version: 10, opset_import: ["": {opset}]>'
    model = parser.parse_model(f"{header} g (float[{x}] x) => (float[] y) {{ {body} }}")
    for name, data in weights.items():
        array = rng.uniform(0.5, 2, data).astype("f") if isinstance(data, tuple) else np.array(data)
        model.graph.initializer.append(numpy_helper.from_array(array, name))
    for index, node in enumerate(model.graph.node):
        node.name = f"node{index}"
        node.metadata_props.add(key="line", value=str(index))
    old, new = tmp_path / "old.onnx", tmp_path / "new.onnx"
    onnx.save(model, old)
    history = onetui.load(old).optimize("simplify")
    assert not history.failures
    assert not [step.rule for step in history.steps if step.verdict.differs]
    history.model.save(new)
    for sizes in SIZES:
        shape = [sizes.get(dim) or int(dim) for dim in x.split(",")]
        inputs = {"x": rng.normal(size=shape).astype("f")}
        want, got = (onnxruntime.InferenceSession(p).run(None, inputs)[0] for p in (old, new))
        np.testing.assert_allclose(got, want, rtol=1e-4, atol=1e-4, strict=True)
    saved = onnx.load(new)
    assert [entry.version for entry in saved.opset_import] == [opset]
    assert all(node.metadata_props for node in saved.graph.node)
    return [node.op_type for node in saved.graph.node]


NORM = "y = BatchNormalization(t, gamma, beta, mean, var)"
STATISTICS = dict.fromkeys(("gamma", "beta", "mean", "var"), (6,))


@pytest.mark.parametrize("opset", [9, 17])
@pytest.mark.parametrize(
    ("x", "layer", "weights", "op"),
    [
        ("b,4,5,5", "Conv<group=2>(x, w)", {"w": (6, 2, 3, 3)}, "Conv"),
        ("b,4,5", "Conv(x, w, c)", {"w": (6, 4, 3), "c": (6,)}, "Conv"),
        ("b,4,5,5", "ConvTranspose<group=2>(x, w)", {"w": (4, 3, 2, 2)}, "ConvTranspose"),
        ("b,4", "Gemm<alpha=2.0, beta=0.5>(x, w, c)", {"w": (4, 6), "c": (1,)}, "Gemm"),
        ("b,6", "Gemm<transB=1>(x, w, c)", {"w": (6, 6), "c": (1, 6)}, "Gemm"),
        ("b,4", "MatMul(x, w)", {"w": (4, 6)}, "Gemm"),
    ],
)
def test_a_batch_norm_goes_into_its_layer(tmp_path, opset, x, layer, weights, op):
    assert simplified(tmp_path, opset, x, f"t = {layer} {NORM}", **weights, **STATISTICS) == [op]


def test_a_batch_norm_over_rows_stays(tmp_path):
    ops = simplified(tmp_path, 17, "b,6,6", f"t = MatMul(x, w) {NORM}", w=(6, 6), **STATISTICS)
    assert ops == ["MatMul", "BatchNormalization"]


@pytest.mark.parametrize(
    ("opset", "pad"),
    [(9, "Pad<pads=[0,0,1,0,0,0,0,1]>(x)"), (13, "Pad(x, all)"), (18, 'Pad(x, some, "", axes)')],
)
@pytest.mark.parametrize(
    ("layer", "ops"),
    [
        ('Conv<auto_pad="VALID", strides=[2,2]>(t, w)', ["Conv"]),
        ("AveragePool<kernel_shape=[3,3]>(t)", ["AveragePool"]),
        ("MaxPool<kernel_shape=[3,3]>(t)", ["Pad", "MaxPool"]),
    ],
)
def test_zero_padding_goes_into_a_layer(tmp_path, opset, pad, layer, ops):
    given = {"all": [0, 0, 1, 0, 0, 0, 0, 1], "some": [0, 1, 1, 0], "axes": [-1, 2]}
    body = f"t = {pad} y = {layer}"
    assert simplified(tmp_path, opset, "b,2,5,5", body, w=(3, 2, 3, 3), **given) == ops


@pytest.mark.parametrize(
    ("body", "op"),
    [
        ("t = Unsqueeze<axes=[0]>(x) y = Unsqueeze<axes=[3]>(t)", "Unsqueeze"),
        ("t = Unsqueeze<axes=[0]>(x) y = Flatten<axis=3>(t)", "Reshape"),
        ("t = ReduceMean<axes=[1], keepdims=0>(x) y = Unsqueeze<axes=[1]>(t)", "ReduceMean"),
        (
            "t = Slice<starts=[1], ends=[5], axes=[2]>(x) y = Slice<starts=[1], ends=[9]>(t)",
            "Slice",
        ),
    ],
)
def test_old_opsets_keep_their_attributes(tmp_path, body, op):
    assert simplified(tmp_path, 9, "b,s,6", body) == [op]


@pytest.mark.parametrize("opset", [11, 17])
@pytest.mark.parametrize(("picked", "count"), [([0, 1], 1), ([1, 0], 4)])
def test_a_shape_is_constant_if_its_dynamic_sizes_stay_in_place(tmp_path, opset, picked, count):
    body = """shape = Shape(x) first = Gather(shape, i) second = Gather(shape, j)
        target = Concat<axis=0>(first, second, rest) y = Reshape(x, target)"""
    given = {"i": picked[:1], "j": picked[1:], "rest": [2, 3]}
    assert len(simplified(tmp_path, opset, "b,s,6", body, **given)) == count


def test_a_zero_in_a_shape_keeps_its_meaning_when_reshapes_merge(tmp_path):
    body = "t = Reshape(x, first) y = Reshape(t, second)"
    ops = simplified(tmp_path, 17, "b,4,6", body, first=[0, 8, 3], second=[0, 0, 1, 3])
    assert ops == ["Reshape"]
