"""Small models whose ops run in different places."""

import importlib.util
import subprocess
import sys

import pytest

from support import model_of

needs_vela = pytest.mark.skipif(not importlib.util.find_spec("ethosu"), reason="needs ethos-u-vela")

MIXED = """graph(%x: f32[1,4,4,4]) {
  %q = quantize %x : i8[1,4,4,4]{scale=0.1}
  %s = add %q, %q : i8[1,4,4,4]{scale=0.2}
  %y = dequantize %s : f32[1,4,4,4]
  return %y
}"""
FLOOR_BETWEEN = """graph(%x: f32[2,3]) {
  %a = abs %x
  %b = neg %a
  %c = floor_mod %b, %b
  %y = abs %c
  return %y
}"""
FOREIGN_BETWEEN = """graph(%x: f32[2,3]) {
  %a = abs %x
  %b = "onnx.Relu" %a : f32[2,3]
  %y = neg %b
  return %y
}"""


def compiled_by_vela(configuration, folder):
    model_of(MIXED).save(path := folder / "m.tflite")
    flags = ["--accelerator-config", configuration, "--output-dir", folder]
    subprocess.run([sys.executable, "-m", "ethosu.vela", path, *flags], capture_output=True)
    return folder / "m_vela.tflite"
