"""Flatbuffers as plain dicts, driven by a schema's tables."""

from __future__ import annotations

import struct
from typing import Any

import numpy as np

from onetui.formats.tflite.schema import Schema, Table
from onetui.ir import Error, limits

_UNPACK = {letter: struct.Struct("<" + letter).unpack_from for letter in "?bBhHiIqQfd"}
_U32, _I32, _U16 = _UNPACK["I"], _UNPACK["i"], _UNPACK["H"]
_BYTES_ALIGNMENT = 16


def decode(schema: Schema, data: memoryview) -> tuple[Table, tuple[str, ...]]:
    """Returns the root table and the fields that the schema lacks. Raises ValueError on damage.

    Absent scalars take their defaults and other absent fields are None. Byte vectors are views.
    """
    decoder = _Decoder(schema, data)
    try:
        return decoder.table("Model", _U32(data, 0)[0]), tuple(sorted(decoder.unknown))
    except struct.error as error:
        raise ValueError("an offset points outside it") from error


class _Decoder:
    def __init__(self, schema: Schema, data: memoryview) -> None:
        self.schema = schema
        self.data = data
        self.unknown: set[str] = set()
        self.layouts: dict[tuple[str, int], tuple[Table, list[tuple[str, str, int]]]] = {}
        # Offsets may share a target, so a small file could expand without limit.
        self.budget = 4 * len(data) + 1024
        self.ops = 0

    def layout(self, name: str, vtable: int) -> tuple[Table, list[tuple[str, str, int]]]:
        """Returns a table's defaults, and (name, kind, offset) for each field that is present."""
        if vtable < 0:
            raise ValueError("an offset points outside it")
        count = max(_U16(self.data, vtable)[0] // 2 - 2, 0)
        offsets = struct.unpack_from(f"<{count}H", self.data, vtable + 4)
        fields = self.schema.tables[name]
        known = fields[-1].slot + 1 if fields else 0
        self.unknown.update(f"{name} field {i}" for i in range(known, count) if offsets[i])
        present = [f for f in fields if f.slot < count and offsets[f.slot]]
        layout = (
            self.schema.defaults(name),
            [(field.name, field.kind, offsets[field.slot]) for field in present],
        )
        self.layouts[name, vtable] = layout
        return layout

    def table(self, name: str, at: int) -> Table:
        data = self.data
        vtable = at - _I32(data, at)[0]
        defaults, present = self.layouts.get((name, vtable)) or self.layout(name, vtable)
        table = defaults.copy()
        for field, kind, offset in present:
            if kind in _UNPACK:
                table[field] = _UNPACK[kind](data, at + offset)[0]
            elif not kind.startswith("union:"):
                table[field] = self.referent(kind, at + offset)
            elif tag := table[field + "_type"]:
                if member := self.schema.names[kind[6:]].get(tag):
                    table[field] = member, self.referent(member, at + offset)
                else:
                    self.unknown.add(f"{kind[6:]} number {tag}")
        return table

    def referent(self, kind: str, pointer: int) -> Any:
        data = self.data
        at = pointer + _U32(data, pointer)[0]
        if kind in self.schema.tables:
            self.spend(1)
            return self.table(kind, at)
        count, start = _U32(data, at)[0], at + 4
        if start + count > len(data):
            raise ValueError("a vector runs past its end")
        if kind == "[B]":
            return data[start : start + count]
        self.spend(count)
        if kind == "[Operator]":
            self.ops += count
            limits.check_ops(self.ops)
        if kind == "string":
            return str(data[start : start + count], errors="surrogateescape")
        if (item := kind[1:-1]) in _UNPACK:
            return struct.unpack_from(f"<{count}{item}", data, start)
        return [self.referent(item, start + 4 * index) for index in range(count)]

    def spend(self, elements: int) -> None:
        self.budget -= elements
        if self.budget < 0:
            raise ValueError("its offsets overlap")


def encode(schema: Schema, root: Table, room: int = 0) -> memoryview:
    """Fields that are missing, None or at their default are left out.

    `room` is the expected size, which avoids copying the buffer as it grows.
    """
    import flatbuffers

    builder = flatbuffers.Builder(room + (1 << 20))
    prepend = {
        "?": builder.PrependBoolSlot, "b": builder.PrependInt8Slot, "B": builder.PrependUint8Slot,
        "h": builder.PrependInt16Slot, "H": builder.PrependUint16Slot,
        "i": builder.PrependInt32Slot, "I": builder.PrependUint32Slot,
        "q": builder.PrependInt64Slot, "Q": builder.PrependUint64Slot,
        "f": builder.PrependFloat32Slot, "d": builder.PrependFloat64Slot,
    }  # fmt: skip

    def table(name: str, content: Table) -> Any:
        fields, slots = schema.tables[name], dict(content)
        for field in fields:
            if (value := content.get(field.name)) is None or field.kind in prepend:
                continue
            if field.kind.startswith("union:"):
                slots[field.name + "_type"] = schema.numbers[field.kind[6:]][value[0]]
                slots[field.name] = table(*value)
            else:
                slots[field.name] = referent(field.kind, value)
        builder.StartObject(fields[-1].slot + 1 if fields else 0)
        for field in fields:
            if (value := slots.get(field.name)) is not None:
                write = prepend.get(field.kind, builder.PrependUOffsetTRelativeSlot)
                write(field.slot, value, field.default or 0)
        return builder.EndObject()

    def referent(kind: str, value: Any) -> Any:
        if kind == "string":
            return builder.CreateString(value.encode(errors="surrogateescape"))
        if kind in schema.tables:
            return table(kind, value)
        if kind == "[B]":
            builder.Prep(_BYTES_ALIGNMENT, len(value))
            return builder.CreateByteVector(bytes(value))
        if (item := kind[1:-1]) in prepend:
            return builder.CreateNumpyVector(np.array(value, "<" + item))
        offsets = [referent(item, element) for element in value]
        builder.StartVector(4, len(offsets), 4)
        for offset in reversed(offsets):
            builder.PrependUOffsetTRelative(offset)
        return builder.EndVector()

    try:
        builder.Finish(table("Model", root), schema.identifier)
    except flatbuffers.builder.BuilderSizeError as error:
        raise Error("the model is over 2 GB even without its weights") from error
    except (TypeError, ValueError, OverflowError, AttributeError, struct.error) as error:
        raise Error(f"a value does not fit its field in .{schema.name} ({error})") from error
    return memoryview(builder.Bytes)[builder.Head() :]
