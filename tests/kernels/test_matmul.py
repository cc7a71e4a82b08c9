import numpy as np
import pytest
from flatbuffers import flexbuffers

from onetui.ir import Builder, DType, Quantization, TensorType, constant
from support import assert_matches_litert, assert_same, built, seeds
from support.layer_cases import activations, weights_of


def shapes(rng, batch_axes=3):
    rows, depth, columns = rng.integers(1, [14, 40, 70]).tolist()
    batch = rng.integers(1, 4, rng.integers(0, batch_axes + 1))
    left, right = (
        np.where(rng.random(batch.size) < 0.3, 1, batch)[rng.integers(0, 2) :].tolist()
        for _ in "xy"
    )
    adj_x, adj_y = (rng.random(2) < 0.4).tolist()
    x = (*left, *((depth, rows) if adj_x else (rows, depth)))
    y = (*right, *((columns, depth) if adj_y else (depth, columns)))
    return x, y, {"adj_x": adj_x, "adj_y": adj_y}


@pytest.mark.usefixtures("isa")
@pytest.mark.parametrize("fixed", [True, False], ids=["constant", "computed"])
@pytest.mark.parametrize("types", ["f32 f32", "i8 i8", "i16 i16", "f32 i8"])
def test_products_match_litert(types, fixed):
    left, right = map(DType, types.split())
    for rng in seeds(15):
        # With several batch axes, LiteRT's hybrid product gives rows the scales of others.
        b, (x_shape, y_shape, attrs) = Builder(), shapes(rng, 3 if left is right else 1)
        x = b.input(TensorType(left, x_shape, activations(rng, left)))
        y = weights_of(rng, right, y_shape)
        if left is not right:
            attrs["asymmetric_quantize_inputs"] = bool(rng.integers(2))
        if not fixed:
            y = b.input(TensorType(right, y_shape, activations(rng, left) or y.type.quant))
        quant = activations(rng, left, 0.1, 0.5)
        assert_matches_litert(built(b, b.batch_matmul(x, y, quant=quant, **attrs)))


def product(x, y, adj_x, adj_y):
    return (x.swapaxes(-1, -2) if adj_x else x) @ (y.swapaxes(-1, -2) if adj_y else y)


@pytest.mark.parametrize("dtype", ["f64", "i32", "i64", "u32", "u64"])
def test_wide_types_wrap_as_numpy_does(dtype):
    dtype = DType(dtype)
    for rng in seeds(6):
        b, (*sizes, attrs) = Builder(), shapes(rng)
        x, y = (rng.integers(-(2**30), 2**30, size).astype(dtype.numpy) for size in sizes)
        model = built(b, b.batch_matmul(b.input(TensorType(dtype, x.shape), "x"), y, **attrs))
        assert_same(model.run({"x": x}).outputs[0], product(x, y, **attrs))


@pytest.mark.usefixtures("isa")
@pytest.mark.parametrize("fixed", [True, False], ids=["constant", "computed"])
def test_bytes_into_int32_give_exact_sums_of_what_is_stored(fixed):
    for rng in seeds(15):
        b, (*sizes, attrs) = Builder(), shapes(rng)
        dtypes = [DType(str(name)) for name in rng.choice(["i8", "u8"], 2)]
        x, y = (rng.integers(*d.limits, s, d.numpy) for d, s in zip(dtypes, sizes, strict=True))
        zeros = [int(rng.integers(*dtype.limits)) for dtype in dtypes]
        left = b.input(TensorType(dtypes[0], x.shape, Quantization(0.5, zeros[0])), "x")
        right = constant(y, Quantization(0.25, zeros[1]))
        right, feeds = (right, {"x": x}) if fixed else (b.input(right.type, "y"), {"x": x, "y": y})
        model = built(b, b.batch_matmul(left, right, dtype=DType.I32, **attrs))
        want = product(x.astype("i4"), y.astype("i4"), **attrs)
        assert_same(model.run(feeds).outputs[0], want)


def test_sums_without_terms_are_zero():
    b = Builder()
    x = b.input(TensorType(DType.F32, (2, 0)))
    model = built(b, b.batch_matmul(x, np.zeros((0, 3), "f4")))
    assert_same(model.run().outputs[0], np.zeros((2, 3), "f4"))


@pytest.mark.parametrize(
    ("op", "flag"), [("custom.MatMul", "transpose_b"), ("custom.BatchMatMulV2", "adj_y")]
)
def test_tensorflow_products_read_their_options(op, flag):
    b, (x, y) = Builder(), np.random.default_rng(0).normal(size=(2, 3, 4)).astype("f4")
    options = bytes(flexbuffers.Dumps({flag: True}))
    model = built(b, b.op(op, b.input(TensorType(DType.F32, x.shape), "x"), y, options=options))
    assert_same(model.run({"x": x}).outputs[0], x @ y.T)
