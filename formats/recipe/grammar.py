"""The messages of a recipe, as protobuf descriptors, and parsing text into them."""

from __future__ import annotations

import functools
import re
import secrets
from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, text_format

from onetui.formats.recipe import custom, syntax_errors, vocabulary
from onetui.formats.recipe.vocabulary import SCHEMA
from onetui.formats.tflite import options
from onetui.ir import Error

Message: TypeAlias = Any  # its class is made at run time
Runs: TypeAlias = Mapping[bytes, list[bytes]]
_Fields: TypeAlias = Iterable[tuple[str, str, Any]]  # name, kind, default

# Marks optional extension fields, which tflchef and circlechef read as comments.
EXTENSION_MARK = "#onetui:"
EXTENSIONS_VERSION = 1

_GRAPH = (
    "operand:[Operand] operation:[Operation] input:[string] output:[string] name:string"
    " debug_metadata_index:i=-1"
)
_MESSAGES = {
    "Recipe": f"{_GRAPH} version:I graph:[Graph] signature_def:[Signature] ext_offset:?"
    " extensions:I description:string metadata:[Metadata] metadata_buffer:[string] archive:string",
    "Graph": _GRAPH,
    "Operand": "name:string type:TensorType shape:Dims shape_signature:Dims filler:Filler"
    " quant:Quant mx_quant:MXQuant sparsity:Sparsity make_sparse:? is_variable:?"
    " blockwise_quant:BlockwiseQuant tensor_name:string variant_tensors:[VariantContent]",
    "Operation": "type:string input:[string] output:[string] version:i=1 custom_code:string"
    " extype:string custom_options:string intermediate:[string] debug_metadata_index:i=-1"
    " custom_options_format:i mutating_variable_inputs:[?]",
    "Dims": "dim:[i]",
    "Filler": "tag:string arg:[string] count:Q",
    "Quant": "min:[f] max:[f] scale:[f] zero_point:[q] quantized_dimension:i",
    "MXQuant": "axis:i",
    "BlockwiseQuant": "scales:string zero_points:string block_size:i block_shape:[i]",
    "Sparsity": "traversal_order:Dims block_map:Dims dim_metadata:[Level]",
    "Level": "format:DimensionType dense_size:i array_segments:Indices array_indices:Indices",
    "Indices": "dim:[i] type:IndexType",
    "VariantContent": "shape:[i] type:TensorType has_rank:?",
    "Signature": "inputs:[TensorMap] outputs:[TensorMap] signature_key:string subgraph_index:I",
    "TensorMap": "name:string tensor:string tensor_index:I",
    "Metadata": "name:string data:string",
}
ENUMS = {
    **SCHEMA.numbers,
    "IndexType": {name: number for number, name in enumerate(vocabulary.INDEX_VECTORS, 1)},
}
_Proto = descriptor_pb2.FieldDescriptorProto
# Strings are bytes, since a tensor's name need not be UTF-8.
_SCALARS = {
    "?": _Proto.TYPE_BOOL, "b": _Proto.TYPE_INT32, "i": _Proto.TYPE_INT32, "I": _Proto.TYPE_UINT32,
    "q": _Proto.TYPE_INT64, "Q": _Proto.TYPE_UINT64, "f": _Proto.TYPE_FLOAT,
    "string": _Proto.TYPE_BYTES,
}  # fmt: skip
_PLAIN_ARG = r'[ \t]*+arg: "[-+.\w]*+"'
_ARG_LINES = re.compile(rf"^(?:(?:{_PLAIN_ARG})++\n){{8,}}+", re.MULTILINE | re.ASCII)


def with_extensions(text: str) -> str:
    return re.sub(rf"^[ \t]*{EXTENSION_MARK}", "", text, flags=re.MULTILINE)


def parse(text: str) -> tuple[Message, Runs]:
    """Returns the recipe and its long runs of filler arguments.

    In the recipe, each run is replaced by one placeholder argument, which is its key.
    """
    runs: dict[bytes, list[bytes]] = {}

    # protobuf's parser is Python, and would take minutes over a real model's weights.
    def set_aside(lines: re.Match[str]) -> str:
        key = secrets.token_hex()
        runs[key.encode()] = lines[0].encode().split(b'"')[1::2]
        return f'arg: "{key}"' + "\n" * lines[0].count("\n")

    recipe, text = _recipe_class()(), _ARG_LINES.sub(set_aside, text)
    try:
        text_format.Parse(text, recipe)
    except text_format.ParseError as error:
        if recipe.extensions <= EXTENSIONS_VERSION:
            raise syntax_errors.explained(error, text, recipe.DESCRIPTOR) from error
    if recipe.extensions > EXTENSIONS_VERSION:
        raise Error(f"its extensions are version {recipe.extensions}, which needs a newer onetui")
    return recipe, runs


def _parse_fields(text: str) -> _Fields:
    """Reads fields written as name:kind or name:kind=default."""
    found = re.findall(r"(\w+):([^\s=]+)(?:=(\S+))?", text)
    return [(name, kind, int(default) if default else None) for name, kind, default in found]


@functools.cache
def _messages() -> Mapping[str, _Fields]:
    messages = {name: _parse_fields(text) for name, text in (_MESSAGES | custom.MESSAGES).items()}
    fields = dict(custom.FIELDS)
    for op in vocabulary.OPS:
        if table := options.table_of(SCHEMA, op):
            fields[vocabulary.options_name(op)] = table
            own = [(o.name, o.kind, o.default) for o in vocabulary.options_of(table).values()]
            aliases = vocabulary.CIRCLECHEF_FIELDS
            messages[table] = own + [(aliases[n], k, d) for n, k, d in own if n in aliases]
    extra = [(name, table, None) for name, table in fields.items()]
    return messages | {"Operation": [*messages["Operation"], *extra]}


@functools.cache
def _recipe_class() -> Any:
    file = descriptor_pb2.FileDescriptorProto(name="recipe.proto", package="recipe")
    enums = set()
    for title, fields in _messages().items():
        message = file.message_type.add(name=title)
        for number, (name, kind, default) in enumerate(fields, 1):
            kind = "string" if kind == "[B]" else kind
            field = message.field.add(name=name, number=number)
            field.label = _Proto.LABEL_REPEATED if kind[0] == "[" else _Proto.LABEL_OPTIONAL
            if (item := kind.strip("[]")) in _SCALARS:
                field.type = _SCALARS[item]
                if default:
                    field.default_value = "true" if item == "?" else str(default)
            elif item in ENUMS:
                enums.add(item)
                field.type, field.type_name = _Proto.TYPE_ENUM, f".recipe.{item}.Value"
                if words := [word for word, n in ENUMS[item].items() if n == (default or 0)]:
                    field.default_value = words[0]
            else:
                field.type, field.type_name = _Proto.TYPE_MESSAGE, f".recipe.{item}"
    for title in enums:
        # Each in a message of its own, or their values would share one name space.
        values = file.message_type.add(name=title).enum_type.add(name="Value").value
        for word, number in ENUMS[title].items():
            values.add(name=word, number=number)
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("recipe.Recipe"))
