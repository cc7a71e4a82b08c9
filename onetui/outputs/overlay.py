"""Draws findings over the input image."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from onetui.formats.files import naming_errors, replacing
from onetui.ir import Array, Error
from onetui.outputs.findings import Finding, Reading
from onetui.outputs.images import InputImage, nearest
from onetui.outputs.label_sets import LIMBS

# Light enough for black text, and unlike the colours of most photographs.
_COLOURS = (
    (80, 250, 123), (255, 121, 198), (80, 220, 255), (255, 225, 70), (190, 160, 255),
    (255, 150, 70), (190, 255, 230), (255, 110, 110),
)  # fmt: skip
_TINT, _SHADE = 0.45, 0.55  # how much of a mask's colour shows, and how bright the rest stays
_SMALLEST_SIDE = 400  # a smaller image is enlarged, so that its labels can be read


def colours(reading: Reading) -> dict[int, tuple[int, int, int]]:
    """Returns a colour for each class number. All keypoints have the same."""
    numbers = dict.fromkeys(finding.number for finding in reading.findings)
    step = 0 if reading.kind == "keypoints" else 1
    return {number: _COLOURS[i * step % len(_COLOURS)] for i, number in enumerate(numbers)}


def poses(reading: Reading) -> Iterator[tuple[Finding, Sequence[Finding]]]:
    """Yields the keypoints of each object, with the finding whose colour they have."""
    if reading.kind == "keypoints" and reading.findings:
        yield reading.findings[0], reading.findings
    yield from ((each, each.keypoints) for each in reading.findings if each.keypoints)


def backdrop(
    reading: Reading, image: InputImage, rows: int, columns: int, pen: int = 1
) -> Image.Image:
    """Returns the image at this size with its masks and limbs, which need no text."""
    rgb, palette = image.rgb(rows, columns).astype(np.float32), colours(reading)
    if reading.mask is not None and reading.findings:
        rgb = _tinted(rgb, nearest(reading.mask, rows, columns), palette)
    canvas = Image.fromarray(np.clip(rgb, 0, 255).astype(np.uint8))
    draw, zoom = ImageDraw.Draw(canvas), np.divide((columns, rows), image.size)
    for owner, points in poses(reading):
        places = {each.label.replace("_", " "): _on_canvas(each.point, zoom) for each in points}
        for start, end in LIMBS:
            if start in places and end in places:
                draw.line([*places[start], *places[end]], palette[owner.number], pen)
    return canvas


def _tinted(rgb: Array, mask: Array, palette: dict[int, tuple[int, int, int]]) -> Array:
    result = rgb * _SHADE
    for number, colour in palette.items():
        covered = mask == number
        result[covered] = rgb[covered] * (1 - _TINT) + np.multiply(colour, _TINT)
    return result


def _on_canvas(place: Sequence[float], zoom: Array) -> list[float]:
    """Scales (x, y) pairs. A keypoint may lie anywhere, but Pillow needs moderate numbers."""
    return list(np.clip(np.reshape(place, (-1, 2)) * zoom, -1e5, 1e5).flat)


def mask_centre(mask: Array, number: int) -> tuple[float, float]:
    """Returns the mask's own pixel that is nearest its centre, as fractions of width and height."""
    pixels = np.argwhere(mask == number)
    y, x = pixels[np.square(pixels - pixels.mean(0)).sum(-1).argmin()]
    return (x + 0.5) / mask.shape[1], (y + 0.5) / mask.shape[0]


def save_overlay(reading: Reading | None, path: Path) -> None:
    with naming_errors(path):
        if path.suffix.lower() != ".png":
            raise Error("an overlay's name must end in .png")
        if reading is None or reading.image is None:
            raise Error("there are no boxes, masks or keypoints to draw; see --outputs")
        with replacing(path) as file:
            _annotated(reading, reading.image).save(file, "PNG")


def _annotated(reading: Reading, image: InputImage) -> Image.Image:
    zoom = -(-_SMALLEST_SIDE // max(image.size))
    width, height = (side * zoom for side in image.size)
    pen = max(max(width, height) // 250, 2)
    canvas, palette = backdrop(reading, image, height, width, pen), colours(reading)
    draw, font = ImageDraw.Draw(canvas), ImageFont.load_default(8 * pen)

    def caption(finding: Finding, x: float, y: float) -> None:
        text = reading.caption(finding)
        across, down = draw.textlength(text, font) + 2 * pen, 10 * pen
        x, y = max(min(x, width - across), 0), max(min(y, height - down), 0)
        draw.rectangle((x, y, x + across, y + down), palette[finding.number])
        draw.text((x + pen, y), text, "black", font)

    for owner, points in poses(reading):
        radius = 1.5 * pen if len(points) < 100 else pen / 2
        for point in points:
            draw.circle(_on_canvas(point.point, np.array(zoom)), radius, palette[owner.number])
    for finding in reversed(reading.findings):  # the best is drawn last, on top
        if finding.box:
            left, top, right, bottom = (number * zoom for number in finding.box)
            corners = left, top, max(right - 1, left), max(bottom - 1, top)
            draw.rectangle(corners, outline=palette[finding.number], width=pen)
            caption(finding, left, top - 10 * pen)
        elif reading.mask is not None:
            x, y = mask_centre(reading.mask, finding.number)
            caption(finding, x * width, y * height)
    return canvas
