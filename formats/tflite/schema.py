"""The tables of the two formats, as scripts/generate_schemas.py writes them."""

from __future__ import annotations

import functools
import json
from collections.abc import Mapping
from importlib import resources
from typing import Any, NamedTuple, TypeAlias

from onetui.ir import DType

# A flatbuffer table by field name. A union is (its table's name, the table).
Table: TypeAlias = dict[str, Any]

_IDENTIFIERS = {"tflite": b"TFL3", "circle": b"CIR0"}


class Field(NamedTuple):
    name: str
    slot: int
    kind: str
    default: Any


class Schema:
    def __init__(
        self,
        name: str,
        tables: Mapping[str, list[Any]],
        enums: Mapping[str, Mapping[str, int]],
    ) -> None:
        self.name = name
        self.identifier = _IDENTIFIERS.get(name)
        self.tables = {title: [Field(*f) for f in fields] for title, fields in tables.items()}
        self.numbers = enums
        self.names = {enum: {n: word for word, n in words.items()} for enum, words in enums.items()}
        known = {_file_name(dtype): dtype for dtype in DType}
        self.dtypes = {n: known[word] for word, n in enums.get("TensorType", {}).items()}
        self.dtype_numbers = {dtype: number for number, dtype in self.dtypes.items()}

    @staticmethod
    def of_file(data: memoryview) -> Schema | None:
        names = (name for name, mark in _IDENTIFIERS.items() if data[4:8] == mark)
        return next(map(schema, names), None)


def _file_name(dtype: DType) -> str:
    return dtype.name if dtype.kind in "OV" else dtype.numpy_name.upper()


@functools.cache
def schema(name: str) -> Schema:
    return Schema(name, **json.loads((resources.files(__package__) / f"{name}.json").read_text()))
