import sys

import click
import numpy as np
import pytest
from PIL import Image

from onetui import load
from onetui.cli import main
from support import shared_file
from support.commanding import SHAPES, TRIANGLE, assert_refused, onetui


def test_without_a_terminal_a_model_prints_its_ir():
    assert onetui(SHAPES).out == onetui("dump", SHAPES).out == load(SHAPES).text()


def test_the_sample_classifies_its_image():
    result = onetui("run", SHAPES, "--input", TRIANGLE, "--json").json
    assert result["classes"][0]["label"] == "triangle"
    assert "range -1..1" in result["inputs"][0]["fed"]


def test_metadata_gives_the_range_and_the_archive_the_labels():
    model, cat = map(shared_file, ["models/mobilenet_v1_025_f32.tflite", "models/chelsea_cat.png"])
    result = onetui("run", model, "-i", cat, "--json").json
    assert "cat" in result["classes"][0]["label"] or "tabby" in result["classes"][0]["label"]
    assert "metadata" in result["inputs"][0]["fed"]


def test_arrays_come_from_npy_npz_and_bin(tmp_path):
    array = np.random.default_rng(0).normal(size=(1, 3, 32, 32)).astype("f4")
    np.save(tmp_path / "a b.npy", array)
    np.savez(tmp_path / "a.npz", image=array)
    array.tofile(tmp_path / "a.BIN")
    want = float(load(SHAPES).run({"image": array}).outputs[0].max())
    for spec in ("a b.npy", "a.npz", "a.BIN"):
        result = onetui("run", SHAPES, "-i", f"image={tmp_path / spec}", "--json").json
        assert result["outputs"][0]["max"] == want


@pytest.mark.parametrize(
    ("type", "flags", "extent"),
    [
        ("f32[1,4,6,3]", [], (-1, 1)),
        ("f32[1,3,4,6]", ["--range", "0..255"], (0, 255)),
        ("i8[1,4,6,3]{scale=0.5 zero=-128}", [], (0, 127.5)),
        ("u8[1,4,6,3]{scale=0.5 zero=10}", ["--range", "-2..3"], (-2, 3)),
    ],
)
def test_an_image_is_fitted_to_the_input(tmp_path, type, flags, extent):
    Image.new("RGB", (9, 9), (255, 0, 0)).save(image := tmp_path / "red.png")
    (model := tmp_path / "m.ir").write_text(f"graph(%x: {type}) {{ return %x }}")
    (given,) = onetui("run", model, "-i", image, *flags, "--json").json["inputs"]
    assert (given["min"], given["max"]) == pytest.approx(extent)
    assert given["mean"] == pytest.approx((2 * extent[0] + extent[1]) / 3)


def test_labels_read_alike_with_a_bom_and_crlf(tmp_path):
    (labels := tmp_path / "labels.txt").write_bytes("\ufeffa\r\nb\r\nc\r\nd\r\n\r\n".encode())
    result = onetui("run", SHAPES, "--labels", labels, "--json").json
    assert sorted(prediction["label"] for prediction in result["classes"]) == list("abcd")


def test_opt_prints_diffs_and_verdicts_and_saves(tmp_path):
    status, out, _ = onetui("opt", SHAPES, "--diff", "-o", saved := tmp_path / "small.tflite")
    assert status == 0
    assert "  + %" in out
    assert "outputs rounding" in out
    assert load(saved).module.op_count < load(SHAPES).module.op_count / 3


@pytest.mark.parametrize(
    ("content", "saying"),
    [
        (None, "No such file"),
        (b"", "empty"),
        (b"GIF89a" * 20, "not a TFLite"),
        (SHAPES.read_bytes()[:3000], "truncated"),
    ],
    ids=["missing", "empty", "foreign", "truncated"],
)
def test_a_bad_model_is_one_line(tmp_path, content, saying):
    path = tmp_path / "model.tflite"
    if content is not None:
        path.write_bytes(content)
    assert_refused(path, saying=saying)


def test_bad_arguments_are_one_line(tmp_path):
    np.save(wrong := tmp_path / "wrong.npy", np.zeros((2, 2), "f4"))
    assert_refused("run", SHAPES, "-i", wrong, saying="f32[1,3,32,32]")
    assert_refused("run", SHAPES, "-i", f"imag={wrong}", saying="there is image")
    assert_refused("run", SHAPES, "-i", SHAPES, saying="not an image")
    assert_refused("opt", SHAPES, "-p", "fold_constnts", saying="did you mean fold_constants")
    assert_refused("dump", SHAPES, "--shape", "image", saying="NAME=1x128")
    assert_refused("dunp", saying="did you mean dump")


def test_an_array_is_given_as_the_file_takes_it_whatever_passes_do_to_the_input(tmp_path):
    np.save(x := tmp_path / "x.npy", np.random.default_rng(0).random((1, 3, 32, 32), np.float32))
    plain, transposed = (
        onetui("run", SHAPES, "-i", x, "--json", *flags).json
        for flags in ([], ["-p", "nchw_to_nhwc_input_shape"])
    )
    assert transposed["inputs"][0]["shape"] == [1, 32, 32, 3]
    assert transposed["classes"] == plain["classes"]


def test_tensors_go_by_their_names_in_a_signature_too(tmp_path):
    (model := tmp_path / "m.ir").write_text(
        'signature "serve" @0 [["left",0],["right",1]] [["total",0]]\n'
        "graph @0(%a: f32[1], %b: f32[1]) {\n%c = add %a, %b\nreturn %c\n}"
    )
    np.savez(given := tmp_path / "in.npz", left=np.float32([2]), right=np.float32([3]))
    found = onetui("run", model, "-i", given, "--show", "total", "--print", "left", "--json").json
    assert (found["tensors"][0]["max"], found["printed"][0]["elements"]) == (5, [2])


def test_a_missing_folder_is_refused_before_the_model_is_read(tmp_path):
    output = tmp_path / "absent" / "new.tflite"
    assert_refused("convert", tmp_path / "unread.onnx", output, saying=f"{output}: No such file")


def test_a_profile_does_not_replace_a_model_or_run_for_ever(tmp_path):
    (model := tmp_path / "model.tflite").write_bytes(SHAPES.read_bytes())
    assert_refused("profile", model, "--csv", model, saying="a model's name")
    assert model.read_bytes() == SHAPES.read_bytes()
    assert_refused("profile", model, "--seconds", "nan", saying="--seconds")


def test_a_closed_input_is_no_terminal(monkeypatch):
    monkeypatch.setattr(sys, "stdin", None)
    assert onetui(SHAPES).out == load(SHAPES).text()
    sys.stdin.close()


def test_a_terminal_gets_sentences_broken_between_words(monkeypatch, capsys):
    arguments = ["check", str(SHAPES), "--target", "tflite-micro"]
    monkeypatch.setenv("COLUMNS", "60")
    piped = onetui(*arguments).out
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    main(arguments)
    wrapped = click.unstyle(capsys.readouterr().out)
    assert wrapped.split() == piped.split()
    assert max(map(len, wrapped.splitlines())) <= 60 < max(map(len, piped.splitlines()))
