"""Saved plans: an `.npz` whose first array is JSON that refers to the others by name."""

from __future__ import annotations

import hashlib
import json
from pathlib import Path
from typing import Any

import numpy as np

from onetui.formats.arrays import read_arrays, write_arrays
from onetui.formats.files import naming_errors
from onetui.ir import Array, Error, Module
from onetui.passes.quantize.grids import Grid
from onetui.passes.quantize.plan import Histogram, LayerFit, Plan
from onetui.passes.quantize.schemes import find_scheme

VERSION = 1
_HEADER = "onetui-plan"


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
    def numbers(name: str) -> Array:
        if not np.isfinite(arrays[name]).all():
            raise ValueError(name)
        return arrays[name]

    def fit(name: str, *parts: str) -> LayerFit:
        scheme = find_scheme(name)
        scales, zero_points, stored, bias, corrected_bias = map(numbers, parts)
        if scheme.weights is None:
            raise ValueError(name)
        grid = Grid(scheme.weights, scales, zero_points)
        return LayerFit(scheme, grid, stored, bias, corrected_bias)

    weight = header["clipping_weight"]
    return Plan(
        scheme=find_scheme(header["scheme"]),
        block=int(header["block"]),
        factors={key: numbers(name) for key, name in header["factors"].items()},
        smoothing={key: numbers(name) for key, name in header["smoothing"].items()},
        histograms={
            key: Histogram(float(low), float(high), numbers(counts))
            for key, (low, high, counts) in header["histograms"].items()
        },
        clipping_weight=None if weight is None else float(weight),
        fits={key: fit(*parts) for key, parts in header["fits"].items()},
        precisions={key: find_scheme(name) for key, name in header["precisions"].items()},
        ranges={key: (float(low), float(high)) for key, (low, high) in header["ranges"].items()},
    )


def _fingerprint(model: Module) -> str:
    """Depends on the float weights alone, so that it outlasts changes to the IR and the passes."""
    weights = (v for v in model.main.values.values() if v.constant and v.dtype.kind == "f")
    digests = {hashlib.sha256(value.array.tobytes()).digest() for value in weights}
    return hashlib.sha256(b"".join(sorted(digests))).hexdigest()
