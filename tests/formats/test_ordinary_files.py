"""Images, labels and links as people have them."""

import subprocess
import sys
import zipfile

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from PIL import Image

import onetui
from onetui.formats.dumps import read_dump
from onetui.formats.images import PixelRange, read_image
from onetui.formats.labels import read_labels
from onetui.ir import DType, Module, TensorType, Value
from support import model_of
from support.commanding import SHAPES, TRIANGLE, assert_refused
from support.onnx_text import proto_of

LFS_POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'a' * 64}\nsize 12345\n"


def read(path, channels=3):
    value = Value(0, TensorType(DType.F32, (1, 1, 3, channels)))
    array, how = read_image(path, value, PixelRange.parse("0..1"), None)
    return array[0, 0], how


@pytest.mark.parametrize(
    ("name", "stored", "expected"),
    [
        ("a.png", np.uint16([0, 100, 65535]), [0, 100 / 65535, 1]),
        ("a.tif", np.uint16([0, 100, 65535]), [0, 100 / 65535, 1]),
        ("a.tif", np.int32([0, 1 << 18, 1 << 20]), [0, 0.25, 1]),
        ("a.tif", np.float32([0, 0.25, 0.5]), [0, 0.25, 0.5]),
        ("a.tif", np.float32([0, 51, 204]), [0, 0.2, 0.8]),
        ("a.tif", np.float32([-1000, 0, 3000]), [0, 0.25, 1]),
    ],
)
def test_deep_images_are_scaled(name, stored, expected, tmp_path):
    Image.fromarray(stored[None]).save(path := tmp_path / name)
    array, how = read(path)
    np.testing.assert_allclose(array, np.transpose([expected] * 3), atol=1e-6)
    assert "pixels read as" in how


@pytest.mark.parametrize(("kind", "channels"), [(b"P5", 1), (b"P6", 3)])
def test_ten_bits(kind, channels, tmp_path):
    data = np.array([0, 341, 1023], ">u2").repeat(channels).tobytes()
    (path := tmp_path / "a.pnm").write_bytes(kind + b" 3 1 1023\n" + data)
    np.testing.assert_allclose(read(path, 1)[0].ravel(), [0, 1 / 3, 1], atol=1e-4)


def test_dropped_alpha_is_mentioned(tmp_path):
    Image.new("RGBA", (3, 1), (255, 0, 51, 0)).save(path := tmp_path / "a.png")
    array, how = read(path)
    np.testing.assert_allclose(array[0], [1, 0, 0.2], atol=1e-6)
    assert "alpha dropped" in how and "alpha" not in read(path, 4)[1]


@pytest.mark.parametrize("kept", [20, 100])
def test_a_truncated_image(kept, tmp_path):
    (path := tmp_path / "a.png").write_bytes(TRIANGLE.read_bytes()[:kept])
    assert_refused("run", SHAPES, "-i", path, saying="truncated")


@pytest.mark.parametrize(
    "words", ["a.onnx", "a.tflite", "-i a.png", "-i a.npz", "-i a.bin", "--labels a.txt"]
)
def test_a_git_lfs_pointer(words, tmp_path):
    *flag, name = words.split()
    (path := tmp_path / name).write_text(LFS_POINTER)
    assert_refused("run", *([SHAPES, *flag] if flag else []), path, saying="Git LFS pointer")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2 cow\n0 cat\n1 hot dog", ["cat", "hot dog", "cow"]),
        ("0: 'cat',\n\n2: 'cow'", ["cat", "class 1", "cow"]),
        ("1,cat\n2,dog\n3,cow", ["cat", "dog", "cow"]),
        ("0:background\n1:cat\n2:dog\n3:cow", ["cat", "dog", "cow"]),
        ("20 km/h\n50 km/h\n30 km/h", ["20 km/h", "50 km/h", "30 km/h"]),
        ("2\n1\n0", ["2", "1", "0"]),
    ],
)
def test_numbered_labels(text, expected, tmp_path):
    (path := tmp_path / "labels.txt").write_text(text)
    assert read_labels(Module(()), path, 3) == expected


def test_a_label_for_a_class_that_the_model_lacks(tmp_path):
    (path := tmp_path / "labels.txt").write_text("0 cat\n7 dog")
    with pytest.raises(onetui.Error, match="class 7"):
        read_labels(Module(()), path, 3)


class TestLinkedCache:
    @pytest.fixture
    def model(self, tmp_path):
        """A model and its data as Hugging Face's cache holds them."""
        proto = proto_of("g (float[2] x) => (float[2] y) { y = Add(x, w) }")
        proto.graph.initializer.append(numpy_helper.from_array(np.float32([1, 2]), "w"))
        (snapshot := tmp_path / "snapshots" / "main").mkdir(parents=True)
        (tmp_path / "blobs").mkdir()
        path = snapshot / "model.onnx"
        onnx.save(proto, path, save_as_external_data=True, location="data", size_threshold=0)
        for blob, name in enumerate(("model.onnx", "data")):
            (snapshot / name).rename(tmp_path / "blobs" / str(blob))
            (snapshot / name).symlink_to(f"../../blobs/{blob}")
        return path

    def test_it_opens(self, model):
        assert onetui.load(model)(np.float32([10, 20])).tolist() == [11, 22]

    def test_a_link_to_another_folder_is_refused(self, model, tmp_path):
        (tmp_path / "blobs" / "1").rename(tmp_path / "elsewhere")
        (tmp_path / "blobs" / "1").symlink_to(tmp_path / "elsewhere")
        assert_refused("run", model, saying="outside the model's folder")

    def test_a_path_that_leaves_the_folder_is_refused(self, model):
        proto = onnx.load(model, load_external_data=False)
        proto.graph.initializer[0].external_data[0].value = "../../blobs/1"
        model.write_bytes(proto.SerializeToString())
        assert_refused("run", model, saying="outside the model's folder")

    def test_data_that_is_a_git_lfs_pointer(self, model):
        model.with_name("data").write_text(LFS_POINTER)
        assert_refused("run", model, saying="Git LFS pointer")


def test_no_python_warning_is_printed(tmp_path):
    (plugin := tmp_path / "noisy.py").write_text(
        "import warnings\nwarnings.warn('old')\n" + (SHAPES.parent / "wrong_rule.py").read_text()
    )
    words = [sys.executable, "-m", "onetui", "dump", SHAPES, "--plugin", plugin]
    done = subprocess.run(words, capture_output=True, text=True, check=True)
    assert done.stderr == ""


def echo(type, header=""):
    return model_of(f"{header}\ngraph(%x: {type}) {{\n return %x\n}}")


def test_hidden_files_of_macos_are_not_part_of_a_dump(tmp_path):
    np.save(tmp_path / "x.npy", np.float32([1, 2]))
    (tmp_path / "._x.npy").write_bytes(b"\0\5\x16\7")
    (array,) = read_dump(tmp_path, echo("f32[2]").module.main).values()
    assert array.tolist() == [1, 2]


def test_a_zip_archive_of_other_files_is_not_a_numpy_file(tmp_path):
    with zipfile.ZipFile(path := tmp_path / "dump.zip", "w") as archive:
        archive.writestr("output.bin", bytes(8))
    with pytest.raises(onetui.Error, match="not a whole NumPy file"):
        read_dump(path, echo("f32[2]").module.main)


@pytest.mark.parametrize(
    ("type", "message"), [("f32[1,0,4,3]", "no pixels"), ("u8[1,4,4,3]{scale=0.0}", "scale of 0")]
)
def test_an_input_that_cannot_hold_an_image_is_refused(type, message):
    with pytest.raises(onetui.Error, match=message):
        read_image(TRIANGLE, echo(type).module.main.inputs[0], None, None)


def test_a_damaged_archive_gives_no_labels():
    assert read_labels(echo("f32[2]", 'property archive = b"x"').module, None, 2) == []


@pytest.mark.parametrize("line", ['ir_version = "x"', "opsets = 3", 'containers = [["x",b"zz"]]'])
def test_a_damaged_onnx_property_is_refused(line, tmp_path):
    with pytest.raises(onetui.Error, match="is damaged"):
        echo("f32[2]", f"property onnx.{line}").save(tmp_path / "a.onnx")
