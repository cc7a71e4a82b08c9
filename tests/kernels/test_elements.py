"""The calculation breakdown of one element ends at the value that the kernel stored."""

import numpy as np
import pytest
from kernels.test_layers import TYPES, convolution, dense, depthwise

from onetui.ir import DType, Error
from onetui.runtime.arithmetic import find_arithmetic
from onetui.runtime.inputs import usable_inputs
from onetui.runtime.tracing.cache import TensorCache
from onetui.runtime.tracing.trace import Trace
from onetui.tensors.element import LayerBreakdown
from onetui.tensors.regions import unravelled
from support import layer_cases as cases
from support import seeds
from support.onnx_node import Input, OneNode, floats, integers


def elements(model, rng, inputs=(), overrides=None):
    """The corners of the result and some more, each explained, beside what a real run stores."""
    graph = model.module.main
    arrays = usable_inputs(graph, list(inputs))
    given = {f"%{v.id}": a for v, a in zip(graph.inputs, arrays, strict=True)}
    result = model.run(given).outputs[0]
    layer = LayerBreakdown(
        Trace(graph, arrays, TensorCache(), overrides=overrides), graph.outputs[0]
    )
    for position in (0, result.size - 1, *rng.integers(0, result.size, 20)):
        index = unravelled(position, result.shape)
        yield layer.element(index), result[index]


def assert_reproduced(model, rng, inputs=()):
    for element, stored in elements(model, rng, inputs):
        assert element.agrees
        if stored.dtype.kind in "iu":
            assert element.steps[-1].value == stored
        else:
            assert element.steps[-1].value == pytest.approx(stored, rel=1e-3, abs=1e-4)


@pytest.mark.parametrize("make", [convolution, depthwise, dense])
@pytest.mark.parametrize("types", [*TYPES, cases.INT16_NARROW_BIAS])
def test_the_steps_reproduce_the_kernel(make, types):
    for rng in seeds(5):
        assert_reproduced(make(rng, types), rng)


def test_the_steps_follow_xnnpack_when_the_kernels_do():
    for rng in seeds(4):
        graph = convolution(rng, cases.INT8).module.main
        trace = Trace(
            graph, usable_inputs(graph, []), TensorCache(arithmetic=find_arithmetic("xnnpack"))
        )
        layer, result = LayerBreakdown(trace, graph.outputs[0]), trace.tensor(graph.outputs[0])
        for position in rng.integers(0, result.size, 30):
            steps = layer.element(index := unravelled(position, result.shape)).steps
            assert (steps[-3].remark, steps[-1].value) == ("ties to even", result[index])


def test_a_dense_layer_that_widens():
    for rng in seeds(3):
        assert_reproduced(dense(rng, cases.UINT8, dtype=DType.I16), rng)


def test_onnx_layers_are_explained_through_their_lowering():
    rng = np.random.default_rng(0)
    image, filters = floats(rng, 1, 4, 7, 6), floats(rng, 6, 2, 3, 2)
    quantized, scale, zero = integers(rng, np.uint8, 1, 2, 7, 6), np.float32(0.02), np.uint8(99)
    weights = integers(rng, np.int8, 6, 2, 3, 2)
    for node in (
        OneNode("Conv", Input(image), filters, floats(rng, 6), group=2, pads=[2, 0, 1, 1]),
        OneNode("Conv", Input(image.astype("f2")), Input(filters.astype("f2")), group=2),
        OneNode("Conv", Input(floats(rng, 2, 3, 9)), floats(rng, 5, 3, 2), strides=[2]),
        OneNode("Gemm", Input(floats(rng, 3, 5)), floats(rng, 4, 5), floats(rng, 4), transB=1),
        OneNode("MatMul", Input(floats(rng, 2, 3, 5)), Input(floats(rng, 5, 4))),
        OneNode("ConvInteger", Input(quantized), weights, zero),
        OneNode(
            "QLinearConv",
            Input(quantized),
            scale,
            zero,
            weights,
            scale,
            np.int8(0),
            9 * scale,
            zero,
        ),
    ):
        assert_reproduced(node.model(), rng, node.inputs.values())


def test_a_tensor_that_the_layer_did_not_compute_disagrees():
    rng = np.random.default_rng(0)
    model = convolution(rng, cases.INT8)
    other = {model.module.main.outputs[0].id: model.run().outputs[0] ^ np.int8(1)}
    assert not any(element.agrees for element, _ in elements(model, rng, overrides=other))


def test_other_ops_are_refused_by_name():
    rng = np.random.default_rng(0)
    with pytest.raises(Error, match=r"onnx\.Relu computes"):
        next(elements(OneNode("Relu", Input(floats(rng, 3))).model(), rng))
