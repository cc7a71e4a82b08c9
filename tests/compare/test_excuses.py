"""Differences that are no fault, each beside a similar one that is."""

import zipfile
from pathlib import Path

import numpy as np
import pytest

import onetui
from onetui.runtime.checking.verdict import Reason
from support import commanding, model_of, shared_file


def mean_of(count, factor=None, less=0.0):
    """The factor stands for what another order of adding does to the mean."""
    scaled = f"%scaled = mul %x, {factor}" if factor else ""
    return model_of(f"""graph(%x: f32[1,{count},4]) {{
      {scaled}
      %mean = mean {"%scaled" if factor else "%x"}, [1]
      %y = sub %mean, {less}
      return %y
    }}""")


@pytest.mark.parametrize(
    ("count", "factor", "is_fault"),
    [(100_000, 1.002, False), (1000, 1.002, True), (100_000, 1.01, True), (2_000_000, 1.1, True)],
)
def test_only_a_long_sum_may_lose_precision(count, factor, is_fault):
    inputs = {"x": np.full((1, count, 4), 0.5, np.float32)}
    found = onetui.compare(mean_of(count), mean_of(count, factor), inputs)
    assert bool(found.faults) == is_fault
    assert ("100,000 terms" in found.verdict.detail) == (not is_fault)


@pytest.mark.parametrize("count", [1, 100_000])
def test_a_mask_beside_a_sum_excuses_no_error(count):
    inputs = {"x": np.broadcast_to(np.float32([0.5, 1, 2, -1e9]), (1, count, 4))}
    wrong = mean_of(count, "[2.0,2.0,2.0,1.0]")
    assert onetui.compare(mean_of(count), wrong, inputs).first_value.name == "mean"


def test_a_long_sum_does_not_excuse_an_output_that_is_far_off():
    models = mean_of(100_000, less=0.49), mean_of(100_000, 1.002, less=0.49)
    found = onetui.compare(*models, {"x": np.full((1, 100_000, 4), 0.5, np.float32)})
    assert [pair.verdict.reason for pair in found.faults] == [Reason.AMPLIFIED]


THERE_AND_BACK = """graph(%x "x": f32[256]) {
  %a "a" = add %x, 8.0
  %y "y" = sub %a, 8.0
  return %y
}"""


def rounded(shift, shift_back):
    return model_of(f"""graph(%x "x": f32[256]) {{
      %s = add %x, {shift}
      %a "a" = quantize %s : i8[256]{{scale=0.08}}
      %d = dequantize %a
      %y "y" = sub %d, {shift_back}
      return %y
    }}""")


@pytest.mark.parametrize(("shift_back", "faults"), [(8.2, []), (7.8, ["y"])])
def test_a_layer_may_make_up_for_the_error_that_it_inherits(shift_back, faults):
    found = onetui.compare(model_of(THERE_AND_BACK), rounded(8.2, shift_back))
    assert [pair.a.name for pair in found.faults] == faults
    assert found.pairs[-1].added.sqnr < 14


def test_a_scale_that_moved_into_the_queries_is_no_fault(tmp_path):
    model = shared_file("exports/dinov2_dd23.onnx")
    with zipfile.ZipFile(shared_file("data/photos.zip")) as photos:
        names = sorted(name for name in photos.namelist() if name.endswith(".jpg"))[:16]
        first, *_ = [Path(photos.extract(name, tmp_path)) for name in names]
    saved = tmp_path / "int8.tflite"
    commanding.onetui("quantize", model, "--calibrate", first.parent, "-o", saved)
    assert commanding.onetui("compare", model, saved, "-i", first).status == 0


def test_equalized_channels_pair_although_the_image_has_as_many_rows():
    plain = model_of("""graph(%x "x": f32[1,4,4,4]) {
      %a "a" = neg %x
      %y "y" = abs %a
      return %y
    }""")
    equalized = model_of("""graph(%x "x": f32[1,4,4,4]) {
      %t = transpose %x, [0,2,3,1]
      %a "a/transposed/equalized" = mul %t, [-0.02,-0.03,-0.04,-0.05]
      %b = mul %a, [50.0,33.333332,25.0,20.0]
      %c = transpose %b, [0,3,1,2]
      %y "y" = abs %c
      return %y
    }""")
    found = onetui.compare(plain, equalized)
    assert [pair.layout.axes for pair in found.pairs if pair.a.name == "a"] == [(0, 3, 1, 2)]
    assert found.faults == []


@pytest.mark.parametrize(("factor", "faults"), [(100.0, []), (1.0, ["a"])])
def test_noise_in_a_dead_equalized_channel_counts_only_if_it_reaches_the_next_layer(factor, faults):
    plain = model_of("""graph(%x: f32[64,2]) {
      %a = relu %x
      %y = fully_connected %a, [[1.0,1.0]]
      return %y
    }""")
    equalized = model_of(f"""graph(%x: f32[64,2]) {{
      %m = mul %x, [1.0,{factor}]
      %a "a/equalized" = quantize %m : i8[64,2]{{scale=0.01}}
      %d = dequantize %a
      %y = fully_connected %d, [[1.0,{1 / factor}]]
      return %y
    }}""")
    alive = np.random.default_rng(0).random((64, 2), np.float32) / np.float32([1, factor])
    found = onetui.compare(plain, equalized, [{"x": alive}, {"x": alive * np.float32([1, -1])}])
    assert [pair.a.name for pair in found.faults] == faults
