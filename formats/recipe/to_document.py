"""Converts a parsed recipe to the document that a TFLite or Circle file decodes to."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping
from typing import Any

from onetui.formats.recipe import custom, fillers, vocabulary
from onetui.formats.recipe.errors import RecipeError, inside
from onetui.formats.recipe.grammar import Message, Runs
from onetui.formats.recipe.vocabulary import SCHEMA
from onetui.formats.tflite import buffers, options, sparse
from onetui.formats.tflite.schema import Table
from onetui.ir import TensorType, limits
from onetui.ir.errors import did_you_mean
from onetui.ir.sparsity import sparsified

_VECTORS = dict(enumerate(vocabulary.INDEX_VECTORS.values(), 1))
_LARGEST_INDEX = {"Int32Vector": 2**31 - 1, "Uint16Vector": 2**16 - 1, "Uint8Vector": 2**8 - 1}


def build_document(recipe: Message, runs: Runs) -> Table:
    """Returns the document for a parsed recipe. Raises RecipeError if the recipe is invalid."""
    return _DocumentBuilder(recipe, runs).document()


def _table(name: str, /, **fields: Any) -> Table:
    return SCHEMA.defaults(name) | fields


def _text(data: bytes) -> str:
    return data.decode(errors="surrogateescape")


def _fields(message: Message) -> Table:
    """Returns the fields of a flat message as a dict. Repeated fields become tuples."""
    values = {field: getattr(message, field.name) for field in message.DESCRIPTOR.fields}
    return {
        field.name: value if isinstance(value, int | float | bytes) else tuple(value)
        for field, value in values.items()
    }


def _index(indices: Mapping[bytes, int], name: bytes, field: str, position: int = 0) -> int:
    if name not in indices:
        hint = did_you_mean(_text(name), map(_text, indices))
        raise RecipeError(f'there is no operand "{_text(name)}"{hint}', field, position)
    return indices[name]


def _indices(indices: Mapping[bytes, int], message: Message, field: str) -> list[int]:
    return [_index(indices, name, field, i) for i, name in enumerate(getattr(message, field))]


class _DocumentBuilder:
    def __init__(self, recipe: Message, runs: Runs) -> None:
        self.recipe = recipe
        self.runs = runs
        self.buffers = [_table("Buffer")]
        self.codes: list[Table] = []
        self.operands: list[dict[bytes, int]] = []  # for each graph, indices by name

    def document(self) -> Table:
        recipe = self.recipe
        if not recipe.operand:
            raise RecipeError("the recipe has no operand")
        subgraphs = [self.subgraph(recipe, "main")]
        signatures = []
        for index, graph in enumerate(recipe.graph):
            with inside("graph", index):
                subgraphs.append(self.subgraph(graph, f"sub_{index + 1}"))
        for index, signature in enumerate(recipe.signature_def):
            with inside("signature_def", index):
                signatures.append(self.signature(signature, subgraphs))
        return _table(
            "Model",
            subgraphs=subgraphs,
            operator_codes=self.codes,
            signature_defs=signatures,
            description=_text(recipe.description),
            metadata=[
                {"name": _text(entry.name), "buffer": self.buffer(entry.data)}
                for entry in recipe.metadata
            ],
            metadata_buffer=list(map(self.buffer, recipe.metadata_buffer)),
            buffers=self.buffers,
        )

    def buffer(self, data: bytes | memoryview) -> int:
        self.buffers.append(_table("Buffer", data=data))
        return len(self.buffers) - 1

    def check_graph(self, index: int, field: str) -> None:
        if not 0 <= index <= (last := len(self.recipe.graph)):
            raise RecipeError(f"there is no graph {index}; they count from 0 to {last}", field)

    def signature(self, signature: Message, subgraphs: list[Table]) -> Table:
        self.check_graph(graph := signature.subgraph_index, "subgraph_index")
        table: Table = {"signature_key": _text(signature.signature_key), "subgraph_index": graph}
        for side in ("inputs", "outputs"):
            table[side] = []
            for position, entry in enumerate(getattr(signature, side)):
                with inside(side, position):
                    index = entry.tensor_index
                    if entry.HasField("tensor"):
                        index = _index(self.operands[graph], entry.tensor, "tensor")
                    if index not in subgraphs[graph][side]:
                        raise RecipeError(f"operand {index} is not among its graph's {side}")
                table[side].append({"name": _text(entry.name), "tensor_index": index})
        return table

    def subgraph(self, graph: Message, default_name: str) -> Table:
        indices = {operand.name: index for index, operand in enumerate(graph.operand)}
        self.operands.append(indices)
        tensors, operators = [], []
        for index, operand in enumerate(graph.operand):
            with inside("operand", index):
                if not operand.name:
                    raise RecipeError("an operand needs a name")
                tensors.append(self.tensor(operand, indices))
            if (again := indices[operand.name]) != index:
                raise RecipeError(
                    f'the operand "{_text(operand.name)}" comes twice', "operand", again
                )
        inputs = indices | {b"": -1}  # an omitted operand
        for index, operation in enumerate(graph.operation):
            with inside("operation", index):
                operators.append(
                    self.operator(operation)
                    | {
                        "inputs": _indices(inputs, operation, "input"),
                        "outputs": _indices(indices, operation, "output"),
                        "intermediates": _indices(indices, operation, "intermediate"),
                    }
                )
        return _table(
            "SubGraph",
            name=_text(graph.name) if graph.HasField("name") else default_name,
            tensors=tensors,
            operators=operators,
            inputs=_indices(indices, graph, "input"),
            outputs=_indices(indices, graph, "output"),
            debug_metadata_index=graph.debug_metadata_index,
        )

    def tensor(self, operand: Message, indices: Mapping[bytes, int]) -> Table:
        dims, signature = tuple(operand.shape.dim), tuple(operand.shape_signature.dim)
        if signature and len(signature) != len(dims):
            reason = f"the signature has {len(signature)} dims and the shape {len(dims)}"
            raise RecipeError(reason, "shape_signature")
        with inside("shape"):
            limits.check_type(TensorType(SCHEMA.dtypes[operand.type], dims), _text(operand.name))
        tensor = _table(
            "Tensor",
            name=_text(operand.tensor_name if operand.HasField("tensor_name") else operand.name),
            type=operand.type,
            shape=dims,
            shape_signature=signature,
            has_rank=operand.HasField("shape"),
            is_variable=operand.is_variable,
            quantization=_quantization(operand, indices),
            variant_tensors=list(map(_fields, operand.variant_tensors)),
        )
        if operand.HasField("sparsity"):
            with inside("sparsity"):
                tensor["sparsity"] = _sparsity(operand.sparsity)
                sparse.to_sparsity(tensor["sparsity"]).positions(dims)
        if operand.HasField("filler"):
            if min(dims, default=0) < 0:
                raise RecipeError("a filled operand needs every dim", "shape")
            type = TensorType(SCHEMA.dtypes[operand.type], dims)
            with inside("filler"):
                data = self.filled(operand, type)
            if operand.make_sparse:
                with inside("make_sparse"):
                    packed = sparsified(buffers.StoredConstant(data, type).array, [len(dims) - 1])
                data = buffers.to_bytes(packed.values.array, type.dtype)
                tensor["sparsity"] = sparse.to_table(packed.sparsity)
            tensor["buffer"] = self.buffer(data)
        return tensor

    def filled(self, operand: Message, type: TensorType) -> memoryview:
        filler = operand.filler
        args = [item for arg in filler.arg for item in self.runs.get(arg, (arg,))]
        count = filler.count if filler.HasField("count") else math.prod(type.dims)
        data = fillers.filled(_text(filler.tag), args, type.dtype, count, operand.name)
        if not operand.HasField("sparsity"):
            # Refuses too few bytes, here where the line is known.
            buffers.StoredConstant(data, type)
        return data

    def operator(self, operation: Message) -> Table:
        op = _op(operation)
        self.codes.append(SCHEMA.operator_code(op, operation.version))
        operator = _table(
            "Operator",
            opcode_index=len(self.codes) - 1,
            custom_options=operation.custom_options,
            custom_options_format=operation.custom_options_format,
            debug_metadata_index=operation.debug_metadata_index,
            mutating_variable_inputs=tuple(operation.mutating_variable_inputs),
        )
        code = op.removeprefix("custom.")
        if code != op and code in custom.OPS:
            given = _own_options(operation, custom.OPS[code][0])
            if not operation.HasField("custom_options"):
                fields = {} if given is None else _fields(given)
                operator["custom_options"] = custom.to_bytes(code, fields)
        elif table := options.table_of(SCHEMA, op):
            name = vocabulary.options_name(op)
            given = _own_options(operation, name)
            with inside(name):
                operator["builtin_options"] = table, self.options(table, _fields(given))
        else:
            _own_options(operation, "")
        return operator

    def options(self, table: str, given: Table) -> Table:
        content = {}
        for name, option in vocabulary.options_of(table).items():
            value = given.get(vocabulary.CIRCLECHEF_FIELDS.get(name, "")) or given[name]
            if options.is_graph(option.stored):
                self.check_graph(value, name)
            if option.kind == "string":
                value = _text(value)
            content[option.stored.name] = value if option.default is not None else value or None
        return content


def _op(operation: Message) -> str:
    type = _text(operation.type)
    if type == "Custom":
        if not operation.HasField("custom_code"):
            raise RecipeError("a Custom operation needs a custom_code", "type")
        return f"custom.{_text(operation.custom_code)}"
    # Older recipes name a custom op as the type.
    if operation.extype == b"Custom" or type in custom.OPS.keys() - vocabulary.OP_OF_TYPE.keys():
        return f"custom.{type}"
    if re.fullmatch(r"builtin\.-?\d{1,9}", type):
        return type
    if type not in vocabulary.OP_OF_TYPE:
        hint = did_you_mean(type, [*vocabulary.OP_OF_TYPE, "Custom"])
        raise RecipeError(f'there is no operation "{type}"{hint}', "type")
    return vocabulary.OP_OF_TYPE[type]


def _own_options(operation: Message, own: str) -> Message:
    """Returns the options field `own`. Raises RecipeError if another op's options are set."""
    for field, content in operation.ListFields():
        if field.message_type and field.name != own and content.ListFields():
            takes = f"{own}, not {field.name}" if own else f"no {field.name}"
            raise RecipeError(f"{_text(operation.type)} takes {takes}", field.name)
    return getattr(operation, own) if own else None


def _quantization(operand: Message, indices: Mapping[bytes, int]) -> Table:
    table = _table("QuantizationParameters", **_fields(operand.quant))
    if operand.HasField("mx_quant"):
        table["details"] = "MXQuantization", _fields(operand.mx_quant)
    elif operand.HasField("blockwise_quant"):
        given = _fields(operand.blockwise_quant)
        with inside("blockwise_quant"):
            given["scales"] = _index(indices, given["scales"], "scales")
            given["zero_points"] = _index({**indices, b"": -1}, given["zero_points"], "zero_points")
        table["details"] = "BlockwiseQuantization", given
    return table


def _sparsity(given: Message) -> Table:
    def vector(level: Message, field: str) -> tuple[str, Table] | None:
        name, values = _VECTORS[getattr(level, field).type], tuple(getattr(level, field).dim)
        if not all(0 <= value <= _LARGEST_INDEX[name] for value in values):
            raise RecipeError(f"its type cannot hold these {field}")
        return (name, {"values": values}) if level.HasField(field) else None

    return {
        "traversal_order": tuple(given.traversal_order.dim),
        "block_map": tuple(given.block_map.dim),
        "dim_metadata": [
            {"format": level.format, "dense_size": level.dense_size}
            | {field: vector(level, field) for field in ("array_segments", "array_indices")}
            for level in given.dim_metadata
        ],
    }
