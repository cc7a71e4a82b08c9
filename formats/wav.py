"""Reads WAV files."""

from __future__ import annotations

import struct
from pathlib import Path
from typing import NamedTuple

import numpy as np

from onetui.formats.files import read_bytes, reject_lfs_pointer
from onetui.ir import Array, Error
from onetui.ir.limits import require_memory

SAMPLE_RATES = range(1000, 768_001)
CONVERTING = "convert it with: ffmpeg -i FILE out.wav"

_PCM, _FLOAT, _EXTENSIBLE = 1, 3, 0xFFFE
_FORMAT = struct.Struct("<HHIIHH")
_SUBFORMAT_OFFSET = 24
_SIZE_IN_DS64 = 0xFFFFFFFF  # RF64 states the real size of the data in its chunk ds64


class Recording(NamedTuple):
    samples: Array  # float32 [time, channels]; full scale is -1 to 1
    rate: int

    @property
    def seconds(self) -> float:
        return len(self.samples) / self.rate


def read_wav(path: Path) -> Recording:
    reject_lfs_pointer(path)
    header, data = _format_and_data(read_bytes(path))
    encoding, channels, rate, _, frame_size, bits = _FORMAT.unpack_from(header)
    if encoding == _EXTENSIBLE:
        encoding = int.from_bytes(header[_SUBFORMAT_OFFSET:][:2], "little")
    if encoding not in (_PCM, _FLOAT):
        raise Error(f"its samples are compressed (format {encoding}); {CONVERTING}")
    width = frame_size // max(channels, 1)
    widths = (1, 2, 3, 4) if encoding == _PCM else (4, 8)
    if width not in widths or width * channels != frame_size or not 0 < bits <= 8 * width:
        raise Error(f"its header is damaged: {channels} channels of {bits} bits in {frame_size} B")
    if rate not in SAMPLE_RATES:
        raise Error(f"its header is damaged: the sample rate is {rate:,} Hz")
    if len(data) < frame_size:
        raise Error("it holds no audio")
    require_memory(12 * len(data) // width, "reading it")
    data = data[: len(data) - len(data) % frame_size]
    samples = _integers(data, width) if encoding == _PCM else _floats(data, width)
    return Recording(samples.reshape(-1, channels), rate)


def _format_and_data(file: memoryview) -> tuple[memoryview, memoryview]:
    if bytes(file[:4]) not in (b"RIFF", b"RF64") or bytes(file[8:12]) != b"WAVE":
        raise Error(f"this is not a whole WAV file; {CONVERTING}")
    header, start, long_size = file[:0], 12, 0
    while start + 8 <= len(file):
        name, size = struct.unpack_from("<4sI", file, start)
        start += 8
        if name == b"fmt ":
            header = file[start : start + size]
        elif name == b"ds64":
            long_size = int.from_bytes(file[start + 8 : start + 16], "little")
        elif name == b"data" and len(header) >= _FORMAT.size:
            if size == _SIZE_IN_DS64 and long_size:
                size = long_size
            # A program that writes to a pipe cannot know the size, and states 0 or too much.
            is_unsized = size == 0 and int.from_bytes(file[4:8], "little") + 8 != len(file)
            return header, file[start:] if is_unsized else file[start : start + size]
        start += size + size % 2
    raise Error("this is not a whole WAV file")


def _integers(data: memoryview, width: int) -> Array:
    stored = np.frombuffer(data, np.uint8).reshape(-1, width)
    widened = np.zeros((len(stored), 4), np.uint8)
    widened[:, 4 - width :] = stored ^ 0x80 if width == 1 else stored  # only 8 bits are unsigned
    return widened.view("<i4").astype(np.float32) / np.float32(2**31)


def _floats(data: memoryview, width: int) -> Array:
    with np.errstate(all="ignore"):
        samples = np.frombuffer(data, f"<f{width}").astype(np.float32)
        # Some programs store floats at the scale of integers, but nothing is larger than that.
        if not (np.abs(samples) <= 2**31).all():
            raise Error("it has samples that are NaN, infinite or far beyond full scale")
    return samples
