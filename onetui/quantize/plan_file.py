"""Saved plans: an `.npz` whose first array is JSON that refers to the others by name."""

from __future__ import annotations

import hashlib
import json
import math
from pathlib import Path
from typing import Any

import numpy as np

from onetui.formats.arrays import read_arrays, write_arrays
from onetui.formats.files import naming_errors
from onetui.ir import Array, Error, Graph, Module
from onetui.passes.quantize.grids import Grid, weight_slot
from onetui.passes.quantize.plan import Histogram, LayerFit, Plan, Range, tensor_keys
from onetui.passes.quantize.schemes import find_scheme

VERSION = 1
_HEADER = "onetui-plan"
_SMALLEST = 1e-30  # of a scale or a factor
_LARGEST = 1e30


def save_plan(plan: Plan, model: Module, path: Path) -> None:
    """`model` is the float model as it was loaded."""
    arrays: dict[str, Array] = {}

    def stored(array: Array) -> str:
        arrays[name := str(len(arrays))] = array
        return name

    def stored_fit(fit: LayerFit) -> list[str]:
        parts = fit.grid.scales, fit.grid.zero_points, fit.stored, fit.bias, fit.corrected_bias
        return [fit.scheme.name, *map(stored, parts)]

    header = {
        "version": VERSION,
        "model": _fingerprint(model),
        "scheme": plan.scheme.name,
        "block": plan.block,
        "clipping_weight": plan.clipping_weight,
        "precisions": {key: scheme.name for key, scheme in plan.precisions.items()},
        "ranges": plan.ranges,
        "factors": {key: stored(array) for key, array in plan.factors.items()},
        "smoothing": {key: stored(array) for key, array in plan.smoothing.items()},
        "histograms": {
            key: [h.low, h.high, stored(h.counts)] for key, h in plan.histograms.items()
        },
        "fits": {key: stored_fit(fit) for key, fit in plan.fits.items()},
    }
    check_plan_name(path)
    text = np.frombuffer(json.dumps(header).encode(), np.uint8)
    write_arrays(path, [(_HEADER, text), *arrays.items()])


def check_plan_name(path: Path) -> None:
    if path.suffix.lower() != ".npz":
        raise Error(f"{path}: a plan's name must end in .npz")


def load_plan(path: Path, model: Module) -> Plan:
    with naming_errors(path):
        arrays = read_arrays(path)
        try:
            header = json.loads(arrays.pop(_HEADER).tobytes())
            if header["version"] > VERSION:
                raise Error(f"this is plan version {header['version']}, which needs a newer onetui")
            if header["model"] != _fingerprint(model):
                raise Error("this plan was made for a model with other weights")
            return _decoded(header, arrays)
        except (KeyError, ValueError, TypeError, AttributeError, RecursionError) as error:
            raise Error("this is not a saved quantization plan") from error


def _decoded(header: dict[str, Any], arrays: dict[str, Array]) -> Plan:
    def numbers(name: str, rank: int = 1, least: float = -_LARGEST) -> Array:
        array = arrays[name]
        if array.dtype.kind not in "fiu" or array.ndim != rank or not array.size:
            raise ValueError(name)
        if not least <= float(array.min()) <= float(array.max()) <= _LARGEST:
            raise ValueError(name)
        return array

    def bounds(low: float, high: float) -> Range:
        if not -_LARGEST <= low <= high <= _LARGEST:
            raise ValueError(low, high)
        return float(low), float(high)

    def histogram(low: float, high: float, name: str) -> Histogram:
        """A mask has huge or infinite bounds, and no counts if they are not finite."""
        counts = numbers(name, least=0)
        if low > high or (counts.any() and not 0 < high - low < math.inf):
            raise ValueError(low, high)
        return Histogram(float(low), float(high), counts)

    def fit(name: str, scales: str, zero_points: str, stored: str, *biases: str) -> LayerFit:
        if (scheme := find_scheme(name)).weights is None:
            raise ValueError(name)
        grid = Grid(scheme.weights, numbers(scales, 2, _SMALLEST), numbers(zero_points, 2))
        found = LayerFit(scheme, grid, numbers(stored, 2), *map(numbers, biases))
        if not _is_consistent(found):
            raise ValueError(name)
        return found

    weight = header["clipping_weight"]
    return Plan(
        scheme=find_scheme(header["scheme"]),
        block=int(bounds(0, header["block"])[1]),
        factors={key: numbers(name, least=_SMALLEST) for key, name in header["factors"].items()},
        smoothing={
            key: numbers(name, least=_SMALLEST) for key, name in header["smoothing"].items()
        },
        histograms={key: histogram(*parts) for key, parts in header["histograms"].items()},
        clipping_weight=None if weight is None else bounds(0, weight)[1],
        fits={key: fit(*parts) for key, parts in header["fits"].items()},
        precisions={key: find_scheme(name) for key, name in header["precisions"].items()},
        ranges={key: bounds(*pair) for key, pair in header["ranges"].items()},
    )


def _is_consistent(fit: LayerFit) -> bool:
    grid, (channels, columns) = fit.grid, fit.stored.shape
    least, most = grid.dtype.limits
    return (
        grid.scales.shape == grid.zero_points.shape
        and len(grid.scales) == len(fit.bias) == len(fit.corrected_bias) == channels
        and columns % grid.scales.shape[1] == 0
        and all(least <= a.min() and a.max() <= most for a in (fit.stored, grid.zero_points))
    )


def require_matching_shapes(plan: Plan, graph: Graph) -> None:
    """The same weights may lie in another graph, such as after other passes."""
    for id, key in tensor_keys(graph).items():
        node, last = graph.producers.get(id), (graph.values[id].type.shape or (None,))[-1]
        factors = (each[key] for each in (plan.factors, plan.smoothing) if key in each)
        matches = not isinstance(last, int) or all(last % len(each) == 0 for each in factors)
        if node and key in plan.fits and (slot := weight_slot(node)):
            weights, stored = node.input(slot[0]), plan.fits[key].stored
            matches &= (weights.dims[slot[1]], weights.type.size) == (len(stored), stored.size)
        if not matches:
            raise Error(f"the plan was made for a model in which {key} has another shape")


def _fingerprint(model: Module) -> str:
    """Depends on the float weights alone, so that it outlasts changes to the IR and the passes."""
    weights = (v for v in model.main.values.values() if v.constant and v.dtype.kind == "f")
    digests = {hashlib.sha256(value.array.tobytes()).digest() for value in weights}
    return hashlib.sha256(b"".join(sorted(digests))).hexdigest()
