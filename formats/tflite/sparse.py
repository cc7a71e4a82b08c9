"""Converts between a tensor's sparsity table and a Sparsity."""

from __future__ import annotations

import numpy as np

from onetui.formats.tflite.schema import Table
from onetui.ir import Array
from onetui.ir.sparsity import Level, Sparsity

_VECTORS = {"Int32Vector": "int32", "Uint16Vector": "uint16", "Uint8Vector": "uint8"}
_SIDES = ("array_segments", "array_indices")
_DENSE, _COMPRESSED = 0, 1


def to_sparsity(table: Table) -> Sparsity:
    def vector(union: tuple[str, Table] | None) -> Array:
        if union is None:
            raise ValueError("a sparse dimension lacks its segments or indices")
        values = union[1]["values"]
        return np.array(() if values is None else values, _VECTORS[union[0]])

    def level(entry: Table) -> Level:
        if entry["format"] == _DENSE:
            return int(entry["dense_size"])
        if entry["format"] != _COMPRESSED:
            raise ValueError(f"a sparse dimension has the unknown format {entry['format']}")
        return vector(entry["array_segments"]), vector(entry["array_indices"])

    return Sparsity(
        tuple(table["traversal_order"] or ()),
        tuple(table["block_map"] or ()),
        tuple(map(level, table["dim_metadata"] or ())),
    )


def to_table(sparsity: Sparsity) -> Table:
    def vector(values: Array) -> tuple[str, Table]:
        name = next((n for n, dtype in _VECTORS.items() if values.dtype == dtype), "Int32Vector")
        return name, {"values": values}

    def entry(level: Level) -> Table:
        if isinstance(level, int):
            return {"format": _DENSE, "dense_size": level}
        return {"format": _COMPRESSED, **dict(zip(_SIDES, map(vector, level), strict=True))}

    return {
        "traversal_order": sparsity.order,
        "block_map": sparsity.blocks or None,
        "dim_metadata": list(map(entry, sparsity.levels)),
    }
