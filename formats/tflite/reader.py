"""A decoded file as a module."""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

from onetui.formats.tflite import buffers, options
from onetui.formats.tflite.schema import Schema, Table
from onetui.ir import (
    Dynamic,
    Graph,
    Module,
    Node,
    Quantization,
    Shape,
    Signature,
    TensorType,
    Value,
)

T = TypeVar("T")


def to_module(
    schema: Schema, document: Table, file: memoryview, properties: Mapping[str, Any]
) -> Module:
    """Raises ValueError or LookupError on a document that contradicts itself."""
    return _Reader(schema, document, file).module(dict(properties))


def _item(items: Sequence[T] | None, index: int, what: str) -> T:
    if not items or not 0 <= index < len(items):
        raise ValueError(f"there is no {what} {index}")
    return items[index]


class _Reader:
    def __init__(self, schema: Schema, document: Table, file: memoryview) -> None:
        self.schema, self.document, self.file = schema, document, file
        self.subgraphs: list[Table] = document["subgraphs"] or []
        # A value's id is its tensor's index, counted on through the subgraphs.
        counts = (len(subgraph["tensors"] or ()) for subgraph in self.subgraphs)
        self.first_ids = list(itertools.accumulate(counts, initial=0))
        self.graphs: dict[int, Graph | None] = {}  # None while it is being read

    def module(self, properties: dict[str, Any]) -> Module:
        document = self.document
        graphs = [self.graph(index) for index in range(max(len(self.subgraphs), 1))]
        called = {callee.id for graph in graphs for callee in graph.callees}
        if document["description"]:
            properties["description"] = document["description"]
        return Module(
            roots=(graphs[0], *(graph for graph in graphs[1:] if graph.id not in called)),
            signatures=tuple(map(self.signature, document["signature_defs"] or ())),
            metadata=tuple(
                (entry["name"] or "", bytes(self.buffer(entry["buffer"])))
                for entry in document["metadata"] or ()
            ),
            properties=properties,
        )

    def signature(self, table: Table) -> Signature:
        index = table["subgraph_index"]
        subgraph = _item(self.subgraphs, index, "subgraph")

        def positions(side: str) -> tuple[tuple[str, int], ...]:
            tensors = subgraph[side] or ()
            pairs = ((entry["name"] or "", entry["tensor_index"]) for entry in table[side] or ())
            return tuple((name, tensors.index(tensor)) for name, tensor in pairs)

        key = table["signature_key"] or ""
        return Signature(key, index, positions("inputs"), positions("outputs"))

    def buffer(self, index: int) -> memoryview:
        if index == 0 and not self.document["buffers"]:
            return memoryview(b"")
        buffer = _item(self.document["buffers"], index, "buffer")
        if buffer["offset"] > 1:
            return self.after_flatbuffer(buffer["offset"], buffer["size"])
        return memoryview(buffer["data"] or b"")

    def after_flatbuffer(self, offset: int, size: int) -> memoryview:
        if offset + size > len(self.file):
            raise ValueError("weights lie past its end")
        return self.file[offset : offset + size]

    def graph(self, index: int) -> Graph:
        if index not in self.graphs:
            self.graphs[index] = None
            self.graphs[index] = self.read_graph(index)
        if (graph := self.graphs[index]) is None:
            raise ValueError(f"subgraph {index} calls itself")
        return graph

    def read_graph(self, index: int) -> Graph:
        table = _item(self.subgraphs, index, "subgraph")
        operators = table["operators"] or ()
        inputs = set(table["inputs"] or ())
        results = {tensor for operator in operators for tensor in operator["outputs"] or ()}
        values = [
            self.value(self.first_ids[index] + i, tensor, i in inputs, i in results)
            for i, tensor in enumerate(table["tensors"] or ())
        ]
        return Graph(
            tuple(_item(values, i, "tensor") for i in table["inputs"] or ()),
            tuple(self.node(operator, values) for operator in operators),
            tuple(_item(values, i, "tensor") for i in table["outputs"] or ()),
            table["name"] or "",
            index,
        )

    def value(self, id: int, tensor: Table, is_input: bool, is_result: bool) -> Value:
        if tensor["type"] not in self.schema.dtypes:
            raise ValueError(f"tensor type {tensor['type']} is not known")
        dtype, shape = self.schema.dtypes[tensor["type"]], _shape(tensor)
        # Only newer converters tell a scalar from a result of unknown rank.
        unranked = is_result and not shape and not tensor["has_rank"]
        type = TensorType(dtype, None if unranked else shape, _quantization(tensor))
        constant = None
        if not is_input and not is_result:
            data = self.buffer(tensor["buffer"])
            if data:
                type = type.with_shape(max(size, 0) for size in tensor["shape"] or ())
            if data or 0 in shape:
                constant = buffers.to_constant(data, type.with_shape(type.default_dims))
        return Value(id, type, tensor["name"] or "", constant, bool(tensor["is_variable"]))

    def node(self, operator: Table, values: list[Value]) -> Node:
        code = _item(self.document["operator_codes"], operator["opcode_index"], "operator code")
        op = self.op_name(code)
        given = operator["builtin_options"] or operator["builtin_options2"]
        attrs = options.to_attrs(self.schema, op, given, self.graph)
        custom = operator["custom_options"]
        if (offset := operator["large_custom_options_offset"]) > 1:
            custom = self.after_flatbuffer(offset, operator["large_custom_options_size"])
        if custom:
            attrs["options"] = bytes(custom)
        if indices := operator["intermediates"]:
            attrs["intermediates"] = tuple(_item(values, i, "tensor").type for i in indices)
        return Node(
            op,
            tuple(
                None if i == -1 else _item(values, i, "tensor") for i in operator["inputs"] or ()
            ),
            tuple(_item(values, i, "tensor") for i in operator["outputs"] or ()),
            attrs,
            version=code["version"],
        )

    def op_name(self, code: Table) -> str:
        # The number outgrew its first field, and Circle's own ops are negative.
        low, high = sorted((code["deprecated_builtin_code"], code["builtin_code"]))
        number = low if low < 0 else high
        name = self.schema.names["BuiltinOperator"].get(number, f"builtin.{number}").lower()
        return f"custom.{code['custom_code'] or ''}" if name == "custom" else name


def _shape(tensor: Table) -> Shape:
    sizes = tensor["shape"] or ()
    signature = tensor["shape_signature"] or sizes
    if len(signature) != len(sizes):
        sizes = signature
    return tuple(
        Dynamic(default=size) if min(size, marked) < 0 else size
        for size, marked in zip(sizes, signature, strict=True)
    )


def _quantization(tensor: Table) -> Quantization | None:
    table = tensor["quantization"]
    if table is None:
        return None
    scales, zeros, low, high = (table[name] or () for name in ("scale", "zero_point", "min", "max"))
    if not (scales or zeros or low or high):
        return None
    return Quantization(scales, zeros, table["quantized_dimension"], minimum=low, maximum=high)
