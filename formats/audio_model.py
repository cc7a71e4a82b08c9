"""What a model's inputs, metadata and configuration say about the audio that it takes."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from onetui.formats import log_mel
from onetui.formats.files import beside_model, naming_errors, read_text
from onetui.formats.preprocessing import Preprocessing, is_named
from onetui.formats.tflite import metadata
from onetui.formats.wav import SAMPLE_RATES
from onetui.ir import Array, DType, Dynamic, Error, Module, Value
from onetui.ir.quantization import held_range

USUAL_RATE = 16_000
AUDIO_CONFIG = "preprocessor_config.json"

_WAVEFORM = "audio|wav|wavs|waveforms?|pcm|signal|samples|speech|input_values"
_RATE = "sr|sample_rate|sampling_rate|samplerate"
_LONG = 8000  # samples; a flattened spectrogram is smaller
_LOUDEST = 4  # a quantized input whose range goes beyond this was not calibrated on a waveform
_SILERO_INPUTS = {"input", "state", "sr"}


@dataclass(frozen=True)
class AudioModel:
    """A model with the input that gets a recording. `given` has other inputs' arrays, by id."""

    module: Module
    input: Value
    preprocessing: Preprocessing
    given: Mapping[int, Array]

    @cached_property
    def config(self) -> Mapping[str, Any]:
        """The settings of the Hugging Face feature extractor beside the model."""
        if (path := beside_model(self.preprocessing.folder, AUDIO_CONFIG)) is None:
            return {}
        with naming_errors(path):
            try:
                return dict(json.loads(read_text(path)))
            except (ValueError, TypeError, RecursionError) as error:
                raise Error("this is not a JSON object") from error

    @cached_property
    def rate_input(self) -> Value | None:
        inputs = (v for v in self.module.main.inputs if v.type.default_dims in ((), (1,)))
        return next((v for v in inputs if is_named(self.module, v, _RATE)), None)

    @cached_property
    def stated_rate(self) -> int | None:
        """The sample rate that the user or the model states."""
        flag, stored = self.preprocessing.sample_rate, dict(self.module.metadata)
        given = self.given.get(self.rate_input.id) if self.rate_input else None
        if given is not None and flag and (given != flag).any():
            raise Error(f"--sample-rate is {flag}, but the model's rate input was given {given}")
        candidates = (
            flag,
            given.flat[0] if given is not None and given.size else None,
            metadata.sample_rate(self.module, self.input),
            stored.get("sample_rate", b"").decode(errors="replace") or None,
            self.config.get("sampling_rate"),
        )
        rate = next((each for each in candidates if each is not None), None)
        if rate is None:
            return None
        digits = str(rate).removesuffix(".0")
        if not (digits.isdecimal() and len(digits) < 9 and int(digits) in SAMPLE_RATES):
            raise Error(f"the model's sample rate cannot be {digits[:20]} Hz")
        return int(digits)

    @cached_property
    def whisper_dims(self) -> tuple[int, int] | None:
        """The bands and frames of the input, if it takes Whisper's log-mel spectrogram."""
        shape = self.input.type.shape or ()
        if len(shape) != 3:
            return None
        bands, frames = shape[1:]
        if self.config.get("feature_extractor_type") == "WhisperFeatureExtractor":
            bands = bands if isinstance(bands, int) else self.config.get("feature_size", 80)
            frames = frames if isinstance(frames, int) else log_mel.FRAMES
        elif frames != log_mel.FRAMES:
            return None
        if isinstance(bands, int) and isinstance(frames, int) and bands in log_mel.BANDS and frames:
            return bands, frames
        return None

    @cached_property
    def axes(self) -> tuple[int, int | None] | None:
        """The input's axis of time, and that of two channels. None if it holds no waveform."""
        shape, dtype = self.input.type.shape, self.input.dtype
        if not shape or 0 in shape or not (dtype.kind in "fi" or self.input.type.is_quantized):
            return None
        axes = [axis for axis, size in enumerate(shape) if size != 1] or [len(shape) - 1]
        if len(axes) > 1 and axes[0] == 0 and isinstance(shape[0], Dynamic):  # the batch
            axes.pop(0)
        if len(axes) == 1:
            return axes[0], None
        for time, channels in (axes, axes[::-1]) if len(axes) == 2 else ():
            size = shape[time]
            if shape[channels] == 2 and (isinstance(size, Dynamic) or size >= _LONG):
                return time, channels
        return None

    @property
    def length(self) -> int | None:
        """The number of samples that the waveform input takes, if that is fixed."""
        assert self.axes and self.input.type.shape
        size = self.input.type.shape[self.axes[0]]
        return size if isinstance(size, int) else None

    @property
    def is_surely_waveform(self) -> bool:
        """A vector may as well be flattened features, so something must speak for a waveform."""
        type = self.input.type
        if self.axes is None:
            return False
        if self.preprocessing.sample_rate:
            return True
        if type.is_quantized:
            return held_range(type)[0] < 0 and held_range(type)[1] <= _LOUDEST
        if type.dtype is DType.I16 or is_named(self.module, self.input, _WAVEFORM):
            return True
        is_long = self.length is None or self.length >= _LONG
        return type.dtype.kind == "f" and bool(is_long or self.rate_input or self.stated_rate)

    def framing(self, rate: int) -> tuple[int, int] | None:
        """Returns a frame's length, and how much of it repeats the frame before.

        Returns None if the input takes any length.

        Silero's voice activity detectors declare a dynamic length, but are only right on 32 ms
        that follow the last 4 ms of the frame before.
        """
        if self.length:
            return self.length, 0
        if {value.name for value in self.module.main.inputs} == _SILERO_INPUTS:
            return rate * 36 // 1000, rate * 4 // 1000
        return None
