import struct

import numpy as np
import pytest
from flatbuffers import flexbuffers

from onetui.ir import DType, Error
from support import seeds
from support.single_op import QUANTIZED, check, elements, ours, quantization


def random_pooling(rng, dtype):
    filter, stride = rng.integers(1, 5, 2).tolist(), rng.integers(1, 4, 2).tolist()
    image = (rng.integers(1, 3), *(filter + rng.integers(0, 6, 2)), rng.integers(1, 200))
    shape = (*image[:3], rng.choice([1, 3, image[3]]))
    padding = str(rng.choice(["same", "valid"]))
    return elements(rng, dtype, shape), {"filter": filter, "stride": stride, "padding": padding}


@pytest.mark.parametrize("dtype", [DType.F32, *QUANTIZED], ids=str)
@pytest.mark.usefixtures("isa")
def test_pooling_matches_litert(dtype):
    ops = ["average_pool_2d", "max_pool_2d"]
    if dtype is DType.F32:
        ops.append("l2_pool_2d")
    for op in ops:
        for rng in seeds(15):
            x, attrs = random_pooling(rng, dtype)
            act = str(rng.choice(["none", "none", "relu", "relu6", "relu_n1_to_1"]))
            check(op, x, input_quant=quantization(rng, dtype), act=act, **attrs)


@pytest.mark.parametrize("op", ["average_pool_2d", "max_pool_2d"])
def test_float64_pooling_matches_float32(op):
    for rng in seeds(10):
        x, attrs = random_pooling(rng, DType.F32)
        np.testing.assert_allclose(ours(op, x.astype("f8"), **attrs), ours(op, x, **attrs), 0, 1e-5)


@pytest.mark.parametrize("whole_batch", [False, True])
def test_tensorflow_argmax_points_at_each_maximum(whole_batch):
    for rng in seeds(10):
        x, attrs = random_pooling(rng, DType.F32)
        options = {
            "ksize": [1, *attrs["filter"], 1],
            "strides": [1, *attrs["stride"], 1],
            "padding": attrs["padding"].upper(),
            "include_batch_in_index": whole_batch,
        }
        y, at = ours("custom.MaxPoolWithArgmax", x, options=bytes(flexbuffers.Dumps(options)))
        np.testing.assert_array_equal(y, ours("max_pool_2d", x, **attrs)[0])
        for n, image in enumerate(x):
            np.testing.assert_array_equal((x if whole_batch else image).flat[at[n]], y[n])


def test_mediapipe_unpooling_puts_maxima_back():
    x = elements(np.random.default_rng(0), DType.F32, (2, 4, 9, 3))
    options = struct.pack("<10i", 1, 3, 2, 3, 2, *[0] * 5)
    y, at = ours("custom.MaxPoolingWithArgmax2D", x, options=options)
    (back,) = ours("custom.MaxUnpooling2D", y, at, options=options)
    np.testing.assert_array_equal(back, np.where(x == y.repeat(2, 1).repeat(3, 2), x, 0))
    with pytest.raises(Error, match="outside"):
        ours("custom.MaxUnpooling2D", y, at + 6, options=options)


def test_mediapipe_unpooling_centres_windows_that_stride_past_the_result():
    x, at = np.float32([[1, 2, 3], [1, 1, 1]]).reshape(2, 1, 1, 3, 1)
    valid = struct.pack("<10i", 2, 3, 1, 2, 1, *[0] * 5)
    (back,) = ours("custom.MaxUnpooling2D", x, at, options=valid)
    assert back.ravel().tolist() == [1, 0, 0, 2, 0, 0]


@pytest.mark.parametrize("dtype", [DType.F32, DType.F64, DType.I32, DType.I8], ids=str)
def test_reduce_window_matches_litert(dtype):
    for rng in seeds(12):
        taps, strides, dilations = rng.integers(1, 3, (3, rng.integers(1, 4)))
        x = elements(rng, dtype, (taps - 1) * dilations + rng.integers(1, 5, taps.size))
        function = str(rng.choice(["add", "mul", "minimum", "maximum"]))
        initial = elements(rng, dtype, (1,))
        check("reduce_window", x, initial, taps, strides, dilations, reduce_function=function)
