"""Cuts a long signal into the frames that a streaming model takes."""

from __future__ import annotations

import math
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from onetui.formats import audio, tables
from onetui.formats.arrays import open_arrays, read_arrays
from onetui.formats.audio_model import USUAL_RATE, AudioModel
from onetui.formats.datasets import DataSet
from onetui.formats.files import Notify, reject_lfs_pointer
from onetui.formats.input_specs import ArraySource, InputSpec
from onetui.formats.inputs import read_input
from onetui.formats.preprocessing import Preprocessing
from onetui.ir import Array, Dynamic, Error, Module, Value
from onetui.ir.limits import require_memory


def in_frames(
    data: DataSet, module: Module, preprocessing: Preprocessing, hop: int | None, notify: Notify
) -> DataSet:
    """Returns the data set with a sample for each frame. Frames start `hop` steps apart."""
    pairs = list(zip(data.specs, data.targets(module), strict=True))
    numbers = {
        target.id: read_input(module, target, spec, preprocessing).array
        for spec, target in pairs
        if target and isinstance(spec.source, int | float)
    }
    taken = {target.id for _, target in pairs if target}
    specs = []
    for spec, target in pairs:
        with spec.naming_errors():
            if not (target and spec.audio):
                specs.append(_framed(spec, target, hop, notify) if target else spec)
                continue
            model = AudioModel(module, target, preprocessing, numbers)
            frames, rate = _audio_frames(spec.audio, model, hop, notify)
            specs.append(InputSpec(frames, str(target)))
            if model.rate_input and model.rate_input.id not in taken:
                specs.append(InputSpec(rate, str(model.rate_input)))
    if hop and tuple(specs) == data.specs:
        raise Error("--hop needs an input that is a signal longer than one frame")
    return replace(data, specs=tuple(specs))


def _framed(spec: InputSpec, target: Value, hop: int | None, notify: Notify) -> InputSpec:
    """Anything but a long signal stays as it is, and is read as any data set is."""
    if not isinstance(spec.source, Path) or (found := _signal(spec.source, target)) is None:
        return spec
    signal, axis = found
    how = ""
    if spec.suffix in tables.SUFFIXES:
        signal, how = tables.stored(signal, target)
    dims = target.type.default_dims
    length = math.prod(dims) if signal.ndim == 1 else dims[axis]
    windows = _windows(np.moveaxis(signal, axis, 0), length, hop or length, spec.label, notify)
    frames = np.moveaxis(windows, -1, axis + 1).reshape(len(windows), *dims)
    return InputSpec(ArraySource(spec.label, frames.view, how), spec.name)


def _windows(signal: Array, length: int, hop: int, label: str, notify: Notify) -> Array:
    """Cuts the first axis into frames. The steps of a frame become the last axis."""
    if not 0 < length <= len(signal):
        raise Error(f"it has {len(signal):,} values, and one frame takes {length:,}")
    if rest := (len(signal) - length) % hop:
        notify(f"the last {rest:,} of {len(signal):,} steps of {label} fill no frame")
    return sliding_window_view(signal, length, 0)[::hop]


def _audio_frames(
    path: Path, model: AudioModel, hop: int | None, notify: Notify
) -> tuple[ArraySource, int]:
    """Returns the frames, and their sample rate."""
    recording, input = audio.read_recording(path), model.input
    if model.whisper_dims:
        raise Error("Whisper keeps no state between frames; run it without --stream")
    if model.axes is None:
        raise Error(audio.features_advice(model))
    if not model.is_surely_waveform:
        notify(f"{input.label} gets the waveform, which is wrong if it takes features such as MFCC")
    rate = model.stated_rate or (USUAL_RATE if model.rate_input else recording.rate)
    if not model.stated_rate and rate != USUAL_RATE:
        notify(f"{path.name} keeps its {rate:,} Hz; if the model takes another, give --sample-rate")
    if (framing := model.framing(rate)) is None:
        raise Error(f"{input.label} is {input.type}; give a frame's size with --shape")
    length, overlap = framing
    samples, steps = audio.waveform(recording, model, rate)
    signal = audio.stored(input.type, np.pad(samples, ((overlap, 0), (0, 0))))
    windows = _windows(signal, length, hop or length - overlap, path.name, notify)
    frames = audio.in_layout(windows.swapaxes(1, 2), model)
    return ArraySource(path.name, frames.view, ", ".join(steps)), rate


def _signal(path: Path, target: Value) -> tuple[Array, int] | None:
    """Returns a file's signal and its time axis. It is flat, or has the input's rank."""
    suffix, shape = path.suffix.lower(), target.type.shape
    is_sized = bool(shape) and not any(isinstance(dim, Dynamic) for dim in (shape or ())[1:])
    is_sized = is_sized and (target.rank > 1 or target.type.is_static)
    if not (is_sized and path.is_file()):
        return None
    require_memory(path.stat().st_size, "reading it")
    dims = target.type.default_dims
    if suffix in (".bin", ".raw") and target.dtype.kind in "iuf":
        reject_lfs_pointer(path)
        if path.stat().st_size % target.dtype.numpy.itemsize:
            raise Error(f"its size is no whole number of {target.dtype} values")
        return np.fromfile(path, target.dtype.numpy), 0
    if suffix in tables.SUFFIXES:
        array = tables.read_table(path)
        array = array.ravel() if 1 in array.shape else array
    elif suffix in (".npy", ".npz") and len(open_arrays(path)) == 1:
        (array,) = read_arrays(path).values()
    else:
        return None
    if array.ndim == 1:
        return array, 0
    if array.ndim > len(dims):
        return None
    array = np.expand_dims(array, tuple(range(len(dims) - array.ndim)))
    axes = [axis for axis, size in enumerate(dims) if array.shape[axis] != size]
    return (array, axes[0]) if len(axes) == 1 else None
