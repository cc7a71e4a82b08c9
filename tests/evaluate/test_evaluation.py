import numpy as np
import pytest

import onetui
from support.commanding import SHAPES, assert_refused
from support.commanding import onetui as run
from support.quantizing import DRAWINGS, built, sqnr

INT8 = SHAPES.with_name("shapes_int8.tflite")
FILES = sorted(DRAWINGS.glob("*/*.png"))
IDENTITY = built((1, 6), lambda b, x: b.relu(x))
SHIFTED = built((1, 6), lambda b, x: b.add(x, np.float32([0, 2.5, 0, 0, 0, 0])))


@pytest.fixture
def scores(tmp_path):
    """Three samples whose true class, 0, is ranked first, second and last."""
    (folder := tmp_path / "data").mkdir()
    rows = {"a": [6, 5, 4, 3, 2, 1], "b": [5, 1, 6, 4, 3, 2], "c": [1, 6, 5, 4, 3, 2]}
    for name, row in rows.items():
        np.save(folder / f"{name}.npy", np.float32([row]))
    return folder, np.float32(list(rows.values()))


@pytest.mark.parametrize(("suffix", "gap"), [(".csv", ","), (".TSV", "\t")])
def test_scores_are_those_that_numpy_gives(scores, tmp_path, suffix, gap):
    folder, rows = scores
    lines = [f"Label{gap}File", *(f"0{gap}data/{name}.npy" for name in "cab"), ""]
    (table := tmp_path / f"truth{suffix}").write_bytes("\r\n".join(lines).encode("utf-8-sig"))
    first, second = onetui.evaluate([IDENTITY, SHIFTED], folder, table).models
    assert (first.top1, first.top5, first.agreement) == (1 / 3, 2 / 3, None)
    assert (second.top1, second.agreement) == (0, pytest.approx(2 / 3))
    assert second.sqnr_db == pytest.approx(sqnr(rows, rows + np.float32([0, 2.5, 0, 0, 0, 0])))
    assert [(each.name, each.before, each.after) for each in second.changed] == [
        ("a.npy", "class 0", "class 1")
    ]


def test_a_folder_for_each_class_gives_the_labels():
    found = run("eval", SHAPES, INT8, "-i", DRAWINGS, "--json").json
    exact, broken = found["models"]
    assert (found["samples"], exact["name"], exact["top1"]) == (32, "shapes.tflite", 1)
    assert broken["top1"] == broken["agreement"] == 1 - len(broken["changed"]) / 32 < 0.5
    assert all(each["truth"] == each["before"] != each["after"] for each in broken["changed"])


def test_an_image_is_fitted_to_each_model():
    small, large = (built((1, side, side, 3), lambda b, x: b.mean(x, [1, 2])) for side in (16, 32))
    assert onetui.evaluate([large, small], FILES).models[1].sqnr_db > 30


def test_outputs_that_do_not_correspond_get_no_number(scores):
    total = built((1, 6), lambda b, x: b.sum(x, [1]))
    second = onetui.evaluate([IDENTITY, total], scores[0]).models[1]
    assert (second.agreement, second.sqnr_db) == (None, None)


@pytest.mark.parametrize(
    ("text", "saying"),
    [
        ("name,class\n", "must name the columns file and label"),
        ("file,label\nother.png,circle\n", "no label for circle_1.png"),
        ("file,label\ncircle_1.png,cirkle\n", "no class named cirkle"),
        ("file,label\ncircle_1.png,4\n", "its classes are 0 to 3"),
        ("file,label\ncircle_1.png,0\ncircle_1.png,1\n", "several labels"),
        ("file,label\ncircle_1.png\n", "line 2 needs both"),
    ],
)
def test_a_bad_table_is_refused(text, saying, tmp_path):
    (table := tmp_path / "truth.csv").write_text(text)
    assert_refused("eval", SHAPES, "-i", FILES[0], "--truth", table, saying=saying)


def test_eval_needs_data():
    assert_refused("eval", SHAPES, saying="give a data set with --input")
