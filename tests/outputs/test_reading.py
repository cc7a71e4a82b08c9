"""Outputs in each layout give the same findings, in pixels of the image file."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from onetui.formats.datasets import DataSet
from onetui.formats.inputs import InputSpec
from onetui.ir import DType, Error
from onetui.ir.text import parse
from onetui.outputs.overlay import save_overlay
from onetui.outputs.spec import OutputSpec
from onetui.session.loaded import LoadedModel
from onetui.settings import Settings

BOX = (20, 10, 100, 40)  # in the file, which is 200x50; the model takes 64x32


@pytest.fixture
def read(tmp_path):
    """Reads arrays as the outputs of a model that was given a black image."""
    Image.new("RGB", (200, 50)).save(image := tmp_path / "wide.png")

    def reading(spec, *arrays, metadata=(), **settings):
        arrays = [np.asarray(a, getattr(a, "dtype", None) or np.float32) for a in arrays]
        types = [f"{DType.of(a)}[{','.join(map(str, a.shape))}]" for a in arrays]
        inputs = "".join(f", %y{i}: {type}" for i, type in enumerate(types))
        results = ", ".join(f"%y{i}" for i in range(len(arrays)))
        module = parse(f"graph(%x: f32[1,32,64,3]{inputs}) {{\n return {results}\n}}")
        module = replace(module, metadata=tuple((k, v.encode()) for k, v in metadata))
        data, asked = DataSet((InputSpec(image),)), spec and OutputSpec.parse(spec)
        loaded = LoadedModel.open(Settings(Path(), data, outputs=asked, **settings), module)
        return loaded.reading(module.main, arrays)

    return reading


def found(reading):
    return [(f.label, round(f.score, 3), *np.round(f.box or f.point, 2)) for f in reading.findings]


@pytest.mark.parametrize(
    ("layout", "units", "numbers"),
    [
        ("xyxy", "normalized", (0.1, 0.2, 0.5, 0.8)),
        ("yxyx", "normalized", (0.2, 0.1, 0.8, 0.5)),
        ("xxyy", "normalized", (0.1, 0.5, 0.2, 0.8)),
        ("xywh", "normalized", (0.1, 0.2, 0.4, 0.6)),
        ("yxhw", "normalized", (0.2, 0.1, 0.6, 0.4)),
        ("cycxhw", "normalized", (0.5, 0.3, 0.6, 0.4)),
        ("cxcywh", "pixels", (19.2, 16, 25.6, 19.2)),
    ],
)
def test_box_layouts(read, layout, units, numbers):
    reading = read(f"boxes,layout={layout}", [[numbers]], [[[0.1, 0.7]]])
    assert found(reading) == [("class 1", 0.7, *BOX)]
    assert reading.notes == [f"Assumed --outputs boxes,units={units}."]


def test_only_overlapping_boxes_of_one_class_are_suppressed(read):
    boxes = [[[0, 0, 0.5, 1], [0, 0, 0.45, 1], [0, 0, 0.5, 1], [0.5, 0, 1.2, 1], [0, 0, 1, 1]]]
    scores = [[[0.8, 0], [0.9, 0], [0, 0.6], [0.7, 0], [0.1, 0]]]
    assert found(read("boxes", boxes, scores)) == [
        ("class 0", 0.9, 0, 0, 90, 50),
        ("class 0", 0.7, 100, 0, 200, 50),
        ("class 1", 0.6, 0, 0, 100, 50),
    ]
    assert len(read("boxes,iou=1,threshold=0.1", boxes, scores).findings) == 5
    nothing = read("boxes,threshold=0.95", boxes, scores)
    assert (nothing.headline(9), nothing.findings) == ("no detections", [])
    assert "class 0" in nothing.remarks[0]


def test_the_background_is_left_out_and_labels_skip_it(read, tmp_path):
    boxes, scores = [[[0, 0, 1, 1], [0.1, 0.2, 0.5, 0.8]]], [[[1, 0, 0], [0.2, 0.1, 0.7]]]
    assert found(read("boxes", boxes, scores)) == [("class 2", 0.7, *BOX)]
    for text in ("cat\ndog\n", "background\ncat\ndog\n", "???\ncat\ndog", "1 cat\n2 dog"):
        (labels := tmp_path / "labels.txt").write_text(text)
        assert found(read("boxes", boxes, scores, labels=labels)) == [("dog", 0.7, *BOX)]


def test_class_numbers_and_a_count(read):
    boxes, ids = [[[0.1, 0.2, 0.5, 0.8], [0, 0, 0, 0]]], np.array([[7, 3]])
    assert found(read("boxes,count=3", boxes, ids, [[0.9, 0.8]], [1])) == [("class 7", 0.9, *BOX)]


def test_yolo_tables(read):
    table = np.zeros((1, 100, 85), np.float32)
    table[..., :4] = 30, 20, 5, 5
    table[0, 9, :5], table[0, 9, 5 + 15] = (19.2, 16, 25.6, 19.2, 0.8), 0.9
    v5 = read("boxes", table)
    assert found(v5) == [("cat", 0.72, *BOX)]
    assert "80 labels of COCO" in v5.notes[0] and "columns=objectness" in v5.notes[0]
    assert found(read("yolov8", np.delete(table, 4, -1).swapaxes(1, 2))) == [("cat", 0.9, *BOX)]
    assert found(read("boxes", [[[0.1, 0.2, 0.5, 0.8, 0.6, 4]]])) == [("class 4", 0.6, *BOX)]
    # The grids have 32, 8 and 2 cells, so row 37 is (1, 1) on the second.
    grid = np.zeros((1, 42, 6), np.float32)
    grid[0, 37] = 0.2, 0, np.log(1.6), np.log(1.2), 0.8, 1
    assert found(read("yolox", grid)) == [("object", 0.8, *BOX)]


def test_detr(read):
    logits = np.log(np.float32([[[1, 6, 1], [1, 1, 90]]]))
    reading = read("detr", logits, [[[0.3, 0.5, 0.4, 0.6]] * 2])
    assert found(reading) == [("class 1", 0.75, *BOX)]


def test_ultralytics_metadata_needs_no_flag(read):
    table = np.zeros((1, 4 + 2 + 6, 20), np.float32)
    table[0, :, 3] = 19.2, 16, 25.6, 19.2, 0.1, 0.3, 32, 16, 0.9, 1, 1, 0.1
    entries = {"task": "pose", "names": "{0: 'bee', 1: \"o'clock\"}", "kpt_shape": "[2, 3]"}
    reading = read(None, table, metadata=entries.items())
    assert found(reading) == [("o'clock", 0.3, *BOX)]
    assert [point.point for point in reading.findings[0].keypoints] == [(100, 25)]
    assert read(None, table, metadata=(entries | {"names": "{0: open()"}).items()) is None
    assert read("raw", table, metadata=entries.items()) is None


def test_masks_in_each_form(read, tmp_path):
    ids = np.zeros((1, 8, 16), np.int64)
    ids[0, :4, 8:] = 8
    scores = np.eye(21, dtype=np.float32)[ids]
    assert found(read("masks", scores)) == [("cat", 0.25)]
    assert found(read("masks", np.moveaxis(scores, -1, 1))) == [("cat", 0.25)]
    assert found(read("masks", ids)) == [("class 8", 0.25)]
    logits = read("masks", np.float32(ids[..., None] - 0.1))
    assert found(logits) == [("foreground", 0.25)] and "activation=sigmoid" in logits.notes[0]
    save_overlay(logits, path := tmp_path / "mask.png")
    drawn = Image.open(path)
    assert drawn.size == (400, 100)
    assert drawn.getpixel((205, 45))[1] > 100
    assert drawn.getpixel((195, 45)) == drawn.getpixel((205, 55)) == (0, 0, 0)


@pytest.mark.parametrize(("op", "kind"), [("logistic", "masks"), ("relu", None)])
def test_only_probabilities_are_taken_for_a_mask(op, kind):
    module = parse(f"graph(%x: f32[1,8,8,1]) {{\n %y = {op} %x\n return %y\n}}")
    meaning = LoadedModel.open(Settings(Path()), module).meaning
    assert (meaning and meaning.spec.kind) == kind


def test_keypoints_in_each_form(read):
    points = np.zeros((1, 1, 17, 3), np.float32)
    points[0, 0, 9] = 0.3125, 0.78125, 0.8
    expected = [("left wrist", 0.8, 156.25, 15.62)]
    assert found(read("movenet", points)) == expected
    maps = np.zeros((1, 17, 8, 16), np.float32)
    maps[0, 9, 2, 12] = 0.8
    assert found(read("keypoints", maps)) == expected
    flat = read("keypoints,layout=xyz", [[[[32, 16, -5, 64, 8, 7]]]])
    assert [(f.point, f.score) for f in flat.findings] == [((100, 25), None), ((200, 12.5), None)]


def test_tokens_are_those_of_one_position(read, tmp_path):
    logits = np.log(np.float32([[[np.nan] * 3, [1, 1, 2], [1, 8, 1]]]))
    assert found(read("tokens", logits))[0] == ("token 1", 0.8)
    (vocabulary := tmp_path / "vocab.txt").write_text("a\nb\nc\n")
    assert read("tokens,position=-2", logits, labels=vocabulary).headline(9) == "'c' 0.50"


def test_a_tokenizer_gives_the_text(read, tmp_path):
    pytest.importorskip("tokenizers")
    model = {"type": "WordLevel", "vocab": {"[UNK]": 0, "cat": 1}, "unk_token": "[UNK]"}
    (path := tmp_path / "tokenizer.json").write_text(json.dumps({"version": "1.0", "model": model}))
    labels = [f.label.strip() for f in read("tokens", [[[0, 3, 2]]], tokenizer=path).findings]
    assert labels == ["cat", "token 2", "[UNK]"]


def test_a_nan_is_reported_and_finds_nothing(read):
    reading = read("boxes", [[[0, 0, 1, 1]]], [[np.nan]])
    assert not reading.findings and "NaN" in reading.notes[0]


@pytest.mark.parametrize(
    ("spec", "arrays", "saying"),
    [
        ("cats", [[1]], "starts with one of"),
        ("boxes,size=1", [[1]], "no option size"),
        ("boxes,threshold=2", [[1]], "from 0 to 1"),
        ("boxes,output=1", [[1]], "no output 1"),
        ("boxes", [[1]], "no output is a table"),
        ("boxes", [[[[0, 0, 1, 1]]], [[1]], [[1]]], "choose one with scores=NAME"),
        ("boxes", [[[[1, 1, -1, -1]]], [[1]]], "offsets from anchors"),
        ("yolox", [np.ones((1, 7, 6), np.float32)], "give 42 boxes, but there are 7"),
        ("tokens,position=2", [[[[1, 2]]]], "no position 2"),
        ("keypoints,layout=xy", [[[1, 2, 3]]], "not xy points"),
    ],
)
def test_what_does_not_fit_is_refused(read, spec, arrays, saying):
    with pytest.raises(Error, match=saying):
        read(spec, *arrays)
