"""Converts a module to a document for the codec."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable

from onetui.formats.tflite import buffers, options, quantization, sparse
from onetui.formats.tflite.arena_plan import written_graphs
from onetui.formats.tflite.converted import completed
from onetui.formats.tflite.operators import as_operators
from onetui.formats.tflite.passthrough import Passthrough
from onetui.formats.tflite.schema import Schema, Table
from onetui.formats.tflite.versions import stored_version
from onetui.ir import Array, Dynamic, Error, Graph, Module, Node, Signature, Value, constant
from onetui.ir.graph import provisional_id
from onetui.ir.input_sizes import sized_inputs
from onetui.ir.sparsity import SparseConstant

_PROPERTIES: dict[str, type] = {
    "description": str,
    "archive": bytes,
    "metadata_buffers": tuple,
    "unknown_fields": tuple,
}
_LISTED = 4  # how many unknown fields an error message names


def to_document(schema: Schema, module: Module) -> Table:
    """Returns the document, whose weights are views. Raises Error if anything would be lost."""
    for name, kind in _PROPERTIES.items():
        if not isinstance(module.properties.get(name, kind()), kind):  # IR text can hold anything
            raise Error(f"the property {name} must be of type {kind.__name__}")
    if unknown := module.properties.get("unknown_fields"):
        more = f" and {len(unknown) - _LISTED} more" if len(unknown) > _LISTED else ""
        names = ", ".join(map(str, unknown[:_LISTED]))
        raise Error(f"saving would lose what onetui cannot read: {names}{more}")
    return _Writer(schema, completed(as_operators(schema, module))).document()


def _check_int32(owner: object, *numbers: int) -> None:
    for number in numbers:
        if not -(2**31) <= number < 2**31:
            raise Error(f"{owner}: {number} does not fit the format's 32 bits")


class _Writer:
    def __init__(self, schema: Schema, module: Module) -> None:
        self.schema = schema
        self.module = module
        self.graph_indices = {graph.id: i for i, graph in enumerate(written_graphs(module))}
        self.buffers: list[Table] = [{}]  # by convention the first is empty
        self.shared_buffers: dict[bytes, int] = {}
        self.codes: dict[tuple[str, int], int] = {}
        self.preserved = Passthrough(schema, module)

    def document(self) -> Table:
        module = self.module
        subgraphs = [self.subgraph(module.graphs[id]) for id in self.graph_indices]
        metadata = [{"name": name, "buffer": self.buffer(data)} for name, data in module.metadata]
        unnamed = [self.buffer(data) for data in module.properties.get("metadata_buffers", ())]
        return {
            "metadata_buffer": unnamed or None,
            "version": 3 if self.schema.name == "tflite" else 0,
            "description": module.properties.get("description"),
            "subgraphs": subgraphs,
            "operator_codes": [self.schema.operator_code(*code) for code in self.codes],
            "metadata": metadata,
            "signature_defs": [self.signature(s, subgraphs) for s in module.signatures],
            "buffers": self.buffers,
        }

    def buffer(self, data: bytes | memoryview) -> int:
        self.buffers.append({"data": data})
        return len(self.buffers) - 1

    def signature(self, signature: Signature, subgraphs: list[Table]) -> Table:
        index = self.graph_indices[signature.graph]
        sides = {"inputs": signature.inputs, "outputs": signature.outputs}
        return {"signature_key": signature.key, "subgraph_index": index} | {
            side: [{"name": name, "tensor_index": subgraphs[index][side][i]} for name, i in pairs]
            for side, pairs in sides.items()
        }

    def subgraph(self, graph: Graph) -> Table:
        # The file has no names for dimensions, so its inputs' default shapes must fit each other.
        inputs = {value.id: value for value in sized_inputs(graph, {}, enlarge_images=False)}
        values = sorted({**graph.values, **inputs}.values(), key=lambda value: value.id)
        indices = {value.id: index for index, value in enumerate(values)}

        def indexed(used: Iterable[Value | None]) -> list[int]:
            return [indices[value.id] if value else -1 for value in used]

        operators = []
        for node in graph.nodes:
            operator = self.operator(node)
            operator |= {"inputs": indexed(node.inputs), "outputs": indexed(node.outputs)}
            if types := node.attrs.get("intermediates"):
                operator["intermediates"] = range(len(values), len(values) + len(types))
                values += (Value(provisional_id(), type) for type in types)
            operators.append(operator)
        tensors = [self.tensor(value, index, values) for index, value in enumerate(values)]
        return self.preserved.of(graph) | {
            "name": graph.name or None,
            "tensors": tensors,
            "inputs": indexed(graph.inputs),
            "outputs": indexed(graph.outputs),
            "operators": operators,
        }

    def tensor(self, value: Value, index: int, values: list[Value]) -> Table:
        """Returns a tensor's table. Its blockwise scales are appended to `values` as tensors."""
        name = value.name or (f"t{value.id}" if value.id >= 0 else f"extra{index}")

        def add_tensor(array: Array, role: str) -> int:
            values.append(constant(array, name=f"{name}_{role}"))
            return len(values) - 1

        shape = value.type.shape or ()
        quant = value.type.quant
        _check_int32(value, *value.type.default_dims, *((quant.axis, quant.block) if quant else ()))
        signature = [-1 if isinstance(dim, Dynamic) else dim for dim in shape]
        table = self.preserved.of(value) | {
            "name": name,
            "type": self.schema.dtype_number(value.dtype, value),
            "shape": [dim.default if isinstance(dim, Dynamic) else dim for dim in shape],
            "shape_signature": signature if -1 in signature else None,
            "has_rank": value.type.shape is not None,
            "quantization": quantization.to_table(self.schema, value, add_tensor),
            "is_variable": value.variable,
            "buffer": 0,
        }
        data = value.constant
        if isinstance(data, SparseConstant) and data.dims == shape:
            table["sparsity"], data = sparse.to_table(data.sparsity), data.values
        if data:
            table["buffer"] = self.shared_buffer(buffers.stored_bytes(data, value.dtype))
        return table

    def shared_buffer(self, data: memoryview) -> int:
        key = hashlib.sha256(data).digest()
        if key not in self.shared_buffers:
            self.shared_buffers[key] = self.buffer(data)
        return self.shared_buffers[key]

    def operator(self, node: Node) -> Table:
        given = options.to_options(self.schema, node, self.graph_indices.__getitem__)
        first_union = given is None or given[0] in self.schema.numbers["BuiltinOptions"]
        version = stored_version(node)
        _check_int32(node, version)
        return self.preserved.of(node) | {
            "opcode_index": self.codes.setdefault((node.op, version), len(self.codes)),
            "builtin_options" if first_union else "builtin_options2": given,
            "custom_options": node.attrs.get("options") or None,
        }
