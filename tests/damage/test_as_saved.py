"""Text files read the same however an editor saved them."""

import pytest

from onetui import load
from onetui.learn.lesson import built_in, read_lesson
from onetui.samples import sample_file
from onetui.session import session_file
from onetui.settings import Settings
from support.commanding import SHAPES, TRIANGLE, onetui

AS_SAVED = {
    "bom": lambda text: "\ufeff" + text,
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "blank lines": lambda text: text + "\n \n\n",
    "no last newline": str.rstrip,
}


@pytest.fixture(params=AS_SAVED)
def resaved(request, tmp_path):
    def write(name, text):
        (path := tmp_path / name).write_bytes(AS_SAVED[request.param](text).encode())
        return path

    return write


@pytest.mark.parametrize("suffix", [".recipe", ".ir"])
def test_models(suffix, resaved, tmp_path):
    load(sample_file("residual_block.recipe")).save(clean := tmp_path / f"clean{suffix}")
    found = load(resaved(f"My Net{suffix.upper()}", clean.read_text()))
    assert found.text(weights=True) == load(clean).text(weights=True)


def test_lessons(resaved):
    clean = built_in()[0]
    assert read_lesson(resaved("a.lesson", clean.read_text("utf-8"))) == read_lesson(clean)


def test_sessions(resaved, tmp_path):
    session_file.save(Settings(SHAPES, step=2), clean := tmp_path / "clean.onetui")
    assert session_file.load(resaved("a.onetui", clean.read_text())) == session_file.load(clean)


def test_labels(resaved):
    count = load(SHAPES).run().outputs[0].size
    names = [f"naïve {index}" for index in range(count)]
    labels = resaved("labels.txt", "\n".join(names) + "\n")
    found = onetui("run", SHAPES, "--input", TRIANGLE, "--labels", labels, "--json").json
    assert [prediction["label"] for prediction in found["classes"]] == [
        names[prediction["number"]] for prediction in found["classes"]
    ]
    assert found["classes"]
