"""Converts a decoded file to a module."""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

from onetui.formats.tflite import buffers, options, passthrough, quantization, sparse
from onetui.formats.tflite.schema import Schema, Table
from onetui.ir import (
    Array,
    Constant,
    DType,
    Dynamic,
    Graph,
    Module,
    Node,
    Shape,
    Signature,
    TensorType,
    Value,
    limits,
)
from onetui.ir.sparsity import SparseConstant

T = TypeVar("T")

# Fields that say that a tensor's data is not simply its buffer's bytes.
_FOREIGN_STORAGE = ("external_buffer", "compression_type")
_OPTIONS = ("builtin_options", "builtin_options2")


def to_module(
    schema: Schema, document: Table, file: memoryview, properties: Mapping[str, Any]
) -> Module:
    """Raises ValueError or LookupError if the document is inconsistent."""
    return _Reader(schema, document, file).module(properties)


def _item(items: Sequence[T] | None, index: int, what: str) -> T:
    if not items or not 0 <= index < len(items):
        raise ValueError(f"there is no {what} {index}")
    return items[index]


class _Reader:
    def __init__(self, schema: Schema, document: Table, file: memoryview) -> None:
        self.schema = schema
        self.document = document
        self.file = file
        self.subgraphs: list[Table] = document["subgraphs"] or []
        # A value's id is its tensor's index, counted on through the subgraphs.
        counts = (len(subgraph["tensors"] or ()) for subgraph in self.subgraphs)
        self.first_ids = list(itertools.accumulate(counts, initial=0))
        self.graphs: dict[int, Graph | None] = {}  # None while it is being read
        self.depth = 0
        self.preserved: list[passthrough.Entry] = []
        self.lost: set[str] = set()  # what the module cannot represent

    def module(self, given: Mapping[str, Any]) -> Module:
        document = self.document
        graphs = [self.graph(index) for index in range(max(len(self.subgraphs), 1))]
        called = {callee.id for graph in graphs for callee in graph.callees}
        signatures = tuple(map(self.signature, document["signature_defs"] or ()))
        self.lose("Model", document, "external_buffers", "external_buffer_groups")
        properties = {
            "description": document["description"],
            "weights_outside": any(buffer["offset"] > 1 for buffer in document["buffers"] or ()),
            "metadata_buffers": tuple(
                bytes(self.buffer(index)) for index in document["metadata_buffer"] or ()
            ),
            passthrough.PROPERTY: tuple(self.preserved),
            **given,
            "unknown_fields": (*given.get("unknown_fields", ()), *sorted(self.lost)),
        }
        return Module(
            roots=(graphs[0], *(graph for graph in graphs[1:] if graph.id not in called)),
            signatures=signatures,
            metadata=tuple(
                (entry["name"] or "", bytes(self.buffer(entry["buffer"])))
                for entry in document["metadata"] or ()
            ),
            properties={name: value for name, value in properties.items() if value},
        )

    def lose(self, owner: str, table: Table, *fields: str) -> bool:
        """Notes which of these fields are set, and returns whether any is."""
        found = [f"{owner}.{field}" for field in fields if table.get(field)]
        self.lost.update(found)
        return bool(found)

    def signature(self, table: Table) -> Signature:
        key, index = table["signature_key"] or "", table["subgraph_index"]
        subgraph = _item(self.subgraphs, index, "subgraph")

        def positions(side: str) -> tuple[tuple[str, int], ...]:
            tensors = subgraph[side] or ()
            pairs = [(entry["name"] or "", entry["tensor_index"]) for entry in table[side] or ()]
            strays = (name for name, tensor in pairs if tensor not in tensors)
            self.lost.update(f"{name}, an inner tensor in the signature {key}" for name in strays)
            return tuple((name, tensors.index(t)) for name, t in pairs if t in tensors)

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
            limits.check_nesting(self.depth)
            self.graphs[index] = None
            self.depth += 1
            self.graphs[index] = self.read_graph(index)
            self.depth -= 1
        if (graph := self.graphs[index]) is None:
            raise ValueError(f"subgraph {index} calls itself")
        return graph

    def read_graph(self, index: int) -> Graph:
        table = _item(self.subgraphs, index, "subgraph")
        operators = table["operators"] or ()
        inputs = set(table["inputs"] or ())
        results = {tensor for operator in operators for tensor in operator["outputs"] or ()}
        tensors = table["tensors"] or ()
        values = [
            self.value(self.first_ids[index] + i, tensor, tensors, i in inputs, i in results)
            for i, tensor in enumerate(tensors)
        ]
        graph = Graph(
            tuple(_item(values, i, "tensor") for i in table["inputs"] or ()),
            tuple(self.node(operator, values) for operator in operators),
            tuple(_item(values, i, "tensor") for i in table["outputs"] or ()),
            table["name"] or "",
            index,
        )
        limits.check_graphs(graph)
        self.lose("SubGraph", table, "deprecated_data_format")
        entities: list[Graph | Node | Value] = [graph, *graph.nodes, *values]
        for entity, source in zip(entities, (table, *operators, *tensors), strict=True):
            self.preserved += passthrough.entries(self.schema, entity, source)
        return graph

    def dtype(self, tensor: Table) -> DType:
        if tensor["type"] not in self.schema.dtypes:
            self.lost.add(f"tensor type {tensor['type']}")
        return self.schema.dtypes.get(tensor["type"], DType.VARIANT)

    def value(
        self, id: int, tensor: Table, siblings: Sequence[Table], is_input: bool, is_result: bool
    ) -> Value:
        def array_of(index: int) -> Array:
            constant = self.constant(_item(siblings, index, "tensor"))
            if constant is None or constant.array.dtype.kind in "Oc":
                raise ValueError(f"tensor {index} should hold scales or zero points")
            return constant.array

        name, shape = tensor["name"] or "", _shape(tensor)
        quant = quantization.to_quantization(tensor, array_of, self.lost)
        constant = None if is_input or is_result else self.constant(tensor)
        if constant:
            shape = _stored_dims(tensor)
        elif tensor["sparsity"] or self.buffer(tensor["buffer"]):
            self.lost.add(f"the data stored with {name}")
        # Only newer converters distinguish a scalar from a computed tensor of unknown rank.
        is_argument = is_input and self.depth > 1  # of a loop's body or a branch
        unranked = (is_result or is_argument) and not shape and not tensor["has_rank"]
        type = TensorType(self.dtype(tensor), None if unranked else shape, quant)
        return Value(id, type, name, constant, bool(tensor["is_variable"]))

    def constant(self, tensor: Table) -> Constant | None:
        if self.lose("Tensor", tensor, *_FOREIGN_STORAGE):
            return None
        data, dtype, dims = self.buffer(tensor["buffer"]), self.dtype(tensor), _stored_dims(tensor)
        if tensor["sparsity"] and dtype.kind not in "OV":
            layout = sparse.to_sparsity(tensor["sparsity"])
            return SparseConstant(buffers.flat_constant(data, dtype), layout, dims)
        if tensor["sparsity"] or not (data or 0 in _shape(tensor)):
            return None
        return buffers.StoredConstant(data, TensorType(dtype, dims))

    def node(self, operator: Table, values: list[Value]) -> Node:
        code = _item(self.document["operator_codes"], operator["opcode_index"], "operator code")
        op = self.schema.op_name(code)
        given = None
        for table, content in filter(None, map(operator.get, _OPTIONS)):
            if table == options.table_of(self.schema, op):
                given = table, content
            elif content != self.schema.defaults(table):  # LiteRT ignores another op's table
                self.lost.add(f"{table} on {op}")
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


def _shape(tensor: Table) -> Shape:
    sizes = tensor["shape"] or ()
    signature = tensor["shape_signature"] or sizes
    if len(signature) != len(sizes):
        sizes = signature
    return tuple(
        Dynamic(default=size) if min(size, marked) < 0 else size
        for size, marked in zip(sizes, signature, strict=True)
    )


def _stored_dims(tensor: Table) -> tuple[int, ...]:
    return tuple(max(size, 0) for size in tensor["shape"] or ())
