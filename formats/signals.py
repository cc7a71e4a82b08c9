"""Cuts a long signal into the frames that a streaming model takes."""

from __future__ import annotations

import math
import wave
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from onetui.formats.arrays import open_arrays, read_arrays
from onetui.formats.datasets import DataSet
from onetui.formats.files import Notify, reject_lfs_pointer
from onetui.formats.inputs import ArraySource, InputSpec
from onetui.ir import Array, Dynamic, Error, Module, Value
from onetui.ir.limits import require_memory
from onetui.ir.quantization import quantize

_FULL_SCALE = 1 << 15  # of 16-bit audio


def in_frames(data: DataSet, module: Module, hop: int | None, notify: Notify) -> DataSet:
    """Returns the data set with a sample for each frame. Frames start `hop` steps apart."""
    specs = []
    for spec, target in zip(data.specs, data.targets(module), strict=True):
        with spec.naming_errors():
            specs.append(_framed(spec, target, hop, notify) if target else spec)
    if hop and tuple(specs) == data.specs:
        raise Error("--hop needs an input that is a signal longer than one frame")
    return replace(data, specs=tuple(specs))


def _framed(spec: InputSpec, target: Value, hop: int | None, notify: Notify) -> InputSpec:
    """Anything but a long signal stays as it is, and is read as any data set is."""
    if not isinstance(spec.source, Path) or (found := _signal(spec.source, target)) is None:
        return spec
    signal, axis = found
    dims = target.type.default_dims
    length = math.prod(dims) if signal.ndim == 1 else dims[axis]
    if not 0 < length <= signal.shape[axis]:
        raise Error(f"it has {signal.shape[axis]:,} values, and one frame takes {length:,}")
    windows = sliding_window_view(np.moveaxis(signal, axis, 0), length, 0)[:: hop or length]
    frames = np.moveaxis(windows, -1, axis + 1).reshape(len(windows), *dims)
    if rest := (signal.shape[axis] - length) % (hop or length):
        notify(f"the last {rest:,} of {signal.shape[axis]:,} steps of {spec.label} fill no frame")
    return InputSpec(ArraySource(spec.label, frames.view), spec.name)


def _signal(path: Path, target: Value) -> tuple[Array, int] | None:
    """Returns a file's signal and its time axis. It is flat, or has the input's rank."""
    suffix, shape = path.suffix.lower(), target.type.shape
    is_sized = bool(shape) and not any(isinstance(dim, Dynamic) for dim in (shape or ())[1:])
    is_sized = is_sized and (target.rank > 1 or target.type.is_static)
    if suffix == ".wav":
        if not is_sized:
            raise Error(f"{target.label} is {target.type}; give a frame's size with --shape")
        return _audio(path, target), 0
    if not (is_sized and path.is_file()):
        return None
    require_memory(path.stat().st_size, "reading it")
    dims = target.type.default_dims
    if suffix in (".bin", ".raw") and target.dtype.kind in "iuf":
        reject_lfs_pointer(path)
        if path.stat().st_size % target.dtype.numpy.itemsize:
            raise Error(f"its size is no whole number of {target.dtype} values")
        return np.fromfile(path, target.dtype.numpy), 0
    if suffix not in (".npy", ".npz") or len(open_arrays(path)) != 1:
        return None
    (array,) = read_arrays(path).values()
    if array.ndim == 1:
        return array, 0
    if array.ndim > len(dims):
        return None
    array = np.expand_dims(array, tuple(range(len(dims) - array.ndim)))
    axes = [axis for axis, size in enumerate(dims) if array.shape[axis] != size]
    return (array, axes[0]) if len(axes) == 1 else None


def _audio(path: Path, target: Value) -> Array:
    """Returns the stored samples for a plain integer input, and else samples from -1 to 1."""
    reject_lfs_pointer(path)
    require_memory(8 * path.stat().st_size, "reading it")
    try:
        with wave.open(str(path)) as file:
            if (file.getnchannels(), file.getsampwidth()) != (1, 2):
                raise Error("only mono audio with 16-bit samples can be read")
            data = file.readframes(min(file.getnframes(), path.stat().st_size))
    except (wave.Error, EOFError, RuntimeError) as error:
        raise Error("this is not a whole WAV file of PCM samples") from error
    samples = np.frombuffer(data, np.int16, len(data) // 2)
    if target.dtype.kind != "f" and not target.type.is_quantized:
        return samples
    return quantize(target.type, samples.astype(np.float32) / _FULL_SCALE)
