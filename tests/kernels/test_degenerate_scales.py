"""Dead layers of real models have scales that are 0 or far apart. They run as on LiteRT."""

import numpy as np
import pytest

from onetui.ir import DType, Error, Quantization
from onetui.ir.graph import constant
from support.single_op import check, ours

SCALES = [(0.02, 3e-35), (0.02, 1e-13), (3e-35, 0.02), (1e12, 0.02), (0.0, 0.02), (0.02, 0.0)]


def weights(dtype, *shape):
    array = np.random.default_rng(1).integers(1, 100, shape).astype(dtype.numpy)
    return constant(array, Quantization(0.02, 0))


CASES = {
    "mul": (DType.U8, [weights(DType.U8, 4, 4)]),
    "prelu": (DType.I8, [weights(DType.I8, 4, 4)]),
    "conv_2d": (DType.I8, [weights(DType.I8, 2, 1, 1, 4), None]),
    "batch_matmul": (DType.I8, [weights(DType.I8, 4, 4)]),
    **{op: (DType.I8, [[1, 2]]) for op in ("mean", "sum")},
    **{op: (DType.I8, []) for op in ("quantize", "relu", "leaky_relu", "abs", "tanh")},
    **{op: (DType.I8, []) for op in ("relu6", "relu_n1_to_1", "rsqrt", "sqrt")},
    **{op: (DType.I16, []) for op in ("exp", "gelu")},
    "concatenation": (DType.U8, [weights(DType.U8, 1, 4, 4, 4)]),
}


@pytest.mark.parametrize(("given", "wanted"), SCALES)
@pytest.mark.parametrize("op", CASES)
def test_values_equal_litert(op, given, wanted):
    dtype, operands = CASES[op]
    x = np.random.default_rng(0).integers(*dtype.limits, (1, 4, 4, 4)).astype(dtype.numpy)
    x = np.abs(x // 2) + 1 if "sqrt" in op else x
    result = {"dtype": dtype, "quant": Quantization(wanted, 0)}
    check(op, x, *operands, input_quant=Quantization(given, 0), **result)


@pytest.mark.parametrize("scale", [0.9, 3.0, 1e4, 1e12])
@pytest.mark.parametrize("op", ["less", "equal", "greater_equal"])
def test_comparisons_equal_litert(op, scale):
    x = np.arange(-128, 128, dtype=np.int8).reshape(16, 16)
    check(op, x, weights(DType.I8, 16, 16), input_quant=Quantization(scale, 3))


@pytest.mark.parametrize(("given", "wanted"), [(1e-7, 0.02), (0.02, 1e4), (1e-7, 1e-7)])
def test_hard_swish_equals_litert(given, wanted):
    x = np.arange(-128, 128, dtype=np.int8)
    check("hard_swish", x, input_quant=Quantization(given, 3), quant=Quantization(wanted, 3))


@pytest.mark.parametrize(
    ("op", "dtype", "operands", "wanted"),
    [
        ("sub", DType.U8, [weights(DType.U8, 4, 4)], 1e-13),
        ("div", DType.U8, [weights(DType.U8, 4, 4)], 1e-13),
        ("hard_swish", DType.I8, [], 0.0),
        ("fully_connected", DType.I16, [weights(DType.I8, 4, 4), None], 1e-7),
    ],
)
def test_what_litert_leaves_undefined_is_refused(op, dtype, operands, wanted):
    quants = {"input_quant": Quantization(0.02, 0), "quant": Quantization(wanted, 0)}
    with pytest.raises(Error, match="undefined"):
        ours(op, np.ones((4, 4), dtype.numpy), *operands, **quants)


def test_a_comparison_that_would_abort_litert_is_saved_in_float():
    x = np.arange(-128, 128, dtype=np.int8).reshape(16, 16)
    check("less", x, weights(DType.I8, 16, 16), input_quant=Quantization(1.0, 3))
