"""Layers convert with a dynamic batch, sequence, height and width."""

import numpy as np
import pytest

from support.onnx_node import Input, OneNode, floats
from support.onnx_text import assert_agrees_in_every_form, proto_of
from support.open_sizes import assert_converts_with_open_sizes

SIZES = ({"n": 2, "h": 7, "w": 10}, {"n": 3, "h": 12, "w": 9}, {"n": 1, "h": 5, "w": 6})
IMAGE = ("n", 4, "h", "w")
WINDOW = {"kernel_shape": [3, 3], "strides": [2, 2]}
PADDED = {**WINDOW, "pads": [1, 0, 1, 1]}
HUGE = {"kernel_shape": [1280, 1280], "strides": [1280, 1280], "ceil_mode": 1}
LSTM = [("h", "n", 3), [1, 8, 3], [1, 8, 2]]


def case(op, *shapes, **attrs):
    """A tuple is the shape of an input, and a list that of a constant."""
    return pytest.param(op, shapes, attrs, id=f"{op}-{attrs}")


def operand(rng, shape, sizes):
    if isinstance(shape, tuple):
        return Input(floats(rng, *(sizes.get(size, size) for size in shape)))
    if isinstance(shape, list):
        return floats(np.random.default_rng(len(shape)), *shape)
    return shape(sizes) if callable(shape) else shape


def lengths(sizes):
    return Input(np.arange(sizes["n"], dtype=np.int32) + 2)


def regions(sizes):
    return Input(np.arange(4 * sizes["w"], dtype=np.float32).reshape(-1, 4) / 4)


def owners(sizes):
    return Input(np.arange(sizes["w"]) % sizes["n"])


@pytest.mark.parametrize(
    ("op", "shapes", "attrs"),
    [
        case("MatMul", ("n", "h", 4), [4, 3]),
        case("MatMul", ("n", "h", "w"), ("w",)),
        case("Gemm", ("n", 4), [4, 3], [3]),
        case("Gemm", ("h", "n"), ("h", "w"), ("w",), transA=1),
        case("Einsum", IMAGE, IMAGE, equation="bcid,bcjd->bcij"),
        case("Einsum", IMAGE, ("n", 5, 4), equation="bchw,bqc->bqhw"),
        case("LayerNormalization", ("n", "h", 4), [4], [4]),
        case("RMSNormalization", ("n", "h", 4), [4], version=23),
        case("InstanceNormalization", IMAGE, [4], [4]),
        case("GroupNormalization", IMAGE, [4], [4], num_groups=2),
        case("Softmax", IMAGE, axis=1),
        case("Softmax", IMAGE, axis=2, version=11),
        case("Hardmax", IMAGE),
        case("LRN", IMAGE, size=3),
        case("GlobalAveragePool", IMAGE),
        case("MaxPool", IMAGE, **PADDED),
        case("MaxPool", IMAGE, **WINDOW, ceil_mode=1),
        case("MaxPool", IMAGE, **WINDOW, auto_pad="SAME_UPPER"),
        case("MaxPool", IMAGE, **HUGE),
        case("MaxPool", ("n", 2, 6, 6), **WINDOW, outputs=2),
        case("AveragePool", IMAGE, **PADDED),
        case("AveragePool", IMAGE, **PADDED, count_include_pad=1),
        case("AveragePool", IMAGE, **PADDED, count_include_pad=1, ceil_mode=1),
        case("AveragePool", IMAGE, **WINDOW, auto_pad="SAME_UPPER"),
        case("AveragePool", IMAGE, **HUGE, count_include_pad=1),
        case("AveragePool", ("n", 4, "w"), kernel_shape=[2], strides=[2], ceil_mode=1),
        case("LSTM", *LSTM, hidden_size=2, outputs=3),
        case("LSTM", *LSTM, None, lengths, hidden_size=2, direction="reverse", outputs=3),
        case("GRU", (3, "n", 3), [1, 6, 3], [1, 6, 2], None, None, (1, "n", 2), hidden_size=2),
        case("RNN", ("h", 1, 3), [2, 2, 3], [2, 2, 2], hidden_size=2, direction="bidirectional"),
        case("STFT", ("n", "w", 1), np.int64(2), [4]),
        case("DFT", ("n", "h", 6, 1)),
        case("GridSample", IMAGE, ("n", "w", "h", 2)),
        case("GridSample", IMAGE, ("n", 3, 3, 2), padding_mode="reflection", align_corners=1),
        case("RoiAlign", ("n", 2, "h", 8), regions, owners, sampling_ratio=2, output_height=2),
        case("NonMaxSuppression", (1, "w", 4), (1, 2, "w"), np.array([8]), np.float32([0.3])),
        case("com.microsoft.SkipLayerNormalization", ("n", "h", 4), ("n", "h", 4), [4], [4]),
    ],
)
def test_a_converted_layer_runs_at_any_size(op, shapes, attrs):
    rng = np.random.default_rng(0)
    assert_converts_with_open_sizes(
        *(OneNode(op, *(operand(rng, s, sizes) for s in shapes), **attrs) for sizes in SIZES)
    )


@pytest.mark.parametrize(
    "attrs",
    [
        HUGE,
        {"kernel_shape": [900, 900], "pads": [450] * 4},
        {"kernel_shape": [900, 900], "pads": [899] * 4, "strides": [450, 450]},
        {"kernel_shape": [3, 3], "pads": [2] * 4, "dilations": [1, 2], "strides": [5, 1]},
        {"kernel_shape": [901, 901], "auto_pad": "SAME_LOWER"},
    ],
)
@pytest.mark.parametrize(
    ("op", "own"),
    [("MaxPool", {}), ("AveragePool", {}), ("AveragePool", {"count_include_pad": 1})],
)
def test_a_window_far_larger_than_the_input_is_not_padded_to(op, own, attrs):
    node = OneNode(op, Input(floats(np.random.default_rng(0), 1, 2, 3, 4)), **attrs, **own)
    np.testing.assert_allclose(node.model().run(node.inputs).outputs[0], node.expected()[0], 1e-4)
    nodes = node.model().optimize("lower_onnx").model.module.main.nodes
    assert max(value.type.size for node in nodes for value in node.outputs) < 1000


def test_a_contrib_op_after_an_unknown_shape():
    proto = proto_of(
        """g (float[2,3] x, int64[k] shape) => (float[a,b] y) {
            r = Reshape(x, shape)
            p = com.microsoft.FusedGemm<transB=1, activation="Relu">(r, r)
            y = Neg(p)
        }"""
    )
    proto.opset_import.add(domain="com.microsoft", version=1)
    assert_agrees_in_every_form(proto, x=floats(np.random.default_rng(0), 2, 3), shape=[3, 2])
