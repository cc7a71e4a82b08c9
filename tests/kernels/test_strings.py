"""A string input gives the same results as `str` and as `bytes`."""

import numpy as np
import pytest

from onetui.ir import DType, TensorType
from support.control_flow import model_from


@pytest.mark.parametrize("keys", [["é", "z"], ["é".encode(), b"z"]])
def test_a_table_finds_its_keys(keys):
    def build(b, keys):
        table = b.hashtable(table_id=1, key_dtype=DType.STRING, value_dtype=DType.I64)
        b.results("hashtable_import", table, np.array([b"a", "é".encode()]), np.array([5, 6]))
        return b.hashtable_find(table, keys, np.array([-1]))

    model = model_from(build, TensorType(DType.STRING, (2,)))
    assert model.run({"x0": keys}).outputs[0].tolist() == [6, -1]


@pytest.mark.parametrize("sentence", ["a b c", b"a b c"])
def test_skip_grams(sentence):
    model = model_from(lambda b, x: b.skip_gram(x), TensorType(DType.STRING, (1,)))
    assert model.run({"x0": [sentence]}).outputs[0].tolist() == [b"a b", b"b c"]
