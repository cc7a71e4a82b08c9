"""Fields that onetui does not use but writes back to the file. A module property holds them.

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


def _owner(entity: Value | Node | Graph) -> tuple[Any, ...]:
    if isinstance(entity, Node):
        return entity.op, *(value.id for value in entity.outputs or entity.operands)
    return "graph" if isinstance(entity, Graph) else "tensor", entity.id


def entries(schema: Schema, entity: Value | Node | Graph, table: Table) -> Iterator[Entry]:
    if table.get("debug_metadata_index", -1) != -1:
        yield _owner(entity), "debug_metadata_index", table["debug_metadata_index"]
    for field in ("mutating_variable_inputs", "custom_options_format"):
        if table.get(field):
            yield _owner(entity), field, table[field]
    if members := table.get("variant_tensors"):
        yield _owner(entity), "variant_tensors", tuple(_member_type(schema, m) for m in members)


def _member_type(schema: Schema, member: Table) -> TensorType:
    shape = tuple(Dynamic() if size < 0 else size for size in member["shape"] or ())
    return TensorType(schema.dtypes[member["type"]], shape if shape or member["has_rank"] else None)


class Passthrough:
    """Looks up the preserved fields of a tensor, node or graph for the writer."""

    def __init__(self, schema: Schema, module: Module) -> None:
        self._fields: dict[tuple[Any, ...], Table] = {}
        try:
            for owner, field, value in module.properties.get(PROPERTY, ()):
                if field == "variant_tensors":
                    value = [_member_table(schema, type) for type in value]
                self._fields.setdefault(owner, {})[field] = value
        except (TypeError, ValueError, AttributeError) as error:
            raise Error(f"the property {PROPERTY} must list [owner, field, value]") from error

    def of(self, entity: Value | Node | Graph) -> Table:
        return self._fields.get(_owner(entity), {}) if self._fields else {}


def _member_table(schema: Schema, type: TensorType) -> Table:
    return {
        "shape": [-1 if isinstance(size, Dynamic) else size for size in type.shape or ()],
        "type": schema.dtype_number(type.dtype, "a variant tensor's content"),
        "has_rank": type.shape is not None,
    }
