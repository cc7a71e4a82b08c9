"""Converts a recording to an input's sample rate, channels, length and number format."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from onetui.formats import log_mel
from onetui.formats.audio_model import USUAL_RATE, AudioModel
from onetui.formats.preprocessing import Filled, broadcast, is_named
from onetui.formats.resampling import resampled
from onetui.formats.wav import CONVERTING, Recording, read_wav
from onetui.ir import Array, Error, TensorType
from onetui.ir.limits import require_memory
from onetui.ir.quantization import quantize

SUFFIXES = (".wav", ".wave", ".mp3", ".flac", ".ogg", ".opus", ".m4a", ".aac", ".aiff")

_VARIANCE_FLOOR = 1e-7  # as in Hugging Face's feature extractors


def read_recording(path: Path) -> Recording:
    if path.suffix.lower() not in SUFFIXES[:2] and path.exists():
        raise Error(f"only WAV audio can be read; {CONVERTING}")
    return read_wav(path)


def read_audio(path: Path, model: AudioModel) -> list[Filled]:
    """Returns the array for the audio input, and then those that follow from it for others."""
    recording, input = read_recording(path), model.input
    if model.whisper_dims:
        return [_spectrogram(recording, model, *model.whisper_dims)]
    if not model.is_surely_waveform:
        raise Error(features_advice(model))
    rate = model.stated_rate or USUAL_RATE
    length, overlap = model.framing(rate) or (None, 0)
    limit = length and length - overlap
    samples, steps = waveform(recording, model, rate, limit)
    if not model.stated_rate:
        steps[-1] += " (the default; see --sample-rate)"
    count = len(samples)
    if limit:
        steps += _fitting(recording, limit / rate)
        if len(recording.samples) * rate > limit * recording.rate:
            steps[-1] += " (run --stream takes it all)"
        samples = _padded(samples, overlap, limit)
    array = stored(input.type, in_layout(samples[None], model)[0])
    return [Filled(input, array, ", ".join(steps)), *_implied(model, rate, count, len(samples))]


def features_advice(model: AudioModel) -> str:
    start = f"the input {model.input.label} is {model.input.type}, which"
    features = "features such as log-mel or MFCC"
    advice = "compute them as in training and give them as .npy"
    if model.axes is None:
        return f"{start} holds no waveform; if it takes {features}, {advice}"
    return f"{start} may take {features}: {advice}. If it takes a waveform, give --sample-rate"


def waveform(
    recording: Recording, model: AudioModel, rate: int, limit: int | None = None
) -> tuple[Array, list[str]]:
    """Returns [time, channels] as the model takes them, and the steps; the last is the rate."""
    samples, steps = recording.samples, []
    channels = 2 if model.axes and model.axes[1] is not None else 1
    if samples.shape[1] not in (1, channels):
        steps.append(f"{samples.shape[1]} channels mixed to mono")
        samples = samples.mean(1, keepdims=True)
    samples = resampled(samples, recording.rate, rate, limit)
    if model.config.get("do_normalize") is True:
        steps.append("normalized")
        deviation = np.sqrt(samples.var(dtype=np.float64) + _VARIANCE_FLOOR)
        samples = np.asarray((samples - samples.mean()) / deviation, np.float32)
    source = "" if recording.rate == rate else f"resampled from {recording.rate / 1000:g} to "
    steps.append(f"{source}{rate / 1000:g} kHz")
    return np.broadcast_to(samples, (len(samples), channels)), steps


def in_layout(frames: Array, model: AudioModel) -> Array:
    """Gives each frame of [frames, time, channels] the input's axes."""
    assert model.axes
    time, channels = model.axes
    dims = [1] * model.input.rank
    dims[time] = frames.shape[1]
    if channels is not None:
        dims[channels] = 2
        frames = frames.swapaxes(1, 2) if channels < time else frames
    return frames.reshape(len(frames), *dims)


def stored(type: TensorType, samples: Array) -> Array:
    """A plain integer input takes PCM samples, of at most 16 bits."""
    if type.dtype.kind == "i" and not type.is_quantized:
        samples = samples * (1 << (min(type.dtype.bits, 16) - 1))
    return quantize(type, samples)


def _spectrogram(recording: Recording, model: AudioModel, bands: int, frames: int) -> Filled:
    length = frames * log_mel.HOP
    samples, steps = waveform(recording, model, log_mel.RATE, length)
    steps += [*_fitting(recording, length / log_mel.RATE), "as Whisper's log-mel spectrogram"]
    features = log_mel.whisper_log_mel(_padded(samples, 0, length)[:, 0], bands)
    dims = (model.input.type.default_dims[0], bands, frames)
    return broadcast(model.input, features, dims, ", ".join(steps))


def _padded(samples: Array, before: int, length: int) -> Array:
    require_memory(64 * length, "the audio")
    return np.pad(samples, ((before, length - len(samples)), (0, 0)))


def _fitting(recording: Recording, seconds: float) -> list[str]:
    if recording.seconds == seconds:
        return []
    if recording.seconds > seconds:
        return [f"only the first {seconds:.4g} of {recording.seconds:.4g} s"]
    return [f"padded with silence from {recording.seconds:.4g} to {seconds:.4g} s"]


def _implied(model: AudioModel, rate: int, count: int, length: int) -> Iterator[Filled]:
    """`count` of the `length` samples are from the recording."""
    module = model.module
    for value in module.main.inputs:
        dims, kind = value.type.default_dims, value.dtype.kind
        if value.id == model.input.id or kind not in "fiub":
            continue
        if value is model.rate_input:
            yield broadcast(value, rate, dims, f"{rate}, the sample rate")
        elif kind == "i" and dims in ((), (1,)) and is_named(module, value, "lengths?|lens?"):
            yield broadcast(value, count, dims, f"{count}, the number of samples")
        elif value.type.admits((1, length)) and is_named(module, value, "attention_mask"):
            yield broadcast(value, np.arange(length) < count, (1, length), "1 for each sample")
        elif any(
            output.dtype is value.dtype and value.type.admits(output.type.shape)
            for output in module.main.outputs
        ):
            yield broadcast(value, 0, dims, "zeros, the initial state")
