"""Recipes in both directions."""

import re

import numpy as np
import pytest
from flatbuffers import flexbuffers

import onetui
from onetui.formats.recipe import vocabulary
from onetui.formats.tflite import options
from support import ROOT, assert_matches_litert, model_of, shared_file
from support.documents import decoded, reopened, whole_text

SAMPLE = ROOT / "samples/residual_block.recipe"
RECIPE = """# operation { type: "in a comment" }
operand { name: "x" type: FLOAT32 shape { dim: 4 } }
operand {
  name: "weights"
  type: FLOAT32
  shape { dim: 4 }
  filler {
    tag: "explicit"
    arg: "1"
    arg: "2.5"
  }
}
operand { name: "y" type: FLOAT32 shape { dim: 4 } }
operation {
  type: "Add"
  input: "x"
  input: "weights"
  output: "y"
  add_options { activation: RELU6 }
}
input: "x"
output: "y"
"""


@pytest.fixture
def load(tmp_path):
    def load(text):
        (path := tmp_path / "net.recipe").write_bytes(text.encode())
        return onetui.load(path)

    return load


def single(operation):
    return (
        f'operand {{ name: "x" }} operand {{ name: "y" }} operation {{ {operation} output: "y" }}'
    )


def test_the_sample_runs_as_in_litert():
    assert_matches_litert(onetui.load(SAMPLE))


def test_a_bom_and_crlf_change_nothing(load):
    text = SAMPLE.read_text(encoding="utf-8")
    assert whole_text(load("\ufeff" + text.replace("\n", "\r\n"))) == whole_text(load(text))


@pytest.mark.parametrize(
    ("type", "filler", "want"),
    [
        ("FLOAT32", 'tag: "explicit" arg: "1.5f" arg: "-inf"', [1.5, -np.inf, 0]),
        ("INT64", 'tag: "explicit" arg: ["9007199254740993", "2.0", "3", "4"]', [2**53 + 1, 2, 3]),
        ("INT4", 'tag: "constant" arg: "-8"', [-8, -8, -8]),
        ("BOOL", 'tag: "explicit" arg: "T" arg: "false" arg: "1"', [True, False, True]),
        ("STRING", 'tag: "explicit" arg: "é" arg: "#"', ["é".encode(), b"#", b""]),
        ("UINT8", 'tag: "gaussian" arg: "900" arg: "1"', [255, 255, 255]),
    ],
)
def test_fillers(load, type, filler, want):
    text = (
        f'operand {{ name: "c" type: {type} shape {{ dim: 3 }} filler {{ {filler} }} }} output: "c"'
    )
    assert load(text).module.main.outputs[0].array.tolist() == want


def test_a_gaussian_filler_depends_on_its_name_alone(load):
    def filled(*names):
        body = 'shape { dim: 4000 } filler { tag: "gaussian" arg: "3" arg: "0.5" }'
        model = load("".join(f'operand {{ name: "{n}" {body} }} output: "{n}"\n' for n in names))
        return [value.array for value in model.module.main.outputs]

    (a, b), (b_again,) = filled("a", "b"), filled("b")
    assert (b == b_again).all() and (a != b).any()
    assert (a.mean(), a.std()) == pytest.approx((3, 0.5), abs=0.03)


@pytest.mark.parametrize(
    ("operation", "want"),
    [
        ('type: "Conv2D"', {"padding": 1, "stride_w": 1, "stride_h": 1, "dilation_wfactor": 1}),
        ('type: "LeakyRelu"', {"alpha": np.float32(0.2)}),
        ('type: "Softmax"', {"beta": 0}),
        ('type: "ArgMax"', {"output_type": 4}),
        ('type: "Squeeze" squeeze_options { squeeze_dim: 2 }', {"squeeze_dims": (2,)}),
        (
            'type: "BatchMatMul" batch_matmul_options { adjoint_rhs: true }',
            {"adj_x": 0, "adj_y": 1},
        ),
    ],
)
def test_the_chefs_defaults_and_names(load, operation, want, tmp_path):
    load(single(f'{operation} input: "x"')).save(tmp_path / "a.tflite")
    _, got = decoded(tmp_path / "a.tflite")["subgraphs"][0]["operators"][0]["builtin_options"]
    assert {name: got[name] for name in want} == want


def test_an_empty_name_is_an_omitted_operand(load):
    node = load(single('type: "FullyConnected" input: "x" input: ""')).module.main.nodes[0]
    assert node.inputs[1] is None


@pytest.mark.parametrize("type", ['"MatMul"', '"Custom" custom_code: "MatMul"'])
def test_custom_options_are_built_and_written_back(load, type, tmp_path):
    model = load(single(f"type: {type} matmul_options {{ transpose_b: true }}"))
    data = model.module.main.nodes[0]["options"]
    assert flexbuffers.Loads(data) == {"T": 0, "transpose_a": False, "transpose_b": True}
    path = tmp_path / "b.recipe"
    assert whole_text(reopened(model, path)) == whole_text(model)
    assert "transpose_b: true" in path.read_text() and "custom_options" not in path.read_text()


def test_every_option_of_every_op_survives(load, tmp_path):
    samples = {
        "?": "true",
        "f": "0.25",
        "string": '"a"',
        "[B]": '"\\377"',
        "[f]": "0.5",
        "[?]": "true",
    }
    operands, operations = [], []
    for op in vocabulary.OPS:
        body = ""
        if table := options.table_of(vocabulary.SCHEMA, op):
            fields = vocabulary.options_of(table).values()
            given = " ".join(f"{o.name}: {samples.get(o.kind, 1)}" for o in fields)
            body = f"{vocabulary.options_name(op)} {{ {given} }}"
        operands.append(f'operand {{ name: "{op}" }}')
        operations.append(
            f'operation {{ type: "{vocabulary.type_name(op)}" output: "{op}" {body} }}'
        )
    model = load("\n".join([*operands, *operations, 'graph { operand { name: "z" } }']))
    assert [node.op for node in model.module.main.nodes] == list(vocabulary.OPS)
    assert whole_text(reopened(model, tmp_path / "b.recipe")) == whole_text(model)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("  shape {", "  shap {", "line 6: Operand has no field shap; did you mean shape?"),
        ("  type: FLOAT32", "  type: FLOAT23", "line 5: TensorType has no value FLOAT23; did"),
        ("RELU6", "relu6",
         "line 19: ActivationFunctionType has no value relu6; did you mean RELU6"),
        ('"Add"', '"add"', 'line 15: there is no operation "add"; did you mean Add?'),
        ('"Add"', '"Mul"', "line 19: Mul takes mul_options, not add_options"),
        ('input: "weights"', 'input: "wieghts"', 'line 17: there is no operand "wieghts"; did you'),
        ('\noutput: "y"', '\noutput: "q"', 'line 22: there is no operand "q"'),
        ('"explicit"', '"gausian"', "line 8: there is no filler gausian; did you mean gaussian?"),
        ('"2.5"', '"2,5"', 'line 10: "2,5" is not a value of f32'),
        ("  type: FLOAT32", "  type: INT32", 'line 10: "2.5" is not a value of i32'),
        ("  shape { dim: 4", "  shape { dim: 999999 dim: 99999", "line 6: weights is f32["),
        ("  shape { dim: 4", "  shape { dim: four", "line 6: dim takes a 32-bit integer, not f"),
        ("  shape { dim: 4", "  shape { dim: [4, 1.5]", "takes a 32-bit integer, not 1.5"),
        ("  shape { dim: 4", "  shape { dim 4", "line 6: expected ':' after dim"),
        ("  shape { dim: 4", "  shape # {\n { dims: 4", "line 7: Dims has no field dims; did you"),
        ("  shape {", "  shape {} shape {", "line 6: Operand has shape twice"),
        ('"weights"\n  type', '"weights\n  type', "line 4: name takes a quoted string"),
        ("RELU6 }", "RELU6 } }", "line 20: unexpected '}'"),
        ('name: "y"', 'name: "x"', 'line 13: the operand "x" comes twice'),
        ("RELU6 }\n}", "RELU6 }\n", "line 22: the file ends too soon, inside Operation"),
        ("# op", "#onetui: extensions: 2 newer: 1 #", "version 2, which needs a newer onetui"),
        ('\ninput: "x"',
         '\ngraph {\n operation {\n type: "If"\n if_options { else_subgraph_index: 2 } } }',
         "line 24: there is no graph 2"),
    ],
)  # fmt: skip
def test_a_mistake_is_reported_with_its_line(load, old, new, message):
    assert old in RECIPE
    with pytest.raises(onetui.Error, match=re.escape(message)):
        load(RECIPE.replace(old, new))


def test_lines_are_counted_past_a_long_filler(load):
    long = RECIPE.replace('    arg: "1"\n', '    arg: "1" arg: "7"\n' * 101)
    assert load(long).module.main.nodes[0].input(1).array.tolist() == [1, 7, 1, 7]
    for old, new in (("RELU6", "RELU7"), ('"Add"', '"Mul"')):
        with pytest.raises(onetui.Error, match="line 119: "):
            load(long.replace(old, new))


def test_optional_extensions_are_comments_to_tflchef(load, tmp_path):
    model = model_of("""metadata "version" = b"1.5"
    graph(%0 "x": f32[2]) {
      %1 "x" = add %0, %0 pot_scale_int16=false !version=1 : f32[2]
      return %1
    }""")
    path = tmp_path / "a.recipe"
    assert whole_text(reopened(model, path)) == whole_text(model)
    seen_by_chef = re.sub("#.*", "", path.read_text())
    assert not re.search("metadata|pot_scale|tensor_name|extensions", seen_by_chef)
    assert load(seen_by_chef).run({"x": np.float32([1, 2])}).outputs[0].tolist() == [2, 4]


def test_without_weights_only_what_shapes_the_model_is_kept(tmp_path):
    model = model_of("""metadata "labels" = b"secret"
    graph(%x: f32[2,32]) {
      $w: i8[32,32]{scale=0.5} = random
      $b: f32[32] = random
      $factors: f32[2] = [4.0, 16.0]
      %sizes = cast $factors : i32[2]
      %y = fully_connected %x, $w, $b : f32[2,32]
      %z = reshape %y, %sizes : f32[4,16]
      %t = transpose %z, [1,0] : f32[16,4]
      %u = mul %t, 0.125 : f32[16,4]
      return %u
    }""")
    shared = reopened(model, path := tmp_path / "a.recipe", weights=False)
    assert "secret" not in path.read_text()
    before, after = (
        [v for v in m.module.main.values.values() if v.constant] for m in (model, shared)
    )
    assert [v.type for v in before] == [v.type for v in after]
    changed = [(a, b) for a, b in zip(before, after, strict=True) if (a.array != b.array).any()]
    assert [a.name for a, _ in changed] == ["w", "b"]
    assert changed[0][1].array.std() == pytest.approx(changed[0][0].array.std(), rel=0.15)
    with pytest.raises(onetui.Error, match=r"only a \.recipe"):
        model.save(tmp_path / "a.tflite", weights=False)


@pytest.mark.parametrize("name", ["kws_int8.tflite", "while_dynamic.tflite"])
def test_a_real_model_survives(name, tmp_path):
    model = onetui.load(shared_file(f"models/{name}"))
    assert whole_text(reopened(model, tmp_path / "a.recipe")) == whole_text(model)
