"""A float ONNX model against its quantized copy, where fitting moves error between ops."""

from dataclasses import replace

import numpy as np
import pytest
from onnx import numpy_helper

import onetui
from onetui.ir.names import EQUALIZED
from support.onnx_text import opened, proto_of

RANDOM = np.random.default_rng(0)


def with_weights(text, **shapes):
    proto = proto_of(text)
    for name, shape in shapes.items():
        weights = RANDOM.normal(0, 0.5, shape).astype(np.float32)
        proto.graph.initializer.append(numpy_helper.from_array(weights, name))
    return opened(proto)


def samples(*shape):
    return [{"x": x} for x in RANDOM.normal(size=(16, *shape)).astype(np.float32)]


def head():
    text = """g (float[1,4,6,6] x) => (float[1,36,2] y) <int64[2] rest = {-1, 2}> {
        linear = Conv(x, w1)
        scores = Conv(linear, w2)
        last = Transpose<perm=[0,2,3,1]>(scores)
        batch = Shape<end=1>(scores)
        shape = Concat<axis=0>(batch, rest)
        rows = Reshape(last, shape)
        y = Sigmoid(rows)
    }"""
    return with_weights(text, w1=(8, 4, 1, 1), w2=(2, 8, 1, 1))


def attention():
    text = """g (float[1,6,8] x) => (float[1,6,8] y) {
        product = MatMul(x, w1)
        values = Add(product, b1)
        keys = Transpose<perm=[0,2,1]>(x)
        scores = MatMul(x, keys)
        weights = Softmax(scores)
        mixed = MatMul(weights, values)
        projected = MatMul(mixed, w2)
        y = Add(projected, b2)
    }"""
    return with_weights(text, w1=(8, 8), b1=(8,), w2=(8, 8), b2=(8,))


def quantized(model, data, path):
    model.quantize(data, format="onnx").model.save(path)
    return onetui.load(path)


def test_a_convolution_keeps_its_name_when_its_transposes_cancel():
    names = [node.output.name for node in head().optimize("O1").model.module.main.nodes]
    assert "linear/transposed" in names


@pytest.mark.parametrize(("make", "shape"), [(head, (1, 4, 6, 6)), (attention, (1, 6, 8))])
def test_a_quantized_copy_has_no_fault(make, shape, tmp_path):
    model, data = make(), samples(*shape)
    found = onetui.compare(model, quantized(model, data, tmp_path / "q.onnx"), data[:4])
    assert found.faults == []
    assert all(pair.b.name != EQUALIZED for pair in found.pairs)


def test_a_wrong_bias_after_a_quantized_product_is_still_found(tmp_path):
    model, data = attention(), samples(1, 6, 8)
    module = quantized(model, data, tmp_path / "q.onnx").module
    bias = module.main.producers[module.find_tensor("values").id].input(1)
    main = module.main.mapped(lambda v: v.as_constant(v.array + 2) if v.id == bias.id else v)
    found = onetui.compare(model, onetui.Model(replace(module, roots=(main,))), data[:4])
    assert found.first_value.name == "values"
