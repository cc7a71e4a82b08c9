"""Combinations of types that LiteRT runs and converters seldom write."""

import numpy as np
import pytest

from onetui.ir import Builder, DType, Quantization, TensorType, Value, constant
from onetui.ir.sparsity import sparsified
from support import assert_matches_litert, assert_same, built, litert_outputs, seeds
from support.elementwise_cases import check, one_op, random_array
from support.layer_cases import activations, layer, weights_of

F32, I8, U8, I16, I32 = DType.F32, DType.I8, DType.U8, DType.I16, DType.I32
CASES = 6


@pytest.mark.parametrize("op", ["equal", "not_equal", "less", "greater_equal"])
def test_int16_of_two_scales_is_compared_as_in_litert(op):
    for rng in seeds(CASES):
        types = (TensorType(I16, (200,), Quantization(rng.uniform(1e-3, 4e-3))) for _ in "ab")
        check(one_op(op, *types), *rng.integers(-9, 9, (2, 200), np.int16))


@pytest.mark.parametrize("dtype", [I8, U8], ids=str)
def test_a_product_of_int16_may_be_written_as_bytes(dtype):
    for rng in seeds(CASES):
        q15 = TensorType(I16, (3000,), Quantization(2**-15))
        quant = Quantization(2**-7, rng.integers(*dtype.limits))
        model = one_op("mul", q15, q15, dtype=dtype, quant=quant, act=rng.choice(["none", "relu"]))
        check(model, *random_array(rng, I16, (2, 3000)))


def test_int16_of_two_scales_is_joined_as_stored():
    for rng in seeds(CASES):
        types = (TensorType(I16, (2, 3), activations(rng, I16)) for _ in "ab")
        assert_matches_litert(one_op("concatenation", *types, axis=int(rng.integers(2))))


@pytest.mark.parametrize(
    ("op", "dtype"), [("sum", "bool"), ("reduce_prod", "bool"), ("sum", "i32"), ("mean", "i32")]
)
def test_truth_values_and_scaled_int32_are_reduced_as_stored(op, dtype):
    for rng in seeds(CASES):
        b, x = Builder(), rng.integers(-9999, 9999, (4, 3, 2), np.int32)
        x, quants = (x > 0, [None] * 2) if dtype == "bool" else (x, map(Quantization, (0.1, 0.3)))
        before, after = quants
        input = b.input(TensorType(DType(dtype), x.shape, before), "x0")
        check(built(b, b.op(op, input, [int(rng.integers(3))], quant=after)), x)


@pytest.mark.parametrize("dtype", [DType.I4, DType.U4, DType.I2], ids=str)
def test_a_cast_to_less_than_a_byte_truncates_and_saturates(dtype):
    x = np.random.default_rng(0).normal(0, 8, 200).astype("f4")
    model = one_op("cast", TensorType(F32, x.shape), dtype=dtype)
    (want,) = litert_outputs(model, [x])
    assert_same(model.run({"x0": x}).outputs[0].astype(want.dtype), want)


@pytest.mark.parametrize("dtype", [I8, DType.I4, DType.I2], ids=str)
def test_embeddings_may_become_float16(dtype):
    for rng in seeds(CASES):
        b, axis = Builder(), rng.choice([None, 0])
        table = weights_of(rng, dtype, (5, 64), axis)
        if dtype is not I8 and rng.integers(2):
            scales = rng.uniform(0.01, 0.1, 10).astype("f2")
            table = constant(table.array, Quantization(scales, axis=1, block=32))
        ids = b.input(TensorType(I32, (3,)))
        assert_matches_litert(built(b, b.embedding_lookup(ids, table, dtype=DType.F16)))


@pytest.mark.parametrize("quant", [None, Quantization(0.5)], ids=["plain", "scaled"])
def test_a_matrix_product_into_int32_ignores_quantization(quant):
    for rng in seeds(CASES):
        types = (TensorType(I8, shape, activations(rng, I8)) for shape in ((2, 3, 9), (2, 9, 4)))
        assert_matches_litert(one_op("batch_matmul", *types, dtype=I32, quant=quant))


@pytest.mark.parametrize("batch", [(), (2,)])
def test_a_hybrid_matrix_product_may_have_a_scale_for_each_column(batch):
    for rng in seeds(CASES):
        b, (rows, depth, columns) = Builder(), rng.integers(2, 20, 3).tolist()
        x = b.input(TensorType(F32, (*batch, rows, depth)))
        y = weights_of(rng, I8, (*batch, depth, columns), len(batch) + 1)
        assert_matches_litert(built(b, b.batch_matmul(x, y)))


@pytest.mark.parametrize("types", ["i16 i16 i64", "i16 i4 i64", "i8 i2 i32"])
def test_dense_layers_with_wide_or_narrow_weights(types):
    for rng in seeds(CASES):
        assert_matches_litert(layer(rng, "fully_connected", types, (40, 24), (20, 24), 0))


def test_a_hybrid_weight_of_minus_128_keeps_its_sign():
    b, x = Builder(), np.full((1, 64), -1, "f4")
    weights = constant(np.full((4, 64), -128, np.int8), Quantization(1.0))
    model = built(b, b.fully_connected(b.input(TensorType(F32, x.shape), "x"), weights))
    assert_same(model.run({"x": x}).outputs[0], np.full((1, 4), 64 * 128, "f4"))


def pruned(rng, weights, block):
    """Zeroes about half of the blocks along the last axis. Returns the sparse and dense forms."""
    *outer, depth = weights.dims
    array = weights.array * (rng.random((*outer, depth // block)) < 0.5).repeat(block, -1)
    stored = sparsified(array, {len(outer)}, blocks={len(outer): block} if block > 1 else None)
    return Value(weights.id, weights.type, "weights", stored), weights.as_constant(array)


@pytest.mark.parametrize("types", ["f32 f32 1", "f32 f32 4", "f32 i8 16", "i8 i8 16"])
def test_a_dense_layer_reads_sparse_weights(types):
    dtype, weight_dtype, block = (*map(DType, types.split()[:2]), int(types.split()[2]))
    for rng in seeds(CASES):
        b, (rows, units, blocks) = Builder(), rng.integers(1, [5, 20, 5]).tolist()
        x = b.input(TensorType(dtype, (rows, 16 * blocks), activations(rng, dtype)))
        weights = weights_of(rng, weight_dtype, (units, 16 * blocks), rng.choice([None, 0]))
        quant = activations(rng, dtype, 0.1, 0.5)
        sparse, _ = pruned(rng, weights, block)
        assert_matches_litert(built(b, b.fully_connected(x, sparse, quant=quant)))


@pytest.mark.parametrize("op", ["conv_2d", "depthwise_conv_2d"])
def test_a_convolution_reads_sparse_weights(op):
    """LiteRT's convolutions cannot read sparse weights, so they get the dense form."""
    for rng in seeds(CASES):
        weights = weights_of(rng, F32, (5 if op == "conv_2d" else 1, 2, 2, 8))
        x, models = random_array(rng, F32, (1, 4, 4, 8)), []
        for form in pruned(rng, weights, int(rng.choice([1, 4]))):
            b = Builder()
            models.append(built(b, b.op(op, b.input(TensorType(F32, x.shape), "x"), form)))
        assert_same(models[0].run({"x": x}).outputs[0], litert_outputs(models[1], [x])[0])
