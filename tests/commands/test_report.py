import json
import re
import shutil
import subprocess

import pytest

from onetui import load
from onetui.ir.text import brief
from onetui.samples import sample_file
from support.commanding import SHAPES, TRIANGLE, assert_refused, onetui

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


def test_a_wrong_rule_shows_in_its_step_and_in_the_tensors_after_it(tmp_path):
    _, data = report(tmp_path, SHAPES, "--plugin", sample_file("wrong_rule.py"))
    assert "different" in {step["verdict"]["outcome"] for step in data["steps"]}
    assert data["stages"][-1]["outputs"]["outcome"] == "different"
    (_, before), (_, after), *_ = data["rows"][-1]["cards"]
    assert before != after


def test_a_browser_shows_the_comparison(tmp_path):
    path, _ = report(tmp_path, sample_file("shapes_int8.tflite"), SHAPES, "-i", TRIANGLE)
    assert "The first tensor to diverge is" in in_browser(path)


def test_names_stay_text(tmp_path):
    model = tmp_path / "names.ir"
    model.write_text(f'graph(%0 "{HOSTILE}": f32[2]) {{\n  %1 = relu %0\n  return %1\n}}\n')
    path, data = report(tmp_path, model)
    assert data["rows"][0]["name"] == HOSTILE
    assert not re.search(r"<img|https?:", path.read_text(encoding="utf-8"))
    assert "&lt;/script&gt;&lt;img src=x" in in_browser(path)


def test_a_model_is_never_overwritten_with_a_page(tmp_path):
    assert_refused("report", SHAPES, "-o", tmp_path / "model.tflite", saying="end in .html")
