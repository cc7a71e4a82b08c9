"""TFLite Micro's signal ops."""

import wave

import numpy as np
import pytest
from flatbuffers import flexbuffers

import onetui
from onetui.ir import Builder, DType, Error, TensorType
from support import built, seeds, shared_file
from support.micro_values import assert_matches_micro, random_frames

F32, I16, I32, U32 = DType.F32, DType.I16, DType.I32, DType.U32
TYPE_NUMBERS = {F32: 0, I32: 2, I16: 7}


def signal(name, *operands, **options):
    """A model of one op. An operand is a constant array, or the dtype and shape of an input."""
    b = Builder()
    values = [b.input(TensorType(*each)) if isinstance(each, tuple) else each for each in operands]
    packed = bytes(flexbuffers.Dumps(options))
    return built(b, b.results(f"custom.Signal{name}", *values, options=packed))


def of_every_size(rng, model, count=8):
    """Frames whose integers have any number of significant bits."""
    return [
        [array >> rng.integers(0, 8 * array.itemsize, array.shape, array.dtype) for array in frame]
        for frame in random_frames(rng, model, count)
    ]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("dtype", [I16, I32, F32], ids=str)
@pytest.mark.parametrize("length", [4, 8, 16, 256, 512])
def test_ffts(rng, dtype, length):
    options = {"T": TYPE_NUMBERS[dtype], "fft_length": length}
    for name, size in (("Rfft", length - 1), ("Irfft", length + 2)):
        model = signal(name, (dtype, (2, size)), **options)
        assert_matches_micro(model, random_frames(rng, model, 2))


def test_the_integer_fft_is_the_real_one_divided_by_its_length(rng):
    frame = rng.integers(-20000, 20000, 64, np.int16)
    model = signal("Rfft", (I16, (64,)), T=7, fft_length=64)
    (parts,) = model.run({"%0": frame}).outputs
    np.testing.assert_allclose(parts, np.fft.rfft(frame).view(float) / 64, atol=3)


def test_window(rng):
    model = signal("Window", (I16, (3, 40)), rng.integers(-9000, 9000, 40, np.int16), shift=12)
    assert_matches_micro(model, random_frames(rng, model, 2))


def test_auto_scale_with_silence_and_clipping():
    frames = [0, 0, 0], [1, -3, 2], [5, -32768, 9], [-32768, -7, -3], [1, 2, -32768], [0, 0, -256]
    model = signal("FftAutoScale", (I16, (3,)))
    assert_matches_micro(model, [[np.array(frame, np.int16)] for frame in frames])


def test_energy(rng):
    model = signal("Energy", (I16, (40,)), start_index=0, end_index=20)
    assert_matches_micro(model, [*random_frames(rng, model, 2), [np.full(40, -32768, np.int16)]])


def test_filter_bank(rng):
    weights = rng.integers(-100, 4096, (2, 16), np.int16)
    bands = np.array([[0, 2, 5, 9], [0, 4, 8, 12], [4, 0, 3, 4]], np.int16)
    model = signal("FilterBank", (U32, (13,)), *weights, *bands, num_channels=3)
    assert_matches_micro(model, random_frames(rng, model, 3))
    with pytest.raises(Error, match="a band reaches outside"):
        signal("FilterBank", (U32, (12,)), *weights, *bands, num_channels=3).run()


@pytest.mark.parametrize("bits", [0, 3])
def test_square_root(rng, bits):
    model = signal("FilterBankSquareRoot", (DType.U64, (99,)), np.array(bits, np.int32))
    ends = np.resize(np.array([0, 2**32 - 1, 2**32, 2**64 - 1], np.uint64), 99)
    assert_matches_micro(model, [*of_every_size(rng, model), [ends]])


@pytest.mark.parametrize("clamping", [False, True])
def test_spectral_subtraction(rng, clamping):
    model = signal(
        "FilterBankSpectralSubtraction",
        (U32, (41,)),
        alternate_one_minus_smoothing=15401,
        alternate_smoothing=983,
        clamping=clamping,
        min_signal_remaining=819,
        num_channels=41,
        one_minus_smoothing=15975,
        smoothing=409,
        smoothing_bits=10,
        spectral_subtraction_bits=14,
    )
    assert_matches_micro(model, of_every_size(rng, model))


def test_pcan(rng):
    gains = rng.integers(-32768, 32767, 125, np.int16)
    model = signal("PCAN", (U32, (500,)), (U32, (500,)), gains, snr_shift=6)
    assert_matches_micro(model, of_every_size(rng, model))


@pytest.mark.parametrize("scale", [64, 1600, 65536])
def test_log(rng, scale):
    model = signal("FilterBankLog", (U32, (2000,)), input_correction_bits=3, output_scale=scale)
    assert_matches_micro(model, of_every_size(rng, model))


def test_ops_that_keep_samples():
    for rng in seeds(6):
        step, more, count, before, after = rng.integers([1, 0, 1, 0, 0], [6, 9, 4, 3, 3]).tolist()
        stream, frames = (2, count * step), (2, count, step + more)
        framing = {"frame_size": step + more, "frame_step": step}
        stacking = {"stacker_left_context": before, "stacker_right_context": after}
        stacking |= {"num_channels": step, "stacker_step": min(count, before + after + 1)}
        for model in (
            signal("Delay", (I16, stream), delay_length=more),
            signal("OverlapAdd", (I16, frames), T=7, frame_step=step),
            signal("OverlapAdd", (F32, frames), T=0, frame_step=step),
            signal("Framer", (I16, stream), prefill=True, **framing),
            signal("Framer", (I16, stream), prefill=False, **framing),
            signal("Stacker", (I16, (step,)), **stacking),
        ):
            has_flag = len(model.module.main.outputs) == 2
            assert_matches_micro(model, random_frames(rng, model, 6), has_flag)


def test_a_framer_says_when_it_has_a_whole_frame():
    model = signal("Framer", (I16, (2,)), frame_size=3, frame_step=2, prefill=False)
    first = model.run({"%0": np.int16([1, 2])})
    second = model.run({"%0": np.int16([3, 4])}, after=first)
    assert [each.tolist() for each in first.outputs] == [[[0, 0, 0]], False]
    assert [each.tolist() for each in second.outputs] == [[[1, 2, 3]], True]


def test_bad_options_are_named():
    with pytest.raises(Error, match="the option fft_length is missing"):
        signal("Rfft", (I16, (8,)))
    with pytest.raises(Error, match="frame_step must be a whole number from 1 to 4"):
        signal("Framer", (I16, (8,)), frame_size=4, frame_step=0)
    with pytest.raises(Error, match="needs a power of two, not 12"):
        signal("Rfft", (I16, (8,)), fft_length=12).run()


def test_the_audio_front_end_on_speech():
    model = onetui.load(shared_file("micro/audio_preprocessor_int8.tflite"))
    with wave.open(str(shared_file("micro/yes_1000ms.wav"))) as file:
        samples = np.frombuffer(file.readframes(16000), np.int16)
    assert_matches_micro(model, [[samples[None, at : at + 480]] for at in range(0, 15520, 320)])
