"""What people bring from other frameworks: their names for things, and `stride=2`."""

import numpy as np
import pytest

import onetui
from onetui import ops
from onetui.ir import Builder, DType, TensorType
from onetui.ir.declaration import core_ops
from onetui.ir.synonyms import OTHER_NAMES
from onetui.ir.text import parse
from onetui.ir.text.literals import DTYPES
from onetui.passes import Op, rule
from support.commanding import assert_refused

IMAGE = np.arange(16, dtype=np.float32).reshape(1, 4, 4, 1)


def text_with(op):
    return f"graph(%x: f32[1,4,4,1]) {{\n  %y = {op}\n  return %y\n}}"


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [
        ("matmul", "batch_matmul"),
        ("sigmoid", "logistic"),
        ("Linear", "fully_connected"),
        ("MaxPool2d", "max_pool_2d"),
        ("ConvTranspose", "transpose_conv"),
    ],
)
def test_another_frameworks_name_gets_ours_wherever_an_op_is_named(theirs, ours):
    saying = f"{theirs}; did you mean {ours}"
    with pytest.raises(AttributeError, match=saying):
        getattr(ops, theirs)
    for attempt in (Builder().op, Op, lambda name: parse(text_with(f"{name} %x"))):
        with pytest.raises(onetui.Error, match=saying):
            attempt(theirs)
    assert_refused("ops", theirs, saying=saying)


def test_attributes_and_dtypes_get_suggestions_too():
    with pytest.raises(TypeError, match="did you mean filter"):
        ops.max_pool_2d(IMAGE, kernel_size=2)
    with pytest.raises(onetui.Error, match="did you mean f32"):
        parse(text_with("relu %x").replace("f32", "float32"))


def test_the_first_words_of_a_name_lead_to_it():
    assert_refused("passes", "fuse_batchnorm", saying="did you mean fuse_batchnorm_with_conv")


def test_every_suggested_name_exists():
    attributes = {name for decl in core_ops().values() for name in decl.attrs}
    assert OTHER_NAMES.keys() <= {*core_ops(), *attributes, *DTYPES}


def test_a_pattern_may_name_an_op_that_only_files_have():
    assert len(Op("custom.Mine stablehlo_add bcq_gather").ops) == 3


def test_one_number_stands_for_every_axis():
    assert ops.max_pool_2d(IMAGE, filter=2, stride=2).ravel().tolist() == [5, 7, 13, 15]

    builder = Builder()
    builder.max_pool_2d(builder.input(TensorType(DType.F32, IMAGE.shape)), filter=2, stride=1)
    assert builder.nodes[0].attrs == {"filter": (2, 2)}

    @rule(Op("max_pool_2d"))
    def same_pool(m):
        m.require(m.root["filter"] != (3, 3), "it is done")
        return m.rebuild(m.root, filter=3)

    model = onetui.Model(parse(text_with("max_pool_2d %x filter=2 stride=2 padding=same")))
    assert "filter=[2,2] stride=[2,2]" in model.text()
    assert "filter=[3,3]" in model.optimize(same_pool).model.text()
