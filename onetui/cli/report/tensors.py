"""A tensor as the page shows it: statistics, a histogram and a small heat map."""

from __future__ import annotations

import base64
import io
from typing import Any

import numpy as np
from PIL import Image

from onetui import wording
from onetui.ir import Array, Error, Value
from onetui.ir.text import literals
from onetui.runtime.fallback import reference_note
from onetui.runtime.tracing.trace import ModuleTrace
from onetui.tensors.statistics import summarize
from onetui.tui.widgets import charts

_BARS = 48  # of the histogram
_PIXELS = 40  # on a side of the heat map
_LISTED = 12  # elements


def card(traces: ModuleTrace, graph: int, value: Value) -> dict[str, Any]:
    try:
        array = value.array if value.constant else traces.of(graph).tensor(value)
        summary = summarize(array, value.type)
    except (Error, ValueError) as error:
        return {"error": literals.printable(str(error))}
    type = value.type.with_shape(array.shape)
    facts = [("type", literals.printable(str(type)))]
    if note := reference_note(traces.module.graphs[graph], value):
        facts.append(("caveat", note))
    if type.quant and type.is_quantized:
        facts.append(("quantized", wording.quantization(type.quant)))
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
    planes = charts.Planes(array.shape)
    return {
        "facts": facts,
        "bars": _bars(summary.histogram) if array.size > _LISTED else [],
        "plane": planes.label(0),
        "image": _png(planes.plane(array, type, 0)),
    }


def _bars(counts: Array) -> list[int]:
    """Returns bar heights in percent, on a square-root scale so that tails stay visible."""
    merged = counts.reshape(_BARS, -1).sum(1)
    return [int(bar) for bar in np.ceil(100 * np.sqrt(merged / max(merged.max(), 1)))]


def _png(plane: Array) -> str:
    rows, columns = (min(size, _PIXELS) for size in plane.shape)
    colours = charts.heat_colours(charts.resampled(plane, rows, columns))
    Image.fromarray(colours.astype(np.uint8)).save(file := io.BytesIO(), "PNG")
    return base64.b64encode(file.getvalue()).decode()
