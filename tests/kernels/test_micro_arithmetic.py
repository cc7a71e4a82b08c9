"""The arithmetic `tflite-micro`, against TFLite Micro."""

import numpy as np
import pytest

from onetui.ir import Builder, DType, Quantization, TensorType, Value, constant
from onetui.ir.graph import provisional_id
from support import built, seeds
from support.layer_cases import activations, layer, weights_of
from support.micro_values import assert_matches_micro, random_frames

I8, I16 = DType.I8, DType.I16


def variable(shape, dtype, quant):
    return Value(provisional_id(), TensorType(dtype, shape, quant), variable=True)


def check(rng, model, runs=1):
    assert_matches_micro(model, random_frames(rng, model, runs))


@pytest.mark.parametrize("per_channel", [False, True])
@pytest.mark.parametrize("types", ["i8 i8 i32", "i16 i8 i64", "i16 i8 i32"])
def test_dense_layers(types, per_channel):
    for rng in seeds(4):
        shapes = (4000, 9), (64, 9)
        check(rng, layer(rng, "fully_connected", types, *shapes, 0, per_channel=per_channel))


@pytest.mark.parametrize("dtype", [I8, I16], ids=str)
def test_lstm(dtype):
    for rng in seeds(12):
        b, (steps, batch, depth, cells) = Builder(), rng.integers(1, [9, 4, 24, 24]).tolist()
        time_major = bool(rng.integers(2))
        outer = (steps, batch) if time_major else (batch, steps)
        x = b.input(TensorType(dtype, (*outer, depth), activations(rng, dtype, 0.005, 0.02)))
        result = activations(rng, dtype, 0.004, 0.01)
        weights = [weights_of(rng, I8, (cells, size)) for size in [depth] * 4 + [cells] * 4]
        wide = np.int32 if dtype is I8 else np.int64
        biases = [constant(rng.integers(-9000, 9000, cells, wide)) for _ in range(4)]
        hidden = variable((batch, cells), dtype, result)
        cell = variable((batch, cells), I16, Quantization(2.0 ** rng.integers(-15, -8)))
        y = b.unidirectional_sequence_lstm(
            *(x, *weights, None, None, None, *biases, None, None, hidden, cell, *[None] * 4),
            act="tanh",
            time_major=time_major,
            cell_clip=float(rng.choice([0, 0.75, 10])),
            quant=result,
        )
        check(rng, built(b, y), runs=3)


@pytest.mark.parametrize("dtype", [I8, I16], ids=str)
def test_svdf(dtype):
    for rng in seeds(8):
        b = Builder()
        batch, depth, units, rank, memory = rng.integers(1, [4, 20, 40, 4, 6]).tolist()
        x = b.input(TensorType(I8, (batch, depth), activations(rng, I8)))
        features = weights_of(rng, I8, (units * rank, depth))
        time = weights_of(rng, dtype, (units * rank, memory))
        state = variable((batch, units * rank * memory), dtype, activations(rng, dtype, 0.05, 0.2))
        scale = Quantization(np.float32(state.scale) * np.float32(time.scale))
        bias = constant(rng.integers(-900, 900, units, np.int32), scale)
        quant = activations(rng, I8, 0.05, 0.2)
        y = b.svdf(x, features, time, bias, state, rank=rank, act="relu", quant=quant)
        check(rng, built(b, y), runs=8)


@pytest.mark.parametrize(
    ("op", "dtype"),
    [
        ("relu6", I8),
        ("rsqrt", I8),
        *((op, I16) for op in ("relu6", "elu", "hard_swish", "square", "rsqrt", "softmax")),
        ("squared_difference", I16),
        ("log_softmax", I16),
    ],
    ids=str,
)
def test_other_ops_that_differ_from_litert(op, dtype):
    for rng in seeds(4):
        b = Builder()
        x = b.input(TensorType(dtype, (4000, 10), activations(rng, dtype)))
        quant = Quantization(2**-15) if op == "softmax" else activations(rng, dtype)
        row = [weights_of(rng, I16, 10)] if op == "squared_difference" else []
        model = built(b, b.op(op, x, *row, quant=quant))
        ((array,),) = random_frames(rng, model, 1)
        assert_matches_micro(model, [[array.clip(x.zero_point) if op == "rsqrt" else array]])


@pytest.mark.parametrize("dtype", [I8, I16], ids=str)
@pytest.mark.parametrize("exclusive", [False, True])
@pytest.mark.parametrize("reverse", [False, True])
def test_cumsum(dtype, exclusive, reverse):
    b, rng = Builder(), np.random.default_rng(0)
    x = b.input(TensorType(dtype, (400, 10, 9), activations(rng, dtype)))
    attrs = {"exclusive": exclusive, "reverse": reverse, "quant": activations(rng, dtype)}
    check(rng, built(b, b.cumsum(x, np.array(1, np.int32), **attrs)))
