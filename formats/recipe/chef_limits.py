"""Finds the operands of a recipe that tflchef or circlechef would fail on."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from onetui.formats.tflite.schema import Table
from onetui.ir.text.literals import printable

_EXPLICIT = {"FLOAT32", "INT64", "INT32", "INT16", "UINT8", "BOOL", "STRING", "INT4"}
_GAUSSIAN = {"FLOAT32", "INT32", "INT16", "UINT8"}
# The types that each filler can make.
_FILLERS = {
    "tflchef": {
        "explicit": _EXPLICIT | {"INT8", "FLOAT16"},
        "gaussian": _GAUSSIAN | {"INT8", "FLOAT16"},
    },
    "circlechef": {"explicit": _EXPLICIT | {"UINT4"}, "gaussian": _GAUSSIAN | {"UINT4"}},
}


def notices(recipe: Table, chef: str) -> list[str]:
    """Returns a sentence for each kind of obstacle, which names the first operand that has it."""
    found = defaultdict(list)
    for graph in (recipe, *recipe["graph"]):
        for operand in graph["operand"]:
            for obstacle in _obstacles(operand, graph, chef):
                found[obstacle].append(printable(operand["name"]))
    sentences = []
    for obstacle, (first, *others) in found.items():
        operands = f"{first} and {len(others)} more" if others else first
        sentences.append(f"{chef} cannot build this recipe: {obstacle} ({operands})")
    return sentences


def _obstacles(operand: Table, graph: Table, chef: str) -> Iterator[str]:
    if "blockwise_quant" in operand:
        yield "it has no blockwise quantization"
    if not (filler := operand.get("filler")):
        return
    tag, type = filler["tag"], operand["type"]
    if type not in _FILLERS[chef].get(tag, ()):
        yield f"it has no {tag} filler for {type}"
    elif type == "FLOAT32" and _has_subnormals(filler["arg"]):
        yield "it cannot read subnormal numbers"
    if operand["name"] in graph["output"]:
        yield "it does not allow a constant as an output"


def _has_subnormals(args: list[str]) -> bool:
    """The chefs parse numbers with `std::stof`, which throws for these."""
    magnitudes = np.abs(np.array(args, np.float32))
    return bool(((magnitudes > 0) & (magnitudes < np.finfo(np.float32).smallest_normal)).any())
