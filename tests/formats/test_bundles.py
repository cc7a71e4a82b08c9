"""Models open from inside MediaPipe's `.task` bundles."""

import io
import zipfile
from pathlib import Path

import pytest

from onetui import load
from onetui.samples import sample_file
from support.commanding import SHAPES, assert_refused, onetui

QUANTIZED = sample_file("shapes_int8.tflite")


@pytest.fixture(autouse=True)
def in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def bundle(files):
    """MediaPipe puts bytes before the archive, so that the models in it are aligned."""
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return b"\0\0" + packed.getvalue()


def test_a_bundle_of_one_model_is_that_model():
    Path("a.TASK").write_bytes(bundle({"TF_LITE_MODEL": SHAPES.read_bytes(), "METADATA": b"x"}))
    Path("plain.task").write_bytes(SHAPES.read_bytes())
    assert load("a.TASK").text() == load("plain.task").text() == load(SHAPES).text()
    assert onetui("opt", "a.TASK", "-o", "a.tflite").status == 0
    assert_refused("convert", SHAPES, "b.task", saying="save the model as .tflite")


def test_a_path_chooses_among_several_models():
    inner = bundle({"b.tflite": QUANTIZED.read_bytes()})
    Path("a.task").write_bytes(bundle({"a.tflite": SHAPES.read_bytes(), "inner.task": inner}))
    listed = "2 models: a.tflite, inner.task/b.tflite; open one as a.task/a.tflite"
    assert_refused("dump", "a.task", saying=listed)
    assert_refused("dump", "a.task/c.tflite", saying="no such model, only: a.tflite, inner")
    assert load("a.task/a.tflite").text() == load(SHAPES).text()
    for path in ("a.task/inner.task", "a.task/inner.task/b.tflite"):
        assert load(path).text() == load(QUANTIZED).text()


def test_what_is_no_bundle_is_refused():
    deep = bundle({})
    for _ in range(5):
        deep = bundle({"a.task": deep})
    for data, message in (
        (b"text", "not a whole"),
        (bundle({"a": b""}), "no TFLite"),
        (deep, "deep"),
    ):
        Path("a.task").write_bytes(data)
        assert_refused("dump", "a.task", saying=message)
