"""A recipe that ONE's chefs cannot build says so."""

import pytest

from onetui.formats import read_module, write_module
from support import model_of
from support.commanding import onetui


def notices(folder, constant, result="%y", **options):
    type = constant.split("[")[0]
    text = f"graph(%x: {type}[2]) {{\n$c: {constant}\n%y = add %x, $c\nreturn {result}\n}}"
    found = write_module(model_of(text).module, path := folder / "a.recipe", **options)
    assert all(f"# {notice}\n" in path.read_text() for notice in found)
    assert read_module(path).op_count == 1
    return [notice.removeprefix("tflchef cannot build this recipe: ") for notice in found]


@pytest.mark.parametrize(
    ("constant", "expected"),
    [
        ("f32[2] = [0,1.2e-38]", []),
        ("i64[2] = [1,2]", []),
        ("f32[2] = [1,-1e-40]", ["it cannot read subnormal numbers (c)"]),
        ("f64[2] = [1,2]", ["it has no explicit filler for FLOAT64 (c)"]),
    ],
)
def test_explicit_fillers(constant, expected, tmp_path):
    assert notices(tmp_path, constant) == expected


def test_gaussian_int64(tmp_path):
    found = notices(tmp_path, "i64[2]{scale=0.5} = [1,2]", weights=False)
    assert found == ["it has no gaussian filler for INT64 (c)"]


def test_a_constant_output(tmp_path):
    found = notices(tmp_path, "f32[2] = [1,2]", "%y, $c")
    assert found == ["it does not allow a constant as an output (c)"]


def test_rope_has_its_mode_as_a_number(tmp_path):
    model = model_of("""graph(%x: f32[1,1,1,4]) {
        %y = rope %x, %x, %x mode=gpt_j : f32[1,1,1,4]
        return %y
    }""")
    assert write_module(model.module, path := tmp_path / "a.recipe") == []
    assert "mode: 1" in path.read_text()
    assert read_module(path).main.nodes[0]["mode"] == "gpt_j"


@pytest.mark.parametrize("words", ["convert IN OUT", "opt IN -o OUT", "extract IN --to y -o OUT"])
def test_commands_print_it(words, tmp_path):
    (source := tmp_path / "a.ir").write_text(
        "graph(%x: f32[2]) {\n%y = add %x, [1.0,1e-40]\nreturn %y\n}"
    )
    files = {"IN": source, "OUT": tmp_path / "a.recipe"}
    arguments = [files.get(word, word) for word in words.split()]
    assert "note: tflchef cannot build this recipe" in onetui(*arguments).out
    if arguments[0] != "convert":
        assert "subnormal" in onetui(*arguments, "--json").json["notices"][0]
