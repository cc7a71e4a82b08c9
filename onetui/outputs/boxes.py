"""A detector's boxes: decoded, filtered by score, and thinned by non-maximum suppression."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from onetui import wording
from onetui.ir import Array, Error
from onetui.outputs.decoder import Decoder, is_distribution
from onetui.outputs.findings import Finding, Reading
from onetui.outputs.keypoints import keypoints_above
from onetui.outputs.label_sets import KEYPOINTS, OBJECTS

_MOST_DETECTIONS = 300
_KEYPOINT_THRESHOLD = 0.5


class _Candidates(NamedTuple):
    """One row for each box, as the model gives it."""

    coordinates: Array
    scores: Array
    numbers: Array
    classes: int | None  # how many there are, if that is known; the background is not one
    first: int = 0  # the number of the first
    keypoints: Array | None = None  # [boxes, points, (x, y, score)]


def read_boxes(decoder: Decoder) -> Reading:
    is_table = len(decoder.outputs) == 1 or "columns" in decoder.options
    found = _from_table(decoder) if is_table else _from_separate_outputs(decoder)
    threshold = decoder.threshold(0.5)
    coordinates = _on_grid(decoder, found.coordinates.astype(np.float64))
    corners = _corners(decoder, coordinates)
    units = decoder.units(coordinates)
    boxes = decoder.image.located(corners, units).reshape(-1, 4)
    passing = np.flatnonzero(found.scores >= threshold)
    order = passing[np.argsort(-found.scores[passing], kind="stable")]
    kept = _suppressed(boxes, found.numbers, order, float(decoder.options.get("iou", 0.45)))
    name = decoder.labels(found.classes, OBJECTS, first=found.first)
    if len(kept) > _MOST_DETECTIONS:
        decoder.remarks.append(f"Only the best {_MOST_DETECTIONS} are listed.")
    if (rest := np.flatnonzero(found.scores < threshold)).size and not kept:
        best = rest[found.scores[rest].argmax()]
        closest = (
            f"{wording.shortened(name(int(found.numbers[best])), 24)} {found.scores[best]:.2g}"
        )
        decoder.remarks.append(f"The best below the threshold is {closest}.")
    visible = np.clip(boxes, 0, (*decoder.image.size, *decoder.image.size))
    findings = [
        Finding(
            number=int(found.numbers[i]),
            label=name(int(found.numbers[i])),
            score=float(found.scores[i]),
            box=tuple(visible[i].tolist()),
            keypoints=_keypoints(decoder, found, i, units),
        )
        for i in kept[:_MOST_DETECTIONS]
    ]
    return decoder.reading(findings)


def _keypoints(decoder: Decoder, found: _Candidates, row: int, units: str) -> list[Finding]:
    if found.keypoints is None:
        return []
    table = found.keypoints[row]
    body = KEYPOINTS.get(len(table))
    return keypoints_above(
        _KEYPOINT_THRESHOLD,
        decoder.image.located(table[:, :2], units),
        table[:, 2],
        lambda number: body.labels[number] if body else f"point {number}",
    )


def _from_table(decoder: Decoder) -> _Candidates:
    """Reads one output in which each box's coordinates are followed by its scores."""
    table = decoder.take("output", lambda array: array.ndim in (2, 3), "a table of boxes")
    table = decoder.first_sample(table, 2)
    is_first = 4 < table.shape[0] < table.shape[1] and table.shape[1] not in (6, 84, 85)
    if decoder.option("channels", "first" if is_first else "last") == "first":
        table = table.T
    points = int(decoder.options.get("points", 0))
    end = table.shape[1] - 3 * points
    columns = decoder.option("columns", _likely_columns(table[:, :end]))
    first = 4 if columns == "scores" else 5  # the column of the first class
    if end <= first:
        raise Error(f"a box has {table.shape[1]} numbers, too few for its coordinates and scores")
    coordinates = table[:, :4]
    keypoints = table[:, end:].reshape(-1, points, 3) if points else None
    classes = _stated_classes(decoder)
    if columns == "id":
        scores = decoder.activated(table[:, 4], "sigmoid")
        return _Candidates(
            coordinates, scores, table[:, 5].astype(int), classes, keypoints=keypoints
        )
    if first + (classes or 0) > end:
        raise Error(f"a box has {end - first} class scores, not {classes}")
    scores = decoder.activated(table[:, 4 : first + classes if classes else end], "sigmoid")
    if columns == "objectness":
        scores = scores[:, :1] * scores[:, 1:]
    return _best_classes(decoder, coordinates, scores)._replace(keypoints=keypoints)


def _likely_columns(table: Array) -> str:
    if table.shape[1] == 6 and (table[:, 5] == np.rint(table[:, 5])).all():
        return "id"
    return "objectness" if table.shape[1] - 5 in (20, 80) else "scores"


def _stated_classes(decoder: Decoder) -> int | None:
    return int(decoder.options["classes"]) if "classes" in decoder.options else None


def _from_separate_outputs(decoder: Decoder) -> _Candidates:
    boxes = decoder.take("output", lambda a: a.ndim in (2, 3) and a.shape[-1] == 4, "boxes, [N, 4]")
    rows, batch = boxes.shape[:-1], boxes.ndim - 2

    def has_rows(array: Array) -> bool:
        return array.shape[: len(rows)] == rows and array.ndim <= len(rows) + 1

    def is_ids(array: Array) -> bool:
        return array.shape in (rows, (*rows, 1))

    def first(array: Array) -> Array:
        return decoder.first_sample(array, array.ndim - batch)

    # Integers that are not quantized scores can only be class numbers.
    integers = (t for t in decoder.outputs if t.array.dtype.kind in "iu" and not t.quant)
    numbers = None
    if "ids" in decoder.options:
        numbers = decoder.take("ids", is_ids, "a class number for each box")
    elif any(is_ids(tensor.array) for tensor in integers):
        numbers = decoder.take("ids", lambda a: is_ids(a) and a.dtype.kind in "iu", "class numbers")
    scores = first(decoder.take("scores", has_rows, "scores for each box"))
    count = rows[-1]
    if "count" in decoder.options:
        counts = decoder.take("count", lambda array: array.size > 0 and array.ndim <= 2, "a count")
        count = int(np.clip(counts.flat[0], 0, count))
    boxes = first(boxes)[:count]
    scores = decoder.activated((scores if scores.ndim == 2 else scores[:, None])[:count], "sigmoid")
    if not scores.shape[1]:
        raise Error("the scores are empty")
    if numbers is None:
        return _best_classes(decoder, boxes, scores)
    numbers = first(numbers).reshape(-1)[:count].astype(int)
    return _Candidates(boxes, scores.max(-1), numbers, _stated_classes(decoder))


def _best_classes(decoder: Decoder, coordinates: Array, scores: Array) -> _Candidates:
    """Gives each box its best class other than the background."""
    background = decoder.options.get("background", "none")
    # Scores that add up to 1 need a class for the boxes that hold nothing.
    if scores.size and scores.shape[1] > 1 and is_distribution(scores):
        is_first = scores[:, 0].sum() >= scores[:, -1].sum()
        background = decoder.option("background", "first" if is_first else "last")
    scores = {"first": scores[:, 1:], "last": scores[:, :-1], "none": scores}[background]
    if not scores.shape[1]:
        raise Error("the scores have no class but the background")
    first = int(background == "first")
    return _Candidates(
        coordinates, scores.max(-1), scores.argmax(-1) + first, scores.shape[1], first
    )


def _on_grid(decoder: Decoder, coordinates: Array) -> Array:
    """Decodes YOLOX's boxes: an offset from a grid's cell and a logarithmic size, in strides."""
    if "strides" not in decoder.options:
        return coordinates
    width, height = decoder.image.input_size
    cells = np.array([
        (x, y, stride)
        for stride in map(int, decoder.options["strides"].split("/"))
        for y in range(height // stride)
        for x in range(width // stride)
    ]).reshape(-1, 3)  # fmt: skip
    if len(cells) != len(coordinates):
        raise Error(f"these strides give {len(cells)} boxes, but there are {len(coordinates)}")
    decoded: Array = np.hstack([coordinates[:, :2] + cells[:, :2], np.exp(coordinates[:, 2:])])
    return np.asarray(decoded * cells[:, 2:])


def _corners(decoder: Decoder, coordinates: Array) -> Array:
    """Returns each box as [(left, top), (right, bottom)]."""
    is_ordered = bool((coordinates[:, 2:] >= coordinates[:, :2]).all())
    layout = decoder.option("layout", "xyxy" if is_ordered else "cxcywh")
    if layout == "xxyy":
        coordinates = coordinates[:, [0, 2, 1, 3]]
    pairs = coordinates.reshape(-1, 2, 2)
    if layout in ("yxyx", "yxhw", "cycxhw"):
        pairs = pairs[..., ::-1]
    start, second = pairs[:, 0], pairs[:, 1]
    size = second if "w" in layout else second - start
    if size.size and np.mean((size < 0).any(-1)) > 0.1:
        raise Error(
            f"many boxes have a negative size as {layout}: they have another layout, or are "
            "offsets from anchors, which are not decoded"
        )
    if layout.startswith("c"):
        start = start - size / 2
    return decoder.checked(np.stack([start, start + size], 1))


def _suppressed(boxes: Array, numbers: Array, order: Array, iou: float) -> list[int]:
    """Keeps each box, in `order`, unless it overlaps a kept one of its class by more than `iou`."""
    areas = np.prod(boxes[:, 2:] - boxes[:, :2], -1)
    kept: list[int] = []
    while order.size and len(kept) <= _MOST_DETECTIONS:
        best, order = order[0], order[1:]
        kept.append(int(best))
        if iou < 1:
            low = np.maximum(boxes[order, :2], boxes[best, :2])
            high = np.minimum(boxes[order, 2:], boxes[best, 2:])
            shared = np.prod(np.maximum(high - low, 0), -1)
            overlaps = shared > iou * (areas[order] + areas[best] - shared)
            order = order[~(overlaps & (numbers[order] == numbers[best]))]
    return kept
