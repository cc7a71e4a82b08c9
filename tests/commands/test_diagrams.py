import json
import shutil
import subprocess

import pytest

from support.commanding import onetui

AWKWARD = r'a "b" <i>&amp; `c` \\N #1;'


@pytest.fixture
def model(tmp_path):
    path = tmp_path / "skip.ir"
    path.write_text(
        f"graph(%0 {json.dumps(AWKWARD)}: f32[2]) {{\n"
        "  %1 = relu %0\n  %2 = add %0, %1\n  return %2\n}\n"
    )
    return path


def test_graphviz_draws_every_op_and_keeps_names_as_text(model):
    if not shutil.which("dot"):
        pytest.skip("Graphviz is not installed")
    source = onetui("dump", model, "--format", "dot").out
    drawing = json.loads(subprocess.check_output(["dot", "-Tjson"], input=source, text=True))
    texts = [d["text"] for box in drawing["objects"] for d in box["_ldraw_"] if "text" in d]
    assert {AWKWARD, "%1 = relu %0", "%2 = add %0, %1"} <= set(texts)
    assert len(drawing["edges"]) == 4


@pytest.mark.parametrize(("form", "arrow"), [("dot", " -> "), ("mermaid", " -->|")])
def test_each_read_is_an_arrow_with_its_type(model, form, arrow):
    lines = onetui("dump", model, "--format", form).out.splitlines()
    assert ["f32[2]" in line for line in lines if arrow in line] == [True] * 4


def test_mermaid_gets_no_markup_from_a_name(model):
    text = onetui("dump", model, "--format", "mermaid").out
    assert "a #34;b#34; #60;i#62;#38;amp; #96;c#96; #92;#92;N #35;1;" in text
