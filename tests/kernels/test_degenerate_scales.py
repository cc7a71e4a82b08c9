"""Dead layers of real models have scales that are 0 or far apart. They run as on LiteRT."""

import numpy as np
import pytest

from onetui.ir import DType, Quantization
from onetui.ir.graph import constant
from support import litert_outputs
from support.single_op import check, model_for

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
}


@pytest.mark.parametrize(("given", "wanted"), SCALES)
@pytest.mark.parametrize("op", CASES)
def test_values_equal_litert(op, given, wanted):
    dtype, operands = CASES[op]
    x = np.random.default_rng(0).integers(*dtype.limits, (1, 4, 4, 4)).astype(dtype.numpy)
    result = {"dtype": dtype, "quant": Quantization(wanted, 0)}
    check(op, x, *operands, input_quant=Quantization(given, 0), **result)


@pytest.mark.parametrize(("given", "wanted"), SCALES)
def test_a_quotient_is_within_one_lsb(given, wanted):
    """LiteRT rounds by shifting a negative number of bits here, which C++ leaves undefined."""
    x = np.arange(0, 256, 16, dtype=np.uint8).reshape(4, 4)
    quants = {"input_quant": Quantization(given, 0), "quant": Quantization(wanted, 0)}
    model = model_for("div", x, weights(DType.U8, 4, 4), **quants)
    ours = model.run({"x": x}).outputs[0].astype(int)
    assert np.abs(ours - litert_outputs(model, [x])[0]).max() <= 1
