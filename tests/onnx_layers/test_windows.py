"""ONNX's convolutions, pools and resizing against ONNX Runtime."""

import numpy as np
import pytest

from onetui.ir import Error
from support.onnx_node import Input, OneNode, floats

ITERATIONS = 40
IMAGE = Input(floats(np.random.default_rng(0), 1, 4, 8, 8))


def geometry(rng):
    """Spatial sizes, and the attributes of a window that fits them."""
    rank = rng.choice([1, 2, 2, 3])
    taps, dilations = rng.integers(1, 4, rank), rng.choice([1, 1, 1, 2], rank)
    attrs = {"kernel_shape": taps.tolist(), "strides": rng.integers(1, 4, rank).tolist()}
    mode = str(rng.choice(["NOTSET", "NOTSET", "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"]))
    if mode == "NOTSET":
        attrs["pads"] = rng.integers(0, np.tile(taps, 2)).tolist()
    if mode.startswith("SAME"):  # ONNX Runtime has no dilation here, and no gaps between windows
        attrs["strides"] = np.minimum(attrs["strides"], taps).tolist()
    else:
        attrs["dilations"] = dilations.tolist()
    return rng.integers(5, 9, rank), {**attrs, "auto_pad": mode}


@pytest.mark.parametrize("op", ["Conv", "ConvTranspose"])
def test_convolutions(op):
    rng = np.random.default_rng(1)
    for _ in range(ITERATIONS):
        sizes, attrs = geometry(rng)
        groups, depth, filters = rng.choice([1, 1, 2, 3]), *rng.integers(1, 4, 2)
        leading = (groups * filters, depth) if op == "Conv" else (groups * depth, filters)
        weights = floats(rng, *leading, *attrs["kernel_shape"])
        if op == "ConvTranspose" and attrs["auto_pad"] == "NOTSET":
            attrs["output_padding"] = rng.integers(0, attrs["strides"]).tolist()
            if rng.random() < 0.3:
                attrs["output_shape"] = ((sizes - 1) * attrs["strides"] + 1).tolist()
        OneNode(
            op,
            Input(floats(rng, 2, groups * depth, *sizes)),
            Input(weights) if rng.random() < 0.3 else weights,
            *[floats(rng, groups * filters)] * rng.integers(2),
            group=int(groups),
            **attrs,
        ).assert_agrees()


@pytest.mark.parametrize(
    ("op", "outputs", "choices"),
    [
        ("MaxPool", 1, {}),
        ("MaxPool", 2, {"storage_order": [0, 1]}),
        ("AveragePool", 1, {"count_include_pad": [0, 1]}),
        ("LpPool", 1, {"p": [1, 2, 3]}),
    ],
)
def test_pools(op, outputs, choices):
    rng = np.random.default_rng(2)
    for _ in range(ITERATIONS):
        sizes, attrs = geometry(rng)
        attrs |= {name: int(rng.choice(values)) for name, values in choices.items()}
        attrs["ceil_mode"] = int(attrs["auto_pad"] == "NOTSET" and rng.integers(2))
        x = Input(floats(rng, 2, 3, *sizes))
        OneNode(op, x, outputs=outputs, version=22, **attrs).assert_agrees()


def test_unpooling_writes_a_shared_maximum_once():
    values, indices = np.float32([[[3, 3]]]), np.int64([[[1, 1]]])
    OneNode(
        "MaxUnpool", Input(values), Input(indices), kernel_shape=[2], strides=[1]
    ).assert_agrees()


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
def test_resize(mode):
    rng = np.random.default_rng(3)
    transforms = ["half_pixel", "asymmetric", "pytorch_half_pixel", "half_pixel_symmetric"]
    for _ in range(ITERATIONS):
        x = Input(floats(rng, 1, 2, *rng.integers(3, 9, 2)))
        by_size = rng.random() < 0.5
        scales = np.float32([1, 1, *rng.choice([0.5, 0.7, 1.5, 2, 3], 2)])
        target = (None, np.int64([1, 2, *rng.integers(2, 14, 2)])) if by_size else (scales,)
        OneNode(
            "Resize",
            x,
            None,
            *target,
            mode=mode,
            coordinate_transformation_mode=rng.choice([*transforms, "align_corners"]),
            nearest_mode=rng.choice(["floor", "ceil", "round_prefer_floor", "round_prefer_ceil"]),
        ).assert_agrees()


@pytest.mark.parametrize("mode", ["nearest", "linear"])
def test_resizing_before_opset_11(mode):
    OneNode("Upsample", IMAGE, version=7, mode=mode, scales=[1.0, 1.0, 2.0, 1.5]).assert_agrees()
    OneNode("Upsample", IMAGE, np.float32([1, 1, 3, 2]), version=9, mode=mode).assert_agrees()
    OneNode("Resize", IMAGE, np.float32([1, 1, 0.6, 2]), version=10, mode=mode).assert_agrees()


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
@pytest.mark.parametrize("padding", ["zeros", "border", "reflection"])
def test_grid_sample(mode, padding):
    rng = np.random.default_rng(4)
    x, grid = Input(floats(rng, 2, 3, 5, 4)), Input(2 * floats(rng, 2, 4, 6, 2))
    for aligned in (0, 1):
        attrs = {"mode": mode, "padding_mode": padding, "align_corners": aligned}
        OneNode("GridSample", x, grid, **attrs).assert_agrees()


@pytest.mark.parametrize(
    ("op", "weights", "attrs", "ops"),
    [
        ("Conv", (6, 4, 3, 3), {"pads": [1] * 4}, ["conv_2d"]),
        ("Conv", (6, 2, 3, 3), {"group": 2, "dilations": [2, 2]}, ["conv_2d"]),
        ("Conv", (6, 4, 3, 3), {"pads": [1] * 4, "strides": [2, 2]}, ["pad", "conv_2d"]),
        ("Conv", (8, 1, 3, 3), {"group": 4, "auto_pad": "SAME_UPPER"}, ["depthwise_conv_2d"]),
        ("ConvTranspose", (4, 3, 4, 4), {"pads": [1] * 4, "strides": [2, 2]}, ["transpose_conv"]),
        (
            "ConvTranspose",
            (4, 3, 3, 3),
            {"pads": [1] * 4, "strides": [2, 2], "output_padding": [1, 1]},
            ["transpose_conv", "slice"],
        ),
        (
            "ConvTranspose",
            (4, 1, 2, 2),
            {"group": 4, "strides": [2, 2]},
            ["dilate", "pad", "depthwise_conv_2d"],
        ),
    ],
)
def test_convolutions_convert(op, weights, attrs, ops):
    OneNode(op, IMAGE, floats(np.random.default_rng(5), *weights), **attrs).assert_converts(*ops)


@pytest.mark.parametrize(
    ("op", "attrs", "ops"),
    [
        ("MaxPool", {"ceil_mode": 1}, ["max_pool_2d"]),
        ("MaxPool", {"pads": [1] * 4}, ["padv2", "max_pool_2d"]),
        ("MaxPool", {"dilations": [2, 2]}, ["reduce_window"]),
        ("AveragePool", {"pads": [0, 0, 1, 1]}, ["average_pool_2d"]),
        ("AveragePool", {"pads": [1] * 4}, ["pad", "average_pool_2d", "mul"]),
        ("AveragePool", {"pads": [1] * 4, "count_include_pad": 1}, ["pad", "average_pool_2d"]),
    ],
)
def test_pools_convert(op, attrs, ops):
    OneNode(op, IMAGE, kernel_shape=[3, 3], strides=[2, 2], **attrs).assert_converts(*ops)


def test_resizing_converts():
    doubled = IMAGE, None, np.float32([1, 1, 2, 2])
    OneNode("Resize", *doubled).assert_converts("resize_nearest_neighbor")
    OneNode("Resize", *doubled, mode="linear").assert_converts("resize_bilinear")
    deep = Input(IMAGE.array.reshape(1, 8, 4, 8))
    shuffle = OneNode("DepthToSpace", deep, blocksize=2, mode="CRD")
    shuffle.assert_converts("gather", "depth_to_space")


def test_a_convolution_converts_with_dynamic_sizes():
    case = OneNode("Conv", IMAGE, np.ones((2, 4, 3, 3), np.float32), pads=[1] * 4, strides=[2, 2])
    dims = case.proto.graph.input[0].type.tensor_type.shape.dim
    dims[0].dim_param, dims[2].dim_param, dims[3].dim_param = "batch", "height", "width"
    model = case.converted()
    assert "conv_2d" in model.text()
    case.inputs["x0"] = floats(np.random.default_rng(6), 2, 4, 7, 10)
    np.testing.assert_allclose(model.run(case.inputs).outputs[0], case.expected()[0], atol=1e-5)


@pytest.mark.parametrize(
    ("attrs", "reason"),
    [
        ({"strides": [0, 1]}, "strides cannot be less than 1"),
        ({"pads": [1, 1]}, "pads must have 4 elements"),
        ({"group": 3}, "do not fit 4 channels in 3 groups"),
        ({"auto_pad": "SAME"}, "auto_pad must be one of"),
    ],
)
def test_bad_attributes_are_named(attrs, reason):
    case = OneNode("Conv", IMAGE, np.ones((2, 4, 3, 3), np.float32), **attrs)
    with pytest.raises(Error, match=reason):
        case.model().run(case.inputs)
