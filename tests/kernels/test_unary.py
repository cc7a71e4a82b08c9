import math

import numpy as np
import pytest

from onetui.ir import DType, Quantization, TensorType
from support import assert_same, seeds
from support.elementwise_cases import (
    check,
    evaluate,
    every_quantized_value,
    one_op,
    quantization,
    random_array,
    run,
)
from support.marks import on_x86

F32, I8, U8, I16 = DType.F32, DType.I8, DType.U8, DType.I16
ACTIVATIONS = "relu relu6 leaky_relu logistic tanh gelu"
erf, erfc = np.vectorize(math.erf), np.vectorize(math.erfc)


def attributes(rng, op):
    if op == "gelu":
        return {"approximate": bool(rng.integers(2))}
    return {"alpha": float(rng.uniform(-1, 2))} if op == "leaky_relu" else {}


@pytest.mark.usefixtures("isa")
def test_floats():
    others = "relu_n1_to_1 relu_0_to_1 elu hard_swish abs neg sign ceil floor round"
    for op in f"{ACTIVATIONS} {others} sqrt rsqrt square exp log sin cos".split():
        for rng in seeds(3):
            x = random_array(rng, F32, (rng.integers(1, 70),))
            x[::5] = np.floor(x[::5]) + 0.5
            check(one_op(op, TensorType(F32, x.shape), **attributes(rng, op)), x)


@pytest.mark.parametrize(
    ("dtype", "ops"),
    [
        (I8, "relu_n1_to_1 relu_0_to_1 hard_swish elu abs neg sqrt rsqrt exp log"),
        (U8, "relu_n1_to_1 relu_0_to_1 hard_swish"),
        pytest.param(I16, "abs neg sqrt rsqrt exp log", marks=on_x86),
    ],
)
def test_every_quantized_value(dtype, ops):
    for op in f"{ACTIVATIONS} {ops}".split():
        for rng in seeds(6 if dtype.bits == 8 else 2):
            given, wanted = quantization(rng, dtype, 16), quantization(rng, dtype, 10)
            if op in ("logistic", "tanh") and dtype is I16:
                given, wanted = [given, Quantization(2**-12)][rng.integers(2)], Quantization(2**-15)
            elif op == "logistic":
                wanted = Quantization(1 / 256, dtype.limits[0])
            x = every_quantized_value(dtype)
            x = x[x >= given.zero_points[0]] if "sqrt" in op else x
            type = TensorType(dtype, x.shape, given)
            check(one_op(op, type, quant=wanted, **attributes(rng, op)), x)


@pytest.mark.usefixtures("isa")
def test_tables_of_any_length():
    for rng in seeds(6):
        x = random_array(rng, I8, (rng.integers(1, 300),))
        check(
            one_op("tanh", TensorType(I8, x.shape, Quantization(0.02)), quant=Quantization(0.01)), x
        )


def test_quantized_ops_beyond_litert_round_the_real_result():
    x = every_quantized_value(U8)
    model = one_op(
        "sin", TensorType(U8, x.shape, Quantization(0.05, 9)), quant=Quantization(0.01, 128)
    )
    assert np.abs(run(model, x) - 128.0 - np.sin((x - 9.0) * 0.05) * 100).max() <= 0.501


@pytest.mark.usefixtures("isa")
@pytest.mark.parametrize(
    ("op", "exact", "ulps"),
    [
        ("exp", np.exp, 3),
        ("log", np.log, 1),
        ("sin", np.sin, 1),
        ("cos", np.cos, 1),
        ("tanh", np.tanh, 6),
        ("logistic", lambda x: 1 / (1 + np.exp(-x)), 4),
        ("elu", lambda x: np.where(x < 0, np.expm1(x), x), 2),
        ("erf", erf, 6),
        ("gelu", lambda x: x * erfc(-x / math.sqrt(2)) / 2, 8),
        ("hard_swish", lambda x: x * np.clip(x + 3, 0, 6) / 6, 3),
    ],
)
def test_vector_functions_are_accurate(op, exact, ulps):
    sizes = np.r_[
        np.geomspace(1e-30, 3e38, 2000), np.linspace(0, 12, 6000), np.linspace(80, 110, 99)
    ]
    x = np.r_[sizes, -sizes, np.inf, -np.inf, np.nan].astype("f4")
    with np.errstate(all="ignore"):
        want = exact(x.astype("f8")).astype("f4")
    np.testing.assert_allclose(evaluate(op, x), want, rtol=ulps * 2.0**-23, atol=2e-37)


@pytest.mark.usefixtures("isa")
def test_powers_are_accurate_and_whole_ones_exact():
    odd = [0, -0.0, 1, -1, -2.5, 1e-42, np.inf, -np.inf, np.nan]
    bases = np.r_[np.geomspace(1e-37, 3e38, 90), np.linspace(0.5, 2, 40), odd].astype("f4")[:, None]
    exponents = np.r_[np.linspace(-40, 40, 77), 0.5, 3, 1e5, -1e30, odd].astype("f4")
    with np.errstate(all="ignore"):
        want = (bases.astype("f8") ** exponents).astype("f4")
    np.testing.assert_allclose(evaluate("pow", bases, exponents), want, rtol=2.0**-23, atol=2e-45)
    whole = np.arange(1, 9, dtype="f4")
    assert (evaluate("pow", whole[:, None], whole) == np.arange(1, 9)[:, None] ** whole).all()


def test_functions_beyond_litert():
    ops = {name: getattr(np, name) for name in ("tan", "sinh", "cosh", "log1p")}
    for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh"):
        ops[f"a{name}"] = getattr(np, f"arc{name}")
    ops |= {"custom.Erf": lambda x: erf(x).astype(x.dtype), "is_nan": np.isnan}
    ops |= {"relu6": lambda x: np.clip(x, 0, 6)}
    for dtype in ("f4", "f8"):
        x = np.array([-7, -0.9, -0.1, 0, 0.3, 0.99, 1.5, 8, np.nan], dtype)
        for op, function in ops.items():
            with np.errstate(all="ignore"):
                assert_same(evaluate(op, x), function(x))


def test_integers_and_bools():
    x = np.array([-5, 0, 7], "i8")
    for op, want in (("abs", abs(x)), ("neg", -x), ("sign", np.sign(x)), ("bitwise_not", ~x)):
        assert_same(evaluate(op, x), want)
    assert evaluate("relu", x).tolist() == [0, 0, 7]
    check(one_op("logical_not", TensorType(DType.BOOL, (2,))), np.array([True, False]))


@pytest.mark.parametrize("dtype", [DType.C64, DType.C128], ids=str)
def test_complex(dtype):
    x = random_array(np.random.default_rng(0), dtype, (3, 4))
    for op in ("real", "imag", "complex_abs"):
        check(one_op(op, TensorType(dtype, x.shape)), x)


def test_fake_quant():
    for rng in seeds(10):
        x, low = random_array(rng, F32, (500,)), float(rng.uniform(-5, 1))
        attrs = {
            "min": low,
            "max": low + float(rng.uniform(1, 8)),
            "num_bits": int(rng.integers(2, 12)),
        }
        check(one_op("fake_quant", TensorType(F32, x.shape), **attrs), x)


@pytest.mark.parametrize("dtype", [F32, DType.F64, DType.I32, DType.I64], ids=str)
def test_bucketize(dtype):
    x = np.arange(-3, 9, 0.5).astype(dtype.numpy)
    check(one_op("bucketize", TensorType(dtype, x.shape), boundaries=(-1.0, 2.0, 2.0, 6.5)), x)
