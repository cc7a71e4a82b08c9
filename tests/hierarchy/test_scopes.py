import json

import pytest

import onetui
from onetui.hierarchy.outline import outline
from onetui.ir import Node
from onetui.ir.scopes import filled, scope_name, scope_of, source_code_of, source_of
from support import commanding, model_of, shared_file
from support.modules import save_layers


@pytest.mark.parametrize(
    ("name", "scope"),
    [
        ("/encoder/layers.1/mlp/Add_2", ("encoder", "layers.1", "mlp")),
        ("/features/features.2/features.2.0/Conv", ("features.2", "0")),
        ("net/block_1/Relu6;net/bn_1/FusedBatchNormV3", ("net", "block_1")),
        ("a.b.Layer/a.b._Mlp_ffn1/torch.nn.modules.linear.Linear_fc;", ("Layer", "ffn1", "fc")),
        ("/Concat_10", ()),
        ("Conv_83", None),
        ("", None),
    ],
)
def test_a_name_gives_a_scope(name, scope):
    assert scope_of(Node("add", (), (), name=name)) == scope


def test_an_op_without_a_scope_takes_what_its_neighbours_share():
    scopes = [None, ("a", "x"), None, None, ("a", "y"), None, ("a", "y"), None]
    assert filled(scopes)[2:6] == [("a",), ("a",), ("a", "y"), ("a", "y")]
    assert filled(scopes)[0] == filled(scopes)[-1] == ()


def test_the_source_is_the_innermost_line_of_the_model_s_own_code(tmp_path):
    node = onetui.load(save_layers(tmp_path / "m.onnx", 1)).module.main.nodes[3]
    assert scope_name(scope_of(node)) == "model.layers.0.mlp.up"
    assert (source_of(node), source_code_of(node)) == ("net/model.py:20", "x = step_20(x)")


def test_the_older_exporter_s_doc_string_gives_a_source():
    text = "/site/torch/nn/conv.py(456): _conv_forward\n/src/net.py(31): forward\n"
    assert source_of(Node("add", (), (), metadata=(("onnx.doc_string", text),))) == "/src/net.py:31"


@pytest.mark.parametrize("with_metadata", [True, False])
def test_a_fused_layer_keeps_its_own_scope_also_in_a_saved_file(tmp_path, with_metadata):
    model = onetui.load(save_layers(tmp_path / "m.onnx", 2, with_metadata)).optimize("O1").model
    model.save(tmp_path / "m.ir")
    for each in (model, onetui.load(tmp_path / "m.ir")):
        fused = [node for node in each.module.main.nodes if node.attrs.get("act") == "relu"]
        scopes = [scope_name(scope_of(node)) for node in fused]
        assert scopes == ["model.layers.0.mlp.up", "model.layers.1.mlp.up"]
        assert source_of(fused[1]) == ("net/model.py:20" if with_metadata else "")


def test_repeated_blocks_are_recognized(tmp_path):
    root = outline(onetui.load(save_layers(tmp_path / "m.onnx", 3)).module.main)
    assert [(block.label, block.ops, block.repetition) for block in root.children] == [
        ("layers.0", range(7), "×3"),
        ("layers.1", range(7, 14), "×3, as layers.0"),
        ("layers.2", range(14, 21), "×3, as layers.0"),
    ]
    assert [(b.label, b.repetition) for b in root.children[1].children] == [
        ("norm", ""),
        ("mlp", ""),
    ]


def test_a_long_list_of_blocks_is_grouped(tmp_path):
    root = outline(onetui.load(save_layers(tmp_path / "m.onnx", 97)).module.main)
    labels = [block.label for block in root.children]
    assert labels == ["layers.0 … layers.47", "layers.48 … layers.95", "layers.96"]
    assert [block.label for block in root.path_to(7 * 50 + 3)][1:] == ["layers.50", "mlp"]


def test_dump_prints_the_outline_to_a_depth(tmp_path):
    path = save_layers(tmp_path / "m.onnx", 2)
    top = commanding.onetui("dump", path, "--depth", "1").out.splitlines()
    assert " ".join(top[3].split()).startswith("▸ layers.1 ×2, as layers.0 7 ops 128 params")
    assert top[3].endswith("%")
    deeper = commanding.onetui("dump", path, "--depth", "2").out
    assert "▾ layers.1" in deeper
    assert "  ▸ mlp" in deeper
    assert "# net/model.py:30" in deeper
    assert "MatMul" not in deeper


def test_dump_gives_scopes_sources_and_blocks_as_json(tmp_path):
    path = save_layers(tmp_path / "m.onnx", 2)
    (graph,) = json.loads(commanding.onetui("dump", path, "--depth", "1", "--json").out)["graphs"]
    node = graph["nodes"][10]
    assert (node["scope"], node["source"]) == ("model.layers.1.mlp.up", "net/model.py:20")
    assert graph["blocks"][1] == {
        "scope": "model.layers.1",
        "first_node": 7,
        "ops": 7,
        "parameters": 128,
        "same_as": "model.layers.0",
        "blocks": [],
    }


def test_layers_are_copies_although_the_first_computes_shared_sizes():
    root = outline(onetui.load(shared_file("exports/llama_dd18.onnx")).module.main)
    first, second = (block for block in root.children if block.label.startswith("layers"))
    assert len(first.ops) != len(second.ops)
    assert second.repetition == "×2, as layers.0"


def test_a_stray_op_does_not_split_a_block_but_a_module_that_is_used_twice_joins_nothing():
    def labels(*folders):
        lines = (f'%{i + 1} "{folder}/op" = neg %{i}' for i, folder in enumerate(folders))
        text = "\n".join(["graph(%0: f32[1]) {", *lines, f"return %{len(folders)}", "}"])
        return [(b.label, len(b.ops)) for b in outline(model_of(text).module.main).children]

    assert labels(*"aaaaba", *"bbbb") == [("a", 6), ("b", 4)]
    assert labels(*"aabbaa") == [("a", 2), ("b", 2), ("a", 2)]
