"""An attribute or an option that makes no sense is an error that names it."""

import numpy as np
import pytest

from onetui.ir import DType, Error, TensorType
from onetui.ir.builder import Builder
from onetui.ir.custom_options import encoded_options
from support import assert_same, model_of
from support.onnx_node import Input, OneNode
from support.raising import as_onnx

IMAGE, MATRIX = Input(np.ones((1, 1, 4, 4), np.float32)), Input(np.ones((2, 2), np.float32))
MEL = *np.int64([4, 16, 8000]), *np.float32([0, 4000])
RESIZE = IMAGE, None, None, np.int64([1, 1, 2, 2])


@pytest.mark.parametrize(
    ("op", "operands", "attrs", "message"),
    [
        ("Resize", RESIZE, {"keep_aspect_ratio_policy": "odd"}, "no policy odd"),
        ("MelWeightMatrix", MEL, {"output_datatype": 0}, "output_datatype"),
        ("EyeLike", [MATRIX], {"dtype": 99}, "dtype must be a data type"),
        ("QuantizeLinear", [MATRIX, np.float32(1)], {"output_dtype": 99}, "output_dtype"),
        ("Gelu", [MATRIX], {"approximate": "odd"}, "none or tanh"),
        ("RoiAlign", [IMAGE, np.float32([[0, 0, 2, 2]]), [0]], {"mode": "odd"}, "no mode odd"),
        ("com.microsoft.FusedConv", [IMAGE, IMAGE], {"strides": 2}, "strides must be of type ints"),
        ("com.microsoft.FusedConv", [IMAGE, IMAGE], {"group": "1"}, "group must be of type int"),
        ("com.microsoft.FusedGemm", [MATRIX, MATRIX], {"activation": "Clip"}, "no activation"),
    ],
)
def test_onnx_attributes(op, operands, attrs, message):
    case = OneNode(op, *operands, **attrs)
    with pytest.raises(Error, match=message):
        case.model().run(case.inputs)


def test_ir_text_may_give_a_data_type_by_its_onnx_number():
    model = model_of("graph(%x: f32[2,2]) {\n  %y = onnx.EyeLike %x dtype=11\n  return %y\n}")
    assert_same(model.run().outputs[0], np.eye(2, dtype=np.float64))


@pytest.mark.parametrize(
    ("op", "shapes", "options"),
    [
        ("custom.MaxPoolWithArgmax", [(1, 4, 4, 1)], {"ksize": 2}),
        ("custom.TFLite_Detection_PostProcess", [(1, 4, 4)] * 3, {"max_detections": [1]}),
    ],
)
def test_custom_options_of_the_wrong_type(op, shapes, options):
    b = Builder()
    operands = [b.input(TensorType(DType.F32, shape)) for shape in shapes]
    with pytest.raises(Error, match=next(iter(options))):
        b.op(op, *operands, options=encoded_options(op, options))


def test_a_logical_reduction_of_floats_is_not_converted():
    model = model_of("""graph(%x: f32[4]) {
      %y = reduce_window %x, 0.0, [2], [1], [1] reduce_function=any
      return %y
    }""")
    with pytest.raises(Error, match="any needs bool"):
        as_onnx(model)
