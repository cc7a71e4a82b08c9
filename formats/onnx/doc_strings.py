"""The doc strings and metadata of graphs, functions and tensors. Those of nodes stay on the node.

onetui does not use them. One module property holds them all, and they return to whatever has the
same name when the model is saved.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import TypeAlias

from google.protobuf.message import DecodeError
from onnx import FunctionProto, GraphProto, ModelProto, TensorProto, ValueInfoProto

from onetui.ir import Error
from onetui.ir.onnx.tensors import text

_Annotated: TypeAlias = GraphProto | FunctionProto | ValueInfoProto | TensorProto


def collected_annotations(model: ModelProto) -> bytes:
    """Returns the annotations, encoded as the `value_info` of an otherwise empty graph."""
    holder = GraphProto()
    for key, owner in _owners(model):
        if owner.doc_string or owner.metadata_props:
            _copy(owner, holder.value_info.add(name=key))
    return holder.SerializeToString()


def restore_annotations(model: ModelProto, annotations: bytes) -> None:
    try:
        entries = {entry.name: entry for entry in GraphProto.FromString(annotations).value_info}
    except (DecodeError, TypeError) as error:
        raise Error("the property onnx.annotations is damaged") from error
    for key, owner in _owners(model) if entries else ():
        if key in entries:
            _copy(entries[key], owner)


def _copy(source: _Annotated, target: _Annotated) -> None:
    if source.doc_string:
        target.doc_string = text(source.doc_string)
    target.metadata_props.extend(source.metadata_props)


def _owners(model: ModelProto) -> Iterator[tuple[str, _Annotated]]:
    for function in model.functions:
        yield f"function {text(function.domain)}.{text(function.name)}", function
    yield from _owners_in(model.graph, "")


def _owners_in(graph: GraphProto, scope: str) -> Iterator[tuple[str, _Annotated]]:
    yield f"graph {scope}", graph
    for info in (*graph.input, *graph.output, *graph.value_info):
        yield f"value {scope}/{text(info.name)}", info
    for tensor in graph.initializer:
        yield f"initializer {scope}/{text(tensor.name)}", tensor
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from _owners_in(
                    attribute.g, f"{text(attribute.name)} {text(attribute.g.name)}"
                )
