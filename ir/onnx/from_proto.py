"""Converts ONNX graphs and functions to IR graphs, node for node."""

from __future__ import annotations

import contextlib
import functools
import heapq
import itertools
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from onnx import (
    AttributeProto,
    FunctionProto,
    GraphProto,
    ModelProto,
    NodeProto,
    SparseTensorProto,
    TensorProto,
    TypeProto,
    ValueInfoProto,
)

from onetui.ir import limits
from onetui.ir.builder import Builder
from onetui.ir.dtypes import Array, DType
from onetui.ir.errors import InvalidNode
from onetui.ir.graph import Graph, Node, Value, provisional_id
from onetui.ir.inference import infer_in_graph, is_stale, refined
from onetui.ir.onnx import tensors
from onetui.ir.onnx.attributes import attribute_value
from onetui.ir.onnx.schemas import CALL_PREFIX, CAPTURES, FUNCTION, op_name
from onetui.ir.onnx.tensors import OPAQUE, text
from onetui.ir.onnx.to_proto import inferred_protos, is_optional_result
from onetui.ir.scopes import DOC_STRING
from onetui.ir.types import TensorType
from onetui.ir.weights import Constant


def _domain(name: str) -> str:
    return "" if name == "ai.onnx" else text(name)


def opsets_of(proto: ModelProto | FunctionProto) -> dict[str, int]:
    return {_domain(entry.domain): entry.version for entry in proto.opset_import}


def function_key(call: NodeProto) -> tuple[str, str, str]:
    return _domain(call.domain), text(call.op_type), call.overload


def _metadata(node: NodeProto) -> tuple[tuple[str, str], ...]:
    entries = [(text(entry.key), text(entry.value)) for entry in node.metadata_props]
    if node.doc_string:
        entries.append((DOC_STRING, text(node.doc_string)))
    return tuple(entries)


def _subgraphs(node: NodeProto) -> list[AttributeProto]:
    return [attribute for attribute in node.attribute if attribute.type == AttributeProto.GRAPH]


def _captured(node: NodeProto) -> list[str]:
    """Returns the names that a node's subgraphs capture from the outer scope."""
    found: list[str] = []
    for graph in [attribute.g for attribute in _subgraphs(node)]:
        own = {"", *(name for inner in graph.node for name in inner.output)}
        own.update([v.name for v in graph.input], [t.name for t in graph.initializer])
        own.update(sparse.values.name for sparse in graph.sparse_initializer)
        read = [name for inner in graph.node for name in (*inner.input, *_captured(inner))]
        found += (name for name in (*read, *(v.name for v in graph.output)) if name not in own)
    return found and list(dict.fromkeys(found))


def _topologically_sorted(nodes: Sequence[NodeProto]) -> list[NodeProto]:
    """Keeps the file's order, except that each producer comes before its consumers."""
    producer = {name: index for index, node in enumerate(nodes) for name in node.output if name}
    waiting = [
        {producer[n] for n in (*node.input, *_captured(node)) if n in producer} for node in nodes
    ]
    if all(max(sources, default=-1) < index for index, sources in enumerate(waiting)):
        return list(nodes)
    consumers = defaultdict(list)
    for index, sources in enumerate(waiting):
        for source in sources:
            consumers[source].append(index)
    ready = [index for index, sources in enumerate(waiting) if not sources]
    order = []
    while ready:
        order.append(index := heapq.heappop(ready))
        for consumer in consumers[index]:
            waiting[consumer].remove(index)
            if not waiting[consumer]:
                heapq.heappush(ready, consumer)
    in_cycles = [index for index, sources in enumerate(waiting) if sources]  # they get marked
    return [nodes[index] for index in order + in_cycles]


def _substituted(nodes: Iterable[NodeProto], given: Mapping[str, AttributeProto]) -> None:
    """Puts a call's attributes in place of a body's references to them."""
    for node in nodes:
        for attribute in list(node.attribute):
            if not attribute.ref_attr_name:
                _substituted(attribute.g.node, given)
            elif attribute.ref_attr_name in given:
                name = attribute.name
                attribute.CopyFrom(given[attribute.ref_attr_name])
                attribute.name = name
            else:
                node.attribute.remove(attribute)


@dataclass
class _Scope:
    builder: Builder
    values: dict[str, Value]
    declared: Mapping[str, TypeProto]

    def find(self, name: str) -> Value:
        """Looks up a name. An undefined name gives a value with no producer, which is flagged."""
        if name not in self.values:
            self.values[name] = Value(provisional_id(), self.type_of(name), text(name))
        return self.values[name]

    def type_of(self, name: str) -> TensorType:
        return tensors.type_of(self.declared[name]) if name in self.declared else OPAQUE


def _declared(*lists: Iterable[ValueInfoProto]) -> dict[str, TypeProto]:
    return {v.name: v.type for infos in lists for v in infos if v.type.WhichOneof("value")}


@dataclass
class Importer:
    opsets: Mapping[str, int]
    functions: Mapping[tuple[str, str, str], FunctionProto] = field(default_factory=dict)
    read: Callable[[TensorProto], Array] = tensors.array_of
    depth: int = 0
    # Once a declared size contradicts a dynamic input, no later declared shape is trusted.
    is_stale: bool = False
    # By value id: results that are known before running, and the full types of sequences.
    known: dict[int, Value] = field(default_factory=dict)
    containers: dict[int, TypeProto] = field(default_factory=dict)

    def graph(
        self,
        proto: GraphProto,
        outer: Mapping[str, Value] | None = None,
        passed: Sequence[Value] = (),
    ) -> Graph:
        """Imports a graph. `outer` holds its captures; `passed` types its untyped inputs."""
        b, outer = Builder(), outer or {}
        scope = _Scope(b, {}, _declared(proto.value_info, proto.output, proto.input))
        stored = {t.name: self._initializer(t) for t in proto.initializer}
        stored |= {t.values.name: self._sparse(t) for t in proto.sparse_initializer}
        for index, name in enumerate(v.name for v in proto.input if v.name not in stored):
            type = scope.type_of(name)
            if type == OPAQUE and index < len(passed):
                type = passed[index].type.with_shape(None)
            scope.values[name] = value = b.input(type, text(name))
            if type == OPAQUE and name in scope.declared:
                self.containers[value.id] = scope.declared[name]
        captured = {name: self._passed_on(b, value) for name, value in outer.items()}
        scope.values = captured | scope.values | stored
        for node in _topologically_sorted(proto.node):
            self._add(scope, node)
        return b.graph([scope.find(value.name) for value in proto.output], text(proto.name))

    def call(
        self,
        b: Builder,
        function: FunctionProto,
        call: NodeProto,
        operands: Sequence[Value | None],
        outer: Mapping[str, Value],
    ) -> list[Value]:
        """Adds the nodes of a function's body, as one call of it sees them."""
        body = FunctionProto()
        body.CopyFrom(function)
        _substituted(body.node, {a.name: a for a in (*function.attribute_proto, *call.attribute)})
        given = {name: v for name, v in zip(function.input, operands, strict=False) if v}
        _omit(body.node, set(function.input) - given.keys())
        scope = _Scope(b, {**outer, **given}, {})
        for node in _topologically_sorted(body.node):
            self._add(scope, node)
        return [scope.find(name) for name in function.output]

    def _initializer(self, tensor: TensorProto) -> Value:
        # Any part of a parsed file keeps all of it in memory; a copy can go once it is decoded.
        (copy := TensorProto()).CopyFrom(tensor)
        data = Constant(functools.partial(self.read, copy))
        return Value(provisional_id(), tensors.stored_type(tensor), text(tensor.name), data)

    def _sparse(self, sparse: SparseTensorProto) -> Value:
        values = self._initializer(sparse.values)
        data = Constant(lambda: tensors.densified(sparse, values.array, self.read(sparse.indices)))
        return Value(provisional_id(), tensors.sparse_type(sparse), values.name, data)

    def _passed_on(self, b: Builder, value: Value) -> Value:
        """Passes a value to a subgraph: a constant as it is, and any other as a new input."""
        if value.constant:
            return value
        inner = b.input(value.type, value.name)
        if value.id in self.known:
            self.known[inner.id] = self.known[value.id]
        if value.id in self.containers:
            self.containers[inner.id] = self.containers[value.id]
        return inner

    def _add(self, scope: _Scope, proto: NodeProto) -> None:
        domain, op_type = _domain(proto.domain), text(proto.op_type)
        op, version = op_name(domain, op_type), self.opsets.get(domain)
        inputs = [scope.find(name) if name else None for name in proto.input]
        attrs: dict[str, Any] = {
            text(attribute.name): attribute_value(attribute, self.read)
            for attribute in proto.attribute
            if attribute.type != AttributeProto.GRAPH
        }
        if self.functions and (function := self.functions.get(function_key(proto))):
            op = f"{CALL_PREFIX}{domain}.{op_type}"
            attrs[FUNCTION] = self._instance(function, proto, inputs)
            inputs = [value for value in inputs if value]
        elif len(attrs) < len(proto.attribute) and (subgraphs := _subgraphs(proto)):
            outer = {name: scope.find(name) for name in _captured(proto)}
            for attribute in subgraphs:
                passed = _passed_to_body(op, inputs, len(attribute.g.input))
                attrs[text(attribute.name)] = self.graph(attribute.g, outer, passed)
            if captures := [value for value in outer.values() if not value.constant]:
                inputs += captures
                attrs[CAPTURES] = len(captures)
        names = list(proto.output)
        while names and not names[-1] and is_optional_result(op, version, len(names) - 1):
            names.pop()
        outputs = tuple(Value(provisional_id(), scope.type_of(n), text(n)) for n in names)
        node = Node(op, tuple(inputs), outputs, attrs, text(proto.name), version, _metadata(proto))
        scope.builder.nodes.append(node := self._typed(node))
        scope.values.update(zip(names, node.outputs, strict=True))

    def _instance(
        self, function: FunctionProto, call: NodeProto, operands: Sequence[Value | None]
    ) -> Graph:
        """Builds a function's body for one call, whose operands and attributes set its types."""
        limits.check_nesting(self.depth + 1, f"calls of the function {text(function.name)}")
        b, opsets = Builder(), {**self.opsets, **opsets_of(function)}
        names = itertools.chain(function.input, itertools.repeat(""))
        inputs = [
            value and b.input(value.type, text(name))
            for value, name in zip(operands, names, strict=False)
        ]
        inner = replace(self, opsets=opsets, depth=self.depth + 1)
        return b.graph(inner.call(b, function, call, inputs, {}), text(function.name))

    def _typed(self, node: Node) -> Node:
        """Returns the node with its declared result types completed by inference."""
        types: Sequence[TensorType] = ()
        with contextlib.suppress(InvalidNode):
            types = infer_in_graph(node, self.known)
        if len(types) < len(node.outputs) or OPAQUE in types:
            protos = inferred_protos(node, self.containers)
            types = [tensors.type_of(proto) for proto in protos] or types
            self.containers.update(zip((v.id for v in node.outputs), protos, strict=False))
        outputs = list(node.outputs)
        for index, (value, type) in enumerate(zip(node.outputs, types, strict=False)):
            is_declared = value.type != OPAQUE
            self.is_stale = self.is_stale or (is_declared and is_stale(value.type, type))
            if not is_declared or (self.is_stale and value.dtype is type.dtype):
                outputs[index] = value.with_type(type)
            elif value.type.admits(type.shape):
                outputs[index] = value.with_type(refined(value.type, type))
        return node.with_values(node.inputs, tuple(outputs))


def _omit(nodes: Iterable[NodeProto], names: set[str]) -> None:
    if not names:
        return
    for node in nodes:
        node.input[:] = ["" if name in names else name for name in node.input]
        for attribute in _subgraphs(node):
            _omit(attribute.g.node, names)


def _passed_to_body(op: str, operands: Sequence[Value | None], count: int) -> list[Value]:
    if op == "onnx.Loop":
        counter, condition = (Value(0, TensorType(d, ())) for d in (DType.I64, DType.BOOL))
        return [counter, condition, *filter(None, operands[2:])]
    return list(filter(None, operands[-count:])) if op == "onnx.Scan" else []
