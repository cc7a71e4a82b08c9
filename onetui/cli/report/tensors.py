"""A tensor as the page shows it: statistics, a histogram and a small heat map or a photo."""

from __future__ import annotations

import base64
import io
from collections.abc import Hashable
from typing import Any

import numpy as np
from PIL import Image

from onetui import wording
from onetui.formats.images import image_axes
from onetui.ir import Array, Error, TensorType, Value
from onetui.ir.text import literals
from onetui.ir.weights import digest
from onetui.runtime.fallback import reference_note
from onetui.runtime.tracing.trace import ModuleTrace
from onetui.tensors.statistics import summarize
from onetui.tui.widgets import charts

_BARS = 48  # of the histogram
_PIXELS = 40  # on a side of the heat map
_LEAST_PHOTO, _PHOTO_PIXELS = 8, 288  # on a side
_LISTED = 12  # elements


class Cards:
    """Describes equal tensors once: a subgraph passes them on, and most outlast the passes."""

    def __init__(self) -> None:
        self._contents: dict[Hashable, dict[str, Any]] = {}

    def of(
        self, traces: ModuleTrace, graph: int, value: Value, may_be_photo: bool
    ) -> dict[str, Any]:
        try:
            array = value.array if value.constant else traces.of(graph).tensor(value)
            type = value.type.with_shape(array.shape)
            if (key := (digest(array), type, may_be_photo)) not in self._contents:
                self._contents[key] = _content(array, type, may_be_photo)
        except (Error, ValueError) as error:
            return {"error": literals.printable(str(error))}
        facts = [("type", literals.printable(str(type)))]
        if note := reference_note(traces.module.graphs[graph], value):
            facts.append(("caveat", note))
        if type.quant and type.is_quantized:
            facts.append(("quantized", wording.quantization(type.quant)))
        content = self._contents[key]
        return content | {"facts": facts + content["facts"]}


def _content(array: Array, type: TensorType, may_be_photo: bool) -> dict[str, Any]:
    summary = summarize(array, type)
    facts = []
    if array.size <= _LISTED or array.dtype.hasobject:
        listed = literals.elements(array.reshape(-1)[:_LISTED])
        if array.size > _LISTED:
            listed += " …"
        facts.append(("stored", wording.shortened(listed, 400)))
    if array.dtype.hasobject or not array.size:
        return {"facts": facts}
    facts += wording.extent(summary)
    facts += (
        (label, text) for label, text, _ in wording.special_counts(summary, type.is_quantized)
    )
    if array.size == 1:
        return {"facts": facts}
    common = {"facts": facts, "bars": _bars(summary.histogram) if array.size > _LISTED else []}
    if may_be_photo and (photo := _photo(array, type)):
        return common | {"is_photo": True, "image": _png(photo)}
    planes = charts.Planes(array.shape)
    heat_map = _heat_map(planes.plane(array, type, 0))
    return common | {"plane": planes.label(0), "image": _png(heat_map)}


def _bars(counts: Array) -> list[int]:
    """Returns bar heights in percent, on a square-root scale so that tails stay visible."""
    merged = counts.reshape(_BARS, -1).sum(1)
    return [int(bar) for bar in np.ceil(100 * np.sqrt(merged / max(merged.max(), 1)))]


def _photo(array: Array, type: TensorType) -> Image.Image | None:
    """Returns the first image of a batch, scaled from its darkest to its brightest value."""
    rows, columns, channels = image_axes(type) or (0, 0, None)
    if channels is None or min(array.shape[rows], array.shape[columns]) < _LEAST_PHOTO:
        return None
    last = np.moveaxis(array, (rows, columns, channels), (-3, -2, -1))
    pixels = last.reshape(-1, *last.shape[-3:])[0, ..., :3].astype(np.float64)
    if not np.isfinite(pixels).all():  # the heat map shows where
        return None
    levels = np.interp(pixels, charts.finite_range(pixels), (0, 255)).round().astype(np.uint8)
    image = Image.fromarray(levels.squeeze())
    image.thumbnail((_PHOTO_PIXELS, _PHOTO_PIXELS))
    return image


def _heat_map(plane: Array) -> Image.Image:
    rows, columns = (min(size, _PIXELS) for size in plane.shape)
    colours = charts.heat_colours(charts.resampled(plane, rows, columns))
    return Image.fromarray(colours.astype(np.uint8))


def _png(image: Image.Image) -> str:
    image.save(file := io.BytesIO(), "PNG")
    return base64.b64encode(file.getvalue()).decode()
