import numpy as np
import pytest
from PIL import Image

import onetui
from support import model_of
from support.commanding import SHAPES, TRIANGLE, assert_refused
from support.commanding import onetui as command

TWO_INPUTS = "graph(%a: f32[1,3], %b: f32[1,3]) {\n%y = sub %a, %b\nreturn %y\n}"
A, B = np.arange(12, dtype=np.float32).reshape(4, 3), np.ones((4, 1, 3), np.float32)


def results(data):
    model = model_of(TWO_INPUTS)
    return [model.run(sample).outputs[0][0].tolist() for sample in model.samples(data)]


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
@pytest.mark.parametrize("order", "CF")
def test_an_archive_holds_a_batch_with_or_without_the_batch_axis(tmp_path, save, order):
    save(tmp_path / "all.npz", b=B, a=np.array(A, order=order))
    assert results(tmp_path / "all.npz") == (A - 1).tolist()


def test_one_sample_goes_with_each_of_a_batch(tmp_path):
    np.save(tmp_path / "a.npy", A)
    assert results({"a": tmp_path / "a.npy", "b": B[0]}) == (A - 1).tolist()


def test_a_list_names_files_relative_to_itself(tmp_path):
    np.save(tmp_path / "one row.npy", A[:1])
    np.save(tmp_path / "b.npy", B[0])
    text = '\ufeff"one row.npy" b.npy\r\n\r\nb.npy b.npy\r\n'
    (tmp_path / "samples.TXT").write_bytes(text.encode())
    assert results(tmp_path / "samples.TXT") == [[-1, 0, 1], [0, 0, 0]]


def test_unequal_numbers_of_samples_are_refused():
    with pytest.raises(onetui.Error, match="different numbers of samples: 2 and 4"):
        results({"a": A, "b": B[:2]})


def test_run_takes_just_one_sample():
    assert onetui.load(SHAPES).run(TRIANGLE).outputs[0].max() > 0.9
    with pytest.raises(onetui.Error, match="has 2 samples"):
        onetui.load(SHAPES).run([TRIANGLE, TRIANGLE])


@pytest.fixture
def folder(tmp_path):
    (folder := tmp_path / "images").mkdir()
    Image.open(TRIANGLE).save(folder / "a.png")
    Image.new("RGB", (9, 9), "white").save(folder / "b.png")
    return folder


def test_a_sample_is_read_only_when_it_is_needed(folder):
    (folder / "c.png").write_text("no image")
    samples = onetui.load(SHAPES).samples(onetui.DataSet.of(folder, range="0..1"))
    next(samples)
    assert (next(samples)["image"] == 1).all()
    with pytest.raises(onetui.Error, match=r"c\.png"):
        next(samples)


def test_run_describes_each_sample_of_a_folder(folder):
    first, second = command("run", SHAPES, "-i", folder, "--json").json["samples"]
    assert first["classes"] == command("run", SHAPES, "-i", TRIANGLE, "--json").json["classes"]
    assert second["inputs"][0]["min"] == 1
    assert_refused("run", SHAPES, "-i", folder, "--save", folder / "a.npz", saying="one sample")


@pytest.mark.parametrize(
    "line",
    [
        "opt",
        "dump",
        "profile --seconds 0",
        "convert OUT.tflite",
        "report -o OUT.html",
        "extract --to %12 -o OUT.ir",
    ],
)
def test_every_command_takes_a_folder(folder, line):
    name, *rest = (word.replace("OUT", str(folder.parent / "out")) for word in line.split())
    assert command(name, SHAPES, *rest, "-i", folder).status == 0


def test_an_archive_without_arrays_is_refused(tmp_path):
    np.savez(tmp_path / "none.npz")
    assert_refused("run", SHAPES, "-i", tmp_path / "none.npz", saying="holds no arrays")
