"""A convolution takes memory for what it reads and writes, not for its pads."""

import numpy as np
import pytest

from support import assert_same, litert_outputs
from support.onnx_node import Input, OneNode, floats

FAR = 300


@pytest.mark.parametrize(
    ("op", "sizes", "attrs"),
    [
        ("Conv", (5, 6), {"pads": [FAR] * 4, "strides": [FAR, FAR - 1]}),
        ("Conv", (5, 6), {"pads": [FAR] * 4, "dilations": [FAR, FAR - 1]}),
        ("Conv", (5, 6), {"pads": [FAR, 1, FAR, 0], "dilations": [FAR, 1], "group": 2}),
        ("Conv", (5,), {"pads": [2 * FAR, 0], "dilations": [FAR]}),
        ("Conv", (3, 4, 5), {"pads": [0, FAR, 1] * 2, "strides": [1, FAR, 2]}),
        ("ConvTranspose", (5, 6), {"pads": [FAR - 1, FAR, FAR, 2 * FAR], "strides": [150, 180]}),
        ("ConvTranspose", (5, 6), {"pads": [FAR] * 4, "dilations": [FAR, FAR], "group": 2}),
        ("ConvTranspose", (5, 6), {"pads": [FAR, 1] * 2, "dilations": [FAR, 1], "strides": [2, 3]}),
        ("ConvTranspose", (5,), {"pads": [4 * FAR, 0], "strides": [FAR], "output_padding": [2]}),
    ],
)
def test_the_pads_are_never_made(op, sizes, attrs):
    rng = np.random.default_rng(0)
    weights = floats(rng, 2, 2 // attrs.get("group", 1), *[3] * len(sizes))
    case = OneNode(op, Input(floats(rng, 1, 2, *sizes)), weights, floats(rng, 2), **attrs)
    case.assert_agrees()
    model = case.converted()
    assert max(max(v.dims, default=0) for v in model.module.main.values.values()) < FAR
    assert_same(litert_outputs(model, case.inputs.values())[0], case.expected()[0])
