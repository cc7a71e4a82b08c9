"""Models of one op with random operands."""

import numpy as np

from onetui.ir import Builder, DType, Quantization, TensorType
from support import assert_same, built, litert_outputs

QUANTIZED = (DType.I8, DType.U8, DType.I16)


def quantization(rng, dtype):
    if dtype is DType.I16:
        return Quantization(rng.uniform(1e-5, 1e-3), 0)
    if dtype in QUANTIZED:
        return Quantization(rng.uniform(0.01, 0.3), rng.integers(*dtype.limits))
    return None


def elements(rng, dtype, shape):
    if dtype.kind == "f":
        return np.asarray(rng.normal(0, 3, shape), dtype.numpy)
    if dtype is DType.BOOL:
        return np.asarray(rng.random(shape) < rng.choice([0.05, 0.5, 0.95]))
    low, high = dtype.limits
    return np.asarray(rng.integers(max(low, -40000), min(high, 40000) + 1, shape), dtype.numpy)


def model_for(op, x, *constants, input_quant=None, **attrs):
    b = Builder()
    input = b.input(TensorType(DType.of(x), x.shape, input_quant), "x")
    return built(b, b.results(op, input, *constants, **attrs))


def ours(op, x, *constants, **attrs):
    return model_for(op, x, *constants, **attrs).run({"x": x}).outputs


def check(op, x, *constants, resolver="BUILTIN_REF", **attrs):
    """Asserts that onetui and LiteRT agree."""
    model = model_for(op, x, *constants, **attrs)
    wanted = litert_outputs(model, [x], resolver)
    for got, want in zip(model.run({"x": x}).outputs, wanted, strict=True):
        assert_same(got, want)
