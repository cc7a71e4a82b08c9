import base64
import io
import json
import re
import shutil
import subprocess
from collections import Counter

import numpy as np
import pytest
from PIL import Image

from onetui import load
from onetui.ir.text import brief
from onetui.samples import sample_file
from support.commanding import SHAPES, TRIANGLE, assert_refused, onetui
from support.onnx_text import proto_of
from support.scoped import layered

HOSTILE = "</script><img src=x onerror=alert(1)>"


def report(tmp_path, *arguments):
    path = tmp_path / "a page.html"
    assert onetui("report", *arguments, "-o", path).status == 0
    html = path.read_text(encoding="utf-8")
    return path, json.loads(re.search(r'type="application/json">(.*?)</script>', html)[1])


def in_browser(path, fragment=""):
    if not (browser := shutil.which("chromium")):
        pytest.skip("Chromium is not installed")
    flags = "--headless", "--no-sandbox", f"--user-data-dir={path.parent / 'profile'}", "--dump-dom"
    command = [browser, *flags, "--disable-background-networking", path.as_uri() + fragment]
    dom = subprocess.run(command, capture_output=True, text=True, timeout=120).stdout
    return dom[dom.index("<body") : dom.index("<noscript")]


def test_the_rows_give_the_model_at_every_step(tmp_path):
    _, data = report(tmp_path, SHAPES, "-i", TRIANGLE)
    history = load(SHAPES).optimize("O1")
    for step in range(len(history.steps) + 1):
        present = [
            row for row in data["rows"] if row["added_at"] <= step < (row["removed_at"] or 1e9)
        ]
        lines = ["".join(text for text, _ in row["line"]) for row in present]
        assert lines[1:-1] == [brief.line(node) for node in history.module_at(step).main.nodes]
    assert all(row["cards"][0][1]["image"] for row in present)
    assert any(row["remarks"] for row in present)


def test_the_rows_and_the_op_count_follow_subgraphs_that_come_and_go(tmp_path):
    proto = proto_of("""g (float[2] x, bool c) => (float[2] y) <bool yes = {1}> {
      a = If(yes) <
        then_branch = taken () => (float[2] r) {
          r = If(c) <
            then_branch = t () => (float[2] s) { n = Neg(x)  s = Identity(n) },
            else_branch = e () => (float[2] s) { s = Abs(x) }>
        },
        else_branch = dropped () => (float[2] r) {
          r = If(c) <
            then_branch = t () => (float[2] s) { s = Exp(x) },
            else_branch = e () => (float[2] s) { s = Sin(x) }>
        }>
      y = Relu(a)
    }""")
    (path := tmp_path / "branches.onnx").write_bytes(proto.SerializeToString())
    _, data = report(tmp_path, path)
    history = load(path).optimize("O1")
    assert len(history.module.graphs) == 3 < len(history.loaded.graphs)
    for step in range(len(history.steps) + 1):
        module = history.module_at(step)
        rows = [r for r in data["rows"] if r["added_at"] <= step < (r["removed_at"] or 1e9)]
        assert Counter(row["graph"] for row in rows) == {
            id: len(graph.inputs + graph.nodes + graph.outputs)
            for id, graph in module.graphs.items()
        }
    for stage in history.stages:
        assert stage.ops == history.module_at(stage.end).op_count


def test_a_wrong_rule_shows_in_its_step_and_in_the_tensors_after_it(tmp_path):
    _, data = report(tmp_path, SHAPES, "--plugin", sample_file("wrong_rule.py"))
    assert "different" in {step["verdict"]["outcome"] for step in data["steps"]}
    assert data["stages"][-1]["outputs"]["outcome"] == "different"
    (_, before), (_, after), *_ = data["rows"][-1]["cards"]
    assert before != after


def test_a_browser_shows_the_comparison(tmp_path):
    path, _ = report(tmp_path, sample_file("shapes_int8.tflite"), SHAPES, "-i", TRIANGLE)
    assert "The first tensor to diverge is" in in_browser(path)


def sheets(data, graph=0, version=0):
    drawings = data["drawings"]
    return [drawings["parts"][n] for n in drawings["versions"][str(graph)][version]["sheets"]]


def test_the_graph_is_drawn_after_each_pass_with_its_changes(tmp_path):
    path, data = report(tmp_path, SHAPES, "--target", "tflite-micro")
    versions = data["drawings"]["versions"]["0"]
    assert [version["step"] for version in versions] == [stage["end"] for stage in data["stages"]]
    assert set(versions[-1]["legends"]) == {"time", "error", "placement"}
    for number, stage in enumerate(data["stages"]):
        (sheet,) = sheets(data, version=number)
        assert any("mark" in box for box in sheet["boxes"]) == bool(number)
        for box in sheet["boxes"]:
            rows = data["rows"][slice(*box["rows"])]
            (row,) = (r for r in rows if r["added_at"] <= stage["end"] < (r["removed_at"] or 1e9))
            assert box["title"] in [text.strip() for text, _ in row["line"]]
    assert '<tspan class="title">conv_2d</tspan>' in in_browser(path, "#0-0-graph")


def test_a_large_graph_has_a_sheet_for_each_block_or_is_cut_into_sheets(tmp_path):
    (path := tmp_path / "m.ir").write_text(layered(3, 40))
    top, *blocks = sheets(report(tmp_path, path)[1])
    assert [box["kind"] for box in top["boxes"]] == ["input", "block", "block", "block", "output"]
    assert [sheet["path"] for sheet in blocks] == [["layer0"], ["layer1"], ["layer2"]]
    path.write_text(layered(1, 210))
    first, second = sheets(report(tmp_path, path)[1])
    assert (first["rows"], second["rows"]) == ([0, 106], [106, 212])
    assert first["boxes"][-1]["rows"] == [106, 107]


@pytest.mark.parametrize("type", ["f32[1,8,8,3]", "f32[1,3,8,8]", "u8[1,8,8,3]"])
def test_an_image_input_is_shown_as_the_photo(tmp_path, type):
    pixels = np.arange(192, dtype=np.uint8).reshape(8, 8, 3)
    pixels[-1, -1, -1] = 255
    Image.fromarray(pixels).save(photo := tmp_path / "photo.png")
    (path := tmp_path / "m.ir").write_text(f"graph(%x: {type}) {{\n  return %x\n}}\n")
    card = report(tmp_path, path, "-i", photo)[1]["rows"][0]["cards"][0][1]
    assert np.array_equal(Image.open(io.BytesIO(base64.b64decode(card["image"]))), pixels)


def test_the_error_chart_spans_the_range_of_the_data(tmp_path):
    _, data = report(tmp_path, sample_file("shapes_int8.tflite"), SHAPES, "-i", TRIANGLE)
    heights = [h for pair in data["comparison"]["pairs"] for h in pair["heights"] if h]
    assert max(heights) - min(heights) > 50


def test_names_stay_text(tmp_path):
    model = tmp_path / "names.ir"
    model.write_text(f'graph(%0 "{HOSTILE}": f32[2]) {{\n  %1 = relu %0\n  return %1\n}}\n')
    path, data = report(tmp_path, model)
    assert data["rows"][0]["name"] == HOSTILE
    assert not re.search(r"<img|https?:", path.read_text(encoding="utf-8"))
    assert "&lt;/script&gt;&lt;img src=x" in in_browser(path)


def test_a_model_is_never_overwritten_with_a_page(tmp_path):
    assert_refused("report", SHAPES, "-o", tmp_path / "model.tflite", saying="end in .html")
