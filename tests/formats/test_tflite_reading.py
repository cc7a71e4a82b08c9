"""What a TFLite or Circle file holds is kept, or saving is refused by its name."""

import contextlib
import random
import zipfile

import numpy as np
import pytest

import onetui
from onetui.formats.tflite import codec
from onetui.formats.tflite.schema import Field, Schema, schema
from onetui.ir import DType
from support.documents import decoded, document, reopened, whole_text, written

MX = {"type": -6, "quantization": {"details": ("MXQuantization", {"axis": -1})}}
VARIANT = {"type": 14, "variant_tensors": [{"shape": [-1, 2], "type": 2, "has_rank": True}]}
KEPT = {
    "mx": ("circle", {"result": MX}, "quantization"),
    "mx data": ("circle", {"weights": MX, "data": b"abc"}, "quantization"),
    "variant": ("tflite", {"result": VARIANT}, "variant_tensors"),
    "node's debug index": ("tflite", {"operator": {"debug_metadata_index": 0}}, "debug"),
    "graph's debug index": ("circle", {"graph": {"debug_metadata_index": 7}}, "debug"),
    "mutating": ("tflite", {"operator": {"mutating_variable_inputs": [False, True]}}, "mutating"),
    "unnamed metadata": ("tflite", {"model": {"metadata_buffer": [1]}}, "metadata_buffer"),
    "newer op": ("tflite", {"op": "builtin.999"}, "code"),
    "custom op": (
        "tflite",
        {"op": "custom.A b", "operator": {"custom_options": b"\0\xff"}},
        "custom",
    ),
    "range alone": (
        "tflite",
        {"result": {"quantization": {"min": [0], "max": [6]}}},
        "quantization",
    ),
    "dynamic": ("tflite", {"result": {"shape_signature": [-1]}}, "shape_signature"),
    "name not UTF-8": ("tflite", {"result": {"name": "\udcff\x1b[é"}}, "name"),
    "mixed-case enum": (
        "tflite",
        {
            "op": "fully_connected",
            "operator": {"builtin_options": ("FullyConnectedOptions", {"weights_format": 1})},
        },
        "builtin_options",
    ),
    "second options union": (
        "tflite",
        {
            "op": "stablehlo_concatenate",
            "operator": {"builtin_options2": ("StablehloConcatenateOptions", {"dimension": 3})},
        },
        "builtin_options2",
    ),
}


def fields_named(content, prefix):
    graph = content["subgraphs"][0]
    tables = [content, *content["operator_codes"], graph, *graph["tensors"], *graph["operators"]]
    found = [value for table in tables for key, value in table.items() if prefix in key]
    return [len(value) if prefix == "metadata_buffer" else value for value in found]


@pytest.mark.parametrize("through", ["ir", "recipe", "circle"])
@pytest.mark.parametrize("case", KEPT)
def test_rare_fields_survive(case, through, tmp_path):
    format, changes, field = KEPT[case]
    source = written(tmp_path / f"a.{format}", document(**changes))
    model = onetui.load(source)
    back = reopened(reopened(model, tmp_path / f"b.{through}"), tmp_path / f"c.{format}")
    assert whole_text(back) == whole_text(model)
    got = fields_named(decoded(tmp_path / f"c.{format}"), field)
    assert got and got == fields_named(decoded(source), field)


def details(kind, **fields):
    return {"weights": {"quantization": {"details": (kind, fields)}}}


@pytest.mark.parametrize(
    ("format", "changes", "name"),
    [
        ("tflite", details("CustomQuantization", custom=b"x"), "CustomQuantization of w"),
        ("tflite", details("MultiAxisQuantization"), "MultiAxisQuantization of w"),
        ("tflite", {"weights": {"external_buffer": 1}}, "Tensor.external_buffer"),
        ("tflite", {"model": {"external_buffers": [{"id": 1}]}}, "Model.external_buffers"),
        ("circle", {"weights": {"compression_type": 1}}, "Tensor.compression_type"),
        ("circle", {"graph": {"deprecated_data_format": 1}}, "data_format"),
        ("tflite", {"weights": {"type": 99}}, "tensor type 99"),
        ("tflite", {"result": {"buffer": 1}}, "the data stored with y"),
        (
            "tflite",
            {
                "op": "builtin.999",
                "operator": {"builtin_options": ("GeluOptions", {"approximate": 1})},
            },
            "GeluOptions on builtin.999",
        ),
    ],
)
def test_what_cannot_be_kept_opens_but_is_not_saved(format, changes, name, tmp_path):
    model = onetui.load(written(tmp_path / f"a.{format}", document(**changes)))
    assert name in model.text()
    for suffix in (format, "recipe"):
        with pytest.raises(onetui.Error, match=f"would lose.*{name}"):
            model.save(tmp_path / f"b.{suffix}")
    assert len(list(tmp_path.iterdir())) == 1


def test_a_newer_schema_opens_but_is_not_saved(tmp_path):
    old = schema("tflite")
    tables = {
        **old.tables,
        "Newer": [],
        "Tensor": [*old.tables["Tensor"], Field("new", 11, "i", 0)],
    }
    enums = {**old.numbers, "BuiltinOptions2": {"Newer": 200}}
    content = document(weights={"new": 1}, operator={"builtin_options2": ("Newer", {})})
    (path := tmp_path / "a.tflite").write_bytes(
        codec.encode(Schema("tflite", tables, enums), content)
    )
    model = onetui.load(path)
    assert "= add " in model.text()
    with pytest.raises(onetui.Error, match="BuiltinOptions2 number 200, Tensor field 11"):
        model.save(path)


def test_numbers_that_differ_between_the_schemas_are_translated(tmp_path):
    content = document(weights={"type": 20}, graph={"debug_metadata_index": 3}, data=b"\x21\xf3")
    circle = reopened(onetui.load(written(tmp_path / "a.tflite", content)), tmp_path / "b.circle")
    weights = circle.module.main.nodes[0].input(1)
    assert (weights.dtype, weights.ints) == (DType.U4, [1, 2, 3, 15])
    graph = decoded(tmp_path / "b.circle")["subgraphs"][0]
    assert (graph["tensors"][1]["type"], graph["debug_metadata_index"]) == (-1, 3)


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"data": b"abc"}, "has 3 bytes, not 16"),
        ({"weights": {"buffer": 9}}, "no buffer 9"),
        ({"operator": {"inputs": [0, 7]}}, "no tensor 7"),
        ({"weights": {"type": 5, "shape": []}, "data": np.int32([1, 12, 99]).tobytes()}, "string"),
        ({"model": {"buffers": [{}, {"offset": 1 << 40, "size": 16}]}}, "past its end"),
        ({"op": "call_once"}, "calls itself"),
        (
            details("BlockwiseQuantization", scales=1, zero_points=-1, block_size=2),
            "4 scales for 2",
        ),
    ],
)
def test_damage_is_named(changes, reason, tmp_path):
    with pytest.raises(onetui.Error, match=f"a.tflite: .*damaged.*{reason}"):
        onetui.load(written(tmp_path / "a.tflite", document(**changes)))


def test_any_damage_gives_a_model_or_an_error(tmp_path):
    levels = [
        {
            "format": 1,
            "array_segments": ("Int32Vector", {"values": [0, 2]}),
            "array_indices": ("Uint16Vector", {"values": [1, 3]}),
        }
    ]
    content = document(
        weights={"sparsity": {"traversal_order": [0], "dim_metadata": levels}},
        result={"quantization": {"scale": [0.5], "zero_point": [1]}},
        operator={"builtin_options": ("AddOptions", {"fused_activation_function": 1})},
    )
    path = written(tmp_path / "a.tflite", content)
    whole, rng, refused = path.read_bytes(), random.Random(0), 0
    for attempt in range(200):
        data = bytearray(whole[: rng.randrange(len(whole))] if attempt % 8 == 0 else whole)
        if attempt % 8:
            data[rng.randrange(len(data))] = rng.choice([0, 1, 127, 255, rng.randrange(256)])
        path.write_bytes(data)
        try:
            model = onetui.load(path)
            model.text()
        except onetui.Error as error:
            assert "\n" not in str(error)
            refused += 1
            continue
        with contextlib.suppress(onetui.Error):
            model.save(tmp_path / "b.circle")
    assert 0 < refused < 200


def with_archive(path):
    with zipfile.ZipFile(path, "a") as packed:
        packed.writestr("labels.txt", "cat\ndog")
    return path


@pytest.mark.parametrize("through", ["circle", "ir", "recipe"])
def test_the_appended_archive_survives(through, tmp_path):
    model = onetui.load(with_archive(written(tmp_path / "a.tflite", document())))
    reopened(model, tmp_path / f"b.{through}").save(path := tmp_path / "c.tflite")
    with zipfile.ZipFile(path) as packed:
        assert packed.read("labels.txt") == b"cat\ndog"
        # Some readers take the directory's offsets as they stand.
        assert packed.start_dir == int.from_bytes(path.read_bytes()[-6:-2], "little")


def test_a_damaged_archive_is_not_dropped(tmp_path):
    path = with_archive(written(tmp_path / "a.tflite", document()))
    path.write_bytes(path.read_bytes().replace(b"cat", b"rat"))
    with pytest.raises(onetui.Error, match="damaged appended archive"):
        onetui.load(path).save(path)
