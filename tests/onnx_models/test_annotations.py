"""What a saved ONNX file keeps beyond its computation."""

from dataclasses import replace

import numpy as np
import onnx.parser
from onnx import helper

import onetui
from onetui.formats import write_module
from onetui.ir.text import parse
from support.onnx_text import opened, proto_of, runtime_outputs, saved

TRACE = 'File "net.py", line 3\n\treturn x \\ é'


def annotated():
    proto = proto_of("""g (float[2] x) => (float[2] y) <float[2] w = {1, 2}> {
        same = Identity(x)  y = Mul(same, w) }""")
    graph = proto.graph
    owners = [graph, graph.input[0], graph.output[0], graph.initializer[0], graph.node[1]]
    for number, owner in enumerate(owners):
        owner.doc_string = f"about {number}"
        helper.set_metadata_props(owner, {"stack trace": TRACE, "f32": str(number)})
    return proto


def annotations(proto):
    graph = proto.graph
    owners = [graph, graph.input[0], graph.output[0], graph.initializer[0], graph.node[-1]]
    return [(owner.doc_string, list(owner.metadata_props)) for owner in owners]


def test_doc_strings_and_metadata_survive_rewrites_and_ir_text(tmp_path):
    model = opened(annotated()).optimize("simplify").model
    model.save(tmp_path / "net.ir")
    for form in model, onetui.load(tmp_path / "net.ir"):
        assert annotations(saved(form)) == annotations(annotated())


def test_node_metadata_is_not_printed_but_survives_an_edit():
    model = opened(annotated())
    assert "stack trace" not in model.text() and "about" not in model.text()
    edited = parse(model.text().replace("onnx.Mul", "onnx.Add"), model.module)
    assert annotations(saved(onetui.Model(edited))) == annotations(annotated())


def test_a_model_without_standard_ops_gains_no_opset():
    proto = onnx.parser.parse_model("""<ir_version: 8, opset_import: ["ai.onnx.ml": 1]>
        g (float[1,2] x) => (float[1,2] y) {
            y = ai.onnx.ml.Scaler<offset = [1.0], scale = [2.0]>(x) }""")
    copy = saved(opened(proto).optimize("simplify").model)
    assert copy.opset_import == proto.opset_import
    assert runtime_outputs(copy, {"x": np.float32([[2, 4]])})[0].tolist() == [[2, 6]]


def test_omitted_outputs_of_an_op_without_a_schema_stay_omitted():
    proto = proto_of("g (float[2] x) => (float[2] y, float[2] z) { y, a, b, z = local.Odd(x) }")
    proto.graph.node[0].output[1:3] = ["", ""]
    assert saved(opened(proto)).graph.node[0].output == ["y", "", "", "z"]


def test_branches_and_functions_keep_their_names():
    proto = proto_of("""g (bool c, float[2] x) => (float[2] y) {
            t = local.Twice(x)
            y = If(c) <then_branch = a () => (float[2] out) { out = Neg(t) },
                       else_branch = b () => (float[2] out) { out = Abs(t) }> }
        <domain: "local", opset_import: ["": 21]>
        Twice (half) => (whole) { whole = Add(half, half) }
    """)
    proto.functions[0].doc_string = "doubles"
    proto.graph.node[1].attribute[1].g.doc_string = "otherwise"
    copy = saved(opened(proto))
    branches = [(a.g.output[0].name, a.g.doc_string) for a in copy.graph.node[1].attribute]
    assert branches == [("out", ""), ("out", "otherwise")]
    function = copy.functions[0]
    assert (function.input, function.output, function.doc_string) == (
        ["half"],
        ["whole"],
        "doubles",
    )


def test_the_nodes_decide_the_opset_and_binary_metadata_stays_out(tmp_path):
    module = parse("""property onnx.ir_version = 7
        metadata "note" = b"text"
        metadata "min_runtime_version" = b"1.5\\x00"
        graph(%x: f32[2]) {
            %y = onnx.Neg %x !version=21
            return %y
        }""")
    (notice,) = write_module(module, tmp_path / "a.onnx")
    assert notice.endswith("dropped: min_runtime_version")
    copy = saved(onetui.Model(module))
    assert [(entry.key, entry.value) for entry in copy.metadata_props] == [("note", "text")]
    stale = replace(module, properties={"onnx.opsets": (("", 13),), "onnx.ir_version": 7})
    copy = saved(onetui.Model(stale))
    assert (copy.opset_import[0].version, copy.ir_version) == (21, 10)
