"""Inputs that nobody gave get sizes that fit the other inputs."""

import numpy as np
import pytest

import onetui
from onetui.runtime.inputs import complete_inputs
from support.onnx_text import opened, proto_of

DECODER = """g (float[b,2,past,4] cache, float[b,2,seq,4] new, int64[b,%s] mask) => (float[] y) {
  y = Concat<axis=-2>(cache, new)
}"""


def shapes(text, given=None, **options):
    graph = opened(proto_of(text), **options).module.main
    arrays = {name: np.zeros(shape) for name, shape in (given or {}).items()}
    return [array.shape for array in complete_inputs(graph, arrays)]


@pytest.mark.parametrize("length", ["total", '"past + seq"'])
def test_a_mask_covers_the_cache_and_the_new_tokens(length):
    text = DECODER % length
    assert shapes(text) == [(1, 2, 1, 4), (1, 2, 1, 4), (1, 2)]
    assert shapes(text, {"new": (3, 2, 5, 4)}) == [(3, 2, 1, 4), (3, 2, 5, 4), (3, 6)]
    assert shapes(text, {"cache": (1, 2, 0, 4)})[2] == (1, 1)
    assert shapes(text, {"new": (1, 2, 5, 4), "mask": (1, 8)})[0] == (1, 2, 3, 4)
    assert shapes(text, shapes={"new": (1, 2, 5, 4)})[2] == (1, 6)


def test_a_converted_file_has_default_shapes_that_fit(tmp_path):
    opened(proto_of(DECODER % "total")).save(path := tmp_path / "decoder.tflite")
    assert complete_inputs(onetui.load(path).module.main, {})[2].shape == (1, 2)


def test_a_mask_of_the_new_tokens_keeps_its_length():
    assert shapes(DECODER % "seq")[2] == (1, 1)


def test_no_input_is_empty():
    text = 'g (float[n] x, float["n//4"] z) => (float[n] y) { y = Neg(x) }'
    assert shapes(text) == [(4,), (1,)]


def test_a_mask_has_the_size_of_its_image():
    text = "g (float[1,3,h,w] x, float[1,1,h,w] m) => (float[1,3,h,w] y) { y = Mul(x, m) }"
    assert shapes(text) == [(1, 3, 224, 224), (1, 1, 224, 224)]
