import numpy as np
import pytest
from onnx import helper

import onetui
from onetui.ir import Error
from onetui.ir.onnx.to_proto import Exporter
from onetui.samples import sample_file
from support import model_of
from support.onnx_text import assert_agrees_in_every_form, opened, ops_of, proto_of, saved

WASTEFUL = """
g (float[n,3] x) => (float[n,3] y) <float[3] a = {1, 2, 3}, float[3] b = {4, 5, 6}> {
    w = Add(a, b)  same = Identity(x)  kept = Dropout(same)  dead = Exp(x)
    p = Mul(kept, w)  q = Mul(x, w)  y = Add(p, q)
}"""


def test_a_copy_keeps_nodes_names_and_metadata():
    proto = proto_of(WASTEFUL, 13)
    proto.producer_name, proto.doc_string, proto.graph.node[0].name = "maker", "about", "/sum"
    helper.set_model_props(proto, {"licence": "none"})
    copy = saved(opened(proto))

    def facts(model):
        nodes = [(n.op_type, n.name, n.input, n.output) for n in model.graph.node]
        fields = "producer_name", "doc_string", "metadata_props", "opset_import", "ir_version"
        return nodes, model.graph.input, model.graph.output, [getattr(model, f) for f in fields]

    assert facts(copy) == facts(proto)


def test_simplify_stays_in_onnx_and_every_step_saves():
    history = opened(proto_of(WASTEFUL)).optimize("simplify")
    assert ops_of(history.model) == ["Mul", "Add"]
    for index in range(len(history.steps)):
        saved(onetui.Model(history.module_at(index)))
    assert_agrees_in_every_form(proto_of(WASTEFUL), x=np.ones((2, 3), np.float32))


def test_outputs_that_are_inputs_constants_or_each_other_keep_their_names():
    text = """g (float[2] x) => (float[2] a, float[2] b, float[2] c, float[2] d, int64[1] e) {
        a = Identity(x)  b = Neg(x)  c = Neg(x)  d = Identity(b)  e = Shape(x) }"""
    simplified = saved(opened(proto_of(text)).optimize("simplify").model)
    assert [value.name for value in simplified.graph.output] == list("abcde")
    assert_agrees_in_every_form(proto_of(text), x=np.float32([1, -2]))


def test_an_unknown_op_is_saved_as_it_was():
    proto = proto_of('g (float[2] x) => (float[2] y) { y = local.Odd<n = 3, s = ["a"]>(x) }')
    node = saved(opened(proto)).graph.node[0]
    assert (node.op_type, node.attribute) == ("Odd", proto.graph.node[0].attribute)


def test_what_onnx_lacks_is_refused_and_the_old_file_stays(tmp_path):
    (path := tmp_path / "model.onnx").write_bytes(b"old")
    model = model_of("graph(%x: f32[4,4]) {\n  %y = rfft2d %x, [4,4]\n  return %y\n}")
    with pytest.raises(Error, match="cannot be converted"):
        model.save(path)
    assert path.read_bytes() == b"old"


def test_by_way_of_ir_text(tmp_path):
    model = onetui.load(sample_file("shapes.onnx"))
    model.save(tmp_path / "model.ir")
    assert saved(onetui.load(tmp_path / "model.ir")) == saved(model)


def test_values_of_one_name_get_the_first_free_suffixes():
    exporter = Exporter()
    names = [exporter.fresh(name) for name in ("c", "c_3", "c", "c", "c_2", "c")]
    assert names == ["c", "c_3", "c_2", "c_4", "c_2_2", "c_5"]
