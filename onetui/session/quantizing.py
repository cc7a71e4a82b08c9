"""Gives the quantizer a loaded model's calibration data."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from dataclasses import replace

from onetui.formats.datasets import DataSet, sample_name
from onetui.ir import Array, Error
from onetui.passes.engine.history import RewriteHistory
from onetui.passes.quantize.observing import Samples
from onetui.passes.quantize.plan import Plan
from onetui.quantize.quantizer import quantize
from onetui.quantize.result import Quantized
from onetui.session.loaded import LoadedModel, Progress, no_progress


def quantize_loaded(
    loaded: LoadedModel,
    history: RewriteHistory,
    suffix: str | None = None,
    stop: threading.Event | None = None,
    progress: Progress = no_progress,
    earlier: Plan | None = None,
) -> Quantized:
    """Quantizes as the settings say, for a file with this suffix or else the model's."""
    is_onnx = any(node.is_onnx for node in loaded.module.nodes())
    is_circle = loaded.settings.model.suffix.lower() == ".circle"
    suffix = suffix or (".onnx" if is_onnx else ".circle" if is_circle else ".tflite")
    samples = _calibration_samples(loaded, history)
    samples = replace(samples, progress=progress, stop=stop)
    return quantize(history, loaded.settings.quantize, suffix, samples, earlier)


def _calibration_samples(loaded: LoadedModel, history: RewriteHistory) -> Samples:
    data = calibration_data(loaded)
    samples = data.single_samples(loaded.module) if data else ()
    reader = replace(loaded, settings=replace(loaded.settings, data=data), baseline=None)

    def read(index: int) -> Sequence[Array]:
        given = reader.with_sample(samples[index])
        for each in given.inputs:
            if each.is_random:
                raise Error(f"the calibration data has nothing for the input {each.value.label}")
        return history.adapted_inputs(given.arrays)

    return Samples(read, lambda index: sample_name(samples[index]), range(len(samples)))


def with_first_sample(loaded: LoadedModel) -> LoadedModel:
    """Without inputs of its own, a model gets the first calibration sample, for the verdicts."""
    data = calibration_data(loaded)
    if loaded.settings.data or not data:
        return loaded
    return loaded.with_data(
        DataSet(pixels=data.pixels, listed=(data.single_samples(loaded.module)[0],))
    )


def calibration_data(loaded: LoadedModel) -> DataSet:
    data = loaded.settings.quantize.calibration
    return replace(data, pixels=data.pixels or loaded.settings.data.pixels)
