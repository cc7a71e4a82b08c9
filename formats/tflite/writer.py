"""A module as a document for the codec."""

from __future__ import annotations

from collections.abc import Iterable

from onetui.formats.tflite import buffers, options
from onetui.formats.tflite.schema import Schema, Table
from onetui.ir import Dynamic, Error, Graph, Module, Node, Quantization, Signature, Value
from onetui.ir.graph import provisional_id

_LAST_OLD_CODE = 127


def to_document(schema: Schema, module: Module) -> Table:
    return _Writer(schema, module).document()


class _Writer:
    def __init__(self, schema: Schema, module: Module) -> None:
        self.schema, self.module = schema, module
        order = sorted(module.graphs, key=lambda id: id != module.main.id)
        self.graph_indices = {id: index for index, id in enumerate(order)}
        self.buffers: list[Table] = [{}]  # by convention the first is empty
        self.shared_buffers: dict[bytes, int] = {}
        self.codes: dict[tuple[str, int], int] = {}

    def document(self) -> Table:
        module = self.module
        subgraphs = [self.subgraph(module.graphs[id]) for id in self.graph_indices]
        metadata = [{"name": name, "buffer": self.buffer(data)} for name, data in module.metadata]
        return {
            "version": 3 if self.schema.name == "tflite" else 0,
            "description": module.properties.get("description"),
            "subgraphs": subgraphs,
            "operator_codes": [self.operator_code(*code) for code in self.codes],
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
        values = sorted(graph.values.values(), key=lambda value: value.id)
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
        return {
            "name": graph.name or None,
            "tensors": list(map(self.tensor, values)),
            "inputs": indexed(graph.inputs),
            "outputs": indexed(graph.outputs),
            "operators": operators,
        }

    def tensor(self, value: Value) -> Table:
        type = value.type
        if type.dtype not in self.schema.dtype_numbers:
            raise Error(f"{value} is {type.dtype}, which .{self.schema.name} cannot hold")
        shape = type.shape or ()
        signature = [-1 if isinstance(dim, Dynamic) else dim for dim in shape]
        return {
            "name": value.name or f"t{abs(value.id)}",
            "type": self.schema.dtype_numbers[type.dtype],
            "shape": [dim.default if isinstance(dim, Dynamic) else dim for dim in shape],
            "shape_signature": signature if -1 in signature else None,
            "has_rank": type.shape is not None,
            "quantization": type.quant and _quantization(type.quant),
            "is_variable": value.variable,
            "buffer": self.data(value),
        }

    def data(self, value: Value) -> int:
        if value.constant is None:
            return 0
        key = value.constant.digest
        if key not in self.shared_buffers:
            self.shared_buffers[key] = self.buffer(buffers.to_bytes(value.array, value.dtype))
        return self.shared_buffers[key]

    def operator(self, node: Node) -> Table:
        self.op_number(node.op, node)
        given, left = options.to_options(self.schema, node, lambda g: self.graph_indices[g.id])
        if left := left - {"options", "intermediates"}:
            raise Error(f"{node}: .{self.schema.name} has no place for {', '.join(sorted(left))}")
        first_union = given is None or given[0] in self.schema.numbers["BuiltinOptions"]
        return {
            "opcode_index": self.codes.setdefault((node.op, node.version or 1), len(self.codes)),
            "builtin_options" if first_union else "builtin_options2": given,
            "custom_options": node.attrs.get("options"),
        }

    def op_number(self, op: str, node: Node | None = None) -> int:
        family, _, member = op.partition(".")
        if family == "builtin":
            return int(member)
        if (number := self.schema.numbers["BuiltinOperator"].get(family.upper())) is None:
            raise Error(f"{node}: .{self.schema.name} has no such op")
        return number

    def operator_code(self, op: str, version: int) -> Table:
        number = self.op_number(op)
        return {
            "deprecated_builtin_code": min(number, _LAST_OLD_CODE),
            "builtin_code": number,
            "custom_code": op.removeprefix("custom.") if op.startswith("custom.") else None,
            "version": version,
        }


def _quantization(quant: Quantization) -> Table:
    vectors = {
        "scale": quant.scales,
        "zero_point": quant.zero_points,
        "min": quant.minimum,
        "max": quant.maximum,
    }
    return {"quantized_dimension": quant.axis} | {k: v for k, v in vectors.items() if v.size}
