"""`run --stream`: a model's outputs over many frames, as plots or as JSON."""

from __future__ import annotations

import itertools
import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from onetui import wording
from onetui.cli.exporting import say_notices
from onetui.cli.output import progress, say, say_json, value_json
from onetui.cli.tensors import listed
from onetui.formats import load_module
from onetui.formats.arrays import unique_labels, write_array, write_arrays
from onetui.formats.inputs import ModelInput
from onetui.formats.signals import in_frames
from onetui.ir import Array
from onetui.ir.names import plain_name
from onetui.session.preparing import prepare
from onetui.settings import Settings
from onetui.stream.running import Series, Stream
from onetui.tensors.statistics import as_numbers
from onetui.tui.widgets.charts import bars, finite_range

_MAX_ROWS = 12
_HEIGHT = 6  # lines for a tensor with one element
_MAX_ZOOM = 4  # columns for one frame


class StreamOptions(NamedTuple):
    frames: int | None
    hop: int | None
    carry: Sequence[str] | None


def run_stream(
    settings: Settings, asked: StreamOptions, show: Sequence[str], save: Path | None, as_json: bool
) -> None:
    notices: list[str] = []
    with progress("Loading") as update:
        module = load_module(settings.model, settings.shapes, settings.signature)
        data = in_frames(settings.data, module, settings.preprocessing, asked.hop, notices.append)
        loaded = prepare(replace(settings, data=data), update, module).result
        stream = Stream.of(loaded, asked.carry, asked.frames)
        shown = list(map(loaded.module.find_tensor, show))
        series = stream.run([*shown, *stream.results], update)
    tensors, outputs = series[: len(shown)], series[len(shown) :]
    saved = _save(save, tensors or outputs) if save else []
    if as_json:
        document = {
            "frames": stream.count,
            "inputs": [value_json(e.value) | {"fed": _source(stream, e)} for e in loaded.inputs],
            "carried": [
                {"output": each.output.label, "input": each.input.label} for each in stream.feedback
            ],
            "tensors": list(map(_series_json, tensors)),
            "outputs": list(map(_series_json, outputs)),
            "notices": notices,
        }
        say_json(document | ({"saved": saved} if save else {}))
        return
    for given in loaded.inputs:
        say(
            f"input  {given.value} {wording.cut_name(plain_name(given.value.name), 60)}".rstrip(),
            bold=True,
        )
        say(f"  {_source(stream, given)}")
    for each in tensors:
        _say_series("tensor", each, ())
    for each in outputs:
        _say_series("output", each, loaded.classes)
    say_notices(notices)
    if save:
        say(f"Saved {wording.counted(len(saved), 'tensor')} as {save}")


def _source(stream: Stream, given: ModelInput) -> str:
    for each in stream.feedback:
        if each.input is given.value:
            how = "requantized" if each.requantizes else "carried"
            start = "zeros" if given.is_random else given
            return f"{how} from {each.output.label}, starting with {start}"
    frames = wording.counted(stream.count, "frame")
    if given.value in stream.framed:
        return f"{frames}, starting with {given}"
    return f"{frames}, {given}" if given.is_random else f"{given}, the same for {frames}"


def _save(path: Path, series: Sequence[Series]) -> list[str]:
    frames = {each.value.id: each.frames for each in series}
    values = unique_labels(each.value for each in series)
    arrays = [(name, frames[value.id]) for name, value in values.items()]
    if len(arrays) == 1:
        write_array(path, *arrays[0])
    else:
        write_arrays(path, arrays)
    return list(values)


def _real(series: Series) -> Array:
    """Each frame is converted alone, since a scale per channel counts its axis within a frame."""
    return np.stack([as_numbers(np.asarray(frame), series.value.type) for frame in series.frames])


def _series_json(series: Series) -> dict[str, Any]:
    value, frames = series
    document = value_json(value, value.type.with_shape(frames.shape[1:]))
    document["elements"] = listed(frames)
    if value.type.is_quantized:
        document["real"] = _real(series).tolist()
    return document


def _say_series(role: str, series: Series, classes: Sequence[str]) -> None:
    value, frames = series
    type = value.type.with_shape(frames.shape[1:])
    say(f"{role} {value} {wording.cut_name(plain_name(value.name), 60)}  {type}", bold=True)
    if frames.size:
        numbers = _real(series).reshape(len(frames), -1).astype(np.float64)
        for line in plot(numbers, classes, shutil.get_terminal_size().columns - 3):
            say(f"  {line}")


def plot(numbers: Array, classes: Sequence[str], width: int) -> list[str]:
    """Draws [frames, elements] with time running to the right, and one scale for all rows."""
    count, size = numbers.shape
    low, high = finite_range(numbers)
    edges = np.linspace(0, size, min(size, _MAX_ROWS) + 1).astype(int)
    if size == 1:
        labels = [wording.format_number(high), *[""] * (_HEIGHT - 2), wording.format_number(low)]
    elif size <= _MAX_ROWS:
        names = classes if len(classes) == size else map(str, range(size))
        labels = [wording.shortened(name, 20) for name in names]
    else:
        labels = [f"{start}:{stop}" for start, stop in itertools.pairwise(edges)]
    margin = max(map(len, labels))
    room = max(width - margin - 1, 10)
    columns = room if count > room else count * min(room // count, _MAX_ZOOM)
    starts = np.arange(columns) * count // columns

    def largest(array: Array) -> Array:
        return np.maximum.reduceat(np.maximum.reduceat(array, starts, 0), edges[:-1], 1).T

    is_finite = np.isfinite(numbers)
    shares = (np.where(is_finite, numbers, low) / 2 - low / 2) / (high / 2 - low / 2 or 1)
    lines = []
    for row, alarms in zip(largest(shares), largest(~is_finite), strict=True):
        for line in bars(np.maximum(row, 1e-9), _HEIGHT if size == 1 else 1):
            lines.append("".join(np.where(alarms, "!", list(line))).rstrip())
    lines = [f"{label:>{margin}}│{line}" for label, line in zip(labels, lines, strict=True)]
    last = f"frame {count - 1}"
    lines.append(f"{'':{margin}} 0 {last:>{max(columns - 2, 0)}}")
    return [*lines, _summary(numbers, low, high)]


def _summary(numbers: Array, low: float, high: float) -> str:
    facts = []
    for name, extreme in (("min", low), ("max", high)):
        if (frames := np.flatnonzero((numbers == extreme).any(1))).size:
            facts.append(f"{name} {wording.format_number(extreme)} in frame {frames[0]}")
    if (frames := np.flatnonzero(~np.isfinite(numbers).all(1))).size:
        facts.append(f"! NaN or infinity, first in frame {frames[0]}")
    return "  ".join(facts)
