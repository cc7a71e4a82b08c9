"""ONNX's quantized ops against ONNX Runtime."""

import numpy as np
import pytest

from support.onnx_node import Input, OneNode, floats, integers

# Weights stay small: without VNNI, ONNX Runtime saturates sums of two products at 16 bits.
PAIRS = [(np.uint8, np.int8), (np.uint8, np.uint8), (np.int8, np.int8)]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def scales(rng, *shape):
    return rng.uniform(0.01, 0.03, shape).astype(np.float32)


def weights_of(rng, dtype, *shape):
    return integers(rng, dtype, *shape) // 2


@pytest.mark.parametrize("dtype", [np.uint8, np.int8, np.uint16, np.int16])
@pytest.mark.parametrize("given", [np.asarray, Input])
def test_quantizing_rounds_ties_to_even_and_saturates(dtype, given):
    x = Input(np.float32([*np.arange(-9, 9) / 4, 1e6, -1e6]))
    OneNode("QuantizeLinear", x, given(np.float32(0.5)), given(dtype(3))).assert_agrees()


@pytest.mark.parametrize(
    ("shape", "attrs"), [((), {}), ((3,), {"axis": 0}), ((3, 3), {"block_size": 2})]
)
@pytest.mark.parametrize("dtype", [np.uint8, np.int8, np.int16])
def test_granularities(rng, shape, attrs, dtype):
    scaling = scales(rng, *shape), integers(rng, dtype, *shape)
    OneNode("QuantizeLinear", Input(floats(rng, 3, 5)), *scaling, **attrs).assert_agrees()
    OneNode(
        "DequantizeLinear", Input(integers(rng, dtype, 3, 5)), *scaling, **attrs
    ).assert_agrees()


def test_quantizing_converts(rng):
    scaling = np.float32(0.5), np.uint8(7)
    quantize = OneNode("QuantizeLinear", Input(np.arange(-9, 9, dtype=np.float32) / 4), *scaling)
    quantize.assert_converts("div", "round", "mul", "quantize", "cast")
    dequantize = OneNode("DequantizeLinear", Input(integers(rng, np.uint8, 9)), *scaling)
    dequantize.assert_converts("cast", "dequantize")


@pytest.mark.parametrize("offset", [-2, 0, 2])
def test_dynamic_quantization(rng, offset):
    OneNode("DynamicQuantizeLinear", Input(floats(rng, 5, 7) + offset), outputs=3).assert_agrees()


@pytest.mark.parametrize(("left", "right"), PAIRS)
@pytest.mark.parametrize("given", [np.asarray, Input])
def test_integer_layers_are_exact(rng, left, right, given):
    x, zero = Input(integers(rng, left, 2, 4, 5, 6)), given(integers(rng, left))
    matrix, zeros = given(weights_of(rng, right, 6, 3)), given(weights_of(rng, right, 3))
    OneNode("MatMulInteger", x, matrix, zero, zeros).assert_agrees()
    for groups in (1, 2, 4):
        filters = weights_of(rng, right, 4, 4 // groups, 3, 3)
        attrs = {"group": groups, "pads": [1, 2, 0, 1], "strides": [2, 1]}
        OneNode("ConvInteger", x, filters, zero, right(5), **attrs).assert_agrees()


@pytest.mark.parametrize(("left", "right"), PAIRS)
@pytest.mark.parametrize("given", [np.asarray, Input])
def test_qlinear_layers(rng, left, right, given):
    x = Input(integers(rng, left, 2, 4, 5, 6)), given(scales(rng)), integers(rng, left)
    result, bias = (np.float32(0.2), left(60)), rng.integers(-999, 999, 4, np.int32)
    scaling = scales(rng, 4), np.zeros(4, right)
    for groups in (1, 4):
        filters = weights_of(rng, right, 4, 4 // groups, 3, 3)
        attrs = {"group": groups, "pads": [1, 2, 0, 1]}
        OneNode("QLinearConv", *x, filters, *scaling, *result, bias, **attrs).assert_agrees(steps=1)
    matrix = weights_of(rng, right, 6, 4)
    OneNode("QLinearMatMul", *x, matrix, *scaling, *result).assert_agrees(steps=1)


def test_qlinear_layers_convert(rng):
    x = Input(integers(rng, np.uint8, 1, 4, 5, 6)), scales(rng), np.uint8(100)
    rest = scales(rng, 4), np.zeros(4, np.int8), np.float32(0.2), np.uint8(60)
    for op, shape, attrs, layer in [
        ("QLinearConv", (4, 4, 3, 3), {}, "conv_2d"),
        ("QLinearConv", (4, 1, 3, 3), {"group": 4}, "depthwise_conv_2d"),
        ("QLinearMatMul", (6, 4), {}, "fully_connected"),
    ]:
        case = OneNode(op, *x, weights_of(rng, np.int8, *shape), *rest, **attrs)
        case.assert_converts("cast", "quantize", layer, "quantize", "cast", steps=1)
    unsigned = integers(rng, np.uint8, 4, 4, 3, 3), scales(rng), np.uint8(90), *rest[2:]
    OneNode("QLinearConv", *x, *unsigned).assert_converts("cast", "conv_2d", "cast", steps=1)


def test_an_integer_product_converts(rng):
    x, zero = Input(integers(rng, np.uint8, 2, 3, 6)), Input(np.uint8(77))
    case = OneNode("MatMulInteger", x, weights_of(rng, np.int8, 6, 4), zero)
    case.assert_converts("cast", "quantize", "cast", "sub", "batch_matmul", "mul", "sub")


@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
def test_microsoft_qlinear_ops(rng, dtype):
    x, y = ((Input(integers(rng, dtype, 2, 3, 4, 4)), scales(rng), dtype(40)) for _ in range(2))
    result = np.float32(0.04), dtype(20)
    probabilities = np.float32(1 / 256), dtype(np.iinfo(dtype).min)
    for op, operands, attrs in [
        ("QLinearAdd", (*x, *y, *result), {}),
        ("QLinearMul", (*x, *y, *result), {}),
        ("QLinearSigmoid", (*x, *result), {}),
        ("QLinearLeakyRelu", (*x, *result), {"alpha": 0.2}),
        ("QLinearSoftmax", (*x, *probabilities), {"axis": 1, "opset": 13}),
        ("QLinearAveragePool", (*x, *result), {"kernel_shape": [2, 2]}),
        ("QLinearGlobalAveragePool", (*x, *result), {"channels_last": 1}),
        ("QLinearConcat", (*result, *x, *y), {"axis": 1}),
        ("QLinearWhere", (Input(floats(rng, 4) > 0), *x, *y, *result), {}),
    ]:
        OneNode(f"com.microsoft.{op}", *operands, **attrs).assert_agrees(steps=1)


def test_microsoft_quantized_products(rng):
    x, scale, zero = Input(integers(rng, np.uint8, 3, 6)), scales(rng), np.uint8(99)
    weights, columns, zeros = weights_of(rng, np.int8, 6, 4), scales(rng, 4), np.zeros(4, np.int8)
    gemm = x, scale, zero, weights, columns, zeros, np.int32([5, -900, 70, 0])
    for op, operands in [
        ("QGemm", gemm),
        ("QGemm", (*gemm, np.float32(0.1), zero)),
        ("MatMulIntegerToFloat", (x, weights, scale, columns, zero, zeros, floats(rng, 4))),
        ("DynamicQuantizeMatMul", (Input(floats(rng, 3, 6)), weights, columns, zeros)),
    ]:
        OneNode(f"com.microsoft.{op}", *operands).assert_agrees(steps=1)


@pytest.mark.parametrize("with_zero_points", [False, True])
def test_four_bit_weights(rng, with_zero_points):
    operands = Input(floats(rng, 2, 40)), integers(rng, np.uint8, 5, 3, 8), scales(rng, 5, 3)
    zeros = [integers(rng, np.uint8, 5, 2)] if with_zero_points else []
    attrs = {"K": 40, "N": 5, "bits": 4, "block_size": 16}
    OneNode("com.microsoft.MatMulNBits", *operands, *zeros, **attrs).assert_agrees()
