import subprocess
import sys

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import onetui
from onetui.ir import Error
from onetui.samples import sample_file
from support.commanding import SHAPES, TRIANGLE, assert_refused
from support.commanding import onetui as command
from support.onnx_text import assert_agrees_in_every_form, opened, ops_of, proto_of, saved

X = np.float32([[1, -2, 3], [-4, 5, -6]])
RELU = "g (float[batch,3] x) => (float[batch,3] y) { y = Relu(x) }"


def test_the_sample_is_the_same_classifier():
    theirs, ours = (
        command("run", path, "--input", TRIANGLE, "--json").json["classes"]
        for path in (SHAPES, sample_file("shapes.onnx"))
    )
    assert ours[0]["label"] == "triangle"
    assert [c["score"] for c in ours] == pytest.approx([c["score"] for c in theirs], abs=1e-5)


@pytest.mark.parametrize("opset", range(7, onnx.defs.onnx_opset_version() + 1))
def test_every_opset(opset):
    text = "g (float[2,3] x) => (float[2,3] y) { r = Relu(x) y = Add(r, x) }"
    assert opened(proto_of(text, opset))(X).tolist() == [[2, -2, 6], [-4, 10, -6]]


def test_an_opset_from_the_future_is_named():
    with pytest.raises(Error, match="opset 999 needs a newer onnx"):
        opened(proto_of(RELU, 999))


def test_nodes_are_sorted_and_keep_their_names():
    proto = proto_of("g (float[2,3] x) => (float[2,3] y) { y = Neg(r) r = Relu(x) }")
    proto.graph.node[0].name = "/head/Neg"
    model = opened(proto)
    assert ops_of(model) == ["Relu", "Neg"]
    assert model.module.main.nodes[1].name == "/head/Neg"
    assert model.run({"x": X})["r"].tolist() == [[1, 0, 3], [0, 5, 0]]


def test_a_cycle_opens_and_is_marked():
    model = opened(proto_of("g (float[2] x) => (float[2] y) { y = Add(x, z) z = Neg(y) }"))
    assert "invalid" in model.text()
    with pytest.raises(Error):
        model.run()


def test_an_initializer_listed_as_an_input_is_a_constant():
    text = "g (float[2,3] x, float[3] w = {1, 2, 3}) => (float[2,3] y) { y = Mul(x, w) }"
    assert opened(proto_of(text))(X).tolist() == [[1, -4, 9], [-4, 10, -18]]


def test_local_functions_nest_and_take_attributes():
    text = """
    g (float[2,3] x) => (float[2,3] y) { a = local.Twice<slope = 0.5>(x) y = local.Twice(a) }
    <domain: "local", opset_import: ["": 21, "local": 1]>
    Twice<slope: float = 0.25>(x) => (y) { a = local.Leak<slope: float = @slope>(x) y = Add(a, a) }
    <domain: "local", opset_import: ["": 21]>
    Leak<slope>(x) => (y) { y = LeakyRelu<alpha: float = @slope>(x) }
    """
    assert ops_of(opened(proto_of(text))) == ["function.local.Twice"] * 2
    assert_agrees_in_every_form(proto_of(text), x=X)


def test_a_random_image_has_more_than_one_pixel(tmp_path):
    onnx.save(
        proto_of("g (float[n,3,h,w] x) => (float[n,3,h,w] y) { y = Relu(x) }"),
        path := tmp_path / "m.onnx",
    )
    assert onetui.load(path).run().outputs[0].shape == (1, 3, 224, 224)


def test_a_model_that_fails_on_a_default_size_says_how_to_choose_one(tmp_path):
    text = "g (float[n] x, int64 i) => (float y) { y = Gather(x, i) }"
    onnx.save(proto_of(text), path := tmp_path / "model.onnx")
    assert "change --shape x=1," in command("run", path, "-i", "i=4").err
    options = "--shape", "x=5", "-i", "i=4", "-i", "x=-2.5"
    assert command("run", path, *options, "--json").json["outputs"][0]["max"] == -2.5


def test_a_named_dimension_has_a_stated_default_and_can_be_fixed(tmp_path):
    onnx.save(proto_of(RELU), path := tmp_path / "model.onnx")
    assert "f32[batch,3]" in onetui.load(path).text()
    assert onetui.load(path)(X).shape == (2, 3)
    assert "shape 1x3 (the default; see --shape)" in command("run", path).out
    assert "y  f32[5,3]" in command("run", path, "--shape", "x=5x3").out


def test_a_model_of_tokens_is_not_taken_for_a_classifier(tmp_path):
    text = "g (int64[batch,3] x) => (int64[batch,3] y) { y = Neg(x) }"
    onnx.save(proto_of(text), path := tmp_path / "model.onnx")
    assert command("run", path, "--json").json["classes"] == []


def test_an_input_from_a_pb_file(tmp_path):
    onnx.save(proto_of(RELU), path := tmp_path / "model.onnx")
    onnx.save_tensor(numpy_helper.from_array(X), tensor := tmp_path / "input_0.pb")
    assert command("run", path, "--input", tensor, "--json").json["outputs"][0]["max"] == 5
    assert_refused("run", path, "--input", f"{tmp_path}/none.pb", saying="none.pb")


def test_an_unknown_op_blocks_only_running():
    model = opened(proto_of("g (float[2] x) => (float[2] y) { y = local.Mystery<n = 3>(x) }"))
    assert "onnx.local.Mystery %0 n=3" in model.text()
    with pytest.raises(Error, match="does not know this op"):
        model.run()


@pytest.mark.parametrize("content", [b"", b"not a model"])
def test_what_is_not_a_model_is_refused(tmp_path, content):
    (path := tmp_path / "model.onnx").write_bytes(content)
    assert_refused("dump", path, saying="model.onnx")


class TestExternalData:
    WEIGHTS = np.arange(64 * 64).reshape(64, 64).astype(np.uint8)
    INPUT = np.eye(64, dtype=np.uint8)

    @pytest.fixture
    def path(self, tmp_path):
        proto = proto_of("g (uint8[64,64] x) => (int32[64,64] y) { y = MatMulInteger(x, w) }")
        proto.graph.initializer.append(numpy_helper.from_array(self.WEIGHTS, "w"))
        (path := tmp_path / "my models" / "model.onnx").parent.mkdir()
        onnx.save(proto, path, save_as_external_data=True, location="weights.bin")
        return path

    def test_weights_are_read_when_they_are_first_needed(self, path):
        model = onetui.load(path)
        assert "i32[64,64]" in model.text()
        path.with_name("weights.bin").write_bytes(self.WEIGHTS[::-1].tobytes())
        np.testing.assert_array_equal(model(self.INPUT), self.WEIGHTS[::-1])

    def test_the_graph_opens_without_the_data(self, path):
        path.with_name("weights.bin").unlink()
        assert "onnx.MatMulInteger" in command("dump", path).out
        assert_refused(
            "run", path, saying="weights.bin: this external data file is missing; it holds w"
        )

    def test_a_truncated_file_is_named(self, path):
        path.with_name("weights.bin").write_bytes(b"123")
        assert_refused("run", path, saying="does not hold all of w")

    @pytest.mark.parametrize("location", ["../other.bin", "{}/other.bin", "link.bin"])
    def test_a_file_outside_the_folder_is_refused(self, path, tmp_path, location):
        (other := tmp_path / "other.bin").write_bytes(self.WEIGHTS.tobytes())
        path.with_name("link.bin").symlink_to(other)
        proto = onnx.load(path, load_external_data=False)
        proto.graph.initializer[0].external_data[0].value = location.format(tmp_path)
        path.write_bytes(proto.SerializeToString())
        assert_refused("dump", path, saying="outside the model's folder")

    def test_a_large_model_is_saved_with_external_data(self, path, tmp_path, monkeypatch):
        monkeypatch.setattr("onetui.formats.onnx.external_data.EXTERNAL_DATA_FROM", 1024)
        onetui.load(path).save(copy := tmp_path / "copy.onnx")
        assert copy.stat().st_size < 1024
        stored = onnx.load(copy).graph.initializer[0]
        np.testing.assert_array_equal(numpy_helper.to_array(stored), self.WEIGHTS)


def test_a_sparse_initializer():
    proto = proto_of("g (float[2,3] x) => (float[2,3] y) { y = Mul(x, w) }")
    parts = numpy_helper.from_array(np.float32([2, 3]), "w"), numpy_helper.from_array(np.r_[1, 5])
    proto.graph.sparse_initializer.append(helper.make_sparse_tensor(*parts, (2, 3)))
    assert opened(proto)(X).tolist() == [[0, -4, 0], [0, 0, -18]]


def test_a_tflite_file_does_not_import_onnx():
    script = (
        "import sys, onetui; model = onetui.load(sys.argv[1]); model.text();"
        "model.optimize().model.run(); sys.exit('onnx' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script, SHAPES], check=True)


@pytest.mark.parametrize(
    "text",
    [
        "g (float[1,1,6] x) => (float[1,1,6] y) { y = Neg(x) }",
        "g (float[1,6] x) => (float[1,6] y) { z = Sub(x, x)  y = Softmax(z) }",
    ],
)
def test_features_and_tied_scores_name_no_class(text, tmp_path):
    onnx.save(proto_of(text), path := tmp_path / "model.onnx")
    assert command("run", path, "--json").json["classes"] == []


def test_an_output_without_a_type_is_saved_with_the_inferred_one():
    proto = proto_of(RELU)
    proto.graph.output[0].ClearField("type")
    assert saved(opened(proto)).graph.output[0].type == proto.graph.input[0].type
