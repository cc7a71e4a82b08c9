"""Converts ONNX attributes to node attributes and back. Names stay; data types become DTypes."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping
from numbers import Integral, Real
from types import NoneType
from typing import Any

import numpy as np
from onnx import AttributeProto, TensorProto, TypeProto, defs, helper

from onetui.ir.dtypes import Array, DType
from onetui.ir.errors import Error, InvalidNode
from onetui.ir.graph import Graph
from onetui.ir.onnx import tensors
from onetui.ir.onnx.schemas import find_schema

_DTYPE_NAMES = {
    "dtype",
    "output_datatype",
    "output_dtype",
    "output_type",
    "precision",
    "softmax_precision",
    "stash_type",
    "to",
}
_DTYPE_NUMBERS = frozenset(TensorProto.DataType.values()) - {TensorProto.UNDEFINED}
# For each kind of attribute: whether it is a list, and what it is made of, the usual class first.
_CLASSES: dict[Any, tuple[bool, Any]] = {
    AttributeProto.INT: (False, (int, DType, Integral)),
    AttributeProto.INTS: (True, (int, Integral)),
    AttributeProto.FLOAT: (False, (float, Real)),
    AttributeProto.FLOATS: (True, (float, Real)),
    AttributeProto.STRING: (False, str),
    AttributeProto.STRINGS: (True, str),
    AttributeProto.TENSOR: (False, np.ndarray),
    AttributeProto.SPARSE_TENSOR: (False, np.ndarray),
    AttributeProto.GRAPH: (False, Graph),
}
# Without a schema, an attribute's kind follows from its default. These lists are not of integers.
_FLOAT_LISTS = {"activation_params", "bias"}
_KINDS_OF_DEFAULTS = {
    int: AttributeProto.INT,
    DType: AttributeProto.INT,
    float: AttributeProto.FLOAT,
    NoneType: AttributeProto.FLOAT,
    str: AttributeProto.STRING,
    tuple: AttributeProto.INTS,
}


def attribute_value(
    proto: AttributeProto, read: Callable[[TensorProto], Array] = tensors.array_of
) -> Any:
    """Converts an ONNX attribute of any type except a graph to its Python value."""
    match proto.type:
        case AttributeProto.INT if proto.name in _DTYPE_NAMES and proto.i in _DTYPE_NUMBERS:
            return tensors.dtype_of(proto.i)
        case AttributeProto.TENSOR:
            return read(proto.t)
        case AttributeProto.INT | AttributeProto.FLOAT:
            return helper.get_attribute_value(proto)
        case AttributeProto.INTS | AttributeProto.FLOATS:
            return tuple(helper.get_attribute_value(proto))
        case AttributeProto.STRING:
            return proto.s.decode(errors="surrogateescape")
        case AttributeProto.STRINGS:
            return tuple(item.decode(errors="surrogateescape") for item in proto.strings)
        case AttributeProto.TENSORS:
            return tuple(map(read, proto.tensors))
        case AttributeProto.SPARSE_TENSOR:
            sparse = proto.sparse_tensor
            return tensors.densified(sparse, read(sparse.values), read(sparse.indices))
        case AttributeProto.TYPE_PROTO:
            return proto.tp.SerializeToString()
    kind = AttributeProto.AttributeType.Name(proto.type)
    raise Error(f"the attribute {tensors.text(proto.name)} is of the unsupported type {kind}")


def attribute_proto(name: str, value: Any, schema: defs.OpSchema | None) -> AttributeProto:
    kind = _kinds(schema).get(name)
    if kind == AttributeProto.SPARSE_TENSOR:  # it was made dense on reading
        name, kind = "value", AttributeProto.TENSOR
    if isinstance(value, tuple) and not value:
        kind = kind or AttributeProto.INTS
    try:
        return helper.make_attribute(name, _stored(value, kind), attr_type=kind)
    except (TypeError, ValueError, AssertionError) as error:  # the last, on a list for a scalar
        raise Error(f"ONNX cannot hold the attribute {name}={value}") from error


def _stored(value: Any, kind: int | None) -> Any:
    match value:
        case tuple():
            return [_stored(item, kind) for item in value]
        case DType():
            return tensors.number_of(value)
        case np.ndarray():
            return tensors.tensor_proto(value)
        case str():
            return value.encode(errors="surrogateescape")
        case bytes() if kind == AttributeProto.TYPE_PROTO:
            return TypeProto.FromString(value)
        case int() if kind in (AttributeProto.FLOAT, AttributeProto.FLOATS):
            return float(value)
    return value


def check_kinds(attrs: Mapping[str, Any], schema: defs.OpSchema) -> None:
    _check_kinds(attrs, _kinds(schema))


def check_kinds_by_defaults(attrs: Mapping[str, Any], defaults: Mapping[str, Any]) -> None:
    """Checks the attributes of an op that ONNX has no schema for."""
    kinds = {
        name: AttributeProto.FLOATS if name in _FLOAT_LISTS else _KINDS_OF_DEFAULTS[type(default)]
        for name, default in defaults.items()
    }
    _check_kinds(attrs, kinds)


def _check_kinds(attrs: Mapping[str, Any], kinds: Mapping[str, int]) -> None:
    for name, value in attrs.items():
        if value is None or (kind := kinds.get(name, AttributeProto.UNDEFINED)) not in _CLASSES:
            continue
        listed, classes = _CLASSES[kind]
        items = value if isinstance(value, tuple) else (value,)
        if listed != (items is value) or not all(isinstance(item, classes) for item in items):
            wanted = AttributeProto.AttributeType.Name(kind).lower()
            raise InvalidNode(f"the attribute {name} must be of type {wanted}")
        if name in _DTYPE_NAMES and type(value) is int and value and value not in _DTYPE_NUMBERS:
            raise InvalidNode(f"the attribute {name} must be a data type, not {value}")


@functools.cache
def _kinds(schema: defs.OpSchema | None) -> Mapping[str, int]:
    specs: Mapping[str, Any] = schema.attributes if schema else {}  # its stubs lack the numbers
    return {name: int(spec.type) for name, spec in specs.items()}


def with_defaults(op: str, version: int | None, given: Mapping[str, Any]) -> dict[str, Any]:
    """Returns all of a node's attributes. IR text may give a data type by ONNX's number for it."""
    attrs = {**defaults(op, version), **given}
    for name in given:
        if name in _DTYPE_NAMES and type(given[name]) is int and given[name] in _DTYPE_NUMBERS:
            attrs[name] = tensors.dtype_of(given[name])
    return attrs


@functools.cache
def defaults(op: str, version: int | None) -> Mapping[str, Any]:
    """Every attribute of an op in an opset, with its default or None."""
    schema = find_schema(op, version)
    return {
        name: attribute_value(spec.default_value) if spec.default_value.type else None
        for name, spec in (schema.attributes.items() if schema else ())
    }
