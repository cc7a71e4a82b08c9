"""Ops that are defined by a body of other ONNX ops: by their schema, or by the model."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import replace

from onnx import FunctionProto, defs
from onnx.checker import ValidationError
from onnx.shape_inference import InferenceError

from onetui.ir.builder import Builder
from onetui.ir.errors import InvalidNode, require
from onetui.ir.graph import Graph, Node, Value, provisional_id
from onetui.ir.onnx import tensors
from onetui.ir.onnx.from_proto import Importer, opsets_of
from onetui.ir.onnx.schemas import (
    CALL_PREFIX,
    FUNCTION,
    find_schema,
    newest_opset,
    opset,
    own_inputs,
)
from onetui.ir.onnx.to_proto import lone_node
from onetui.ir.retyping import Retyping


@functools.cache
def _body_version(op: str, version: int) -> tuple[defs.OpSchema, int, bool] | None:
    """The schema, the opset of its best body, and whether that body depends on the node."""
    if (schema := find_schema(op, version)) is None:
        return None
    bodies = [(v, False) for v in schema.function_opset_versions]  # type: ignore[attr-defined]
    bodies += [(v, True) for v in schema.context_dependent_function_opset_versions]  # type: ignore[attr-defined]
    if not bodies:
        return None
    return schema, *max((body for body in bodies if body[0] <= version), default=min(bodies))


def has_body(node: Node) -> bool:
    return node.op.startswith(CALL_PREFIX) or _body_version(node.op, opset(node)) is not None


def expand(b: Builder, node: Node) -> Sequence[Value]:
    """Adds the nodes of the op's body. Each is lowered later, once its operands are known."""
    if node.op.startswith(CALL_PREFIX):
        return inline(b, node[FUNCTION], node.operands)
    found = _body_version(node.op, opset(node))
    assert found is not None
    schema, version, contextual = found
    call, outer = lone_node(node)
    own = node.inputs[: own_inputs(node)]
    if contextual:
        types = [tensors.type_proto(v.type if v else tensors.OPAQUE) for v in own]
        try:
            data = schema.get_context_dependent_function_with_opset_version(  # type: ignore[attr-defined]
                version, call.SerializeToString(), [type.SerializeToString() for type in types]
            )
        except (InferenceError, ValidationError, defs.SchemaError, RuntimeError) as error:
            raise InvalidNode(str(error).partition("\n")[0]) from error
    else:
        data = schema.get_function_with_opset_version(version)  # type: ignore[attr-defined]
    function = FunctionProto.FromString(data)
    require(function.node, "ONNX does not define it for these operands and attributes")
    function.attribute_proto.extend(
        spec.default_value for spec in schema.attributes.values() if spec.default_value.type
    )
    importer = Importer({"": newest_opset(""), schema.domain: version, **opsets_of(function)})
    return importer.call(b, function, call, own, outer)


def inline(b: Builder, graph: Graph, operands: Sequence[Value]) -> list[Value]:
    """Copies a graph's nodes, with the types that these operands give them."""
    wanted = len(graph.inputs)
    require(len(operands) == wanted, f"its graph takes {wanted} values, not {len(operands)}")
    fresh = {id: replace(value, id=provisional_id()) for id, value in graph.values.items()}
    copy = graph.mapped(lambda value: fresh[value.id])
    walk = Retyping()
    for formal, actual in zip(copy.inputs, operands, strict=True):
        walk.replace(formal, actual)
    b.nodes += map(walk.node, copy.nodes)  # an invalid one is marked, and fails only if it runs
    return [walk.informed(value) for value in copy.outputs]
