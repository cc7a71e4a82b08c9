"""Converts an image to an input's size, layout and value range."""

from __future__ import annotations

import contextlib
import math
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from onetui.ir import Array, Error, TensorType, Value
from onetui.ir.quantization import quantize

_CHANNEL_COUNTS = (1, 3, 4)


class Normalization(NamedTuple):
    """real = (pixel − mean) / deviation, for pixels of 0 to 255; per tensor or per channel."""

    mean: tuple[float, ...]
    deviation: tuple[float, ...]

    @staticmethod
    def onto(low: float, high: float) -> Normalization:
        deviation = 255 / (high - low)
        return Normalization((-low * deviation,), (deviation,))

    def __str__(self) -> str:
        mean, deviation = np.array(self.mean), np.array(self.deviation)
        return f"{(0 - mean / deviation).min():.3g}..{((255 - mean) / deviation).max():.3g}"


_IMAGENET = Normalization((123.675, 116.28, 103.53), (58.395, 57.12, 57.375))


@dataclass(frozen=True)
class PixelRange:
    """The range that the user wants an image's pixels scaled to."""

    text: str
    normalization: Normalization

    def __str__(self) -> str:
        return self.text

    @staticmethod
    def parse(text: str) -> PixelRange:
        if text == "imagenet":
            return PixelRange(text, _IMAGENET)
        with contextlib.suppress(ValueError, ZeroDivisionError):
            low, high = map(float, text.replace("..", ",").split(","))
            if math.isfinite(high - low):
                return PixelRange(text, Normalization.onto(low, high))
        raise Error(f"--range takes LOW..HIGH, such as 0..1, or imagenet; not {text}")


def image_axes(type: TensorType) -> tuple[int, int, int | None] | None:
    """Returns the axes of rows, columns and channels, or None if the type is not an image."""
    shape = type.shape or ()
    if len(shape) not in (2, 3, 4) or type.dtype.kind not in "fiu":
        return None
    first = len(shape) - 3
    if len(shape) > 2 and shape[-1] in _CHANNEL_COUNTS:
        return first, first + 1, first + 2
    if len(shape) > 2 and shape[first] in _CHANNEL_COUNTS:
        return first + 1, first + 2, first
    return (0, 1, None) if len(shape) == 2 and shape[0] != 1 else None


def read_image(
    path: Path, value: Value, pixels: PixelRange | None, from_metadata: Normalization | None
) -> tuple[Array, str]:
    """Returns the input array and a description of the preprocessing.

    `pixels` is the `--range` flag, and `from_metadata` is the normalization in the model's
    metadata.
    """
    from onetui.formats.pixels import Pixels  # Pillow is slow to import

    type, axes = value.type, image_axes(value.type)
    image = Pixels(path)
    if axes is None or type.shape is None:
        raise Error(f"the input {value.label} is {type}, which does not hold an image")
    dims = list(type.default_dims)
    for axis, own in zip(axes, (image.rows, image.columns), strict=False):
        if axis is not None and not isinstance(type.shape[axis], int):
            dims[axis] = own
    rows, columns, channels = (1 if axis is None else dims[axis] for axis in axes)
    if not rows or not columns:
        raise Error(f"the input {value.label} is {type}, which has no pixels")
    resized, steps = image.resized(rows, columns, channels)
    stored, how = _normalized(resized, value, pixels, from_metadata)
    if axes[2] is None or axes[2] < axes[0]:
        stored = stored.transpose(2, 0, 1)
    array = np.broadcast_to(stored.reshape(dims[-3:]), dims)
    return np.ascontiguousarray(array), ", ".join([*steps, how])


def _normalized(
    image: Array, value: Value, pixels: PixelRange | None, from_metadata: Normalization | None
) -> tuple[Array, str]:
    dtype = value.dtype
    if pixels:
        scaling, origin = pixels.normalization, "from --range"
    elif from_metadata and (dtype.kind == "f" or value.type.is_quantized):
        scaling, origin = from_metadata, "from the model's metadata"
    else:
        origin = "the default; see --range"
        scaling = Normalization.onto(*_default_range(value))
    if {len(scaling.mean), len(scaling.deviation)} - {1, image.shape[-1]}:
        raise Error(f"the range {origin} does not fit {image.shape[-1]} channels")
    quant = value.type.quant if value.type.is_quantized else None
    is_looked_up = image.dtype == np.uint8 and (not quant or quant.per_tensor)
    levels = np.arange(256)[:, None] if is_looked_up else image
    stored = quantize(value.type, (levels - np.array(scaling.mean)) / np.array(scaling.deviation))
    if is_looked_up:  # several times quicker than computing each pixel
        tables = np.broadcast_to(stored, (256, image.shape[-1])).T
        stored = np.stack([table.take(image[..., n]) for n, table in enumerate(tables)], -1)
    return stored, f"range {scaling} ({origin})"


def _default_range(value: Value) -> tuple[float, float]:
    dtype = value.dtype
    if value.type.is_quantized:
        if not value.scale:
            raise Error(f"the input {value.label} has a scale of 0, so it cannot hold an image")
        low, high = ((limit - value.zero_point) * value.scale for limit in dtype.limits)
        return low, high
    if dtype.kind == "f":
        return -1, 1
    return dtype.limits if dtype.kind == "i" and dtype.bits == 8 else (0, 255)
