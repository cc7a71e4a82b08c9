"""Keypoints, from coordinates or from a heat map of each."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from onetui.ir import Array, Error
from onetui.outputs.decoder import Decoder, is_probability
from onetui.outputs.findings import Finding, Reading
from onetui.outputs.label_sets import KEYPOINTS
from onetui.outputs.masks import is_map


def read_keypoints(decoder: Decoder) -> Reading:
    array = decoder.take("output", lambda array: array.size > 1, "keypoints")
    layout = decoder.options.get("layout") or decoder.option("layout", _likely_layout(array))
    if layout == "heatmaps":
        points, scores = _peaks(decoder, array)
    else:
        points, scores = _coordinates(decoder, array, layout)
    name = decoder.labels(len(points), KEYPOINTS, "point")
    if scores is None:
        return decoder.reading(
            [Finding(i, name(i), None, point=tuple(p)) for i, p in enumerate(points.tolist())]
        )
    threshold = decoder.threshold(0.3)
    findings = keypoints_above(threshold, points, decoder.activated(scores), name)
    if hidden := len(points) - len(findings):
        decoder.remarks.append(f"{hidden} of {len(points)} score below {threshold:g}.")
    return decoder.reading(findings)


def keypoints_above(
    threshold: float, points: Array, scores: Array, name: Callable[[int], str]
) -> list[Finding]:
    pairs = enumerate(zip(points.tolist(), scores.tolist(), strict=True))
    return [Finding(i, name(i), s, point=tuple(point)) for i, (point, s) in pairs if s >= threshold]


def _likely_layout(array: Array) -> str:
    if array.shape[-1] == 2:
        return "xy"
    if array.shape[-1] == 3 and array.squeeze().ndim <= 2:
        return "xys" if is_probability(array[..., 2]) else "xyz"
    if array.squeeze().ndim >= 3:
        return "heatmaps"
    raise Error("the output's shape does not tell its layout; add one, such as layout=xyz")


def _peaks(decoder: Decoder, array: Array) -> tuple[Array, Array | None]:
    """Each keypoint is at the centre of its heat map's highest cell."""
    if not is_map(array):
        raise Error("the output is not a stack of heat maps")
    planes = decoder.planes(array)
    rows, columns, count = planes.shape
    flat = planes.reshape(-1, count)
    row, column = np.divmod(flat.argmax(0), columns)
    centres = (np.stack([column, row], -1) + 0.5) / (columns, rows)
    return decoder.image.located(centres, "normalized"), flat.max(0)


def _coordinates(decoder: Decoder, array: Array, layout: str) -> tuple[Array, Array | None]:
    is_table = array.shape[-1] == len(layout)
    array = decoder.first_sample(array, 2 if is_table else 1)
    if array.size % len(layout):
        raise Error(
            f"the output's last axis has {array.size} numbers, which are not {layout} points"
        )
    table = array.reshape(-1, len(layout))
    points = table[:, [layout.index("x"), layout.index("y")]]
    scores = table[:, layout.index("s")] if "s" in layout else None
    return decoder.image.located(points, decoder.units(points)), scores
