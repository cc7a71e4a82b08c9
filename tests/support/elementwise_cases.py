"""Random one-op models for the elementwise families."""

import numpy as np

from onetui.ir import Builder, DType, Quantization, TensorType
from support import assert_same, built, litert_outputs


def one_op(op, *types, **attrs):
    b = Builder()
    return built(b, b.op(op, *(b.input(type, f"x{i}") for i, type in enumerate(types)), **attrs))


def run(model, *arrays):
    return model.run({f"x{i}": array for i, array in enumerate(arrays)}).outputs[0]


def evaluate(op, *arrays, **attrs):
    """Runs the op on arrays that are not quantized."""
    return run(one_op(op, *(TensorType(DType.of(a), a.shape) for a in arrays), **attrs), *arrays)


def check(model, *arrays):
    assert_same(run(model, *arrays), litert_outputs(model, arrays)[0])


def broadcast_shapes(rng, count=2, most_axes=4):
    """Shapes that broadcast; their rows are shorter than a vector or longer than several."""
    full = [*rng.integers(1, 5, rng.integers(0, most_axes)), rng.choice([3, 8, 45, 150])]
    shapes = []
    for _ in range(count):
        kind = rng.choice(["full", "full", "scalar", "mixed", "mixed"])
        kept = [int(size) if kind == "full" or rng.random() < 0.6 else 1 for size in full]
        shapes.append(() if kind == "scalar" else tuple(kept[rng.integers(0, 2) :]))
    return shapes


def quantization(rng, dtype, span):
    """Returns a quantization that covers a real range of about `span`."""
    low, high = dtype.limits
    zero = rng.integers(low, high, endpoint=True) if dtype.bits == 8 else 0
    return Quantization(span * rng.uniform(0.5, 2) / (high - low), zero)


def random_array(rng, dtype, shape):
    if dtype.kind in "iu":
        return rng.integers(*dtype.limits, shape, dtype.numpy, endpoint=True)
    if dtype is DType.BOOL:
        return np.asarray(rng.random(shape) < 0.5)
    real = rng.normal(0, 3, shape)
    return np.asarray(
        real + 1j * rng.normal(0, 3, shape) if dtype.kind == "c" else real, dtype.numpy
    )


def every_quantized_value(dtype):
    low, high = dtype.limits
    return np.arange(low, high + 1).astype(dtype.numpy)
