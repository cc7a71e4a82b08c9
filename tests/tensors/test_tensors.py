import numpy as np

from onetui.formats.arrays import write_arrays
from onetui.ir import DType
from onetui.samples import sample_file
from support.commanding import TRIANGLE, assert_refused, onetui

RUN = ("run", sample_file("shapes_int8.tflite"), "-i", TRIANGLE)


def test_saved_printed_and_explained_elements_agree(tmp_path):
    asked = ("--print", "edges/relu[0,17,20:22]", "--explain", "edges/relu[0,17,21,5]")
    found = onetui(*RUN, *asked, "--save", tmp_path / "all.NPZ", "--json").json
    saved = np.load(tmp_path / "all.NPZ")
    assert list(saved) == found["saved"]
    assert found["printed"][0]["elements"] == saved["edges/relu"][:1, 17:18, 20:22].tolist()
    (element,) = found["explained"]
    centred = np.array(element["inputs"]) - element["input_zero_point"]
    assert (centred * element["weights"]).sum() == element["steps"][0]["value"]
    assert element["steps"][-1]["value"] == saved["edges/relu"][0, 17, 21, 5]
    text = onetui(*RUN, *asked, "--show", "edges/relu", "--save", tmp_path / "one.npy").out
    assert f"The kernel stored {element['stored']} too" in text
    np.testing.assert_array_equal(np.load(tmp_path / "one.npy"), saved["edges/relu"])


def test_mistakes_are_named(tmp_path):
    assert_refused(*RUN, "--explain", "edges/relu[0,1]", saying="one index for each axis")
    assert_refused(*RUN, "--explain", "image[0,0,0,0]", saying="no layer computes")
    assert_refused(*RUN, "--print", "image[1]", saying="outside the shape [1,3,32,32]")
    assert_refused(*RUN, "--print", "image[::0]", saying="not an index")
    assert_refused(*RUN, "--save", tmp_path / "x.txt", saying=".npz")
    assert_refused(*RUN, "--save", tmp_path / "no" / "x.npz", saying="No such file")


def test_numpy_alone_reads_what_is_saved(tmp_path):
    arrays = {
        "half": np.array([1.5, -2], DType.BF16.numpy),
        "nibble": np.array([-8, 7], DType.I4.numpy),
        "file": np.array([b"a", b"bc"], object),
    }
    write_arrays(tmp_path / "x.npz", arrays.items())
    loaded = np.load(tmp_path / "x.npz")
    assert {k: v.tolist() for k, v in loaded.items()} == {k: v.tolist() for k, v in arrays.items()}
