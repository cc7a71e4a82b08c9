import struct
from dataclasses import replace

import numpy as np
import pytest

import onetui
from onetui.ir import Builder, DType, Quantization, TensorType, Value, constant
from support import assert_matches_litert, assert_same, built, litert_outputs, seeds
from support.layer_cases import (
    FLOAT,
    HYBRID,
    HYBRID_INT4,
    INT4,
    INT8,
    INT16,
    INT16_NARROW_BIAS,
    UINT8,
    geometry,
    layer,
    weights_of,
)

CASES = 10
TYPES = [FLOAT, INT8, UINT8, INT4, INT16, HYBRID]


def convolution(rng, types):
    image, taps, attrs = geometry(rng)
    # LiteRT has groups for hybrid filters only when each has its own scale.
    groups = int(rng.choice([1, 1, 1, 2, 3]))
    attrs["per_channel"] = True if types == HYBRID and groups > 1 else None
    depth, filters = int(rng.integers(1, 12)), int(rng.integers(1, 80 // groups))
    shapes = (*image, depth * groups), (filters * groups, *taps, depth)
    return layer(rng, "conv_2d", types, *shapes, 0, **attrs)


def depthwise(rng, types):
    image, taps, attrs = geometry(rng)
    channels, attrs["depth_multiplier"] = int(rng.integers(1, 40)), int(rng.integers(1, 4))
    attrs["per_channel"] = True if types == HYBRID else None
    shapes = (*image, channels), (1, *taps, channels * attrs["depth_multiplier"])
    return layer(rng, "depthwise_conv_2d", types, *shapes, 3, **attrs)


def dense(rng, types, **attrs):
    rows, depth, units = rng.integers(1, [15, 90, 90]).tolist()
    attrs["keep_num_dims"], attrs["asymmetric_quantize_inputs"] = (rng.random(2) < 0.5).tolist()
    return layer(rng, "fully_connected", types, (2, rows, depth), (units, depth), 0, **attrs)


def transposed(rng, types, op="transpose_conv"):
    flat = op == "transpose_conv"
    image, taps, attrs = geometry(rng, 2 if flat else 3)
    dilation = [1, 1] if flat and attrs.pop("dilation") else attrs["dilation"]
    sizes = [
        -(-(size - (attrs["padding"] == "valid") * (t - 1) * d) // stride)
        for size, t, stride, d in zip(image[1:], taps, attrs["stride"], dilation, strict=True)
    ]
    depth, filters = rng.integers(1, [10, 20]).tolist()
    attrs |= {"output_shape": [*image, filters], "per_channel": True if types == HYBRID else None}
    weights, axis = ((filters, *taps, depth), 0) if flat else ((*taps, filters, depth), 3)
    return layer(rng, op, types, (image[0], *sizes, depth), weights, axis, **attrs)


def volume(rng, types):
    image, taps, attrs = geometry(rng, 3)
    depth, filters = rng.integers(1, [6, 20]).tolist()
    return layer(rng, "conv_3d", types, (*image, depth), (*taps, depth, filters), 4, **attrs)


def transposed_volume(rng, types):
    return transposed(rng, types, "conv_3d_transpose")


@pytest.mark.usefixtures("isa")
@pytest.mark.parametrize(
    ("make", "types"),
    [
        *((convolution, types) for types in [*TYPES, INT16_NARROW_BIAS]),
        *((depthwise, types) for types in TYPES),
        *((dense, types) for types in [*TYPES, INT16_NARROW_BIAS, HYBRID_INT4]),
        *((transposed, types) for types in [FLOAT, INT8, UINT8, INT16, INT16_NARROW_BIAS, HYBRID]),
        (volume, FLOAT),
        (transposed_volume, FLOAT),
    ],
)
def test_layers_match_litert(make, types):
    for rng in seeds(CASES):
        assert_matches_litert(make(rng, types))


@pytest.mark.usefixtures("isa")
@pytest.mark.parametrize("types", [FLOAT, INT8, UINT8, INT4])
@pytest.mark.parametrize(("side", "stride"), [(3, 1), (3, 2), (5, 1), (5, 2), (7, 1)])
def test_the_usual_depthwise_filters_at_every_width(types, side, stride):
    rng = np.random.default_rng(0)
    for width, channels in [(3, 5), (5, 8), (9, 16), (13, 24), (23, 32), (30, 7), (41, 80)]:
        shapes = (1, 6, width, channels), (1, side, side, channels)
        attrs = {"stride": [stride, stride], "padding": "same", "depth_multiplier": 1}
        assert_matches_litert(layer(rng, "depthwise_conv_2d", types, *shapes, 3, **attrs))


def test_dense_layers_may_write_int16():
    for rng in seeds(CASES):
        assert_matches_litert(dense(rng, UINT8, dtype=DType.I16))


@pytest.mark.parametrize("dtype", [DType.I8, DType.I16], ids=str)
@pytest.mark.parametrize(
    ("op", "shape"),
    [("conv_2d", (8, 1, 1, 1)), ("fully_connected", (8, 1)), ("batch_matmul", (1, 8))],
)
def test_scales_are_multiplied_in_float64(op, shape, dtype):
    """In float32 the multiplier would be exactly one half, and every odd sum a tie."""
    for rng in seeds(4):
        b, (first, second) = Builder(), rng.uniform(0.01, 0.05, 2).astype("f4")
        x = b.input(TensorType(dtype, (1, 8, 8, 1), Quantization(first)))
        stored = dtype.numpy if op == "batch_matmul" else np.int8
        weights = constant(np.ones(shape, stored), Quantization(second))
        assert_matches_litert(
            built(b, b.op(op, x, weights, quant=Quantization(2 * first * second)))
        )


@pytest.mark.parametrize("act", ["tanh", "sign_bit"])
def test_a_hybrid_dense_layer_has_every_activation(act):
    assert_matches_litert(dense(np.random.default_rng(0), HYBRID, act=act))


def test_int16_sums_may_outgrow_32_bits():
    rng = np.random.default_rng(0)
    model = layer(rng, "conv_2d", INT16, (1, 4, 4, 400), (3, 3, 3, 400), 0, padding="same")
    assert_matches_litert(model)
    b = Builder()
    x = b.input(TensorType(DType.I16, (1, 1000), Quantization(1)), "x")
    weights = constant(np.full((1, 1000), 127, np.int8), Quantization(1))
    model = built(b, b.fully_connected(x, weights, quant=Quantization(127 * 1000)))
    assert model.run({"x": np.full((1, 1000), 30000, np.int16)}).outputs[0] == 30000


def rebuilt(model, change):
    """A model of one node, with `change(builder, operand)` for each operand."""
    b, (node,) = Builder(), model.module.main.nodes
    return built(b, b.op(node.op, *(change(b, value) for value in node.inputs), **node.attrs))


def random_input(rng, model):
    return rng.normal(size=model.module.main.inputs[0].dims).astype("f4")


@pytest.mark.usefixtures("isa")
@pytest.mark.parametrize("make", [convolution, depthwise, dense])
def test_non_constant_weights_give_the_same_bits(make):
    for rng in seeds(CASES):
        model = make(rng, FLOAT)
        (node,), x = model.module.main.nodes, random_input(rng, model)
        late = rebuilt(model, lambda b, value: b.input(value.type, f"in{len(b.inputs)}"))
        inputs = {"in0": x, "in1": node.input(1).array, "in2": node.input(2).array}
        want = model.run({node.input(0).label: x}).outputs[0]
        np.testing.assert_array_equal(late.run(inputs).outputs[0], want)


@pytest.mark.parametrize(
    "make", [convolution, depthwise, dense, transposed, volume, transposed_volume]
)
def test_float64_agrees_with_float32(make):
    def widened(b, value):
        if value.constant:
            return value.array.astype("f8") if value.dtype is DType.F32 else value.array
        return b.input(replace(value.type, dtype=DType.F64), "x")

    for rng in seeds(4):
        model = make(rng, FLOAT)
        x = random_input(rng, model)
        (got,) = rebuilt(model, widened).run({"x": x.astype("f8")}).outputs
        assert_same(got, litert_outputs(model, [x])[0].astype("f8"))


@pytest.mark.usefixtures("isa")
def test_blockwise_weights_match_litert():
    for rng in seeds(8):
        b, (rows, units, blocks) = Builder(), rng.integers([1, 4, 1], [11, 80, 4]).tolist()
        scales = rng.uniform(0.01, 0.1, units * blocks).astype("f2")
        quantized = rng.integers(-8, 8, (units, 32 * blocks)).astype(DType.I4.numpy)
        weights = constant(quantized, Quantization(scales, axis=1, block=32))
        x = b.input(TensorType(DType.F32, (rows, 32 * blocks)))
        model = built(b, b.fully_connected(x, weights, weights_of(rng, DType.F32, units)))
        assert_matches_litert(model, resolver="BUILTIN_WITHOUT_DEFAULT_DELEGATES")


@pytest.mark.usefixtures("isa")
@pytest.mark.parametrize(("block", "zero"), [(8, 0), (24, 0), (12, 0), (16, 3)])
def test_blocks_of_any_size_and_zero_point(block, zero):
    rng, b = np.random.default_rng(0), Builder()
    x = rng.integers(0, 256, (5, 48)).astype("f4")
    x[:, 0] = 255  # so that quantizing a row loses nothing
    scales = 2.0 ** rng.integers(-3, 2, (37, 48 // block))
    quantized = rng.integers(-8, 8, (37, 48))
    quant = Quantization(scales, np.full(scales.size, zero), axis=1, block=block)
    weights = constant(quantized.astype(DType.I4.numpy), quant)
    y = b.fully_connected(b.input(TensorType(DType.F32, x.shape)), weights, act="relu")
    expected = np.maximum(x @ ((quantized - zero) * scales.repeat(block, 1)).T, 0)
    np.testing.assert_array_equal(built(b, y)(x), expected)


@pytest.mark.parametrize(("padding", "taps"), [(1, 2), (1, 4), (2, 3)])
def test_mediapipes_transposed_convolution_matches_xnnpack(padding, taps):
    rng, b = np.random.default_rng(0), Builder()
    x = b.input(TensorType(DType.F32, (1, 4, 6, 3)))
    weights, bias = (weights_of(rng, DType.F32, shape) for shape in ((5, taps, taps, 3), 5))
    options = struct.pack("<3i", padding, 2, 2)
    model = built(b, b.op("custom.Convolution2DTransposeBias", x, weights, bias, options=options))
    assert_matches_litert(model, resolver="BUILTIN")


def test_float16_weights_are_widened():
    rng, b = np.random.default_rng(0), Builder()
    x, weights = rng.normal(size=(3, 20)).astype("f4"), weights_of(rng, DType.F16, (5, 20))
    model = built(b, b.fully_connected(b.input(TensorType(DType.F32, x.shape), "x"), weights))
    assert_same(model.run({"x": x}).outputs[0], x @ weights.array.astype("f4").T)


@pytest.mark.usefixtures("isa")
def test_a_convolution_into_plain_int32_gives_its_exact_sums():
    rng, b = np.random.default_rng(0), Builder()
    x, weights = (
        rng.integers(0, 256, (1, 5, 6, 3), "u1"),
        rng.integers(-128, 128, (4, 3, 3, 3), "i1"),
    )
    zeros = rng.integers(-128, 128, 4)
    input = b.input(TensorType(DType.U8, x.shape, Quantization(1, 77)), "x")
    filters = constant(weights, Quantization(np.ones(4), zeros))
    model = built(b, b.conv_2d(input, filters, padding="same", dtype=DType.I32))
    padded = np.pad(x.astype(int) - 77, [(0, 0), (1, 1), (1, 1), (0, 0)])
    windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), (1, 2))
    want = np.einsum("nhwcij,oijc->nhwo", windows, weights - zeros.reshape(-1, 1, 1, 1))
    assert_same(model.run({"x": x}).outputs[0], want.astype("i4"))


@pytest.mark.parametrize("batch", [1, 4])
def test_shuffled_bytes_match_litert(batch):
    rng, b = np.random.default_rng(0), Builder()
    x = b.input(TensorType(DType.U8, (batch, 32), Quantization(0.02, 128)))
    weights = constant(rng.integers(0, 256, (8, 32), "u1"), Quantization(0.01, 128))
    bias = constant(rng.integers(-999, 999, 8, "i4"), Quantization(0.0002))
    attrs = {
        "dtype": DType.I16,
        "quant": Quantization(2**-11),
        "weights_format": "shuffled4x16int8",
    }
    result = b.fully_connected(x, weights, bias, **attrs)
    workspace = Value(result.id - 1000, x.type)
    b.nodes[0] = replace(b.nodes[0], outputs=(result, workspace))
    assert_matches_litert(built(b, [result, workspace]))


def test_shuffled_floats_are_stored_sixteen_rows_at_a_time():
    rng, b = np.random.default_rng(0), Builder()
    x, weights = rng.normal(size=(2, 5)).astype("f4"), rng.normal(size=(32, 5)).astype("f4")
    stored = np.concatenate([weights[:16].T.ravel(), weights[16:].T.ravel()]).reshape(32, 5)
    input = b.input(TensorType(DType.F32, x.shape), "x")
    model = built(b, b.fully_connected(input, stored, weights_format="shuffled16x1float32"))
    assert_same(model.run({"x": x}).outputs[0], x @ weights.T)


def test_types_that_do_not_go_together_are_named():
    b = Builder()
    x = b.input(TensorType(DType.I8, (1, 4), Quantization(0.1)))
    with pytest.raises(onetui.ir.Error, match=r"fully_connected.*no kernel for i8 with f32"):
        built(b, b.fully_connected(x, np.ones((2, 4), "f4"))).run()


@pytest.mark.parametrize("types", [FLOAT, INT8, UINT8])
@pytest.mark.parametrize(("side", "stride"), [(3, 1), (3, 2), (5, 1), (5, 2)])
@pytest.mark.usefixtures("isa")
def test_usual_depthwise_layers_on_wide_images(types, side, stride):
    """Such layers have loops of their own, and floats are read with no padded copy."""
    for rng, padding in zip(seeds(4), ("same", "valid") * 2, strict=True):
        channels = int(rng.choice([16, 32]))
        shapes = (2, 6, int(rng.integers(44, 52)), channels), (1, side, side, channels)
        attrs = {"stride": [stride] * 2, "padding": padding, "depth_multiplier": 1}
        assert_matches_litert(layer(rng, "depthwise_conv_2d", types, *shapes, 3, **attrs))


@pytest.mark.parametrize("weight", [-65, -64, 64, 65])
@pytest.mark.usefixtures("isa")
def test_the_largest_products_of_bytes_do_not_saturate(weight):
    b = Builder()
    x = b.input(TensorType(DType.I8, (1, 5, 8), Quantization(1.0)))
    weights = constant(np.full((8, 3), weight, np.int8), Quantization(1.0))
    model = built(b, b.batch_matmul(x, weights, dtype=DType.I32))
    assert (model(np.full((1, 5, 8), 127, np.int8)) == 8 * 127 * weight).all()
