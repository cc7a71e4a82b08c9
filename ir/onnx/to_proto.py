"""Converts `onnx.*` nodes and graphs to ONNX protos, for saving and for ONNX's inference."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import TypeAlias

from onnx import (
    FunctionProto,
    GraphProto,
    ModelProto,
    NodeProto,
    TensorProto,
    TypeProto,
    ValueInfoProto,
    checker,
    defs,
    helper,
    shape_inference,
)

from onetui.ir.dims import Dynamic
from onetui.ir.errors import Error
from onetui.ir.graph import Graph, Node, Value
from onetui.ir.onnx import tensors
from onetui.ir.onnx.attributes import attribute_proto
from onetui.ir.onnx.schemas import (
    CALL_PREFIX,
    CAPTURES,
    FUNCTION,
    domain_and_type,
    find_schema,
    opset,
    own_inputs,
)
from onetui.ir.scopes import DOC_STRING
from onetui.ir.types import TensorType

_DECIDING_SIZE = 64  # larger constants are not sizes, axes or scales

Store: TypeAlias = Callable[[Value, TensorProto], None]  # puts a constant into a named tensor


def store_inline(value: Value, tensor: TensorProto) -> None:
    tensors.fill_tensor(tensor, value.array)


class Exporter:
    """Gives each value a name of its own across a graph and those that it calls."""

    def __init__(self, store: Store = store_inline) -> None:
        self.store = store
        self.functions: list[FunctionProto] = []
        # Each name in use, with the first suffix that may be free for another value of that name.
        self._taken: dict[str, int] = {}
        # One name for each constant that the graph being written, or one around it, holds.
        self._constants: dict[int, str] = {}

    def fresh(self, wanted: str) -> str:
        name = wanted
        while name in self._taken:
            name = f"{wanted}_{self._taken[wanted]}"
            self._taken[wanted] += 1
        self._taken[name] = 2
        return name

    def graph(
        self, graph: Graph, captured: Sequence[str] = (), main_of: ModelProto | None = None
    ) -> GraphProto:
        """Exports a graph. `captured` names the outer values that its last inputs stand for.

        A main graph is written straight into its model, which saves copying the weights.
        """
        main = main_of is not None
        own = graph.inputs[: len(graph.inputs) - len(captured)]
        names = {v.id: name for v, name in zip(graph.inputs[len(own) :], captured, strict=True)}
        proto = GraphProto() if main_of is None else main_of.graph
        proto.name = graph.name or "graph"
        around = dict(self._constants), dict(self._taken)
        used = {v.id for node in graph.nodes for v in node.operands} | {v.id for v in graph.outputs}
        # Inputs and outputs come first and unnamed values last, so that names are kept.
        inner = sorted(graph.values.values(), key=lambda value: not value.name)
        for value in (*own, *graph.outputs, *inner):
            if value.id in names:
                continue
            if value.constant is None:
                names[value.id] = self.fresh(value.name or f"t{abs(value.id)}")
                continue
            if id(value.constant) not in self._constants or (main and value in graph.outputs):
                name = self._constants[id(value.constant)] = self.fresh(value.name or "constant")
                self.store(value, proto.initializer.add(name=name))
            names[value.id] = self._constants[id(value.constant)]
        proto.input.extend(_info(value, names[value.id]) for value in own)
        listed = {value.id for value in graph.outputs}
        for node in graph.nodes:
            results = [
                names[v.id]
                if v.name or v.id in used or not is_optional_result(node.op, node.version, i)
                else ""
                for i, v in enumerate(node.outputs)
            ]
            proto.node.append(
                self.node(node, [names[v.id] if v else "" for v in node.inputs], results)
            )
            proto.value_info.extend(
                _info(value, name)
                for value, name in zip(node.outputs, results, strict=True)
                if name and value.id not in listed and value.type != tensors.OPAQUE
            )
        for value in graph.outputs:
            name = names[value.id]
            # A subgraph must compute each of its results itself.
            if not main and (value.id not in graph.producers or value.id not in listed):
                source, name = name, self.fresh(name)
                proto.node.append(helper.make_node("Identity", [source], [name]))
            listed.discard(value.id)
            proto.output.append(_info(value, name))
        self._constants, self._taken = around  # sibling graphs may use the same names
        return proto

    def node(self, node: Node, inputs: Sequence[str], outputs: Sequence[str]) -> NodeProto:
        if not node.is_onnx:
            raise Error(f"{node} is not an ONNX op, so the model no longer has an ONNX form")
        domain, op_type = domain_and_type(node.op)
        own = own_inputs(node)
        proto = NodeProto(op_type=op_type, input=inputs[:own], output=outputs)
        if domain:
            proto.domain = domain
        if node.name:
            proto.name = node.name
        for key, content in node.metadata:
            if key == DOC_STRING:
                proto.doc_string = content
            else:
                proto.metadata_props.add(key=key, value=content)
        attrs = {name: value for name, value in node.attrs.items() if name != CAPTURES}
        if node.op.startswith(CALL_PREFIX):
            proto.op_type = self._function(domain, op_type, attrs.pop(FUNCTION), list(attrs))
        schema = find_schema(node.op, node.version)
        for name, value in attrs.items():
            stored = self.graph(value, inputs[own:]) if isinstance(value, Graph) else value
            proto.attribute.append(attribute_proto(name, stored, schema))
        return proto

    def _function(self, domain: str, name: str, body: Graph, attributes: list[str]) -> str:
        """Defines a function, unless an earlier call has the same body, and gives its name."""
        inner = Exporter()
        inner.functions = self.functions
        named = {v.id: Value(v.id, v.type, v.name or "input") for v in body.inputs}
        graph = inner.graph(body.mapped(lambda value: named.get(value.id, value)))
        constants = [helper.make_node("Constant", [], [t.name], value=t) for t in graph.initializer]
        inputs = [v.name for v in graph.input]
        outputs = [v.name for v in graph.output]
        function = helper.make_function(
            domain, name, inputs, outputs, [*constants, *graph.node], [], attributes
        )
        defined = {other.name: other for other in self.functions if other.domain == domain}
        for count in itertools.count(2):
            if defined.get(function.name, function) == function:
                break
            function.name = f"{name}_{count}"
        if function.name not in defined:
            self.functions.append(function)
        return function.name


def _info(value: Value, name: str) -> ValueInfoProto:
    if value.type == tensors.OPAQUE:
        return ValueInfoProto(name=name)
    return ValueInfoProto(name=name, type=tensors.type_proto(value.type))


def is_optional_result(op: str, version: int | None, index: int) -> bool:
    """Whether a result may be omitted. For an op without a schema, any result may."""
    if (schema := find_schema(op, version)) is None:
        return True
    slots = schema.outputs[index : index + 1]
    return any(slot.option == defs.OpSchema.FormalParameterOption.Optional for slot in slots)


def lone_node(node: Node) -> tuple[NodeProto, dict[str, Value]]:
    """Exports a single node. Also returns its operands by their names in the proto."""
    exporter = Exporter()
    inputs = [exporter.fresh(f"operand:{i}") if v else "" for i, v in enumerate(node.inputs)]
    outputs = [exporter.fresh(f"result:{i}") for i in range(len(node.outputs) or 1)]
    operands = {name: value for name, value in zip(inputs, node.inputs, strict=True) if value}
    return exporter.node(node, inputs, outputs), operands


def inferred_protos(node: Node, containers: Mapping[int, TypeProto]) -> list[TypeProto]:
    """Returns the result types from ONNX's own inference, or an empty list if it fails."""
    if (schema := find_schema(node.op, node.version)) is None:
        return []
    try:
        proto, operands = lone_node(node)
        types = {n: containers.get(v.id) or tensors.type_proto(v.type) for n, v in operands.items()}
        data = {
            name: tensors.tensor_proto(value.array, name)
            for name, value in operands.items()
            if value.constant and value.type.size <= _DECIDING_SIZE
        }
        opsets = [helper.make_opsetid(schema.domain, opset(node))]
        found = shape_inference.infer_node_outputs(schema, proto, types, data, opset_imports=opsets)
    except (
        shape_inference.InferenceError,
        checker.ValidationError,
        Error,
        ValueError,
        RuntimeError,
    ):
        return []
    return [found.get(name, TypeProto()) for name in proto.output]


def schema_types(node: Node) -> list[TensorType]:
    """Returns ONNX's inferred types as IR types, with the declared dtype where it finds none."""
    found = [tensors.type_of(proto) for proto in inferred_protos(node, {})]
    for index, value in enumerate(node.outputs[: len(found)]):
        if found[index] == tensors.OPAQUE:
            found[index] = value.type.with_shape(None)
    if node.op == "onnx.Reshape" and found and found[0].shape is None:
        # Older opsets miss that the number of sizes is the rank.
        sizes = node.input(1).type
        if sizes.is_static and sizes.size <= _DECIDING_SIZE:
            return [found[0].with_shape([Dynamic()] * sizes.size)]
    return found
