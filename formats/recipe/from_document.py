"""Converts a document to a recipe, in the plain dicts that the printer takes."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

from onetui.formats.recipe import custom, fillers, vocabulary
from onetui.formats.recipe.grammar import ENUMS, EXTENSIONS_VERSION
from onetui.formats.recipe.printer import Word
from onetui.formats.recipe.vocabulary import SCHEMA
from onetui.formats.recipe.weights import weight_tensors
from onetui.formats.tflite.schema import Table, schema
from onetui.ir import DType, Error

# Converters set these on any op, but they matter to 16-bit ones alone.
_FOR_INT16 = ("pot_scale_int16", "quantized_bias_type")
_WRITTEN_AS_NUMBERS = ("RoPEMode",)  # circlechef has no names for these
_CUSTOM_ENUMS = {"padding": "Padding", "output_type": "TensorType"}
_VECTOR_WORDS = {table: Word(word) for word, table in vocabulary.INDEX_VECTORS.items()}


def described(document: Table, properties: Mapping[str, Any], weights: bool) -> Table:
    return _Describer(document, weights).recipe(properties)


def chef_for(document: Table) -> str:
    """Returns circlechef if the model has an op or a type that only Circle has, else tflchef."""
    tflite = schema("tflite")
    types = {tensor["type"] for graph in document["subgraphs"] for tensor in graph["tensors"]}
    ops = map(SCHEMA.op_name, document["operator_codes"])
    is_tflite = types <= tflite.dtypes.keys() and all(
        tflite.op_number(op) is not None for op in ops
    )
    return "tflchef" if is_tflite else "circlechef"


def _word(enum: str, number: int) -> Word:
    for word, known in ENUMS[enum].items():
        if known == number:
            return Word(word)
    raise Error(f"a recipe has no name for {enum} number {number}")


def _unique_names(tensors: Sequence[Table]) -> list[str]:
    """Returns a unique name for each tensor, since recipes refer to operands by name."""
    taken = {tensor["name"] for tensor in tensors}
    seen = set()
    names = []
    for index, tensor in enumerate(tensors):
        name = tensor["name"]
        if name in seen:
            while name in taken:
                name += f"_{index}"
            taken.add(name)
        seen.add(name)
        names.append(name)
    return names


class _Describer:
    def __init__(self, document: Table, weights: bool) -> None:
        self.document = document
        self.weights = weights
        self.ops = [SCHEMA.op_name(code) for code in document["operator_codes"]]
        self.for_circlechef = chef_for(document) == "circlechef"

    def recipe(self, properties: Mapping[str, Any]) -> Table:
        document = self.document
        main, *others = map(self.graph, document["subgraphs"])
        recipe = {
            "#extensions": EXTENSIONS_VERSION,
            "#description": document["description"],
            "ext_offset": "weights_outside" in properties or None,
            **main,
            "graph": others,
            "signature_def": document["signature_defs"],
        }
        if self.weights:
            recipe["#metadata"] = [
                {"name": entry["name"], "data": self.data(entry["buffer"])}
                for entry in document["metadata"]
            ]
            recipe["#metadata_buffer"] = list(map(self.data, document["metadata_buffer"] or ()))
            recipe["#archive"] = properties.get("archive")
        return recipe

    def data(self, buffer: int) -> memoryview:
        return memoryview(self.document["buffers"][buffer].get("data", b""))

    def graph(self, graph: Table) -> Table:
        tensors = graph["tensors"]
        names = _unique_names(tensors)
        hidden = set() if self.weights else weight_tensors(graph, self.ops)
        return {
            "name": graph["name"] or "",
            "#debug_metadata_index": graph.get("debug_metadata_index"),
            "operand": [
                self.operand(tensor, names[index], names, index in hidden)
                for index, tensor in enumerate(tensors)
            ],
            "operation": [self.operation(op, tensors, names) for op in graph["operators"]],
            "input": [names[index] for index in graph["inputs"]],
            "output": [names[index] for index in graph["outputs"]],
        }

    def operand(self, tensor: Table, name: str, names: Sequence[str], hidden: bool) -> Table:
        operand = {
            "name": name,
            "#tensor_name": tensor["name"] if tensor["name"] != name else None,
            "type": _word("TensorType", tensor["type"]),
            "shape": {"dim": tensor["shape"]} if tensor["has_rank"] else None,
            "shape_signature": tensor["shape_signature"] and {"dim": tensor["shape_signature"]},
            "is_variable": tensor["is_variable"] or None,
            **_quantization(tensor["quantization"], names),
            "sparsity": tensor.get("sparsity") and _sparsity(tensor["sparsity"]),
            "variant_tensors": [
                member | {"type": _word("TensorType", member["type"])}
                for member in tensor.get("variant_tensors", ())
            ],
        }
        if tensor["buffer"]:
            describe = fillers.gaussian if hidden else fillers.exact
            dtype, count = SCHEMA.dtypes[tensor["type"]], math.prod(tensor["shape"])
            operand["filler"] = describe(self.data(tensor["buffer"]), dtype, count)
        return operand

    def operation(self, operator: Table, tensors: Sequence[Table], names: Sequence[str]) -> Table:
        op = self.ops[operator["opcode_index"]]
        code = self.document["operator_codes"][operator["opcode_index"]]
        is_custom = code["custom_code"] is not None
        operation = {
            "type": "Custom" if is_custom else vocabulary.type_name(op),
            "custom_code": code["custom_code"],
            "version": code["version"] if code["version"] != 1 else None,
            "input": [names[index] if index >= 0 else "" for index in operator["inputs"]],
            "output": [names[index] for index in operator["outputs"]],
            "intermediate": [names[index] for index in operator.get("intermediates", ())],
            "custom_options_format": operator.get("custom_options_format"),
            "#debug_metadata_index": operator.get("debug_metadata_index"),
            "#mutating_variable_inputs": operator.get("mutating_variable_inputs"),
            **_custom_options(code["custom_code"], operator["custom_options"]),
        }
        if given := operator.get("builtin_options") or operator.get("builtin_options2"):
            dtypes = {SCHEMA.dtypes[tensors[i]["type"]] for i in operator["inputs"] if i >= 0}
            table, content = given
            operation[vocabulary.options_name(op)] = self.options(
                table, content, DType.I16 in dtypes
            )
        return operation

    def options(self, table: str, content: Table, int16: bool) -> Table | None:
        """Returns the options that are not at their default.

        So a field that tflchef lacks appears only if it is needed.
        """
        fields = {}
        for name, option in vocabulary.options_of(table).items():
            value = content.get(option.stored.name, option.stored.default)
            if value is None or (value == option.default == option.stored.default):
                continue
            if self.for_circlechef:
                name = vocabulary.CIRCLECHEF_FIELDS.get(name, name)
            if option.kind in ENUMS and option.kind not in _WRITTEN_AS_NUMBERS:
                value = _word(option.kind, value)
            if name in _FOR_INT16 and not int16:
                name = f"#{name}"
            fields[name] = value
        # tflchef and circlechef require the options of some ops, even if they are empty.
        return fields if vocabulary.options_of(table) else None


def _custom_options(code: str | None, data: bytes | None) -> Table:
    if code not in custom.OPS:
        return {"custom_options": data}
    assert code is not None
    fields = custom.to_fields(code, data or b"")
    if fields is None:
        return {"custom_options": data or b""}
    # The same options can be encoded as different flexbuffer bytes.
    described: Table = {} if custom.to_bytes(code, fields) == data else {"#custom_options": data}
    if name := custom.OPS[code][0]:
        words = {
            key: _word(enum, fields[key]) for key, enum in _CUSTOM_ENUMS.items() if key in fields
        }
        described[name] = fields | words
    return described


def _quantization(table: Table | None, names: Sequence[str]) -> Table:
    if table is None:
        return {}
    vectors = {name: table[name] for name in ("min", "max", "scale", "zero_point") if name in table}
    axis = {"quantized_dimension": table.get("quantized_dimension") or None}
    fields: Table = {"quant": vectors | axis} if vectors else {}
    kind, details = table.get("details", ("", {}))
    if kind == "MXQuantization":
        fields["mx_quant"] = details
    elif kind:
        operands = {
            key: names[details[key]] if details[key] >= 0 else None
            for key in ("scales", "zero_points")
        }
        fields["blockwise_quant"] = details | operands
    return fields


def _sparsity(table: Table) -> Table:
    def field(name: str, value: Any) -> Any:
        if isinstance(value, tuple):
            return {"type": _VECTOR_WORDS[value[0]], "dim": value[1]["values"]}
        return _word("DimensionType", value) if name == "format" else value

    return {
        "traversal_order": {"dim": table["traversal_order"]},
        "block_map": table["block_map"] and {"dim": table["block_map"]},
        "dim_metadata": [
            {name: field(name, value) for name, value in level.items()}
            for level in table["dim_metadata"]
        ],
    }
