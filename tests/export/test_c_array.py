"""A written C array compiles, holds the model, and says how to set TFLite Micro up."""

import importlib.util
import re
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from onetui import Error, Model, load
from onetui.formats.c_array_parsing import model_bytes
from onetui.ir.text import parse
from onetui.samples import sample_file
from onetui.settings import Settings
from support.commanding import assert_refused, onetui
from support.driving import driving

INT8 = sample_file("shapes_int8.tflite")
CLAMP = "graph(%x: f32[1,8]) {\n  %y = relu_n1_to_1 %x\n  return %y\n}"
FOREIGN = "graph(%x: f32[1,8]) {\n  %y = custom.Mine %x : f32[1,8]\n  return %y\n}"
METHODS = [
    "AddConv2D",
    "AddDepthwiseConv2D",
    "AddFullyConnected",
    "AddMean",
    "AddReshape",
    "AddSoftmax",
    "AddTranspose",
]
STRICT = ["-Wall", "-Wextra", "-Werror", "-pedantic"]
MAIN = """
#include <stdint.h>
#include <stdio.h>
struct Recorder {
%s
};
int main() {
  Recorder resolver;
  if (!g_my_net_2_add_ops(resolver) || (uintptr_t)g_my_net_2_model_data %% 16) return 1;
  fprintf(stderr, "%%d %%d", g_my_net_2_op_count, g_my_net_2_arena_size);
  fwrite(g_my_net_2_model_data, 1, g_my_net_2_model_data_size, stdout);
}
"""


def arena_size(path):
    return int(re.search(r"_arena_size = (\d+)", path.read_text())[1])


@pytest.mark.skipif(not (shutil.which("cc") and shutil.which("c++")), reason="needs a C compiler")
@pytest.mark.parametrize("suffix", [".h", ".cc", ".c"])
def test_a_program_gets_the_model_and_calls_the_resolver(suffix, tmp_path):
    def build(*command):
        subprocess.run([*command, *STRICT], cwd=tmp_path, check=True)

    path = tmp_path / f"my net.2{suffix}"
    (notice,) = load(INT8).save(path)
    load(INT8).save(plain := tmp_path / "net.tflite")
    if suffix != ".cc":
        (tmp_path / "array.c").write_text(f'#include "{path.name}"\n')
        build("cc", "-std=c11", "-c", "array.c", "-o", "array.o")
    if suffix == ".h":
        usage, others = f'#include "{path.name}"\n' * 2, []
    else:
        usage = path.read_text().partition("\n")[2].partition("*/")[0]
        others = [path.name if suffix == ".cc" else "array.o"]
    recorders = (f'int {name}() {{ fputs("{name} ", stderr); return 0; }}' for name in METHODS)
    (tmp_path / "main.cc").write_text(usage + MAIN % "\n".join(recorders))
    build("c++", "-std=c++11", "main.cc", *others, "-o", "main")
    done = subprocess.run([tmp_path / "main"], capture_output=True, check=True)
    assert done.stdout == plain.read_bytes() == model_bytes(path)
    *called, count, size = done.stderr.decode().split()
    assert (called, int(count)) == (METHODS, len(METHODS))
    assert f"an arena of {int(size):,} bytes" in notice


@pytest.mark.skipif(not importlib.util.find_spec("tflite_micro"), reason="needs tflite-micro")
def test_tflite_micro_runs_it_in_the_stated_arena_but_not_in_much_less(tmp_path):
    path = tmp_path / "net.cc"
    status, out, _ = onetui("opt", INT8, "-o", path)
    assert status == 0 and "on TFLite Micro" in out
    (binary := tmp_path / "net.tflite").write_bytes(model_bytes(path))
    code = (
        "import sys; from tflite_micro.python.tflite_micro.runtime import Interpreter;"
        "Interpreter.from_file(sys.argv[1], arena_size=int(sys.argv[2])).invoke()"
    )

    def runs_in(size):
        command = [sys.executable, "-c", code, binary, str(size)]
        return subprocess.run(command, capture_output=True).returncode == 0

    assert runs_in(arena_size(path)) and not runs_in(arena_size(path) * 9 // 10 - 2048)


def test_it_is_legalized_for_tflite_micro_unless_another_target_is_named(tmp_path):
    (source := tmp_path / "clamp.ir").write_text(CLAMP)
    micro, litert = tmp_path / "micro.h", tmp_path / "litert.h"
    assert onetui("convert", source, micro, "--no-verify").status == 0
    assert onetui("convert", source, litert, "--no-verify", "--target", "litert").status == 0
    assert "relu_n1_to_1" not in load(micro).text() and "AddMinimum" in micro.read_text()
    assert "relu_n1_to_1" in load(litert).text() and "resolver" not in litert.read_text()
    x = np.linspace(-2, 2, 8, dtype=np.float32)[None]
    np.testing.assert_array_equal(load(micro)(x), x.clip(-1, 1))
    load(litert).save(micro)
    assert "relu_n1_to_1" not in load(micro).text()


def test_an_op_that_tflite_micro_lacks_is_saved_only_by_force(tmp_path):
    (source := tmp_path / "mine.ir").write_text(FOREIGN)
    path = tmp_path / "mine.cc"
    assert_refused("convert", source, path, saying="TFLite Micro has no")
    with pytest.raises(Error, match="TFLite Micro has no"):
        Model(parse(FOREIGN)).save(path)
    assert not path.exists()
    out = onetui("convert", source, path, "--force", "--no-verify").out
    assert "no resolver calls and no arena size" in out and "custom.Mine" in load(path).text()


def test_an_array_for_an_npu_says_that_vela_has_not_compiled_it(tmp_path):
    assert "with Vela" in load(INT8).save(tmp_path / "net.h", target="ethos-u55-128")[-1]


def test_weights_after_the_flatbuffer_move_into_it(tmp_path):
    module = load(INT8).module
    outside = replace(module, properties={**module.properties, "weights_outside": True})
    Model(outside).save(path := tmp_path / "net.h")
    assert "weights_outside" not in load(path).module.properties


async def test_the_tui_saves_one_and_opens_it(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    async with driving(Settings(INT8)) as screen:
        text = await screen.press("ctrl+s", "ctrl+u", *"net.h", "enter")
    assert "Saved net.h" in text and arena_size(tmp_path / "net.h") > 0
    async with driving(Settings(tmp_path / "net.h")) as screen:
        assert "depthwise_conv_2d" in await screen.press("down")
