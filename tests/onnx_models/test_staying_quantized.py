"""Quantized ONNX models become integer ops that give ONNX Runtime's values, on LiteRT too."""

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

from onetui.ir import DType
from onetui.passes import catalogue
from onetui.passes.left_in_float import float_json, float_lines, left_in_float
from support import litert_outputs, model_of
from support.onnx_text import opened, runtime_outputs

EDGES = ("quantize", "dequantize", "transpose", "reshape")


class Net:
    """Writes a QDQ graph. Activations are rounded to `dtype` over the range that is given."""

    def __init__(self, shape, dtype=np.int8, reach=(-3, 3)):
        self.rng = np.random.default_rng(0)
        self.nodes, self.constants, self.dtype = [], [], dtype
        self.data = self.rng.uniform(-2.5, 2.5, shape).astype(np.float32)
        self.x = self.rounded("x", *reach) if dtype else "x"

    def op(self, op, *operands, outputs=1, **attrs):
        names = [v if isinstance(v, str) else self.constant(v) for v in operands]
        results = [f"t{len(self.nodes)}_{index}" for index in range(outputs)]
        domain, _, op = op.rpartition(".")
        self.nodes.append(helper.make_node(op, names, results, domain=domain, **attrs))
        return results[0] if outputs == 1 else results

    def constant(self, value):
        array = np.float32(value) if isinstance(value, float) else value
        self.constants.append(numpy_helper.from_array(np.asarray(array), f"c{len(self.constants)}"))
        return self.constants[-1].name

    def scaling(self, low, high):
        limits = np.iinfo(self.dtype)
        self.lsb = (high - low) / (limits.max - limits.min)
        return self.lsb, self.dtype(round(limits.min - low / self.lsb))

    def rounded(self, x, low, high):
        scaling = self.scaling(low, high)
        return self.op("DequantizeLinear", self.op("QuantizeLinear", x, *scaling), *scaling)

    def weights(self, *shape, axis=None, dtype=np.int8, zero=0):
        limits, count = np.iinfo(dtype), () if axis is None else shape[axis]
        stored = self.rng.integers(limits.min + 1, limits.max, shape, dtype, endpoint=True)
        scales = self.rng.uniform(0.001, 0.002, count).astype(np.float32)
        zeros = np.full(count, zero, dtype)
        return self.op("DequantizeLinear", stored, scales, zeros, axis=axis or 0)

    def floats(self, *shape):
        return self.rng.uniform(-1, 1, shape).astype(np.float32)

    def converted(self, y, passes="O1"):
        given = helper.make_tensor_value_info("x", TensorProto.FLOAT, self.data.shape)
        result = helper.make_tensor_value_info(y, TensorProto.FLOAT, None)
        graph = helper.make_graph(self.nodes, "net", [given], [result], self.constants)
        opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
        proto = helper.make_model(graph, opset_imports=opsets, ir_version=10)
        (self.expected,) = runtime_outputs(proto, {"x": self.data})
        self.history = opened(proto).optimize(passes)
        assert not self.history.failures
        assert [str(step.verdict) for step in self.history.steps if step.verdict.differs] == []
        assert not self.history.model.optimize("O1").steps
        self.result = self.history.module.main.nodes
        return [node.op for node in self.result if node.op not in EDGES]

    def assert_close(self, allowed):
        model = self.history.model
        ours = model.run({"x": self.data}, fallback=False).outputs
        for (got,) in (ours, litert_outputs(model, [self.data], "AUTO")):
            np.testing.assert_allclose(got, self.expected, rtol=0, atol=allowed)

    def assert_integer(self, y, ops, lsbs=1):
        assert self.converted(y) == ops.split()
        assert left_in_float(self.history) == []
        wanted = DType.I8 if np.iinfo(self.dtype).bits == 8 else DType.I16
        assert {node.output.dtype for node in self.result if node.op not in EDGES} == {wanted}
        assert [node.op for node in self.result].count("dequantize") == 1
        self.assert_close(lsbs * self.lsb * 1.01)

    def left(self):
        return [(node.op, reason) for node, reason in left_in_float(self.history)]


@pytest.mark.parametrize("dtype", [np.int8, np.uint8])
@pytest.mark.parametrize("axis", [None, 0])
@pytest.mark.parametrize(("groups", "op"), [(1, "conv_2d"), (4, "depthwise_conv_2d")])
def test_a_convolution_with_its_activation(dtype, axis, groups, op):
    n = Net((1, 4, 6, 6), dtype)
    weights = n.weights(4, 4 // groups, 3, 3, axis=axis)
    y = n.op("Conv", n.x, weights, n.floats(4), group=groups, pads=[1] * 4)
    n.assert_integer(n.rounded(n.op("Relu", y), -1, 3), op)
    (layer,) = (node for node in n.result if node.op == op)
    x, weights, bias = layer.operands
    assert layer["act"] == "relu"
    assert not weights.type.quant.zero_points.any()
    assert bias.dtype is DType.I32
    np.testing.assert_allclose(bias.type.quant.scales, x.scale * weights.type.quant.scales, 1e-6)
    assert len(n.result) == 5, "only a conversion and a transpose stand on each side"


@pytest.mark.parametrize("axis", [None, 1])
def test_other_layers(axis):
    n = Net((1, 4, 5, 5))
    y = n.op("ConvTranspose", n.x, n.weights(4, 3, 2, 2, axis=axis), strides=[2, 2])
    n.assert_integer(n.rounded(y, -2, 2), "transpose_conv")
    n = Net((2, 3, 8))
    y = n.op("Add", n.op("MatMul", n.x, n.weights(8, 5, axis=axis)), n.floats(5))
    n.assert_integer(n.rounded(y, -3, 3), "fully_connected")
    n = Net((3, 8))
    y = n.op("Gemm", n.x, n.weights(8, 5, axis=axis), n.floats(5), alpha=0.5)
    n.assert_integer(n.rounded(y, -3, 3), "fully_connected")


def test_a_float_batch_norm_goes_into_the_scales():
    n = Net((1, 4, 6, 6))
    y = n.op("Conv", n.x, n.weights(4, 4, 1, 1, axis=0))
    gamma = np.float32([1.5, -0.7, 0.2, 1])
    y = n.op("BatchNormalization", y, gamma, n.floats(4), n.floats(4), np.ones(4, np.float32))
    n.assert_integer(n.rounded(n.op("Relu", y), 0, 3), "conv_2d")


def test_weights_that_are_quantized_in_the_graph():
    n = Net((3, 8))
    scaling = np.float32([0.01, 0.02, 0.01, 0.03]), np.zeros(4, np.int8)
    stored = n.op("QuantizeLinear", n.floats(4, 8), *scaling, axis=0)
    y = n.op("Gemm", n.x, n.op("DequantizeLinear", stored, *scaling, axis=0), transB=1)
    n.assert_integer(n.rounded(y, -6, 6), "fully_connected")


@pytest.mark.parametrize("options", [{"dtype": np.uint8, "zero": 90}, {"zero": -20}, {"axis": 0}])
def test_weights_become_symmetric_by_output_channel(options):
    n = Net((3, 16))
    y = n.op("MatMul", n.x, n.weights(16, 5, **options))
    n.assert_integer(n.rounded(y, -3, 3), "fully_connected")
    assert not n.result[1].input(1).type.quant.zero_points.any()


def test_a_bias_that_would_overflow_is_not_clipped():
    n = Net((3, 2))
    weights = n.op("DequantizeLinear", np.int8([[1, 2], [3, 4]]), 1e-12)
    y = n.op("Gemm", n.x, weights, np.float32([2, -1]))
    n.assert_integer(n.rounded(y, -3, 3), "fully_connected")


@pytest.mark.parametrize("dtype", [np.int8, np.uint8])
@pytest.mark.parametrize(
    ("build", "reach", "ops", "lsbs"),
    [
        (lambda n: n.op("Sigmoid", n.x), (0, 0.95), "logistic", 1),
        (lambda n: n.op("Tanh", n.x), (-1, 1), "tanh", 1),
        (lambda n: n.op("Softmax", n.x), (0, 1), "softmax", 1),
        (lambda n: n.op("LogSoftmax", n.x), (-8, 0), "log_softmax", 2),
        (lambda n: n.op("HardSigmoid", n.x), (0, 1), "mul add mul", 1),
        (lambda n: n.op("HardSwish", n.x), (-0.4, 3), "hard_swish", 1),
        (lambda n: n.op("LeakyRelu", n.x, alpha=0.1), (-0.3, 3), "leaky_relu", 1),
        (lambda n: n.op("Exp", n.x), (0, 13), "exp", 1),
        (lambda n: n.op("ReduceMax", n.x, np.int64([3])), (-2, 3), "reduce_max", 1),
        (lambda n: n.op("Where", n.floats(4) > 0, n.x, -1e9), (-3, 3), "select_v2", 0),
        (lambda n: n.op("Div", n.x, -4.0), (-1, 0.5), "mul", 1),
        (lambda n: n.op("Add", n.x, 1e-6), (-3, 3), "add", 1),
        (lambda n: n.op("Mul", n.x, n.rounded(n.x, -2, 4)), (-1, 7), "mul", 3),
        (lambda n: n.op("MatMul", n.x, n.x), (-20, 20), "batch_matmul", 1),
        (lambda n: n.op("Clip", n.x, -0.5, 2.0), (-1, 3), "maximum minimum", 1),
        (
            lambda n: n.op("Concat", n.x, n.op("Relu", n.x), axis=1),
            (-4, 4),
            "relu concatenation",
            1,
        ),
        (lambda n: n.op("GlobalAveragePool", n.op("HardSwish", n.x)), (0, 2), "hard_swish mean", 1),
        (lambda n: n.op("AveragePool", n.x, kernel_shape=[2, 2]), (-3, 3), "average_pool_2d", 1),
        (
            lambda n: n.op("MaxPool", n.x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4),
            (-3, 3),
            "padv2 max_pool_2d",
            0,
        ),
    ],
)
def test_ops_without_weights(dtype, build, reach, ops, lsbs):
    n = Net((1, 2, 4, 4), dtype)
    n.assert_integer(n.rounded(build(n), *reach), ops, lsbs + 1e-3)


@pytest.mark.parametrize("dtype", [np.int16, np.uint16])
@pytest.mark.parametrize(("reach", "ops"), [((0, 1), ""), ((-0.25, 1), " maximum")])
def test_sixteen_bits_keep_their_clamps(dtype, reach, ops):
    n = Net((3, 8), dtype)
    y = n.op("Gemm", n.x, n.weights(8, 5, axis=1), n.floats(5))
    n.assert_integer(n.rounded(y, *reach), "fully_connected" + ops, 4)
    assert n.result[1].input(2).dtype is DType.I64


def test_an_op_that_litert_lacks_in_sixteen_bits_stays_in_float():
    n = Net((3, 8), np.int16)
    assert "hard_swish" in n.converted(n.rounded(n.op("HardSwish", n.x), -3, 3))
    assert [op for op, _ in n.left()] == ["hard_swish"]
    n.assert_close(2 * n.lsb)


def test_qlinear_ops_join_up():
    n = Net((1, 4, 6, 6), None)
    n.dtype = np.uint8
    given, middle, last = n.scaling(-3, 3), n.scaling(0, 3), n.scaling(-4, 4)
    filters = n.rng.integers(-60, 60, (4, 4, 1, 1), np.int8), 0.005, np.int8(0)
    matrix = n.rng.integers(-60, 60, (5, 36), np.int8), 0.002, np.int8(0)
    y = n.op("QLinearConv", n.op("QuantizeLinear", "x", *given), *given, *filters, *middle)
    y = n.op("MaxPool", y, kernel_shape=[2, 2], strides=[2, 2])
    y = n.op("Flatten", n.op("com.microsoft.QLinearAdd", y, *middle, y, *middle, *middle))
    y = n.op("com.microsoft.QGemm", y, *middle, *matrix, np.arange(5, dtype="i4"), *last, transB=1)
    n.assert_integer(n.op("DequantizeLinear", y, *last), "conv_2d max_pool_2d add fully_connected")


def test_what_stays_in_float_is_listed_with_its_reason():
    n = Net((3, 8))
    y = n.rounded(n.op("Atan", n.x), -1, 1)
    y = n.rounded(n.op("MatMul", y, n.floats(8, 8)), -4, 4)
    y = n.rounded(n.op("Softmax", y), 0, 0.1)
    n.converted(n.op("MatMul", y, n.weights(8, 8)))
    assert n.left() == [
        ("atan", "LiteRT has no quantized kernel for it"),
        ("fully_connected", "its weights are not quantized to 8 bits"),
        ("softmax", "TFLite prescribes a much coarser scale for its result than the model has"),
        ("fully_connected", "the model gives no scale for its result"),
    ]
    assert n.result[-2].input(0).dtype is DType.I8, "the last layer's weights became floats"
    n.assert_close(1e-3)
    left = left_in_float(n.history)
    assert float_lines(left)[0] == f"left in float: {left[0].node} ({left[0].reason})"
    assert float_json(left)[0].keys() == {"op", "id", "name", "reason"}


def test_a_float_model_lists_nothing():
    assert (
        left_in_float(model_of("graph(%x: f32[2]) {\n%y = sin %x\nreturn %y\n}").optimize("O1"))
        == []
    )


def n_bits(n, scales, *zeros, bits=4):
    packed = n.rng.integers(0, 256, (8, 2, 4 * bits), np.uint8)
    attrs = {"K": 64, "N": 8, "bits": bits, "block_size": 32}
    return n.op("com.microsoft.MatMulNBits", "x", packed, scales, *zeros, **attrs)


@pytest.mark.parametrize(("signs", "block"), [([1, 1], 32), ([1, 0], 32), ([1, -1], 16)])
def test_four_bit_weights_become_blockwise(signs, block):
    n = Net((3, 64), None)
    scales = (n.rng.uniform(0.01, 0.03, (8, 2)) * signs).astype(np.float32)
    assert n.converted(n_bits(n, scales)) == ["fully_connected"]
    (layer,) = n.result
    assert (layer.input(1).dtype, layer.input(1).type.quant.block) == (DType.I4, block)
    assert bool(n.left()) == (block == 16)
    n.assert_close(0.02 * np.abs(n.expected).max())


def test_negative_block_scales_can_be_traded_for_noise():
    n = Net((3, 64), None)
    n.converted(n_bits(n, n.floats(8, 2) / 50), "O1,make_block_scales_positive")
    assert n.result[0].input(1).type.quant.block == 32
    assert n.left() == []
    n.assert_close(0.1 * np.abs(n.expected).max())


def test_blocks_of_dequantize_linear_become_blockwise():
    n = Net((3, 64), None)
    stored = n.rng.integers(-8, 8, (64, 8)).astype(DType.I4.numpy)
    weights = n.op("DequantizeLinear", stored, np.abs(n.floats(2, 8)), axis=0, block_size=32)
    n.converted(n.op("MatMul", "x", weights))
    assert [node.input(1).type.quant.block for node in n.result] == [32]
    n.assert_close(0.02 * np.abs(n.expected).max())


@pytest.mark.parametrize(
    ("bits", "zeros", "word"), [(4, [np.full((8, 1), 0x57, np.uint8)], "zero points"), (8, [], "4")]
)
def test_blocks_that_litert_cannot_multiply_stay_small(bits, zeros, word):
    n = Net((3, 64), None)
    n.converted(n_bits(n, n.floats(8, 2) / 50, *zeros, bits=bits))
    assert n.result[0].input(0).dtype.bits == bits
    ((op, reason),) = n.left()
    assert op == "fully_connected"
    assert word in reason
    n.assert_close(1e-4)


@pytest.mark.parametrize(
    ("op", "shape", "layer"),
    [("MatMulInteger", (6, 5), "fully_connected"), ("ConvInteger", (5, 4, 3, 3), "conv_2d")],
)
def test_dynamic_quantization(op, shape, layer):
    n = Net((1, 4, 6, 6), None)
    x, scale, zero = n.op("DynamicQuantizeLinear", "x", outputs=3)
    sums = n.op(op, x, n.rng.integers(-60, 60, shape, np.int8), zero, np.int8(0))
    y = n.op("Mul", n.op("Cast", sums, to=TensorProto.FLOAT), n.op("Mul", scale, 0.01))
    assert n.converted(y) == [layer]
    weights = [v for node in n.result for v in node.operands if v.constant and v.type.size > 9]
    assert [value.dtype for value in weights] == [DType.I8]
    n.assert_close(0.02 * np.abs(n.expected).max())


def test_a_float_model_can_still_be_asked_for():
    n = Net((3, 8))
    n.converted(n.rounded(n.op("Gemm", n.x, n.weights(8, 8), transB=1), -3, 3))
    passes = catalogue.resolve("lower_onnx,remove_relabelling,remove_quantdequant,fold_dequantize")
    (layer,) = n.history.branched(0, passes).module.main.nodes
    assert [value.dtype for value in layer.operands] == [DType.F32] * 2
