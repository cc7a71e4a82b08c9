"""The tables of the two formats, as scripts/generate_schemas.py writes them."""

from __future__ import annotations

import functools
import json
import re
from collections.abc import Mapping
from importlib import resources
from typing import Any, NamedTuple, TypeAlias

from onetui.ir import DType, Error

# A flatbuffer table by field name. A union is (its table's name, the table).
Table: TypeAlias = dict[str, Any]

_IDENTIFIERS = {"tflite": b"TFL3", "circle": b"CIR0"}
_LAST_OLD_CODE = 127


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

    def defaults(self, table: str) -> Table:
        """Returns a table with every field at its default."""
        return {field.name: field.default for field in self.tables[table]}

    def dtype_number(self, dtype: DType, owner: object) -> int:
        if dtype not in self.dtype_numbers:
            raise Error(f"{owner} is {dtype}, which .{self.name} cannot hold")
        return self.dtype_numbers[dtype]

    def op_number(self, op: str) -> int | None:
        """Returns the op's code, or None if the format lacks it. `builtin.N` is a newer op."""
        family, _, member = op.partition(".")
        if family == "builtin":
            return int(member) if re.fullmatch(r"-?\d{1,9}", member) else None
        return self.numbers["BuiltinOperator"].get("CUSTOM" if family == "custom" else op.upper())

    def op_name(self, code: Table) -> str:
        # The number outgrew its first field, and Circle's own ops are negative.
        low, high = sorted((code["deprecated_builtin_code"], code["builtin_code"]))
        number = low if low < 0 else high
        name = self.names["BuiltinOperator"].get(number, f"builtin.{number}").lower()
        return f"custom.{code['custom_code'] or ''}" if name == "custom" else name

    def operator_code(self, op: str, version: int) -> Table:
        number = self.op_number(op)
        assert number is not None
        return {
            "deprecated_builtin_code": max(-_LAST_OLD_CODE, min(number, _LAST_OLD_CODE)),
            "builtin_code": number,
            "custom_code": op.removeprefix("custom.") if op.startswith("custom.") else None,
            "version": version,
        }

    @staticmethod
    def of_file(data: bytes | memoryview) -> Schema | None:
        names = (name for name, mark in _IDENTIFIERS.items() if data[4:8] == mark)
        return next(map(schema, names), None)


def _file_name(dtype: DType) -> str:
    return dtype.name if dtype.kind in "OV" else dtype.numpy_name.upper()


@functools.cache
def schema(name: str) -> Schema:
    """Returns the schema "tflite" or "circle", or "recipe", which is the union of both."""
    if name != "recipe":
        text = (resources.files(__package__) / f"{name}.json").read_text()
        return Schema(name, **json.loads(text))
    tflite, circle = schema("tflite"), schema("circle")
    enums = {
        enum: {**tflite.numbers.get(enum, {}), **words} for enum, words in circle.numbers.items()
    }
    return Schema(name, circle.tables | tflite.tables, {**tflite.numbers, **enums})
