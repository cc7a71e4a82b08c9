"""Metadata that describes the graph never outlives a change to it."""

import struct

import numpy as np
import pytest

import onetui
from onetui.formats.tflite import codec, metadata
from onetui.formats.tflite.schema import Schema, schema
from support import model_of, shared_file
from support.commanding import assert_refused
from support.commanding import onetui as command
from support.documents import decoded, written

PLAN = "OfflineMemoryAllocation"
# The part of TFLite's metadata schema that these tests use.
METADATA = Schema(
    "metadata",
    {
        "Model": [("name", 0, "string", None), ("subgraphs", 3, "[Subgraph]", None)],
        "Subgraph": [
            ("inputs", 2, "[Tensor]", None),
            ("outputs", 3, "[Tensor]", None),
            ("output_groups", 8, "[Tensor]", None),
        ],
        "Tensor": [("name", 0, "string", None)],
    },
    {},
)


def words(*numbers):
    return struct.pack(f"<{len(numbers)}i", *numbers)


def plan_of(*offsets):
    return words(0, 1, len(offsets), *offsets)


def file_with(folder, entries, last_op="neg", scratch=False):
    """x → a = x + 0 → b = abs(a) → y, with the outputs b and y, and a tensor that nothing uses."""
    tensors = [{"name": name, "shape": [4]} for name in ("x", "unused", "zero", "a", "b", "y")]
    tensors[2]["buffer"] = 1
    steps = [([0, 2], [3]), ([3], [4]), ([4], [5])]
    operators = [{"opcode_index": n, "inputs": i, "outputs": o} for n, (i, o) in enumerate(steps)]
    if scratch:
        tensors.append({"name": "scratch", "shape": [64]})
        operators[-1]["inputs"].append(6)
    content = {
        "version": 3,
        "operator_codes": [schema("tflite").operator_code(op, 1) for op in ("add", "abs", last_op)],
        "subgraphs": [
            {"tensors": tensors, "inputs": [0], "outputs": [4, 5], "operators": operators}
        ],
        "buffers": [{}, {"data": bytes(16)}, *({"data": data} for data in entries.values())],
        "metadata": [{"name": name, "buffer": 2 + n} for n, name in enumerate(entries)],
    }
    return written(folder / "net.tflite", content)


def entries_of(path):
    document = decoded(path)
    return {
        e["name"]: bytes(document["buffers"][e["buffer"]]["data"]) for e in document["metadata"]
    }


@pytest.fixture
def planned(tmp_path):
    return file_with(tmp_path, {PLAN: plan_of(0, 64, -1, 16, 32, 48), "note": b"mine"})


@pytest.mark.parametrize("name", [PLAN, "model_control_dependencies", "ONE_op_table"])
def test_a_rewrite_drops_it_with_a_notice(name, tmp_path):
    source = file_with(tmp_path, {name: plan_of(0, 64, -1, 16, 32, 48), "note": b"mine"})
    (notice,) = command("opt", source, "-o", saved := tmp_path / "a.tflite", "--json").json[
        "notices"
    ]
    assert notice.startswith(f"{name} was dropped") and entries_of(saved) == {"note": b"mine"}
    assert notice in command("convert", source, saved, "-p", "O1").out
    assert notice in command("opt", source).out


@pytest.mark.parametrize("by_way_of", [".tflite", ".circle", ".ir", ".recipe"])
def test_the_plan_of_an_unchanged_graph_follows_its_tensors(by_way_of, planned, tmp_path):
    onetui.load(planned).save(between := tmp_path / f"between{by_way_of}")
    result = command("convert", between, saved := tmp_path / "a.tflite", "--no-verify")
    assert result.status == 0 and "note:" not in result.out
    assert entries_of(saved) == {PLAN: plan_of(0, -1, 16, 32, 48), "note": b"mine"}


@pytest.mark.parametrize(
    ("suffix", "old", "new"),
    [(".ir", "neg %4", "neg %0"), (".ir", "f32[4]", "f32[2,2]"), (".recipe", '"Neg"', '"Exp"')],
)
def test_an_edit_drops_the_plan(suffix, old, new, planned, tmp_path):
    onetui.load(planned).save(text := tmp_path / f"net{suffix}")
    text.write_text(text.read_text().replace(old, new))
    result = command("convert", text, saved := tmp_path / "a.tflite", "--no-verify")
    assert f"{PLAN} was dropped" in result.out and PLAN not in entries_of(saved)


def test_any_step_that_is_saved_from_python_drops_the_plan(planned, tmp_path):
    onetui.Model(onetui.load(planned).optimize().module_at(1)).save(saved := tmp_path / "a.tflite")
    assert entries_of(saved) == {"note": b"mine"}


def test_the_runtime_version_lasts_as_long_as_the_operators(tmp_path):
    entries = {"min_runtime_version": b"1.5.0"}
    model = onetui.load(file_with(tmp_path, entries))
    model.optimize("change_outputs=y").model.save(saved := tmp_path / "a.tflite")
    assert entries_of(saved) == entries
    model.save(text := tmp_path / "net.ir")
    text.write_text(text.read_text().replace("neg %4", "gelu %4"))
    assert "min_runtime_version was dropped" in command("convert", text, saved).out
    assert entries_of(saved) == {}


def test_text_without_fingerprints_is_trusted_only_until_a_rewrite():
    model = model_of("""metadata "min_runtime_version" = b"1.5.0"
        graph(%x: f32[2]) {
            %a = relu %x
            %y = minimum %a, 6.0
            return %y
        }""")
    assert not model.optimize([]).notices
    assert model.optimize("O1").module.metadata == ()


def test_descriptions_follow_their_outputs(tmp_path):
    subgraph = {
        "inputs": [{"name": "image"}],
        "outputs": [{"name": "boxes"}, {"name": "scores"}],
        "output_groups": [{"name": "detections"}],
    }
    data = bytes(codec.encode(METADATA, {"name": "net", "subgraphs": [subgraph]}))
    model = onetui.load(file_with(tmp_path, {metadata.NAME: data}))
    model.optimize("O1").model.save(saved := tmp_path / "a.tflite")
    assert entries_of(saved) == {metadata.NAME: data}
    history = model.optimize("change_outputs=y+a+b")
    assert [notice.split(",")[0] for notice in history.notices] == [f"{metadata.NAME} was rebuilt"]
    history.model.save(saved)
    new = codec.decode(METADATA, memoryview(entries_of(saved)[metadata.NAME]))[0]
    outputs = [{"name": "scores"}, {"name": None}, {"name": "boxes"}]
    expected = subgraph | {"outputs": outputs, "output_groups": None}
    assert new == {"name": "net", "subgraphs": [expected]}


def test_real_metadata_keeps_its_normalization():
    model = onetui.load(shared_file("models/mobilenet_v1_025_f32.tflite"))
    cut = model.optimize(f"change_outputs={model.module.main.nodes[0].output}").module
    assert dict(cut.metadata)[metadata.NAME][4:8] == b"M001"
    before, after = (metadata.normalization(m, m.main.inputs[0]) for m in (model.module, cut))
    assert after == before is not None


def test_damaged_metadata_is_dropped_when_the_outputs_change(tmp_path):
    model = onetui.load(file_with(tmp_path, {metadata.NAME: np.arange(9).tobytes()}))
    assert model.optimize("change_outputs=a").module.metadata == ()


class TestCompiledOp:
    @pytest.fixture
    def compiled(self, tmp_path):
        plan = plan_of(0, 64, -1, 16, 32, 48, 0)
        return file_with(tmp_path, {PLAN: plan}, "custom.ethos-u", scratch=True)

    def test_rewrites_are_refused(self, compiled, tmp_path):
        found = command("opt", compiled, "-o", saved := tmp_path / "a.tflite", "--json").json
        assert not found["steps"] and "ethos-u" in found["notices"][0]
        assert entries_of(saved) == {PLAN: plan_of(0, -1, 16, 32, 48, 0)}

    def test_other_outputs_are_an_error(self, compiled):
        assert_refused("opt", compiled, "-p", "change_outputs=a", saying="cannot be changed")

    def test_an_edit_is_not_saved(self, compiled, tmp_path):
        onetui.load(compiled).save(text := tmp_path / "net.ir")
        text.write_text(text.read_text().replace("abs %3", "abs %0"))
        assert_refused("convert", text, tmp_path / "a.tflite", saying="compile it again")

    def test_a_piece_is_not_saved(self, tmp_path):
        compiled = file_with(tmp_path, {PLAN: plan_of(0, 64, -1, 16, 32, 48)}, "custom.ethos-u")
        piece = "--from", "b", "--to", "y", "-o", tmp_path / "a.tflite"
        assert_refused("extract", compiled, *piece, saying="compile it again")
