import itertools

import numpy as np
import pytest

from onetui.ir import Builder, DType, Error, Quantization, TensorType
from onetui.ir.quantization import dequantize
from onetui.runtime.context import Context
from onetui.runtime.plan import NodeRunner
from support import assert_same, seeds
from support.elementwise_cases import (
    check,
    evaluate,
    every_quantized_value,
    litert_outputs,
    one_op,
    quantization,
    random_array,
    run,
)

F32, F16, I8, U8, I16, I32 = DType.F32, DType.F16, DType.I8, DType.U8, DType.I16, DType.I32


def test_casts_match_litert():
    dtypes = F32, DType.F64, F16, I8, U8, I16, DType.U32, I32, DType.I64, DType.BOOL
    for source, target in itertools.permutations(dtypes, 2):
        x = np.array([0, 1, -1.5, 2.7, 127.9, 300, -300, 40000])
        x = (x if source.kind == "f" else x.astype("i4") % 30000).astype(source.numpy)
        check(one_op("cast", TensorType(source, x.shape), dtype=target), x)


@pytest.mark.parametrize("target", [I8, U8, I32, DType.I64], ids=str)
def test_floats_saturate_as_integers(target):
    x = np.array([1e30, -1e30, np.inf, -np.inf, np.nan, 2**31, 2**63], "f4")
    check(one_op("cast", TensorType(F32, x.shape), dtype=target), x)


def test_every_pair_of_dtypes_keeps_one():
    dtypes = [dtype for dtype in DType if dtype.kind in "fiucb"]
    for source, target in itertools.product(dtypes, dtypes):
        b = Builder()
        b.cast(b.input(TensorType(source, (2,))), dtype=target)
        (got,) = NodeRunner(b.nodes[0])([np.ones(2).astype(source.numpy)], Context())
        assert (got.dtype, got.tolist()) == (target.numpy, [1, 1])


@pytest.mark.usefixtures("isa")
def test_float16_is_exact():
    halves = every_quantized_value(I16)[3:].view("f2")
    np.testing.assert_array_equal(evaluate("dequantize", halves), halves.astype("f4"))
    ordered = np.sort(halves[np.isfinite(halves)]).astype("f4")
    ties = (ordered[1:] + ordered[:-1]) / 2
    np.testing.assert_array_equal(evaluate("cast", ties, dtype=F16), ties.astype("f2"))


def test_narrow_floats_round_to_even():
    x = np.array([0.5, 1.5, 2.5, -2.6], "f4")
    assert evaluate("cast", x, dtype=DType.F4E2M1).tolist() == [0.5, 1.5, 2, -3]


def test_strings():
    texts = np.array([b"1.5", b"-INF", b"12"], object)
    assert evaluate("cast", texts, dtype=F32).tolist() == [1.5, -np.inf, 12]
    assert evaluate("cast", np.array([7, -2]), dtype=DType.STRING).tolist() == [b"7", b"-2"]
    with pytest.raises(Error, match="seven"):
        evaluate("cast", np.array([b"seven"], object), dtype=F32)


@pytest.mark.parametrize(("source", "target"), [(I32, F32), (I32, U8), (I16, I32)], ids=str)
def test_bitcast(source, target):
    x = np.arange(1000, 1006).astype(source.numpy).reshape(3, 2)
    check(one_op("bitcast", TensorType(source, x.shape), dtype=target), x)


@pytest.mark.usefixtures("isa")
@pytest.mark.parametrize("dtype", [I8, U8, I16], ids=str)
def test_quantize_and_dequantize(dtype):
    for rng in seeds(8):
        shape, axis = tuple(rng.integers(2, [4, 9, 70]).tolist()), int(rng.integers(3))
        quant = quantization(rng, dtype, 10)
        if dtype.bits == 8 and rng.random() < 0.5:
            zeros = random_array(rng, dtype, shape[axis])
            quant = Quantization(rng.uniform(0.01, 0.1, shape[axis]), zeros, axis)
        x = random_array(rng, F32, shape)
        x[0] = (np.floor(x[0] * 9) + 0.5) * quant.scales[0]  # ties
        check(one_op("quantize", TensorType(F32, shape), dtype=dtype, quant=quant), x)
        check(
            one_op("dequantize", TensorType(dtype, shape, quant)), random_array(rng, dtype, shape)
        )


@pytest.mark.parametrize(
    ("source", "target"),
    [
        *itertools.product((I8, U8), (I8, U8, I16)),
        (I16, I8),
        (I16, I16),
        (I16, I32),
        (I32, I8),
        (I32, I16),
    ],
    ids=str,
)
def test_requantize(source, target):
    for rng in seeds(3):
        x = random_array(rng, source, (999,))
        quant = quantization(rng, target, 10 if target is not I32 else 1e4)
        type = TensorType(source, x.shape, quantization(rng, source, 10))
        check(one_op("quantize", type, dtype=target, quant=quant), x)


@pytest.mark.parametrize("dtype", [I8, DType.I4, DType.U4, DType.U2], ids=str)
@pytest.mark.parametrize(("axis", "block"), [(0, 2), (1, 4), (1, 5)])
def test_blocks_and_narrow_integers(dtype, axis, block):
    rng, shape, blocks = np.random.default_rng(0), (6, 12), [6, 12]
    blocks[axis] = -(-shape[axis] // block)
    quant = Quantization(rng.uniform(0.1, 1, blocks), rng.integers(0, 3, blocks), axis, block)
    quantized = rng.integers(*dtype.limits, shape, endpoint=True).astype(dtype.numpy)
    real = run(one_op("dequantize", TensorType(dtype, shape, quant)), quantized)
    assert_same(
        real, dequantize(TensorType(DType.of(quantized), quantized.shape, quant), quantized)
    )
    quantize = one_op("quantize", TensorType(F32, shape), dtype=dtype, quant=quant)
    assert run(quantize, real).tolist() == quantized.tolist()
    assert set(run(quantize, real * 0 + 1e20).ravel().tolist()) == {dtype.limits[1]}


@pytest.mark.usefixtures("isa")
@pytest.mark.parametrize("dtype", [I8, U8], ids=str)
def test_quantize_beside_every_tie(dtype):
    for rng in seeds(6):
        quant = quantization(rng, dtype, 10)
        ties = (np.arange(-260, 260, dtype="f4") + 0.5) * quant.scales[0]
        x = np.zeros((520, 15, 64), "f4")  # far apart, so that none hides another's shortcut
        x[..., 0] = (ties.view("i4")[:, None] + np.arange(-7, 8, dtype="i4")).view("f4")
        check(one_op("quantize", TensorType(F32, x.shape), dtype=dtype, quant=quant), x)
    x = np.repeat(np.array([np.inf, 1e20, 1e4, -1e4, -np.inf, np.nan], "f4"), 64)
    quantized = run(one_op("quantize", TensorType(F32, x.shape), dtype=dtype, quant=quant), x)
    assert quantized.tolist() == np.repeat(dtype.limits[::-1], 192).tolist()


def test_a_missing_scale_is_named():
    with pytest.raises(Error, match="has no scale"):
        evaluate("dequantize", np.zeros(2, "i1"))


@pytest.mark.usefixtures("isa")
@pytest.mark.parametrize("dtype", [I8, U8], ids=str)
@pytest.mark.parametrize("shape", [(), (3, 1), (151,)], ids=["one", "by row", "by column"])
def test_quantizing_by_operands_sends_ties_to_even(dtype, shape):
    rng = np.random.default_rng(0)
    scale = rng.choice(np.array([0.25, 0.1, 3], "f4"), shape)
    zero = rng.integers(*dtype.limits, shape).astype("f4")
    x = (rng.integers(-600, 600, (3, 151)) / 2).astype("f4") * scale
    x[0, :4] = np.inf, -np.inf, 1e30, -1e30
    want = np.clip(np.rint(x / scale) + zero, *dtype.limits).astype(dtype.numpy)
    types = [TensorType(F32, np.shape(array)) for array in (x, scale, zero)]
    model = one_op("quantize_by", *types, dtype=dtype)
    assert_same(run(model, x, scale, zero), want)
    saved = litert_outputs(model, (x, scale, zero))[0]  # as its expansion
    assert_same(saved[:, 4:], want[:, 4:])  # LiteRT's quantize overflows past 32 bits
