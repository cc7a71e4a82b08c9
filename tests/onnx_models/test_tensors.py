import numpy as np
import pytest
from onnx import helper, numpy_helper

import onetui
from onetui.ir.onnx import tensors

DTYPES = ["f4", "f8", "f2", "i8", "i4", "i2", "i1", "u8", "u4", "u2", "u1", "?"]


def extremes(dtype):
    if (dtype := np.dtype(dtype)).kind == "b":
        return np.array([[True, False]])
    info = np.finfo(dtype) if dtype.kind == "f" else np.iinfo(dtype)
    return np.array([[info.min, 1], [0, info.max]], dtype)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("part", [..., (0, 0, ...), slice(0)], ids=["matrix", "scalar", "empty"])
def test_tensors_are_read_and_written_as_onnx_does(dtype, part):
    array = extremes(dtype).T[part]
    raw = numpy_helper.from_array(array, "w")
    assert tensors.tensor_proto(array, "w") == raw
    listed = helper.make_tensor("w", raw.data_type, array.shape, array.reshape(-1))
    for proto in raw, listed:
        np.testing.assert_array_equal(tensors.array_of(proto), array, strict=True)


@pytest.mark.parametrize("field", ["raw_data", "float_data"])
def test_too_few_elements_are_an_error(field):
    proto = helper.make_tensor("w", 1, [2], np.float32([1, 2]), raw=field == "raw_data")
    proto.dims[0] = 3
    with pytest.raises(onetui.Error, match=r"does not make a f32\[3\]"):
        tensors.array_of(proto)
