"""WAV files reach a model at its rate, length and number format, or are refused."""

import json
import struct
from pathlib import Path

import flatbuffers
import numpy as np
import pytest

from onetui import Error, load
from onetui.formats.resampling import resampled
from onetui.formats.wav import read_wav
from onetui.ir.text.literals import encoded
from support import shared_file
from support.commanding import assert_refused, onetui
from support.inputs import echo, opened, read, wav, wav_bytes

RAMP = np.array([0, 0.5, -1, 0.25])


@pytest.fixture(autouse=True)
def in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def tone(hertz, rate, seconds=0.25):
    return 0.5 * np.sin(2 * np.pi * hertz * np.arange(int(rate * seconds)) / rate + 1)


@pytest.mark.parametrize("extensible", [False, True])
@pytest.mark.parametrize("encoding", ["u8", "i16", "i24", "i32", "f32", "f64"])
def test_every_encoding_gives_the_same_samples(encoding, extensible):
    stereo = np.stack([RAMP, RAMP[::-1]], 1)
    recording = read_wav(Path(wav(stereo, 44100, encoding, extensible)))
    assert (recording.samples.tolist(), recording.rate) == (stereo.tolist(), 44100)


@pytest.mark.parametrize("size", [bytes(4), b"\xff" * 4])
def test_a_file_that_was_written_to_a_pipe_is_read_to_its_end(size):
    start, _, data = wav_bytes(RAMP).partition(b"data")
    Path("a.wav").write_bytes(start + b"data" + size + data[4:12])
    assert read_wav(Path("a.wav")).samples.ravel().tolist() == RAMP.tolist()


def test_the_chunk_after_the_data_of_an_rf64_file_is_not_audio():
    start, _, data = wav_bytes(RAMP).partition(b"data")
    sizes = b"ds64" + struct.pack("<IQQQI", 28, 0, 2 * RAMP.size, RAMP.size, 0)
    unsized = b"\xff" * 4
    header = b"RF64" + unsized + b"WAVE" + sizes + start[12:]
    Path("a.wav").write_bytes(header + b"data" + unsized + data[4:])
    assert read_wav(Path("a.wav")).samples.ravel().tolist() == RAMP.tolist()


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"ID3", "not a whole WAV file"),
        (wav_bytes(RAMP)[:40], "not a whole WAV file"),
        (wav_bytes(RAMP, 1), "sample rate is 1 Hz"),
        (wav_bytes([np.nan], encoding="f32"), "NaN"),
        (wav_bytes(RAMP).replace(b"\1\0\1\0", b"\7\0\1\0"), "compressed"),
        (wav_bytes(RAMP).replace(b"\1\0\1\0", b"\1\0\0\0"), "0 channels"),
    ],
    ids=range(6),
)
def test_a_file_that_cannot_be_read_is_refused(data, message):
    Path("a.wav").write_bytes(data)
    assert_refused("run", echo(audio="f32[4]"), "-i", "a.wav", saying=message)


@pytest.mark.parametrize("rate", [8000, 11025, 44100, 48000])
def test_resampling_keeps_a_tone_without_a_delay(rate):
    arrays, how = read(echo(x="f32[1,?]"), wav(tone(3000, rate, 0.2), rate, "f32"))
    assert np.abs(arrays["x"][0] - tone(3000, 16000, 0.2))[200:-200].max() < 1e-5
    assert f"resampled from {rate / 1000:g} to 16 kHz (the default" in how


def test_resampling_leaves_no_alias_and_a_limit_changes_no_sample():
    high = tone(8100, 44100).astype(np.float32)[:, None]
    whole = resampled(high, 44100, 16000)
    assert np.abs(whole[200:-200]).max() < 1e-5
    np.testing.assert_array_equal(resampled(high, 44100, 16000, 301), whole[:301])


@pytest.mark.parametrize(
    ("type", "wanted", "words"),
    [
        ("f32[1,2]", [[0, 0.5]], "only the first 0.000125 of 0.00025 s"),
        ("f32[?,5,1]", [[[0], [0.5], [-1], [0.25], [0]]], "padded with silence"),
        ("i16[4]", [0, 16384, -32768, 8192], "16 kHz"),
        ("i8[5]{scale=0.0078125 zero=1}", [1, 65, -127, 33, 1], "padded"),
        ("f32[1,2,?]", [[RAMP.tolist()] * 2], "16 kHz"),
    ],
)
def test_audio_is_fitted_to_the_input(type, wanted, words):
    arrays, how = read(echo(audio=type), wav(RAMP))
    assert arrays["audio"].tolist() == wanted and words in how


def test_channels_are_mixed_unless_the_input_has_two():
    stereo = np.stack([RAMP, 0 * RAMP], 1)
    assert read(echo(x="f32[?]"), wav(stereo))[0]["x"].tolist() == (RAMP / 2).tolist()
    assert read(echo(x="f32[1,2,?]"), wav(stereo))[0]["x"].tolist() == [stereo.T.tolist()]


def test_the_rate_comes_from_the_flag_an_input_or_the_files_of_the_model():
    model, file = echo(sr="i64[]", x="f32[1,?]", length="i64[1]"), wav(tone(100, 48000), 48000)

    def rate_and_length(*given, **settings):
        arrays, _ = read(model, file, *given, **settings)
        assert arrays["length"] == arrays["x"].size
        return arrays["sr"], arrays["x"].size

    assert rate_and_length() == (16000, 4000)
    assert rate_and_length("sr=8000") == rate_and_length(sample_rate=8000) == (8000, 2000)
    with pytest.raises(Error, match="--sample-rate is 8000, but"):
        rate_and_length("sr=16000", sample_rate=8000)
    Path("preprocessor_config.json").write_text('{"sampling_rate": 24000, "do_normalize": true}')
    assert rate_and_length() == (24000, 6000)
    assert read(model, file)[0]["x"].std() == pytest.approx(1, abs=1e-4)
    model.write_text('metadata "sample_rate" = b"32000"\n' + model.read_text())
    assert rate_and_length() == (32000, 8000)
    assert load(model, sample_rate=4000).run(file).outputs[1].size == 1000


@pytest.mark.parametrize(
    ("type", "message"),
    [
        ("f32[1,49,10,1]", "holds no waveform"),
        ("f32[1,80,100]", "holds no waveform"),
        ("f32[1,1960]", "If it takes a waveform, give --sample-rate"),
        ("i8[1,16000]{scale=0.1 zero=-128}", "may take features"),
    ],
)
def test_a_model_that_takes_features_gets_no_waveform(type, message):
    assert_refused("run", echo(x=type), "-i", wav(RAMP), saying=message)


@pytest.mark.parametrize(
    ("bands", "peaks", "levels", "mean"),
    [
        (80, [1, 18, 58, 76], [1.23183, 1.39454, 1.2938, 1.25538], -0.43457893),
        (128, [2, 28, 94, 122], [1.24031, 1.44423, 1.3612, 1.32063], -0.40057796),
    ],
)
def test_whisper_gets_the_spectrogram_of_its_feature_extractor(bands, peaks, levels, mean):
    """The numbers are from WhisperFeatureExtractor of transformers 5.27, for this chirp."""
    chirp = 0.5 * np.sin(2 * np.pi * 3500 * (np.arange(16000) / 16000) ** 2)
    (features,) = read(echo(x=f"f32[?,{bands},3000]"), wav(chirp, encoding="f32"))[0]["x"]
    frames = features[:, [0, 10, 50, 99]]
    assert frames.argmax(0).tolist() == peaks
    assert frames.max(0) == pytest.approx(levels, abs=1e-5)
    assert features[:, :101].mean() == pytest.approx(mean, abs=1e-6)


def test_the_rate_comes_from_tflite_metadata():
    builder = flatbuffers.Builder()

    def table(slot, child, kind=None):
        builder.StartObject(slot + 1)
        builder.PrependUOffsetTRelativeSlot(slot, child, 0)
        if kind:
            builder.PrependUint8Slot(0, kind, 0)
        return builder.EndObject()

    def vector(child):
        builder.StartVector(4, 1, 4)
        builder.PrependUOffsetTRelative(child)
        return builder.EndVector()

    builder.StartObject(1)
    builder.PrependUint32Slot(0, 8000, 0)
    tensor = table(3, table(1, builder.EndObject(), kind=4))
    builder.Finish(table(3, vector(table(2, vector(tensor)))), b"M001")
    model = echo(x="f32[1,100]")
    entry = f'metadata "TFLITE_METADATA" = {encoded(bytes(builder.Output()))}'
    model.write_text(f"{entry}\n{model.read_text()}")
    assert "resampled from 16 to 8 kHz" in read(model, wav(RAMP))[1]


def test_a_configuration_names_whisper_where_the_shape_does_not():
    config = {"feature_extractor_type": "WhisperFeatureExtractor", "feature_size": 128}
    Path("preprocessor_config.json").write_text(json.dumps(config))
    assert read(echo(x="f32[?,?,?]"), wav(RAMP))[0]["x"].shape == (1, 128, 3000)


def test_a_folder_of_recordings_is_a_data_set():
    Path("clips").mkdir()
    for rate in (8000, 48000):
        wav(tone(100, rate), rate, name=f"clips/{rate}.WAV")
    first, second = (each.arrays[0] for each in opened(echo(x="f32[8000]"), "clips").each_sample())
    assert np.abs(first - second)[200:3800].max() < 1e-4 < first.max()


def test_a_stream_is_resampled_only_to_a_rate_that_is_stated():
    arguments = ("run", echo(audio="f32[1,100]"), "-i", wav(tone(100, 8000), 8000), "--stream")
    kept = onetui(*arguments, "--json").json
    assert kept["frames"] == 20 and "keeps its 8,000 Hz" in kept["notices"][0]
    assert onetui(*arguments, "--json", "--sample-rate", 16000).json["frames"] == 40


def test_silero_gets_its_rate_state_and_context_as_from_its_own_wrapper():
    runtime = pytest.importorskip("onnxruntime")
    model, file = shared_file("models/silero_vad_op18.onnx"), shared_file("micro/yes_1000ms.wav")
    session = runtime.InferenceSession(str(model))
    samples = np.pad(read_wav(file).samples[:, 0], (64, 0))
    inputs, wanted = {"sr": np.array(16000), "state": np.zeros((2, 1, 128), np.float32)}, []
    for start in range(0, 31 * 512, 512):
        speech, inputs["state"] = session.run(
            None, inputs | {"input": samples[None, start:][:, :576]}
        )
        wanted.append(speech.item())
    found = onetui("run", model, "-i", file, "--stream", "--json").json["outputs"][0]["elements"]
    assert np.ravel(found) == pytest.approx(wanted, abs=1e-4)
    assert load(model).run(file).outputs[0].item() == pytest.approx(wanted[0], abs=1e-4)
