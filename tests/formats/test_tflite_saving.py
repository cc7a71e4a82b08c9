"""Operator versions, decomposition, refusals and large files."""

import sys
import tracemalloc
import zipfile
from pathlib import Path

import numpy as np
import pytest

import onetui
from onetui.formats import files
from onetui.formats.tflite import codec, layout, versions
from onetui.formats.tflite.schema import schema
from onetui.ir import DType, Node, TensorType, constant
from onetui.ir.declaration import OpDecl, Operand, core_ops
from onetui.passes.targets import target_of
from support import assert_matches_litert, assert_same, litert_outputs, model_of
from support.documents import decoded, document, reopened, whole_text, written

Q = "{scale=0.5}"


def ops(model):
    return [node.op for graph in model.module.graphs.values() for node in graph.nodes]


def depthwise(attributes):
    return f"""graph(%x: f32[1,6,6,2]) {{
      $w: f32[1,2,2,4] = random
      %y = depthwise_conv_2d %x, $w {attributes}
      return %y
    }}"""


@pytest.mark.parametrize(
    ("text", "version"),
    [
        (depthwise(""), 1),
        (depthwise("dilation=[2,2]"), 2),
        (depthwise("dilation=[2,2] !version=1"), 1),
        (
            "graph(%x: f32[1,4]) {\n$w: f32[2,4] = random\n%y = fully_connected %x, $w\nreturn %y}",
            6,
        ),
        (f"graph(%x: i8[2]{Q}) {{\n%y = add %x, %x : i8[2]{Q}\nreturn %y}}", 2),
        (f"graph(%x: i8[2]{Q}) {{\n%y = mul %x, %x : i8[2]{{scale=0.1}}\nreturn %y}}", 3),
        ("graph(%x: i16[2]) {\n%y = add %x, %x : i16[2]\nreturn %y}", 5),
        ("graph(%x: f32[2]) {\n%y = broadcast_to %x, [3,2] : f32[3,2]\nreturn %y}", 2),
        ("graph(%x: f32[1,2,1,2,3]) {\n%y = transpose %x, [4,3,2,1,0]\nreturn %y}", 4),
    ],
)
def test_a_new_node_gets_the_version_it_needs(text, version, tmp_path):
    assert reopened(model_of(text), tmp_path / "a.tflite").module.main.nodes[0].version == version


def test_litert_has_every_version_in_the_table():
    litert = pytest.importorskip("ai_edge_litert.interpreter")
    tflite, unknown = schema("tflite"), []
    x = constant(1.0)
    for op in map(str.lower, tflite.numbers["BuiltinOperator"]):
        later = [version for version, _ in versions._features(Node(op, (x,), (x,)), x)]
        later += [*versions.BY_DTYPE.get(op, {}).values(), *versions._HYBRID.get(op, ())]
        if not later:
            continue
        content = document(model={"operator_codes": [tflite.operator_code(op, max(later))]})
        try:
            litert.Interpreter(model_content=bytes(codec.encode(tflite, content)))
        except (ValueError, RuntimeError) as error:
            unknown += [op] if "Didn't find op" in str(error) else []
    assert not unknown


@pytest.mark.parametrize("resolver", ["BUILTIN_REF", "AUTO"])
def test_litert_runs_a_new_convolution_without_bias_or_multiplier(resolver):
    assert_matches_litert(model_of(depthwise("")), resolver=resolver)


def test_litert_runs_a_quantized_convolution_without_bias():
    text = """graph(%x: i8[1,4,4,2]{scale=0.02 zero=3}) {
      $w: i8[3,2,2,2]{scale=[0.01,0.02,0.03]} = random
      %y = conv_2d %x, $w : i8[1,4,4,3]{scale=0.2}
      return %y
    }"""
    assert_matches_litert(model_of(text))


NORM = """graph(%x: f32[2,4]) {
  $gamma: f32[4] = random
  %y = rms_norm %x, $gamma epsilon=0.001
  return %y
}"""


def test_an_op_is_decomposed_only_where_it_must_be(tmp_path):
    model = model_of(NORM)
    node = model.module.main.nodes[0]
    assert [
        not target_of(Path(name)).refusal(node) for name in ("a.tflite", "a.circle", "a.recipe")
    ] == [False, True, True]
    assert ops(reopened(model, tmp_path / "a.circle")) == ["rms_norm"]
    saved = reopened(model, tmp_path / "a.tflite")
    assert "rms_norm" not in ops(saved)
    assert [value.name for value in saved.module.main.outputs] == ["y"]
    assert_matches_litert(model)


def test_called_graphs_are_decomposed_too(tmp_path):
    model = model_of(
        "graph @0(%c: bool[], %x: f32[2,4]) {\n"
        "%y = if %c, %x then=@1 otherwise=@1 : f32[2,4]\nreturn %y}\n"
        + NORM.replace("graph", "graph @1")
    )
    saved = reopened(model, tmp_path / "a.tflite")
    assert len(saved.module.graphs) == 2 and "rms_norm" not in ops(saved)
    x = np.float32([[1, -2, 3, 4], [0, 1, 0, 2]])
    (got,) = litert_outputs(model, [np.array(True), x])
    assert_same(got, model_of(NORM).run({"x": x}).outputs[0])


def test_erf_is_a_custom_op_in_circle(tmp_path):
    model = model_of("graph(%x: f32[4]) {\n%y = erf %x\nreturn %y}")
    saved = reopened(model, tmp_path / "a.circle")
    assert ops(saved) == ["custom.Erf"]
    assert_same(saved.run().outputs[0], model.run().outputs[0])


@pytest.mark.parametrize(
    ("node", "suffix", "reason"),
    [
        ("bcq_gather %x : f32[4]", "tflite", r"bcq_gather %\d \(y\) cannot be .*no such op"),
        ("neg %x colour=3 : f32[4]", "circle", "neg.*no place for colour"),
        ("add %x, %x act=swish : f32[4]", "tflite", "add.*cannot hold act=swish"),
        ("gather %x, [0] axis=9999999999 : f32[4]", "tflite", "gather.*cannot hold axis="),
        ("custom.A %x : mxfp4[4]", "tflite", "custom.A.*which is mxfp4"),
        ("custom.A %x : i2[4]", "circle", "custom.A.*which is i2"),
    ],
)
def test_a_refusal_names_the_node_and_leaves_the_old_file(node, suffix, reason, tmp_path):
    (path := tmp_path / f"a.{suffix}").write_text("old")
    with pytest.raises(onetui.Error, match=reason):
        model_of(f"graph(%x: f32[4]) {{\n%y = {node}\nreturn %y}}").save(path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def dense_layer(size):
    return model_of(f"""metadata "note" = b"hello"
    graph(%x: f32[1,{size}]) {{
      $w: f32[{size},{size}] = random
      $b: f32[{size}] = random
      %y = fully_connected %x, $w, $b !version=1
      return %y
    }}""")


def test_weights_follow_the_flatbuffer_where_size_demands(tmp_path, monkeypatch):
    model = dense_layer(5)
    model.save(tmp_path / "small.tflite")
    assert not any(buffer["offset"] for buffer in decoded(tmp_path / "small.tflite")["buffers"])
    monkeypatch.setattr(layout, "INLINE_LIMIT", 64)
    saved = reopened(model, tmp_path / "large.tflite")
    buffers = decoded(tmp_path / "large.tflite")["buffers"]
    assert [b["size"] for b in buffers if b["offset"] and b["offset"] % 16 == 0] == [100, 20]
    assert saved.module.metadata == (("note", b"hello"),)
    assert_same(saved.run().outputs[0], model.run().outputs[0])
    assert_matches_litert(model)


def test_a_large_file_is_opened_and_saved_without_copying_its_weights(tmp_path, monkeypatch):
    monkeypatch.setattr(layout, "INLINE_LIMIT", 1 << 20)
    monkeypatch.setattr(files, "_MAP_FROM", 1 << 20)
    size = 16 << 20
    content = document(weights={"type": 17, "shape": [2 * size]}, data=bytes(size))
    with zipfile.ZipFile(written(tmp_path / "a.tflite", content), "a") as packed:
        packed.writestr("labels.txt", "cat")
    tracemalloc.start()
    try:
        reopened(onetui.load(tmp_path / "a.tflite"), tmp_path / "b.tflite")
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < size / 2 < (tmp_path / "b.tflite").stat().st_size
    with zipfile.ZipFile(tmp_path / "b.tflite") as packed:
        assert packed.read("labels.txt") == b"cat"


@pytest.mark.parametrize("suffix", ["tflite", "circle", "recipe", "ir"])
def test_signatures_state_and_subgraphs_survive(suffix, tmp_path):
    model = model_of("""property description = "made \\"by\\" hand"
    metadata "min_runtime_version" = b"1.5\\x00"
    signature "main" @0 [["data",1],["flag",0]] [["result",0]]
    signature "other" @2 [["data",0]] [["result",0]]
    graph @0 "top"(%c: bool[], %x: f32[?3,2]) {
      %state: f32[2] = variable
      %y = if %c, %x then=@1 otherwise=@1 !version=1 : f32[?3,2]
      %z = custom.Keep %y, _, %state intermediates=[i8[0]{scale=0.5}] !version=4 : f32[*]
      return %z
    }
    graph @1 "branch"(%a: f32[?3,2]) {
      return %a
    }
    graph @2(%s: string[2]) {
      $t: string[2] = [b"a\\n", b""]
      %e = equal %s, $t !version=3 : bool[2]
      return %e
    }""")
    assert whole_text(reopened(model, tmp_path / f"a b.{suffix.upper()}")) == whole_text(model)


@pytest.mark.parametrize("suffix", ["tflite", "recipe", "ir"])
def test_a_graph_deeper_than_the_stack(suffix, tmp_path):
    depth = sys.getrecursionlimit() + 100
    nodes = "".join(f"%{i + 1} = custom.Step %{i} : f32[1]\n" for i in range(depth))
    model = model_of(f"graph(%0: f32[1]) {{\n{nodes}return %{depth}}}")
    assert reopened(model, tmp_path / f"a.{suffix}").module.op_count == depth


def test_decomposition_recurses_and_results_keep_their_names(tmp_path, monkeypatch):
    expansions = {
        "made_up_constant": lambda b, node: constant([1.0, 2.0]),
        "made_up_copy": lambda b, node: node.input(0),
        "made_up_sum": lambda b, node: b.add(b.made_up_copy(node.input(0)), node.input(1)),
    }
    floats = TensorType(DType.F32, None)
    for name, expand in expansions.items():
        declared = OpDecl(
            name,
            (Operand.parse("inputs*"),),
            {},
            "",
            "",
            lambda node: floats,
            lambda node: (2,),
            expand,
        )
        monkeypatch.setitem(core_ops(), name, declared)
    model = model_of("""graph(%x: f32[2]) {
      %k = made_up_constant : f32[2]
      %sum = made_up_sum %x, %k : f32[*]
      %again = made_up_copy %sum : f32[*]
      return %sum, %again, %k
    }""")
    saved = reopened(model, tmp_path / "a.tflite")
    assert ops(saved) == ["add", "reshape"]
    assert [value.name for value in saved.module.main.outputs] == ["sum", "again", "k"]
    results = litert_outputs(model, [np.float32([5, 7])])
    assert [result.tolist() for result in results] == [[6, 9], [6, 9], [1, 2]]


@pytest.mark.parametrize("name", ["description", "archive", "carried_fields", "unknown_fields"])
def test_a_misspelt_property_is_an_error(name, tmp_path):
    with pytest.raises(onetui.Error, match=f"the property {name} must"):
        model_of(f"property {name} = 3\n{NORM}").save(tmp_path / "a.circle")
