"""Damaged plans, tokenizers and lists, of the kinds that the fuzzer found."""

import json
from pathlib import Path

import numpy as np
import pytest

import onetui
from support.commanding import SHAPES, assert_refused
from support.inputs import echo, tokenizer_json

PLAN = Path(__file__).parents[1] / "quantize" / "shapes_version_1.npz"


@pytest.fixture(autouse=True)
def in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("part", "position", "damage", "message"),
    [
        ("fits", 1, np.zeros_like, "not a saved"),
        ("fits", 2, lambda zero_points: zero_points + 1000.0, "not a saved"),
        ("fits", 3, lambda stored: stored[1:], "not a saved"),
        ("fits", 3, lambda stored: stored[:, 1:], "has another shape"),
        ("fits", 4, lambda bias: bias.astype(complex), "not a saved"),
        ("histograms", 2, np.sum, "not a saved"),
    ],
)
def test_a_plan_whose_arrays_do_not_fit(part, position, damage, message):
    arrays = dict(np.load(PLAN))
    name = next(iter(json.loads(arrays["onetui-plan"].tobytes())[part].values()))[position]
    np.savez("plan.npz", **arrays | {name: damage(arrays[name])})
    with pytest.raises(onetui.Error, match=message):
        onetui.load(SHAPES).quantize(plan="plan.npz")


def test_a_tokenizer_with_a_huge_id():
    pytest.importorskip("tokenizers")
    Path("tokenizer.json").write_text(tokenizer_json().replace('"cat": 5', f'"cat": {2**30}'))
    assert_refused("run", echo(ids="i64[1,?]"), "--text", "cat", saying=f"the id {2**30}")


def test_a_list_of_files_with_a_null_character():
    Path("files.txt").write_text("a.png", "utf-16-le")
    assert_refused("run", SHAPES, "-i", "files.txt", saying="not UTF-8")
