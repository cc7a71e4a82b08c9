"""Models are read from C arrays as tools and people write them."""

import numpy as np
import pytest

import onetui
from onetui.formats.c_array_parsing import model_bytes
from onetui.samples import sample_file
from support.commanding import assert_refused

MODEL = sample_file("shapes_int8.tflite")
DATA = MODEL.read_bytes() + bytes(-MODEL.stat().st_size % 4)
HEX = ", ".join(f"0x{byte:02x}" for byte in DATA)
XXD = f"unsigned char net_tflite[] = {{\n  {HEX}\n}};\nunsigned int net_tflite_len = {len(DATA)};\n"


def listing(form, dtype=np.uint8):
    return ",\n".join(map(form.format, np.frombuffer(DATA, dtype).tolist()))


def string(form):
    lines = (DATA[start : start + 16] for start in range(0, len(DATA), 16))
    return "\n".join('"' + "".join(map(form.format, line)) + '" // "text"' for line in lines)


SOURCES = {
    "xxd": XXD,
    "xxd from a pipe": f"  {HEX}\n",
    "generator": '#include "net.h"\nalignas(16) const unsigned char g_net[] = {'
    + listing("{:#x}")
    + "};",
    "attribute": "#define ALIGN __attribute__((aligned(4)))\nnamespace app {\n"
    f"const uint8_t net[{len(DATA)}] ALIGN PROGMEM = {{{HEX},}};\n}}",
    "comments": f"/* it's {{ 0x00 }} */\n// old = {{{HEX}, 0}};\nchar net[] = {{"
    + listing("/* }}, */ 0X{:02X}U // 1,\n")
    + "};",
    "other arrays": f'int a[] = {{1, 2}}; float b[] = {{0.5f}}; char *c[] = {{"//", "{{"}};\n{XXD}',
    "signed decimal": "signed char net[] = {" + listing("{}", np.int8) + "};",
    "octal": "char net[] = {" + listing("(char)0{:o}") + "};",
    "characters": "char net[] = {" + listing("'\\x{:02x}'") + "};",
    "words": "const uint32_t net[] = {" + listing("0x{:08x}UL", "<u4") + "};",
    "std::array": f"constexpr std::array<uint8_t, {len(DATA)}> net{{{{{HEX}}}}};",
    "macro": "#define NET { \\\n" + listing("{}").replace("\n", " \\\n") + " }\n",
    "hex string": "const char net[] =\n" + string("\\x{:02x}") + "\n;",
    "octal string": "const char net[] = {\n" + string("\\{:03o}") + "\n};",
}


@pytest.mark.parametrize("style", SOURCES)
def test_every_style_gives_the_same_bytes(style, tmp_path):
    (path := tmp_path / "net.cc").write_text(SOURCES[style])
    assert model_bytes(path) == DATA


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "latin-1"])
def test_a_file_from_windows_opens_as_the_model(encoding, tmp_path):
    path = tmp_path / "my net.CPP"
    path.write_text(f"// modèle\n{XXD}", encoding, newline="\r\n")
    assert onetui.load(path).text(weights=True) == onetui.load(MODEL).text(weights=True)


BAD = {
    "declares g_net but holds no model": "extern const unsigned char g_net[];",
    "none of its arrays holds a TFLite model": "int a[] = {1, 2, 3, 4, 5, 6, 7, 8, 9};",
    "2 models, such as net_tflite and second": f"{XXD}char second[] = {{{HEX}, 0}};",
    "holds '...', which is no 8-bit integer": f"char net[] = {{{HEX}, ...}};",
    "holds '256', which is no 8-bit integer": f"char net[] = {{{HEX}, 256}};",
    "truncated or damaged": XXD[: XXD.index(",", 2000)] + "};",
    "no closing brace": XXD[: XXD.index("}")],
}


@pytest.mark.parametrize("message", BAD)
def test_a_file_without_one_whole_model_is_refused(message, tmp_path):
    (path := tmp_path / "net.h").write_text(BAD[message])
    assert_refused("dump", path, saying=message)
