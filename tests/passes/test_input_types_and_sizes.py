"""The passes that change a model's input and output types, its batch and its image size."""

import numpy as np
import pytest

import onetui
from onetui.ir import Error
from support import model_of, shared_file
from support.onnx_text import ops_of

INT8 = """graph(%x "x": i8[3]{scale=0.5 zero=-10}) {
  %y "y" = add %x, %x : i8[3]{scale=1.0 zero=20}
  return %y
}"""
# For each type, the real numbers -2, 0 and 3 as the model takes them, and twice that as it gives.
DATA = {
    "float32": ([-2, 0, 3], [-4, 0, 6]),
    "int8": ([-14, -10, -4], [16, 20, 26]),
    "uint8": ([114, 118, 124], [144, 148, 154]),
}
CLASSIFIER = """graph(%x "x": f32[1,4,4,1]) {
  %small = max_pool_2d %x filter=[2,2] stride=[2,2]
  %large = resize_nearest_neighbor %small, [4,4]
  %sum = add %large, %x
  %part = slice %sum, [0,1,0,0], [1,3,4,1]
  %mean = average_pool_2d %part filter=[3,4]
  %y = reshape %mean, [1,1]
  %rows = reshape %sum, [1,16,1]
  return %y, %rows
}"""


def changed(model, passes):
    history = model.optimize(passes)
    assert not history.failures
    return history.model


def with_types(model, type):
    return changed(model, f"set_input_type={type},set_output_type={type}")


@pytest.mark.parametrize("first", DATA)
@pytest.mark.parametrize("last", DATA)
def test_any_type_becomes_any_other(first, last):
    result = with_types(with_types(model_of(INT8), first), last)
    given, wanted = DATA[last]
    output = result.run({"x": np.array(given, last)})["y"]
    assert output.dtype == last and output.tolist() == wanted
    assert len(ops_of(result)) == (1 if last == "int8" else 3)


def test_inputs_are_still_given_as_the_loaded_model_takes_them():
    history = model_of(INT8).optimize("set_input_type=uint8")
    (array,) = history.adapted_inputs([np.int8(DATA["int8"][0])])
    assert array.tolist() == DATA["uint8"][0]


def test_an_output_that_another_op_reads_keeps_its_values_there():
    text = INT8.replace("return %y", "%z = relu %y\nreturn %y, %z")
    outputs = (
        changed(model_of(text), "set_output_type=float32")
        .run({"x": np.int8([-14, -10, -4])})
        .outputs
    )
    assert [each.tolist() for each in outputs] == [[-4, 0, 6], [0, 0, 6]]


def test_positions_become_int32():
    model = model_of('graph(%x "x": f32[3]) {\n%y = arg_max %x, 0\nreturn %y\n}')
    (output,) = changed(model, "set_output_type=int32").run({"x": np.float32([1, 5, 2])}).outputs
    assert output.dtype == np.int32 and output == 1


def test_each_sample_of_a_batch_gives_what_it_gave_alone():
    model = model_of(CLASSIFIER)
    x = np.random.default_rng(0).random((3, 4, 4, 1), np.float32)
    together = changed(model, "set_batch=3").run({"x": x}).outputs
    alone = zip(*(model.run({"x": each[None]}).outputs for each in x), strict=True)
    for got, parts in zip(together, alone, strict=True):
        np.testing.assert_array_equal(got, np.concatenate(parts))


def test_sizes_in_constants_follow_the_image():
    x = np.random.default_rng(0).random((1, 6, 8, 1), np.float32)
    mean, rows = changed(model_of(CLASSIFIER), "set_image_size=6x8").run({"x": x}).outputs
    total = x + x.reshape(1, 3, 2, 4, 2, 1).max((2, 4)).repeat(2, 1).repeat(2, 2)
    np.testing.assert_allclose(mean, [[total[:, 1:].mean()]], rtol=1e-6)
    np.testing.assert_array_equal(rows, total.reshape(1, 48, 1))


@pytest.mark.parametrize("name", ["person_detect", "blazeface_f16", "selfie_segmentation_f16"])
def test_a_real_model_takes_a_batch(name):
    model = onetui.load(shared_file(f"models/{name}.tflite"))
    (value,) = model.module.main.inputs
    x = np.random.default_rng(0).uniform(-100, 100, (2, *value.dims[1:])).astype(value.dtype.numpy)
    together = changed(model, "set_batch=2").run({value.name: x}).outputs
    for got, want in zip(together, model.run({value.name: x[1:]}).outputs, strict=True):
        np.testing.assert_allclose(got[1:], want, rtol=1e-4, atol=1e-4)


DENSE = """graph(%x: f32[1,2,2,1]) {
  %flat = reshape %x, [1,4]
  %y = fully_connected %flat, f32[1,4]([[1,2,3,4]]), _
  return %y
}"""


@pytest.mark.parametrize(
    ("text", "passes", "saying"),
    [
        (CLASSIFIER, "set_input_type=int8", "only a quantized model"),
        (INT8, "set_output_type=int16", "can become i16"),
        (INT8, "set_input_type=int4", "not one of the types"),
        (INT8, "set_image_size=8", "no input"),
        (CLASSIFIER, "set_image_size=8x", "HEIGHTxWIDTH"),
        (CLASSIFIER, "set_batch=0", "set_batch=4"),
        (DENSE, "set_image_size=3x3", "fully_connected .* needs the old size"),
        (DENSE, "set_image_size=4x4", "fully_connected .* needs the old size"),
        ("graph(%x: f32[2,3]) {\n%y = sum %x, [0]\nreturn %y\n}", "set_batch=4", "not a batch"),
    ],
)
def test_what_cannot_change_is_refused(text, passes, saying):
    with pytest.raises(Error, match=saying):
        model_of(text).optimize(passes)
