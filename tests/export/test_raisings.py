"""Each op, saved as ONNX, gives on ONNX Runtime what it gives on our kernels."""

import itertools
import struct

import numpy as np
import pytest

from onetui.ir import Builder, DType, TensorType, constant
from onetui.ir.declaration import core_ops
from onetui.ir.onnx.raising import raisings
from support import built, model_of, seeds
from support.layer_cases import FLOAT, geometry, layer
from support.movement_cases import IN_LITERT, Case
from support.raising import assert_raises_well, op_types

NOT_IN_ONNX = """
    assign_variable call_once hashtable hashtable_find hashtable_import hashtable_size
    lsh_projection read_variable rfft2d skip_gram var_handle
"""
MOVES = [make for make in IN_LITERT if make.__name__ not in NOT_IN_ONNX.split()]
LAYER_TYPES = [FLOAT, "i8 i8 i32", "u8 u8 i32", "i16 i8 i64"]


def test_every_other_core_op_has_a_raising_or_an_expansion():
    lacking = [op for op, decl in core_ops().items() if op not in raisings() and not decl.expand]
    lacking = [op for op in lacking if not op.startswith("custom.Signal")]  # TFLite Micro's own
    assert sorted(lacking) == NOT_IN_ONNX.split()


@pytest.mark.parametrize("make", MOVES, ids=lambda make: make.__name__)
def test_ops_that_move_data(make):
    dtypes = [dtype for dtype in IN_LITERT[make].split() if dtype != "string"]
    for seed, dtype in enumerate(dtypes * 3):
        case = Case(seed, DType(dtype))
        assert_raises_well(built(case.b, make(case)), case.inputs)


UNARY = """
    abs acos asin asinh atan atanh ceil cos cosh elu erf exp floor gelu hard_swish is_nan log1p
    log_softmax logistic l2_normalization neg relu relu6 relu_0_to_1 relu_n1_to_1 round rsqrt sign
    sin sinh softmax sqrt square tan tanh
"""


@pytest.mark.parametrize("opset", [13, 21])
def test_unary_ops(opset):
    b = Builder()
    x = b.input(TensorType(DType.F32, (3, 5)))
    results = [b.op(op, x) for op in UNARY.split()]
    results += [b.gelu(x, approximate=True), b.softmax(x, beta=0.3), b.leaky_relu(x, alpha=0.2)]
    results += [b.fake_quant(x, min=-0.7, max=0.9, num_bits=4), b.bucketize(x, boundaries=[0, 0.5])]
    assert_raises_well(built(b, results), opset=opset)


@pytest.mark.parametrize(
    ("ops", "dtypes"),
    [
        ("add sub mul div floor_div floor_mod fmod maximum minimum prelu", "f32 i32 i64 i16 i8"),
        ("equal not_equal less less_equal greater greater_equal squared_difference", "f32 i32 i8"),
        ("atan2", "f32"),
        ("bitwise_and bitwise_or bitwise_xor right_shift", "i32 i8 u8 i64"),
    ],
)
def test_binary_ops_on_every_sign(ops, dtypes):
    for op, dtype in itertools.product(ops.split(), map(DType, dtypes.split())):
        x = np.array([[-7], [-4], [0], [3], [8]]).astype(dtype.numpy)
        y = np.array([-3, -1, 2, 4]).astype(dtype.numpy)
        b = Builder()
        given = [b.input(TensorType(dtype, a.shape), name) for name, a in (("x", x), ("y", y))]
        assert_raises_well(built(b, b.op(op, *given)), {"x": x, "y": y})


@pytest.mark.parametrize("opset", [13, 21])
def test_reductions(opset):
    b = Builder()
    x = b.input(TensorType(DType.F32, (2, 3, 4)))
    flags = b.greater(x, 0.0)
    results = [
        b.arg_max(x, 1),
        b.arg_min(x, -1, output_type=DType.I32),
        *b.results("topk_v2", x, 2),
    ]
    results += [b.cumsum(x, 1, exclusive=True, reverse=True)]
    for axes, keep in (([0, -1, 2], False), ([1], True), ([], False)):
        numeric = ("sum", "mean", "reduce_prod", "reduce_max", "reduce_min")
        results += [b.op(op, x, axes, keep_dims=keep) for op in numeric]
        results += [b.op(op, flags, axes, keep_dims=keep) for op in ("reduce_any", "reduce_all")]
    assert_raises_well(built(b, results), opset=opset)


@pytest.mark.parametrize("reduction", ["sum", "prod", "max", "min"])
def test_segments_drop_negative_numbers_and_fill_empty_ones(reduction):
    b = Builder()
    x = b.input(TensorType(DType.F32, (5, 2)))
    assert_raises_well(built(b, b.op(f"unsorted_segment_{reduction}", x, [2, -1, 0, 2, -3], 4)))


@pytest.mark.parametrize("types", LAYER_TYPES)
def test_layers(types):
    for rng in seeds(6):
        image, taps, attrs = geometry(rng)
        assert_raises_well(layer(rng, "conv_2d", types, (*image, 4), (6, *taps, 4), 0, **attrs))
        shapes = (*image, 2), (1, *taps, 4)
        assert_raises_well(layer(rng, "depthwise_conv_2d", types, *shapes, 3, **attrs))
        keep = bool(rng.integers(2))
        dense = layer(rng, "fully_connected", types, (2, 3, 8), (5, 8), 0, keep_num_dims=keep)
        assert_raises_well(dense)


def test_transposed_and_three_dimensional_convolutions():
    for rng in seeds(10):
        (batch, *size), taps, attrs = geometry(rng)
        del attrs["dilation"]
        lost = [0, 0] if attrs["padding"] == "same" else [count - 1 for count in taps]
        small = [-(-(n - m) // s) for n, m, s in zip(size, lost, attrs["stride"], strict=True)]
        attrs["output_shape"] = [batch, *size, 3]
        shapes = (batch, *small, 2), (3, *taps, 2)
        assert_raises_well(layer(rng, "transpose_conv", FLOAT, *shapes, 0, **attrs))
        volume, taps, attrs = geometry(rng, 3)
        assert_raises_well(layer(rng, "conv_3d", FLOAT, (*volume, 2), (*taps, 2, 3), 4, **attrs))


@pytest.mark.parametrize("padding", ["same", "valid"])
def test_windows_over_a_dynamic_image(padding):
    model = model_of(f"""graph(%x: f32[n,h,w,2]) {{
      $w: f32[2,3,3,2] = random
      %c = conv_2d %x, $w stride=[2,2] padding={padding}
      %p = max_pool_2d %c filter=[2,2] stride=[2,2] padding={padding}
      %a = average_pool_2d %c filter=[3,3] padding={padding}
      %s = shape %x
      %t = transpose_conv %s, $w, %c stride=[2,2] padding={padding}
      return %p, %a, %t
    }}""")
    for rng, shape in zip(seeds(2), [(1, 9, 12, 2), (2, 8, 7, 2)], strict=True):
        proto = assert_raises_well(model, {"x": rng.standard_normal(shape, np.float32)})
    assert [d.dim_param for d in proto.graph.input[0].type.tensor_type.shape.dim] == [*"nhw", ""]


@pytest.mark.parametrize("op", ["resize_bilinear", "resize_nearest_neighbor"])
@pytest.mark.parametrize("flags", [{}, {"align_corners": True}, {"half_pixel_centers": True}])
def test_resizing(op, flags):
    b = Builder()
    x = b.input(TensorType(DType.F32, (2, 4, 6, 3)))
    assert_raises_well(built(b, [b.op(op, x, size, **flags) for size in ([8, 12], [7, 3], [2, 9])]))


def lstm(op, act, steps=4, without=(), **attrs):
    rng, b = np.random.default_rng(0), Builder()
    x = b.input(TensorType(DType.F32, (2, steps, 3)))
    width = 5 if "projection" in without else 4

    def weights(name, *shape):
        is_absent = any(word in name for word in without)
        return None if is_absent else constant(rng.standard_normal(shape, np.float32))

    shapes = {"input_to": (5, 3), "recurrent_to": (5, width), "projection_bias": (4,)}
    shapes |= {"projection": (4, 5), "output_state": (2, width), "cell_state": (2, 5)}
    operands = []
    for slot in core_ops()[op].operands[1:]:
        shape = next((shape for word, shape in shapes.items() if word in slot.name), (5,))
        operands.append(weights(slot.name, *shape))
    return built(b, b.results(op, x, *operands, act=act, time_major=False, **attrs))


@pytest.mark.parametrize(
    ("form", "without", "attrs"),
    [
        ("LSTM", ("projection", "norm"), {}),
        ("LSTM", ("projection", "norm", "cell_to"), {"cell_clip": 10.0}),
        ("Scan", ("projection", "norm"), {"cell_clip": 0.5}),
        ("Scan", ("norm",), {"proj_clip": 0.5}),
        ("Scan", ("projection", "to_input", "input_bias", "input_norm"), {}),
    ],
)
def test_an_lstm_is_one_op_where_that_is_exact(form, without, attrs):
    for op in ("unidirectional_sequence_lstm", "bidirectional_sequence_lstm"):
        model = lstm(op, "tanh", without=(*without, "auxiliary"), **attrs)
        assert form in op_types(assert_raises_well(model))


def test_non_max_suppression_pads_its_picks():
    boxes = [[0, 0, 1, 1], [0, 0.1, 1, 1.1], [2, 2, 3, 3], [4, 4, 5, 5]]
    b = Builder()
    scores = b.input(TensorType(DType.F32, (4,)), "scores")
    results = b.results("non_max_suppression_v5", np.float32(boxes), scores, 4, 0.5, 0.2, 0.0)
    assert_raises_well(built(b, results), {"scores": np.float32([0.8, 0.9, 0.5, 0.1])})


@pytest.mark.parametrize("opset", [17, 21])
@pytest.mark.parametrize("lengths", [[1, 8], [4, 4], [2, 16]])
def test_the_parts_of_a_fourier_transform(lengths, opset):
    b = Builder()
    z = b.rfft2d(b.input(TensorType(DType.F32, (2, 1 if lengths[0] == 1 else 3, 6))), lengths)
    results = [b.real(z), b.imag(z), b.complex_abs(b.reshape(z, [2, -1]))]
    assert_raises_well(built(b, results), opset=opset)


def test_pooling_that_onnx_has_no_op_for():
    b = Builder()
    x = b.input(TensorType(DType.F32, (1, 5, 6, 2)))
    options = struct.pack("<6i", 1, 2, 2, 2, 2, 0)
    pooled = b.results("custom.MaxPoolingWithArgmax2D", x, options=options)
    windows = [1, 2, 3, 1], [1, 2, 1, 1], [1, 1, 2, 1]
    results = [b.reduce_window(x, 0.5, *windows, reduce_function=f) for f in ("add", "maximum")]
    results += [*pooled, b.op("custom.MaxUnpooling2D", *pooled, options=options)]
    assert_raises_well(built(b, results))


@pytest.mark.parametrize(("regular", "per_box"), [(False, 1), (False, 2), (True, 1)])
@pytest.mark.parametrize("least", [0.1, 0.9, 5.0])
def test_detection_post_processing(regular, per_box, least):
    flexbuffers = pytest.importorskip("flatbuffers.flexbuffers")
    options = {"max_detections": 6, "max_classes_per_detection": per_box, "num_classes": 3}
    options |= {"nms_score_threshold": least, "nms_iou_threshold": 0.3, "use_regular_nms": regular}
    options |= {"y_scale": 10.0, "x_scale": 9.0, "h_scale": 5.0, "w_scale": 4.0}
    b = Builder()
    encodings, scores = (b.input(TensorType(DType.F32, (1, 20, 4))) for _ in range(2))
    anchors = np.random.default_rng(0).uniform(0.2, 0.8, (20, 4)).astype(np.float32)
    op, packed = "custom.TFLite_Detection_PostProcess", bytes(flexbuffers.Dumps(options))
    assert_raises_well(built(b, b.results(op, encodings, scores, anchors, options=packed)))
