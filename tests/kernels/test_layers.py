import numpy as np
import pytest

from onetui.ir import Builder, DType, Quantization, TensorType, constant
from support import assert_matches_litert, built

CASES = 25


def layer(rng, op, dtype, input_shape, weight_shape, channel_axis, **attrs):
    b = Builder()
    channels = weight_shape[channel_axis]
    attrs["act"] = str(rng.choice(["none", "relu", "relu6", "relu_n1_to_1"]))
    if dtype is DType.F32:
        x = b.input(TensorType(dtype, input_shape))
        weights, bias = (rng.normal(size=s).astype("f4") for s in (weight_shape, channels))
        return built(b, b.op(op, x, weights, bias, **attrs))
    low, high = dtype.limits
    scale = np.float32(rng.uniform(0.01, 0.05))
    x = b.input(TensorType(dtype, input_shape, Quantization(scale, rng.integers(low, high))))
    signed = dtype is DType.I8
    scales = rng.uniform(0.002, 0.01, channels if signed and rng.random() < 0.7 else 1).astype("f4")
    quant = Quantization(scales, None if signed else rng.integers(100, 156), channel_axis)
    weights = constant(rng.integers(low + 1, high, weight_shape).astype(dtype.numpy), quant)
    bias = constant(rng.integers(-5000, 5000, channels).astype("i4"), Quantization(scale * scales))
    result = Quantization(rng.uniform(0.02, 0.2), rng.integers(low, high))
    return built(b, b.op(op, x, weights, bias, quant=result, **attrs))


def geometry(rng):
    taps, stride, dilation = (rng.integers(1, most, 2).tolist() for most in (6, 4, 3))
    if rng.random() < 0.3:
        taps = [3, 3]
    size = [int((t - 1) * d + rng.integers(1, 12)) for t, d in zip(taps, dilation, strict=True)]
    padding = str(rng.choice(["same", "valid"]))
    attrs = {"stride": stride, "dilation": dilation, "padding": padding}
    return (int(rng.integers(1, 3)), *size), taps, attrs


@pytest.mark.parametrize("dtype", [DType.F32, DType.I8, DType.U8], ids=str)
@pytest.mark.usefixtures("isa")
class TestAgainstLiteRT:
    def test_convolution(self, dtype):
        for rng in map(np.random.default_rng, range(CASES)):
            image, taps, attrs = geometry(rng)
            groups = int(rng.choice([1, 1, 1, 2, 3]))
            depth, filters = int(rng.integers(1, 12)), int(rng.integers(1, 80 // groups))
            shapes = (*image, depth * groups), (filters * groups, *taps, depth)
            assert_matches_litert(layer(rng, "conv_2d", dtype, *shapes, 0, **attrs))

    def test_depthwise(self, dtype):
        for rng in map(np.random.default_rng, range(CASES)):
            image, taps, attrs = geometry(rng)
            channels, attrs["depth_multiplier"] = int(rng.integers(1, 40)), int(rng.integers(1, 4))
            shapes = (*image, channels), (1, *taps, channels * attrs["depth_multiplier"])
            assert_matches_litert(layer(rng, "depthwise_conv_2d", dtype, *shapes, 3, **attrs))

    def test_dense(self, dtype):
        for rng in map(np.random.default_rng, range(CASES)):
            rows, depth, units = rng.integers(1, [15, 90, 90]).tolist()
            shapes, keep = ((2, rows, depth), (units, depth)), bool(rng.integers(2))
            assert_matches_litert(
                layer(rng, "fully_connected", dtype, *shapes, 0, keep_num_dims=keep)
            )
