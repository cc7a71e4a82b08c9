import copy
import pickle
from dataclasses import replace

import numpy as np
import pytest

from onetui.ir import DType, Dynamic, InvalidNode, Node, TensorType, Value
from onetui.ir.dims import TrialSize
from onetui.ir.inference import infer
from onetui.ir.text import to_text
from support import model_of

TYPE = TensorType(DType.F32, (2, Dynamic("n")))
X, Y = Value(0, TYPE, "x"), Value(1, TYPE, "y")
NODE = Node("add", (X, None, X), (Y,), {"act": "relu"}, "sum", 2, (("line", "7"),), "old")


@pytest.mark.parametrize(("record", "field"), [(TYPE, "shape"), (X, "name"), (NODE, "inputs")])
def test_a_record_cannot_change_but_can_be_copied_with_a_change(record, field):
    before = getattr(record, field)
    with pytest.raises(AttributeError):
        setattr(record, field, before[:0])
    changed = replace(record, **{field: before[:0]})
    assert (getattr(record, field), getattr(changed, field)) == (before, before[:0])
    kept = set(record.__dataclass_fields__) - {field}
    assert all(getattr(changed, name) == getattr(record, name) for name in kept)


def test_what_a_record_derives_follows_a_change():
    assert (NODE.operands, replace(NODE, inputs=(None, Y)).operands) == ((X, X), (Y,))
    assert (NODE.is_onnx, replace(NODE, op="onnx.Add").is_onnx) == (False, True)
    assert (TYPE.is_static, TYPE.with_shape([2, 3]).is_static) == (False, True)


def test_equal_types_hash_alike():
    assert {TYPE, TensorType(DType.F32, [2, Dynamic("n")])} == {TYPE}
    assert TYPE not in (TYPE.with_shape(None), replace(TYPE, dtype=DType.F16), "f32[2,n]")


def test_a_new_shape_keeps_what_equality_cannot_see():
    static, tried = TensorType(DType.F32, (3,)), TrialSize(3, Dynamic("n"))
    assert static.with_shape([tried]).shape[0] is tried


@pytest.mark.parametrize("copied", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_module_survives_copying(copied):
    module = model_of("graph(%x: f32[2]) {\n  %y = mul %x, [2.0,3.0]\n  return %y\n}").module
    assert to_text(copied(module)) == to_text(module)


@pytest.mark.parametrize(("inputs", "outputs"), [((np.ones(2),), (Y,)), ((X,), (None,))])
def test_a_node_takes_only_values(inputs, outputs):
    with pytest.raises(TypeError, match="must be values"):
        Node("neg", inputs, outputs)


def test_inference_remembers_nothing_across_different_settings():
    lines = ["reshape %x, [2,3]", "reshape %x, [3,2]", "range 0.0, 4.0, 1.0", "range 0.0, 4.0, 2.0"]
    body = "".join(f"  %r{index} = {line}\n" for index, line in enumerate(lines))
    nodes = model_of(f"graph(%x: f32[6]) {{\n{body}  return %r0\n}}").module.main.nodes
    untyped = [node.with_values(node.inputs, ()) for node in nodes]
    assert [infer(node)[0].shape for node in untyped] == [(2, 3), (3, 2), (4,), (2,)]


def test_an_attribute_of_no_valid_type_is_an_invalid_node():
    with pytest.raises(InvalidNode):
        infer(Node("leaky_relu", (X,), (), {"alpha": {}}))
