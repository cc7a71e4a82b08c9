"""TFLite's model metadata, which describes the inputs and outputs by their positions."""

from __future__ import annotations

import contextlib
import struct
from collections.abc import Mapping
from typing import Any, NamedTuple

from onetui.formats.images import Normalization
from onetui.formats.tflite import codec
from onetui.formats.tflite.schema import Schema
from onetui.ir import Module, Value

NAME = "TFLITE_METADATA"
_TABLES: dict[str, list[Any]] = {
    "Model": [("subgraphs", 3, "[Subgraph]", None)],
    "Subgraph": [("inputs", 2, "[Tensor]", None), ("outputs", 3, "[Tensor]", None)],
    "Tensor": [
        ("name", 0, "string", None),
        ("content", 3, "Content", None),
        ("units", 4, "[Unit]", None),
        ("files", 6, "[File]", None),
    ],
    "Content": [("properties_type", 0, "B", 0), ("properties", 1, "union:Properties", None)],
    "Image": [],
    "Audio": [("sample_rate", 0, "I", 0)],
    "Box": [("order", 0, "[I]", None), ("type", 1, "b", 0), ("in_pixels", 2, "b", 0)],
    "File": [("name", 0, "string", None), ("type", 2, "b", 0)],
    "Unit": [("options_type", 0, "B", 0), ("options", 1, "union:Options", None)],
    "Normalization": [("mean", 0, "[f]", None), ("deviation", 1, "[f]", None)],
}
_UNIONS = {"Options": {"Normalization": 1}, "Properties": {"Image": 2, "Box": 3, "Audio": 4}}
_DAMAGE = (ValueError, LookupError, TypeError)  # or the entry is missing
_LABEL_FILES = (2, 3)  # the types of file that name an axis, and a tensor's values
# By the type of box (two corners, a corner and a size, or a centre and a size) and its order.
_BOX_LAYOUTS = {
    (1, (0, 1, 2, 3)): "xyxy",
    (1, (1, 0, 3, 2)): "yxyx",
    (1, (0, 2, 1, 3)): "xxyy",
    (2, (0, 1, 2, 3)): "xywh",
    (2, (1, 0, 3, 2)): "yxhw",
    (3, (0, 1, 2, 3)): "cxcywh",
    (3, (1, 0, 3, 2)): "cycxhw",
}
# The slots of tables. Every field of a model and of a subgraph is an offset to something else.
_SUBGRAPHS = 3
_TENSORS = {"inputs": 2, "outputs": 3}
# Process units, tensor groups and, for outputs, a task's custom data such as a detector's anchors.
_ABOUT_ALL_TENSORS = {"inputs": (5, 7), "outputs": (6, 8, 9)}


def normalization(module: Module, input: Value) -> Normalization | None:
    """Returns the pixel normalization that the metadata gives for an input, if any."""
    with contextlib.suppress(*_DAMAGE):
        for unit in _described(module, input)["units"]:
            if unit["options"]:
                found = unit["options"][1]
                return Normalization(**found) if found["mean"] and all(found["deviation"]) else None
    return None


def sample_rate(module: Module, input: Value) -> int | None:
    """Returns the sample rate that the metadata gives for an input, if any."""
    with contextlib.suppress(*_DAMAGE):
        return int(_described(module, input)["content"]["properties"][1]["sample_rate"]) or None
    return None


def _described(module: Module, input: Value) -> Any:
    position = [value.id for value in module.main.inputs].index(input.id)
    return _subgraph(module)["inputs"][position]


class DescribedOutput(NamedTuple):
    name: str
    is_image: bool
    box_layout: str  # such as "yxyx"; empty if it holds no boxes
    in_pixels: bool
    label_files: list[str]


def _subgraph(module: Module) -> Any:
    data = dict(module.metadata).get(NAME, b"")
    return codec.decode(Schema("metadata", _TABLES, _UNIONS), memoryview(data))[0]["subgraphs"][0]


def described_outputs(module: Module) -> list[DescribedOutput]:
    """Returns what the metadata says of each output; nothing if it is missing or damaged."""
    try:
        return list(map(_output, _subgraph(module)["outputs"]))
    except _DAMAGE:
        return []


def _output(tensor: Any) -> DescribedOutput:
    content = tensor["content"] and tensor["content"]["properties"]
    box = content[1] if content and content[0] == "Box" else None
    return DescribedOutput(
        name=tensor["name"] or "",
        is_image=bool(content and content[0] == "Image"),
        box_layout=_box_layout(box) if box else "",
        in_pixels=bool(box and box["in_pixels"]),
        label_files=[f["name"] for f in tensor["files"] or () if f["type"] in _LABEL_FILES],
    )


def _box_layout(box: Any) -> str:
    return _BOX_LAYOUTS.get((box["type"], box["order"] or (0, 1, 2, 3)), "")


def interface(module: Module) -> dict[str, list[str]]:
    """Identifies each input and output. Labels also depend on an output's last axis."""

    def name(value: Value) -> str:
        return value.name or f"t{value.id}"  # as it is written

    graph = module.roots[0]
    return {
        "inputs": list(map(name, graph.inputs)),
        "outputs": [f"{name(v)}{list(v.type.default_dims[-1:])}" for v in graph.outputs],
    }


def rebuilt(module: Module, data: bytes, old: Mapping[str, list[str]] | None) -> bytes | None:
    """Returns metadata in which each tensor of the `old` interface keeps its description.

    Without `old`, a list of the right length is taken to be right. Returns None on damage.
    """
    new = interface(module)
    try:
        if old:  # an output whose shape has been inferred since is still the same output
            inferred = {f"{key.rpartition('[')[0]}[]": key for key in new["outputs"]}
            old = {**old, "outputs": [inferred.get(key, key) for key in old["outputs"]]}
        return _Rebuilder(data).rebuilt(old, new)
    except (struct.error, LookupError, TypeError, ValueError, AttributeError):
        return None if old else data


class _Rebuilder:
    """Writes new tables in front of the old buffer and points into it, so it needs no schema."""

    def __init__(self, data: bytes) -> None:
        import flatbuffers

        self.data = data
        self.builder = flatbuffers.Builder()
        self.builder.Prep(16, len(data))
        # A builder's offsets count back from the end; a vector's data follows its length.
        self.start = self.builder.CreateByteVector(data) - 4

    def rebuilt(self, old: Mapping[str, list[str]] | None, new: Mapping[str, list[str]]) -> bytes:
        model = self.fields(self.referent(self.start))
        first, *others = self.elements(model[_SUBGRAPHS])
        subgraph = self.fields(first)
        for side, slot in _TENSORS.items():
            tensors = self.elements(subgraph[slot]) if slot in subgraph else []
            is_right = old[side] == new[side] if old else len(tensors) == len(new[side])
            if is_right or not tensors:
                continue
            described = dict(zip(old[side] if old else (), tensors, strict=False))
            subgraph[slot] = self.vector([described.get(k) or self.table({}) for k in new[side]])
            for stale in _ABOUT_ALL_TENSORS[side]:
                subgraph.pop(stale, None)
        if subgraph == self.fields(first):
            return self.data
        model[_SUBGRAPHS] = self.vector([self.table(subgraph), *others])
        self.builder.Finish(self.table(model), self.data[4:8])
        return bytes(self.builder.Output())

    def number(self, kind: str, at: int) -> int:
        if at > self.start:
            raise ValueError("an offset points outside the metadata")
        return int(struct.unpack_from(f"<{kind}", self.data, self.start - at)[0])

    def referent(self, pointer: int) -> int:
        target = pointer - self.number("I", pointer)
        self.number("I", target)  # it must lie inside
        return target

    def fields(self, table: int) -> dict[int, int]:
        vtable = table + self.number("i", table)
        slots = range(self.number("H", vtable) // 2 - 2)
        places = {slot: self.number("H", vtable - 4 - 2 * slot) for slot in slots}
        return {slot: self.referent(table - place) for slot, place in places.items() if place}

    def elements(self, vector: int) -> list[int]:
        return [self.referent(vector - 4 - 4 * i) for i in range(self.number("I", vector))]

    def table(self, fields: Mapping[int, int]) -> int:
        self.builder.StartObject(max(fields, default=-1) + 1)
        for slot, offset in fields.items():
            self.builder.PrependUOffsetTRelativeSlot(slot, offset, 0)
        return int(self.builder.EndObject())

    def vector(self, offsets: list[int]) -> int:
        self.builder.StartVector(4, len(offsets), 4)
        for offset in reversed(offsets):
            self.builder.PrependUOffsetTRelative(offset)
        return int(self.builder.EndVector())
