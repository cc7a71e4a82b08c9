"""Small results keep their digits, and old opsets keep their meaning."""

import numpy as np
import pytest

from support import assert_same, litert_outputs
from support.onnx_node import Input, OneNode, floats, integers
from support.onnx_text import opened, ops_of, proto_of

X = np.array([-80, -30, -17, -9, -1, -1e-3, -1e-6, -1e-12, 0, 1e-6, 2, 30, 100], np.float32)
EXACT = X.astype(np.float64)
IMAGE = Input(floats(np.random.default_rng(0), 2, 3, 6, 7))


def elu(x, alpha):
    return np.where(x > 0, x, alpha * np.expm1(x))


@pytest.mark.parametrize(
    ("op", "attrs", "wanted"),
    [
        ("Softplus", {}, np.logaddexp(EXACT, 0)),
        ("Mish", {}, EXACT * np.tanh(np.logaddexp(EXACT, 0))),
        ("Sigmoid", {}, 1 / (1 + np.exp(-EXACT))),
        ("Elu", {}, elu(EXACT, 1)),
        ("Elu", {"alpha": 2.5}, elu(EXACT, 2.5)),
        ("Selu", {"alpha": 1.5, "gamma": 2.0}, 2 * elu(EXACT, 1.5)),
        ("Celu", {"alpha": 2.0}, 2 * elu(EXACT / 2, 1)),
    ],
)
def test_activations_keep_their_relative_accuracy(op, attrs, wanted):
    case = OneNode(op, Input(X), **attrs)
    np.testing.assert_allclose(case.model().run(case.inputs).outputs[0], wanted, rtol=2e-6)
    np.testing.assert_allclose(litert_outputs(case.converted(), [X])[0], wanted, rtol=2e-6)


def test_log_softmax_far_below_zero():
    OneNode("LogSoftmax", Input(X * 100)).assert_converts("log_softmax")


def test_hard_activations_use_ops_that_xnnpack_and_tflite_micro_have():
    x = Input(np.linspace(-5, 5, 21, dtype=np.float32))
    OneNode("HardSigmoid", x, alpha=1 / 6).assert_converts("add", "mul")
    OneNode("HardSigmoid", x, alpha=-0.3, beta=0.2).assert_converts("mul", "add", "mul")
    OneNode("HardSwish", x).assert_converts("hard_swish")


@pytest.mark.parametrize("version", [10, 15, 16])
@pytest.mark.parametrize("ratio", [0, 2])
def test_roi_align_shifts_by_half_a_pixel_from_opset_16(version, ratio):
    regions = np.array([[1, 1, 5, 5], [0.5, 2, 6, 3.5]], np.float32)
    attrs = {"output_height": 2, "output_width": 3, "sampling_ratio": ratio}
    case = OneNode("RoiAlign", IMAGE, regions, np.array([1, 0]), version=version, **attrs)
    assert_same(case.model().run(case.inputs).outputs[0], case.expected()[0])


@pytest.mark.parametrize("mode", ["avg", "max"])
@pytest.mark.parametrize("transform", ["half_pixel", "output_half_pixel"])
def test_roi_align_with_an_adaptive_grid_converts(mode, transform):
    regions = np.float32([[1, 1, 5, 5], [0.5, 2, 6, 3.5], [-2, 0, 9, 7], [2, 2, 2, 4]])
    attrs = {"output_height": 2, "output_width": 3, "coordinate_transformation_mode": transform}
    case = OneNode("RoiAlign", IMAGE, Input(regions), np.array([1, 0, 0, 1]), mode=mode, **attrs)
    case.assert_agrees()
    assert_same(litert_outputs(case.converted(), case.inputs.values())[0], case.expected()[0])


@pytest.mark.parametrize(
    ("op", "operands", "attrs"),
    [
        ("LayerNormalization", [IMAGE.array[0, 0, 0], IMAGE.array[0, 0, 1]], {}),
        ("ThresholdedRelu", [], {"alpha": 0.3}),
        ("MeanVarianceNormalization", [], {}),
        ("MeanVarianceNormalization", [], {"across_channels": 1}),
        ("MeanVarianceNormalization", [], {"normalize_variance": 0}),
        ("Affine", [], {"alpha": 2.0, "beta": 0.5}),
        ("ScaledTanh", [], {"alpha": 2.0, "beta": 0.5}),
        ("ParametricSoftplus", [], {"alpha": 2.0, "beta": 0.5}),
        ("Scale", [], {"scale": 3.0}),
        ("ImageScaler", [], {"scale": 3.0, "bias": [1.0, 2.0, 3.0]}),
        ("Crop", [], {"border": [1, 2, 3, 1]}),
        ("Crop", [], {"border": [1, 2, 0, 0], "scale": [2, 3]}),
    ],
)
def test_ops_that_onnx_runtime_takes_in_early_opsets(op, operands, attrs):
    OneNode(op, IMAGE, *operands, version=8, **attrs).assert_agrees()


@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
def test_a_linear_resize_of_integers_rounds_as_onnx_runtime_does(dtype):
    x = Input(integers(np.random.default_rng(0), dtype, 1, 2, 5, 6))
    scales = np.float32([1, 1, 2, 2])
    OneNode("Resize", x, None, scales, mode="linear").assert_agrees()


def test_resizing_keeps_a_flat_image_of_integers_flat():
    x = Input(np.broadcast_to(np.arange(256, dtype=np.uint8)[:, None, None], (1, 256, 5, 7)))
    case = OneNode("Resize", x, None, None, np.array([1, 256, 17, 23]), mode="linear")
    assert (case.model().run(case.inputs).outputs[0] == x.array[..., :1, :1]).all()


@pytest.mark.parametrize(("size", "pad"), [(3, 0), (4, 1), (8, 0)])
@pytest.mark.parametrize("counted", [0, 1])
def test_a_quantized_average_pool_counts_its_overhang(size, pad, counted):
    x = Input(integers(np.random.default_rng(0), np.uint8, 1, 2, 5, 7))
    scaling = np.float32(0.1), np.uint8(3)
    attrs = {"kernel_shape": [size] * 2, "strides": [size] * 2, "pads": [pad] * 4, "ceil_mode": 1}
    op = "com.microsoft.QLinearAveragePool"
    OneNode(op, x, *scaling, *scaling, count_include_pad=counted, **attrs).assert_agrees(steps=1)


def test_stft_of_a_signal_of_rank_2():
    rng = np.random.default_rng(0)
    OneNode("STFT", Input(floats(rng, 2, 50)), np.int64(5), floats(rng, 12)).assert_agrees()


def test_a_product_with_hard_sigmoid_becomes_hard_swish():
    text = "g (float[4] x) => (float[4] y) { s = HardSigmoid<alpha=0.16666667>(x) y = Mul(x, s) }"
    assert ops_of(opened(proto_of(text)).optimize("O1").model) == ["hard_swish"]
