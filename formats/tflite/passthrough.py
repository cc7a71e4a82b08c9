"""Fields that mean nothing to onetui but go back into the file, through a module property.

Each entry is (owner, field, value). An owner is named by ids, which last across rewrites, so a
field follows its tensor, graph or node for as long as that exists.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, TypeAlias

from onetui.formats.tflite.schema import Schema, Table
from onetui.ir import Dynamic, Error, Graph, Module, Node, TensorType, Value

PROPERTY = "carried_fields"
Entry: TypeAlias = tuple[tuple[Any, ...], str, Any]


def _owner(thing: Value | Node | Graph) -> tuple[Any, ...]:
    if isinstance(thing, Node):
        return thing.op, *(value.id for value in thing.outputs or thing.operands)
    return "graph" if isinstance(thing, Graph) else "tensor", thing.id


def entries(schema: Schema, thing: Value | Node | Graph, table: Table) -> Iterator[Entry]:
    if table.get("debug_metadata_index", -1) != -1:
        yield _owner(thing), "debug_metadata_index", table["debug_metadata_index"]
    for field in ("mutating_variable_inputs", "custom_options_format"):
        if table.get(field):
            yield _owner(thing), field, table[field]
    if members := table.get("variant_tensors"):
        yield _owner(thing), "variant_tensors", tuple(_member_type(schema, m) for m in members)


def _member_type(schema: Schema, member: Table) -> TensorType:
    shape = tuple(Dynamic() if size < 0 else size for size in member["shape"] or ())
    return TensorType(schema.dtypes[member["type"]], shape if shape or member["has_rank"] else None)


class Passthrough:
    """Gives the writer each thing's fields back."""

    def __init__(self, schema: Schema, module: Module) -> None:
        self._fields: dict[tuple[Any, ...], Table] = {}
        try:
            for owner, field, value in module.properties.get(PROPERTY, ()):
                if field == "variant_tensors":
                    value = [_member_table(schema, type) for type in value]
                self._fields.setdefault(owner, {})[field] = value
        except (TypeError, ValueError, AttributeError) as error:
            raise Error(f"the property {PROPERTY} must list [owner, field, value]") from error

    def of(self, thing: Value | Node | Graph) -> Table:
        return self._fields.get(_owner(thing), {}) if self._fields else {}


def _member_table(schema: Schema, type: TensorType) -> Table:
    return {
        "shape": [-1 if isinstance(size, Dynamic) else size for size in type.shape or ()],
        "type": schema.dtype_number(type.dtype, "a variant tensor's content"),
        "has_rank": type.shape is not None,
    }
