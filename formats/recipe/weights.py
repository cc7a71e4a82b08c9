"""Separates a model's weights, which a shared recipe omits, from its structural constants."""

from __future__ import annotations

import math
from collections.abc import Sequence

from onetui.formats.recipe.vocabulary import SCHEMA
from onetui.formats.tflite.schema import Table

_MOST_SIZES = 64  # elements in a constant that lists sizes, axes or paddings


def weight_tensors(graph: Table, ops: Sequence[str]) -> set[int]:
    """Returns the indices of a subgraph's weights. `ops` names each operator code."""
    tensors = graph["tensors"]
    weights = {index for index, tensor in enumerate(tensors) if _looks_like_weights(tensor)}
    quantizations = (tensor["quantization"] or {} for tensor in tensors)
    details = [table["details"][1] for table in quantizations if "details" in table]
    scales = {table.get(field) for table in details for field in ("scales", "zero_points")}
    return weights - scales - _cast_to_sizes(graph, ops)


def _looks_like_weights(tensor: Table) -> bool:
    dtype, size = SCHEMA.dtypes[tensor["type"]], math.prod(tensor["shape"])
    if not tensor["buffer"] or size <= 1 or dtype.kind in "bO":
        return False
    quantized = {"scale", "details"} & (tensor["quantization"] or {}).keys()
    return dtype.kind not in "iu" or dtype.bits < 32 or bool(quantized)


def _cast_to_sizes(graph: Table, ops: Sequence[str]) -> set[int]:
    """Returns the constants from which sizes are computed, such as a resize's factors."""
    tensors, found = graph["tensors"], set()
    sources = {
        index: {index}
        for index, tensor in enumerate(tensors)
        if tensor["buffer"] and math.prod(tensor["shape"]) <= _MOST_SIZES
    }
    for operator in graph["operators"]:
        op = ops[operator["opcode_index"]]
        inputs = [index for index in operator["inputs"] if index >= 0 and op != "shape"]
        if all(index in sources for index in inputs):
            constants = {constant for index in inputs for constant in sources[index]}
            for output in operator["outputs"]:
                sources[output] = constants
                if op == "cast" and SCHEMA.dtypes[tensors[output]["type"]].kind in "iu":
                    found |= constants
    return found
