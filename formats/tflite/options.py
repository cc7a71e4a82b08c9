"""Converts between an operator's options table and a node's attributes.

A field is the attribute of the same name, unless a table below says otherwise.
"""

from __future__ import annotations

import functools
import struct
from collections.abc import Callable, Mapping
from typing import Any

from onetui.formats.tflite.schema import Field, Schema, Table
from onetui.ir import DType, Error, Graph, Node, TensorType
from onetui.ir.declaration import find_op

_RENAMED = {
    "fused_activation_function": "act",
    "adjoint_lhs": "adj_x",
    "adjoint_rhs": "adj_y",
    "then_subgraph_index": "then",
    "else_subgraph_index": "otherwise",
    "cond_subgraph_index": "cond",
    "body_subgraph_index": "body",
    "init_subgraph_index": "init",
    "decomposition_subgraph_index": "decomposition",
}
# Attributes that gather one field per axis, outermost first.
_GATHERED = {
    "stride": ("stride_d", "stride_h", "stride_w"),
    "dilation": ("dilation_dfactor", "dilation_hfactor", "dilation_wfactor"),
    "filter": ("filter_height", "filter_width"),
}
# The bindings do not say which integers are enums.
_ENUMS = {
    "fused_activation_function": "ActivationFunctionType",
    "padding": "Padding",
    "weights_format": "FullyConnectedOptionsWeightsFormat",
    "kernel_type": "LSTMKernelType",
    "combiner": "CombinerType",
    "reduce_function": "ReduceWindowFunction",
    "MirrorPadOptions.mode": "MirrorPadMode",
    "RoPEOptions.mode": "RoPEMode",
    "LSHProjectionOptions.type": "LSHProjectionType",
}
# Attributes that every op may have, stored beside its options.
_BESIDE: dict[str, Callable[[Any], bool]] = {
    "options": lambda data: isinstance(data, bytes),
    "intermediates": lambda types: isinstance(types, tuple) and {*map(type, types)} <= {TensorType},
}
# These list graphs by id, and the graphs that they name stay roots of the module.
_GRAPH_LISTS = {"branch_subgraph_indices", "called_computations"}
DTYPE_FIELDS = {
    "output_type",
    "out_type",
    "idx_out_type",
    "in_data_type",
    "out_data_type",
    "key_dtype",
    "value_dtype",
    "quantized_bias_type",
}
# Tables that are not named after their op.
_SHARED_TABLES = {
    "Pool2DOptions": "average_pool_2d max_pool_2d l2_pool_2d",
    "ReducerOptions": "mean sum reduce_prod reduce_max reduce_min reduce_any reduce_all",
    "MaximumMinimumOptions": "maximum minimum",
    "L2NormOptions": "l2_normalization",
    "SequenceRNNOptions": "unidirectional_sequence_rnn",
    "Conv3DOptions": "conv_3d_transpose",
    "RandomOptions": "random_standard_normal random_uniform multinomial",
}


@functools.cache
def table_of(schema: Schema, op: str) -> str | None:
    """Returns the name of an op's options table."""
    for table, ops in _SHARED_TABLES.items():
        if op in ops.split():
            return table
    wanted = op.replace("_", "") + "options"
    return next((table for table in schema.tables if table.lower() == wanted), None)


@functools.cache
def _attributes(schema: Schema, table: str) -> Mapping[str, tuple[Field, ...]]:
    """Returns the fields that store each attribute."""
    fields = {field.name: field for field in schema.tables[table]}
    gathered = {
        attribute: tuple(fields.pop(name) for name in names if name in fields)
        for attribute, names in _GATHERED.items()
    }
    single = {_RENAMED.get(name, name): (field,) for name, field in fields.items()}
    return {name: parts for name, parts in {**gathered, **single}.items() if parts}


def enum_of(table: str, field: Field) -> str:
    """Returns the name of a field's enum, or an empty string if it is not an enum."""
    return _ENUMS.get(field.name) or _ENUMS.get(f"{table}.{field.name}", "")


def is_graph(field: Field) -> bool:
    return field.name.endswith(("subgraph_index", "subgraph"))


def to_attrs(
    schema: Schema, op: str, options: tuple[str, Table] | None, graph: Callable[[int], Graph]
) -> dict[str, Any]:
    table = table_of(schema, op)
    if table is None:
        return {}
    content = options[1] if options else {}

    def read(field: Field) -> Any:
        value = content.get(field.name, field.default)
        if is_graph(field):
            return graph(value)
        if field.name in DTYPE_FIELDS:
            return schema.dtypes.get(value, value)
        if enum := enum_of(table, field):
            word = schema.names.get(enum, {}).get(value)
            return word.lower() if word else value
        if field.kind == "?":
            return bool(value)
        return bytes(value) if isinstance(value, memoryview) else value

    decl, attrs = find_op(op), {}
    for name, fields in _attributes(schema, table).items():
        declared = decl is not None and name in decl.attrs
        given = any(content.get(f.name, f.default) != f.default or is_graph(f) for f in fields)
        value = tuple(map(read, fields)) if name in _GATHERED else read(fields[0])
        if value is not None and (declared or given):
            attrs[name] = value
    return decl.without_defaults(attrs) if decl else attrs


def to_options(
    schema: Schema, node: Node, graph_index: Callable[[int], int]
) -> tuple[str, Table] | None:
    """Returns the node's options table. Raises Error if an attribute does not fit.

    `graph_index` maps a graph's id to its index in the file.
    """
    table = table_of(schema, node.op) or ""
    known = _attributes(schema, table) if table else {}
    given = node.decl.without_defaults(node.attrs) if node.decl else node.attrs
    beside = (name for name, fits in _BESIDE.items() if fits(given.get(name)))
    if left := given.keys() - known.keys() - set(beside):
        raise Error(f".{schema.name} has no place for {', '.join(sorted(left))}")

    for name in (name for name, fields in known.items() if is_graph(fields[0])):
        if name not in node.attrs:  # left out, it would read as graph 0
            raise Error(f"the attribute {name} is missing")

    def stored(field: Field, value: Any) -> Any:
        if is_graph(field):
            return graph_index(value.id)
        if field.name in _GRAPH_LISTS:
            return tuple(map(graph_index, value))
        if isinstance(value, DType):
            return schema.dtype_numbers[value]
        if isinstance(value, str) and field.kind != "string":
            words = schema.numbers[enum_of(table, field)]
            return {word.lower(): number for word, number in words.items()}[value]
        if len(field.kind) == 1:
            struct.pack("<" + field.kind, value)
        if field.kind == "?" and value not in (0, 1):  # anything packs as a bool
            raise ValueError
        return None if value == () else value

    attrs = {**node.decl.defaults, **node.attrs} if node.decl else node.attrs
    content: Table = {}
    for name in known.keys() & attrs.keys():
        values = attrs[name] if name in _GATHERED else (attrs[name],)
        try:
            content |= {f.name: stored(f, v) for f, v in zip(known[name], values, strict=True)}
        except (KeyError, ValueError, TypeError, AttributeError, OverflowError, struct.error) as e:
            raise Error(f".{schema.name} cannot hold {name}={attrs[name]}") from e
    return (table, content) if table else None
