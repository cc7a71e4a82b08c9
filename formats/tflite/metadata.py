"""Reads the part of TFLite's model metadata that image preprocessing needs."""

from __future__ import annotations

from typing import Any

from onetui.formats.images import Normalization
from onetui.formats.tflite import codec
from onetui.formats.tflite.schema import Schema
from onetui.ir import Module

_TABLES: dict[str, list[Any]] = {
    "Model": [("subgraphs", 3, "[Subgraph]", None)],
    "Subgraph": [("inputs", 2, "[Tensor]", None)],
    "Tensor": [("units", 4, "[Unit]", None)],
    "Unit": [("options_type", 0, "B", 0), ("options", 1, "union:Options", None)],
    "Normalization": [("mean", 0, "[f]", None), ("deviation", 1, "[f]", None)],
}


def normalization(module: Module, input: int) -> Normalization | None:
    """Returns the pixel normalization that the metadata gives for an input, if any."""
    data = dict(module.metadata).get("TFLITE_METADATA", b"")
    schema = Schema("metadata", _TABLES, {"Options": {"Normalization": 1}})
    try:
        units = codec.decode(schema, memoryview(data))[0]["subgraphs"][0]["inputs"][input]["units"]
        found = next(unit["options"][1] for unit in units if unit["options"])
        return Normalization(**found) if found["mean"] and all(found["deviation"]) else None
    except (ValueError, LookupError, TypeError, StopIteration):
        return None
