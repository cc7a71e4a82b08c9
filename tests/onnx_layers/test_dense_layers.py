"""ONNX's products, normalizations, recurrent layers and fused ops against ONNX Runtime."""

import numpy as np
import pytest

from support.onnx_node import Input, OneNode, floats


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("left", [(4,), (3, 4), (2, 1, 3, 4)])
@pytest.mark.parametrize("right", [(4,), (4, 5), (6, 4, 5)])
def test_matmul(rng, left, right):
    x, y = Input(floats(rng, *left)), floats(rng, *right)
    OneNode("MatMul", x, y).assert_agrees()
    OneNode("MatMul", x, Input(y)).assert_agrees()


def test_constant_weights_convert_to_a_dense_layer(rng):
    x, weights = Input(floats(rng, 3, 4)), floats(rng, 4, 5)
    OneNode("MatMul", Input(floats(rng, 2, 3, 4)), weights).assert_converts("fully_connected")
    OneNode("Gemm", x, weights, floats(rng, 1, 5), beta=2.0).assert_converts("fully_connected")
    by_row = OneNode("Gemm", x, weights, floats(rng, 3, 1), alpha=0.5)
    by_row.assert_converts("fully_connected", "mul", "add")


@pytest.mark.parametrize(
    ("equation", "shapes"),
    [
        ("bhid,bhjd->bhij", [(2, 3, 4, 5), (2, 3, 6, 5)]),
        ("...ij,...jk", [(2, 1, 3, 4), (1, 5, 4, 2)]),
        ("ij,jk,kl->li", [(2, 3), (3, 4), (4, 5)]),
        ("iij,k->ki", [(3, 3, 2), (4,)]),
        ("bA,Ac", [(2, 3), (3, 4)]),
        ("ij,ij->", [(2, 3), (2, 3)]),
    ],
)
def test_einsum(rng, equation, shapes):
    operands = (Input(floats(rng, *shape)) for shape in shapes)
    OneNode("Einsum", *operands, equation=equation).assert_agrees()


@pytest.mark.parametrize("op", ["Softmax", "LogSoftmax", "Hardmax"])
@pytest.mark.parametrize("opset", [11, 13])
def test_the_meaning_of_axis_follows_the_opset(rng, op, opset):
    for attrs in ({}, {"axis": 0}, {"axis": -2}):
        OneNode(op, Input(floats(rng, 2, 3, 4)), version=opset, **attrs).assert_agrees()


def test_normalizations(rng):
    x, (gamma, beta, mean) = Input(floats(rng, 2, 6, 3, 4)), floats(rng, 3, 6)
    OneNode("BatchNormalization", x, gamma, beta, mean, beta + 2).assert_converts("mul", "add")
    by_pixel = floats(rng, 4, 6, 3, 4) + 2
    OneNode("BatchNormalization", x, *by_pixel, version=7, spatial=0).assert_agrees()
    OneNode("InstanceNormalization", x, gamma, beta).assert_agrees()
    OneNode("GroupNormalization", x, gamma, beta, num_groups=3).assert_agrees()
    OneNode("LayerNormalization", x, *floats(rng, 2, 3, 4), axis=2, outputs=3).assert_agrees()
    OneNode("RMSNormalization", x, floats(rng, 4), version=23).assert_agrees()
    OneNode("LpNormalization", x, axis=1, p=1).assert_agrees()
    OneNode("LRN", x, size=3, alpha=0.5).assert_agrees()


@pytest.mark.parametrize(("op", "gates"), [("RNN", 1), ("GRU", 3), ("LSTM", 4)])
@pytest.mark.parametrize("steps", [3, 12])
def test_recurrent_layers(rng, op, gates, steps):
    for direction in ("forward", "reverse", "bidirectional") * 2:
        ways = 2 if direction == "bidirectional" else 1
        size, batch = 4, 3
        recurrent = floats(rng, ways, gates * size, size)
        optional = [
            floats(rng, ways, 2 * gates * size),
            Input(rng.integers(0, steps + 1, batch, np.int32)),
            Input(floats(rng, ways, batch, size)),
        ]
        attrs = {"clip": 0.8} if rng.random() < 0.3 else {}
        if op == "LSTM":
            optional += [Input(floats(rng, ways, batch, size)), floats(rng, ways, 3 * size)]
            attrs["input_forget"] = int(rng.random() < 0.3)
        if op == "GRU":
            attrs["linear_before_reset"] = int(rng.integers(2))
        OneNode(
            op,
            Input(floats(rng, steps, batch, 5)),
            floats(rng, ways, gates * size, 5),
            Input(recurrent) if rng.random() < 0.3 else recurrent,
            *(operand if rng.random() < 0.6 else None for operand in optional),
            outputs=3 if op == "LSTM" else 2,
            hidden_size=size,
            direction=direction,
            **attrs,
        ).assert_agrees()


def test_recurrent_activations_take_their_parameters_in_turn(rng):
    operands = Input(floats(rng, 3, 2, 4)), *floats(rng, 2, 1, 16, 4)
    chosen = {"activations": ["HardSigmoid", "Tanh", "LeakyRelu"], "activation_beta": [0.4]}
    OneNode("LSTM", *operands, hidden_size=4, activation_alpha=[0.3, 0.1], **chosen).assert_agrees()


def test_a_long_sequence_converts_to_a_loop(rng):
    case = OneNode("GRU", Input(floats(rng, 40, 2, 4)), *floats(rng, 2, 1, 12, 4), hidden_size=4)
    case.assert_converts("fully_connected", "while")


def test_fourier_transforms(rng):
    signal, six = Input(floats(rng, 2, 20, 1)), np.int64(6)
    OneNode("DFT", signal, six, onesided=1).assert_agrees()
    OneNode("DFT", Input(floats(rng, 2, 5, 2)), six, inverse=1).assert_agrees()
    for inverse in (0, 1):
        OneNode("DFT", Input(floats(rng, 1, 4096, 2)), inverse=inverse).assert_agrees()
    OneNode("DFT", Input(floats(rng, 2, 3000, 1)), np.int64(4096), onesided=1).assert_agrees()
    spectrogram = OneNode("STFT", signal, np.int64(3), floats(rng, 8))
    spectrogram.assert_converts("gather", "mul", "fully_connected")


def test_non_max_suppression(rng):
    boxes, scores = Input(floats(rng, 2, 30, 4) + 1), Input(floats(rng, 2, 3, 30))
    for centred, overlap in ((0, 0.3), (1, 0.3), (0, 0), (0, 1)):
        limits = np.int64([7]), np.float32([overlap]), np.float32([0.4])
        OneNode(
            "NonMaxSuppression", boxes, scores, *limits, center_point_box=centred
        ).assert_agrees()


def test_fused_ops(rng):
    x, skip, (gamma, beta, bias) = *map(Input, floats(rng, 2, 2, 3, 4)), floats(rng, 3, 4)
    image, matrix = Input(floats(rng, 1, 2, 5, 5)), floats(rng, 4, 4)
    clipped = {"activation": "Clip", "activation_params": [0.0, 0.5]}
    leaky = {"activation": "LeakyRelu", "activation_alpha": 0.3}
    factors = {"activation_alpha": 1.5, "activation_gamma": 2.0}
    softplus = {"activation_alpha": 1.5, "activation_beta": 2.0}
    for op, operands, attrs in [
        ("FusedConv", (image, floats(rng, 4, 2, 3, 3), bias), clipped),
        ("FusedGemm", (Input(matrix), matrix, bias), leaky),
        ("FusedGemm", (Input(matrix), matrix), {"activation": "Selu", **factors}),
        ("FusedGemm", (Input(matrix), matrix), {"activation": "ParametricSoftplus", **softplus}),
        ("FusedMatMul", (x, skip), {"transB": 1, "alpha": 0.5}),
        ("FusedMatMul", (x, skip), {"transA": 1, "transBatchA": 1, "transBatchB": 1}),
        ("Gelu", (x,), {}),
        ("BiasGelu", (x, bias), {}),
        ("FastGelu", (x, bias), {}),
        ("QuickGelu", (x,), {}),
        ("SkipLayerNormalization", (x, skip, gamma, beta, bias), {}),
        ("SkipSimplifiedLayerNormalization", (x, skip, gamma, bias), {"epsilon": 1e-6}),
    ]:
        OneNode(f"com.microsoft.{op}", *operands, **attrs).assert_agrees()


def test_fused_embeddings(rng):
    words, segments = (Input(rng.integers(0, count, (2, 3), np.int32)) for count in (9, 2))
    tables = (floats(rng, count, 4) for count in (9, 5, 2))
    operands = words, segments, *tables, *floats(rng, 2, 4), Input(np.int32([[1, 1, 0], [1, 0, 0]]))
    OneNode("com.microsoft.EmbedLayerNormalization", *operands, outputs=2).assert_agrees()


@pytest.mark.parametrize("mask", [None, [3, 2], [3, 2, 0, 0], [[1, 1, 0], [1, 0, 1]]])
@pytest.mark.parametrize("causal", [0, 1])
def test_fused_attention(rng, mask, causal):
    layer = Input(floats(rng, 2, 3, 8)), floats(rng, 8, 24), floats(rng, 24)
    operands = *layer, mask and Input(np.int32(mask))
    case = OneNode("com.microsoft.Attention", *operands, num_heads=2, unidirectional=causal)
    case.assert_agrees()
