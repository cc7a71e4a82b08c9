"""A segmentation's masks: a score for each class, a class number or one score at every pixel."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from onetui.formats.labels import is_background
from onetui.ir import Array, Error
from onetui.outputs.decoder import Decoder
from onetui.outputs.findings import Finding, Reading
from onetui.outputs.label_sets import OBJECTS

_NOTHING = -1  # the class of a pixel that no mask covers
_MOST_MASKS = 256


def read_masks(decoder: Decoder) -> Reading:
    planes = decoder.planes(decoder.take("output", is_map, "a map of the image"))
    channels = planes.shape[-1]
    if channels == 1 and planes.dtype.kind not in "iu":
        scores = decoder.activated(planes[..., 0], "sigmoid")
        mask = np.where(scores >= decoder.threshold(0.5), 0, _NOTHING)
        name, ignored = decoder.labels(1, OBJECTS, only="foreground"), _NOTHING
    else:
        mask = planes.argmax(-1) if channels > 1 else planes[..., 0]
        name = decoder.labels(channels if channels > 1 else None, OBJECTS)
        last = channels - 1 if channels > 1 else int(mask.max())
        background = _background(decoder, name.names)
        ignored = {"first": 0, "last": last, "none": _NOTHING}[background]
    numbers, counts = np.unique(mask, return_counts=True)
    largest = [i for i in np.argsort(-counts, kind="stable") if numbers[i] != ignored]
    if len(largest) > _MOST_MASKS:
        raise Error(f"it has {len(largest):,} different classes; the limit is {_MOST_MASKS}")
    findings = [
        Finding(int(numbers[i]), name(int(numbers[i])), float(counts[i] / mask.size))
        for i in largest
    ]
    return decoder.reading(findings, mask)


def is_map(array: Array) -> bool:
    return array.size > 0 and array.ndim in (2, 3, 4) and array.squeeze().ndim >= 2


def _background(decoder: Decoder, labels: Sequence[str]) -> str:
    if not labels:
        return decoder.option("background", "first")
    return decoder.options.get("background", "first" if is_background(labels[0]) else "none")
