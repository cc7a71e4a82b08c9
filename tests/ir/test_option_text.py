"""Custom options are printed as values, and keep their bytes."""

import base64
import struct

import pytest
from flatbuffers import flexbuffers

from onetui import Error, load
from onetui.ir.text import parse, to_text
from support import shared_file
from support.commanding import onetui


def module(options, op="custom.Mine"):
    if isinstance(options, bytes | bytearray):
        options = f'base64"{base64.b64encode(options).decode()}"'
    return parse(
        f"graph(%0: f32[1]) {{\n  %1 = {op} %0 options={options} : f32[1]\n  return %1\n}}"
    )


def options_of(module):
    return [node.attrs["options"] for node in module.nodes() if "options" in node.attrs]


def test_every_kind_of_value_is_written_as_it_is_read():
    text = (
        '{z=-3 a=0.1 exact=0.30000000000000004 on=true none=null word="null" "two words"=same'
        ' typed=[1,2] untyped=(1,"a b",()) blob=b"\\x00a" inner={big=18446744073709551615}}'
    )
    assert f"options={text} :" in to_text(module(text), weights=True)
    values = flexbuffers.Loads(*options_of(module(text)))
    assert (values["z"], values["exact"], values["untyped"]) == (-3, 0.1 + 0.2, [1, "a b", []])


def test_bytes_that_encoding_would_change_are_kept_until_a_value_is_edited():
    builder = flexbuffers.Builder()
    with builder.Map():
        builder.UInt("size", 7, byte_width=4)
    original = module(data := bytes(builder.Finish()))
    shown, saved = to_text(original), to_text(original, weights=True)
    assert "options={size=7} :" in shown and 'options={size=7} base64"' in saved
    assert options_of(parse(saved)) == options_of(parse(shown, original)) == [data]
    assert flexbuffers.Loads(*options_of(parse(saved.replace("size=7", "size=8")))) == {"size": 8}


def test_a_struct_of_mediapipe_has_named_fields():
    pooling = module(struct.pack("<10i", 1, 2, 3, 4, 5, 1, 0, 0, 0, 0), "custom.MaxUnpooling2D")
    fields = "padding=same stride_w=2 stride_h=3 filter_width=4 filter_height=5 act=relu"
    assert f"options={{{fields}}} :" in to_text(pooling, weights=True)
    with pytest.raises(Error, match="it takes padding, stride_w"):
        module("{padding=same}", "custom.MaxUnpooling2D")


def test_other_bytes_stay_base64():
    assert 'options=base64"AQID"' in to_text(module(b"\1\2\3"))
    damaged = bytearray(flexbuffers.Dumps({"a": 1}))
    for position in range(len(damaged)):
        for byte in (0, 3, 7, 20, 38, 255):
            data = bytes([*damaged[:position], byte, *damaged[position + 1 :]])
            assert options_of(parse(to_text(module(data), weights=True))) == [data]


@pytest.mark.parametrize("text", ["{a=[1,b]}", '{"é"=1}', f"{{a={2**64}}}", "{a=" * 99, "{a}"])
def test_options_that_cannot_be_stored_are_refused(text):
    with pytest.raises(Error, match="line 2"):
        module(text)


def test_composite_attributes_last_through_a_file(tmp_path):
    (tmp_path / "a.ir").write_text("""graph(%x: f32[2]) {
      %y = stablehlo_composite %x name="odml.mine" decomposition=@1 composite_attributes={n=(2,3)}
      return %y
    }
    graph @1(%a: f32[2]) {
      %b = abs %a
      return %b
    }""")
    load(tmp_path / "a.ir").save(tmp_path / "a.tflite")
    assert "composite_attributes={n=(2,3)}" in load(tmp_path / "a.tflite").text()
    dumped = onetui("dump", tmp_path / "a.tflite", "--json").json
    assert dumped["graphs"][0]["nodes"][0]["options"] == {"n": [2, 3]}


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("models/ssd_mobilenet_v1_uint8", "nms_iou_threshold=0.6"),
        ("models/selfie_segmentation_f16", "{padding=same stride_w=2 stride_h=2}"),
        ("micro/audio_preprocessor_int8", "{T=7 fft_length=512}"),
    ],
)
def test_real_options_come_back_from_their_values_alone(name, words):
    original = load(shared_file(f"{name}.tflite")).module
    lines = [line for line in to_text(original).splitlines() if "options=" in line]
    assert words in "".join(lines)
    for line, data in zip(lines, options_of(original), strict=True):
        op = next(word for word in line.split() if word.startswith("custom."))
        assert options_of(
            module(line[line.index("{", line.index("options=")) :].split(" !")[0], op)
        ) == [data]
