"""`run --stream` cuts frames, carries state and plots the outputs."""

import wave
from pathlib import Path

import numpy as np
import pytest

from onetui.cli.streaming import plot
from support import shared_file
from support.commanding import assert_refused, onetui

SUM = """graph(%x "x": f32[1,2], %s "{}": f32[1,2]) {{
  %t "{}" = add %x, %s
  %y "y" = reduce_max %t, [1]
  return %y, %t
}}"""
TWO = """graph(%x "x": f32[1], %a "a": f32[1], %b "b": f32[1]) {
  %p "p" = add %x, %a
  %q "q" = add %p, %b
  return %p, %q
}"""
COPY = 'graph(%x "x": {}) {{\n  %y "y" = maximum %x, %x\n  return %y\n}}'
FRAMES = np.arange(10, dtype=np.float32).reshape(5, 2)


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("x.npy", FRAMES)


def model(text):
    Path("net.ir").write_text(text)
    return "net.ir"


def streamed(text, *flags):
    result = onetui("run", model(text), "--stream", "--json", *flags)
    assert result.status == 0, result.err
    return result.json


def values(document, key="outputs"):
    return np.squeeze(document[key][0]["elements"]).tolist()


@pytest.mark.parametrize("names", [("state", "stateN"), ("h_in", "h_out"), ("arg:1", "Call:0")])
def test_state_is_found_and_starts_at_zero(names):
    document = streamed(SUM.format(*names), "-i", "x.npy", "--show", names[1])
    assert document["carried"] == [{"input": names[0], "output": names[1]}]
    assert values(document, "tensors") == FRAMES.cumsum(0).tolist()
    assert values(document) == [1, 4, 9, 16, 25] and document["frames"] == 5


def test_a_given_input_is_the_first_state_only_if_its_name_says_so():
    flags = "-i", "x.npy", "-i", "100", "--frames", "3"
    assert values(streamed(SUM.format("h", "next_h"), *flags)) == [101, 104, 109]
    assert values(streamed(SUM.format("bias", "t"), *flags)) == [101, 103, 105]
    assert values(streamed(SUM.format("h", "next_h"), *flags, "--carry", "none")) == [101, 103, 105]


def test_states_of_one_type_must_be_named():
    assert_refused("run", model(TWO), "-i", "x=1", "--frames", "4", saying="--carry OUTPUT=INPUT")
    document = streamed(TWO, "-i", "x=1", "--frames", "4", "--carry", "p=a", "--carry", "q=b")
    assert values(document) == [1, 2, 3, 4]
    assert np.ravel(document["outputs"][1]["elements"]).tolist() == [1, 3, 6, 10]


def test_quantized_state_keeps_its_real_value():
    text = """graph(%x "x": i8[1]{scale=1 zero=0}, %h "h": i8[1]{scale=1 zero=0}) {
      %y "h_out" = add %x, %h : i8[1]{scale=0.5 zero=-10}
      return %y
    }"""
    (output,) = streamed(text, "-i", "x=2", "--frames", "3")["outputs"]
    assert (output["elements"], output["real"]) == ([[-6], [-2], [2]], [[2], [4], [6]])


def test_a_long_signal_is_cut_along_the_axis_that_is_too_long():
    np.save("long.npy", signal := np.arange(24, dtype=np.float32).reshape(3, 8))
    document = streamed(COPY.format("f32[1,3,3]"), "-i", "long.npy", "--hop", "2")
    assert values(document) == [signal[:, at : at + 3].tolist() for at in (0, 2, 4)]
    assert document["notices"] == ["the last 1 of 8 steps of long.npy fill no frame"]


@pytest.mark.parametrize(("dtype", "scale"), [("i16", 1), ("f32", 32768)])
def test_audio_is_scaled_for_a_float_input_only(dtype, scale):
    samples = np.array([[0, 16384], [-32768, 5]], np.int16)
    with wave.open("a.WAV", "wb") as file:
        file.setparams((1, 2, 16000, 0, "NONE", ""))
        file.writeframes(samples.tobytes())
    assert (
        values(streamed(COPY.format(f"{dtype}[1,2]"), "-i", "a.WAV")) == (samples / scale).tolist()
    )


def test_raw_frames_are_saved_with_a_leading_axis():
    FRAMES.tofile("x.bin")
    streamed(COPY.format("f32[1,2]"), "-i", "x.bin", "--save", "y.npy")
    np.testing.assert_array_equal(np.load("y.npy"), FRAMES[:, None])


def test_without_input_each_frame_is_random_and_is_not_taken_for_state():
    document = streamed(COPY.format("f32[1]"))
    assert document["carried"] == [] and len(set(values(document))) == 100


def test_variables_last_from_frame_to_frame_as_on_litert():
    litert = pytest.importorskip("ai_edge_litert.interpreter")
    path = shared_file("models/wakeword_okay_nabu_vars.tflite")
    frames = np.random.default_rng(0).integers(-128, 128, (30, 1, 3, 40), np.int8)
    np.save("long.npy", frames.reshape(90, 40))
    reference = litert.Interpreter(
        str(path), experimental_op_resolver_type=litert.OpResolverType.BUILTIN_REF
    )
    reference.allocate_tensors()
    expected = []
    for frame in frames:
        reference.set_tensor(0, frame)
        reference.invoke()
        expected.append(reference.get_tensor(reference.get_output_details()[0]["index"]).item())
    document = onetui("run", path, "-i", "long.npy", "--stream", "--json").json
    assert values(document) == expected and len(set(expected)) > 1


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("-i x.npy --frames 6", "the input has 5 frames"),
        ("-i x=1 --stream", "the input is one frame"),
        ("-i x=1 --hop 2", "--hop needs"),
        ("-i x.npy --carry y=h", "y is f32[1], but h is f32[1,2]"),
        ("-i x.npy --carry h_out=x", "two values in each frame"),
        ("--carry h", "takes OUTPUT=INPUT"),
        ("--stream --print y", "do not work on a stream"),
        ("--stream -i net.wav", "not a whole WAV file"),
    ],
)
def test_mistakes_are_named(flags, message):
    Path("net.wav").write_text("no audio")
    assert_refused("run", model(SUM.format("h", "h_out")), *flags.split(), saying=message)


def test_a_plot_keeps_a_peak_and_a_nan_that_last_one_frame():
    numbers = np.zeros((1000, 2))
    numbers[501, 0], numbers[999, 1] = 8, np.nan
    assert plot(numbers, ["yes", "no"], 24) == [
        "yes│▁▁▁▁▁▁▁▁▁▁█▁▁▁▁▁▁▁▁▁",
        " no│▁▁▁▁▁▁▁▁▁▁▁▁▁▁▁▁▁▁▁!",
        "    0          frame 999",
        "min 0 in frame 0  max 8 in frame 501  ! NaN or infinity, first in frame 999",
    ]
