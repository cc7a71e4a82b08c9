"""Declares `onnx.*` ops from ONNX's schemas and our lowerings."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

import numpy as np
from onnx import defs

from onetui.ir.builder import Builder, expansion
from onetui.ir.caching import StructureCache
from onetui.ir.declaration import Expansion, OpDecl, Operand, import_submodules
from onetui.ir.dims import Dynamic
from onetui.ir.dtypes import NARROW_FLOATS, DType
from onetui.ir.errors import BAD_DATA, Error, InvalidNode, NotKnown, require
from onetui.ir.graph import Graph, Node, Value, provisional_id
from onetui.ir.inference import refined
from onetui.ir.onnx import attributes, functions
from onetui.ir.onnx.contrib_types import contrib_types
from onetui.ir.onnx.folding import FoldingBuilder
from onetui.ir.onnx.schemas import CALL_PREFIX, CAPTURES, PREFIX, find_schema, opset, own_inputs
from onetui.ir.onnx.to_proto import schema_types
from onetui.ir.onnx.traits import traits_of
from onetui.ir.structure import operation_of, structure_of
from onetui.ir.traversal import needed_nodes

_LARGEST_SETTING = 1024  # elements of a constant that may hold sizes, axes or pads
_OP_BYTES = 1024  # roughly what a cached lowering takes for each op
_NOT_REAL = {"c": "complex", "O": "string"}
_Lower = TypeVar("_Lower", bound=Callable[..., Any])


class NoLowering(NotKnown):
    """A node has no form in core ops. It stays as it is and runs on ONNX's reference evaluator."""


@dataclass(frozen=True)
class _Lowering:
    lower: Expansion
    unless: Callable[[Node], object] | None = None
    widen: bool = False
    attrs: Mapping[str, Any] | None = None
    sizes: slice | None = None


class _Trial(NamedTuple):
    """What a node's lowering gives without its weights. It has no results if that failed."""

    results: Sequence[Value]
    computes: Sequence[bool] = ()  # for each result, whether an op makes it
    is_complete: bool = False  # whether ONNX's inference could add nothing
    operands: tuple[Value | None, ...] = ()  # of the node that was lowered
    graph: Graph | None = None


_lowerings: dict[str, _Lowering] = {}
_trials: StructureCache[_Trial] = StructureCache(16 << 20)
_inferences: StructureCache[Sequence[Value]] = StructureCache(16 << 20)


def lowering(
    *names: str,
    unless: Callable[[Node], object] | None = None,
    widen: bool = False,
    attrs: Mapping[str, Any] | None = None,
    sizes: slice | None = None,
) -> Callable[[_Lower], _Lower]:
    """Registers what ops such as `Conv` or `com.microsoft.QLinearAdd` mean in core ops.

    The function gets a node whose `version` is set, and whose `node["name"]` is the attribute, its
    default in that opset, or None. It asks for `.rank`, `.dims` and `.ints` as it needs them, and
    may return more results than the node has: unused ones are dropped.

    `unless` picks out, by attributes and dtypes alone, nodes that are left to the op's function
    body or the reference evaluator. With `widen`, f16 and bf16 operands arrive as f32 and each
    f32 result is rounded once. `attrs` gives the defaults of an op that ONNX has no schema for.
    `sizes` picks out the operands that decide the result's shape. If they are not constants, a run
    lowers the node once it has their values, which takes far fewer ops.
    """

    def register(lower: _Lower) -> _Lower:
        for name in names:
            _lowerings[PREFIX + name] = _Lowering(lower, unless, widen, attrs, sizes)
        return lower

    return register


@functools.cache
def lowerings() -> Mapping[str, _Lowering]:
    import_submodules("onetui.ir.onnx.lowerings")
    return _lowerings


class _Declaration(OpDecl):
    def without_defaults(self, attrs: Mapping[str, Any]) -> dict[str, Any]:
        """Defaults change from opset to opset, so what was given is kept."""
        return {name: value for name, value in attrs.items() if value is not None}

    def can_expand(self, node: Node) -> bool:
        return _own_lowering(node) is not None or functions.has_body(node)

    def size_operands(self, node: Node) -> Sequence[int]:
        rule = lowerings().get(node.op)
        return range(len(node.inputs))[rule.sizes] if rule and rule.sizes else ()

    def known_expansion(self, node: Node) -> tuple[Node, Graph] | None:
        trial = _trials.get(operation_of(node))
        return (node.with_values(trial.operands), trial.graph) if trial and trial.graph else None

    def known_results(self, node: Node) -> Sequence[Value] | None:
        return None if node.graphs else _known_results(node, _tried(node))

    def certainly_computes(self, node: Node) -> bool:
        # The trial hides weights, which the lowering might fold if they are all that it reads.
        if node.graphs or (_weights(node) and all(value.constant for value in node.operands)):
            return False
        return any(_tried(node).computes[:1])


def declare(op: str) -> OpDecl | None:
    schema, rule = find_schema(op), lowerings().get(op)
    if not (schema or rule or op.startswith(CALL_PREFIX)):
        return None
    attrs = {**((rule and rule.attrs) or {}), **attributes.defaults(op, None), CAPTURES: 0}
    return _Declaration(
        op,
        (Operand.parse("inputs*"),),  # each opset has its own; `_check` verifies them
        attrs,
        _meaning(op, schema, rule),
        expand=_expand,
        infer_values=_infer_values,
        pure=not traits_of(op).random,
        traits=traits_of(op),
    )


def _meaning(op: str, schema: defs.OpSchema | None, rule: _Lowering | None) -> str:
    if op.startswith(CALL_PREFIX):
        return "Calls a function that the model defines."
    doc = (schema.doc if schema else rule and rule.lower.__doc__) or "An ONNX operator."
    return re.split(r"(?<=\.) (?=[A-Z])", " ".join(doc.strip().split("\n\n")[0].split()))[0]


def _completed(node: Node) -> Node:
    attrs = attributes.with_defaults(node.op, node.version, node.attrs)
    return Node(node.op, node.inputs, node.outputs, attrs, node.name, opset(node), node.metadata)


def _own_lowering(node: Node) -> _Lowering | None:
    rule = lowerings().get(node.op)
    if rule is None or any(v.dtype is DType.VARIANT for v in node.operands):
        return None
    return None if rule.unless and rule.unless(_completed(node)) else rule


def is_function(node: Node) -> bool:
    """Whether it expands to other ONNX nodes: the body of its function."""
    return _own_lowering(node) is None and functions.has_body(node)


class _Requirements(NamedTuple):
    operands: list[tuple[int, str]]  # with their positions
    attrs: list[str]


@functools.cache
def _required(op: str, version: int | None) -> _Requirements:
    if (schema := find_schema(op, version)) is None:
        require(find_schema(op) is None, f"opset {version} does not have this op")
        return _Requirements([], [])
    optional = defs.OpSchema.FormalParameterOption.Optional
    slots = enumerate(schema.inputs[: schema.min_input])
    return _Requirements(
        [(index, slot.name) for index, slot in slots if slot.option != optional],
        [name for name, spec in schema.attributes.items() if spec.required],
    )


def _check(node: Node) -> None:
    required = _required(node.op, node.version)
    for index, name in required.operands:
        if node.optional(index) is None:
            raise InvalidNode(f"the operand {name} is missing")
    for name in required.attrs:
        if name not in node.attrs:
            raise InvalidNode(f"the attribute {name} is missing")
    if (schema := find_schema(node.op, node.version)) is None:
        if (rule := lowerings().get(node.op)) and rule.attrs:
            attributes.check_kinds_by_defaults(node.attrs, rule.attrs)
        return
    attributes.check_kinds(node.attrs, schema)
    for index, value in enumerate(node.inputs[1 : own_inputs(node)], 1):
        # Lowerings take more dtypes than ONNX allows, but sizes and scales must be real.
        if value and (word := _NOT_REAL.get(value.dtype.kind)):
            for slot in schema.inputs[index : index + 1]:
                allowed = any(word in type for type in slot.types)
                require(allowed, f"the operand {slot.name} cannot be {value.dtype}")


def _expand(b: Builder, node: Node) -> Sequence[Value]:
    _check(node)
    inner = FoldingBuilder()
    try:
        if rule := _own_lowering(node):
            apply = _widened if rule.widen else _applied
            results = apply(rule.lower, inner, _completed(node))
        elif functions.has_body(node):
            results = functions.expand(inner, node)
        else:
            raise NoLowering(f"{node.op} has no lowering to core ops")
    except BAD_DATA as error:
        # Lowerings state the checks that users meet; any other invalid data in a file ends up here.
        operands = ", ".join(str(value.type) for value in node.operands)
        raise InvalidNode(f"does not fit the operands {operands} ({error})") from error
    results = results[: len(node.outputs) or None]
    b.nodes += needed_nodes(inner.nodes, results)
    return results


def _applied(lower: Expansion, b: Builder, node: Node) -> Sequence[Value]:
    results = lower(b, node)
    return [results] if isinstance(results, Value) else results


def _widened(lower: Expansion, b: Builder, node: Node) -> Sequence[Value]:
    narrow = node.input(0).dtype
    if narrow not in NARROW_FLOATS:
        return _applied(lower, b, node)
    wide = (
        b.cast(v, dtype=DType.F32) if v and v.dtype in NARROW_FLOATS else v for v in node.inputs
    )
    results = _applied(lower, b, node.with_values(tuple(wide)))
    return [b.cast(v, dtype=narrow) if v.dtype is DType.F32 else v for v in results]


def _weights(node: Node) -> list[Value]:
    return [v for v in node.operands if v.constant and v.type.size > _LARGEST_SETTING]


def _without_weights(node: Node) -> Node:
    """Hides large constants. Types do not depend on them, so loading need not read them."""
    if not (large := _weights(node)):
        return node
    return node.mapped(lambda v: Value(v.id, v.type, v.name) if v in large else v)


def _is_fully_known(value: Value) -> bool:
    shape = value.type.shape
    return shape is not None and all(not isinstance(d, Dynamic) or d.expression for d in shape)


def _attribute_bytes(node: Node) -> int:
    return sum([each.nbytes for each in node.attrs.values() if isinstance(each, np.ndarray)])


def _tried(node: Node) -> _Trial:
    """A lowering does not read its results' types, so loading and the passes share this work."""
    key = operation_of(bare := _without_weights(node))
    if (trial := _trials.get(key)) is None:
        trial = _try(bare)
        if key is not None:
            ops = len(trial.graph.nodes) if trial.graph else 0
            _trials.put(key, trial, _attribute_bytes(node) + _OP_BYTES * ops)
    return trial


def _try(node: Node) -> _Trial:
    _check(node)
    try:
        graph = expansion(node)
    except InvalidNode:
        is_static = all(value.type.is_static for value in node.operands)
        if is_static or node.graphs or not find_schema(node.op):
            raise
        return _Trial(())
    except Error:  # a value is not known yet, or its external data file is missing
        return _Trial(())
    if not (found := graph.outputs):
        return _Trial(())
    made = {value for inner in graph.nodes for value in inner.outputs}
    computes = [value in made for value in found]
    is_complete = bool(node.graphs) or all(map(_is_fully_known, found))
    return _Trial(found, computes, is_complete, node.inputs, graph)


def _known_results(node: Node, trial: _Trial) -> Sequence[Value] | None:
    if len(trial.results) < len(node.outputs) or any(trial.computes):
        return None
    results = []
    for value in trial.results:
        if value in trial.operands:
            results.append(node.input(trial.operands.index(value)))
        elif value.constant and not value.name:  # a name would be that of an equal node's weights
            results.append(Value(provisional_id(), value.type, "", value.constant))
        else:
            return None
    return results


def _infer_values(node: Node) -> Sequence[Value]:
    trial = _tried(node)
    found = trial.results if trial.is_complete else _completed_results(node, trial.results)
    return [Value(provisional_id(), v.type, "", v.constant, False, v.sizes) for v in found]


def _completed_results(node: Node, partial: Sequence[Value]) -> Sequence[Value]:
    key = structure_of(_without_weights(node))
    if (found := _inferences.get(key)) is None:
        found = _completed_by_onnx(node, partial)
        if key is not None:
            _inferences.put(key, found, _attribute_bytes(node))
    return found


def _completed_by_onnx(node: Node, found: Sequence[Value]) -> Sequence[Value]:
    """Adds ONNX's own inference to the results of the lowering, if there are any."""
    types = schema_types(node)
    if not (found or find_schema(node.op)) and _own_lowering(node):
        types = contrib_types(node)
    if found and len(found) == len(types):
        return [
            v.with_type(refined(t, v.type)) if t.dtype == v.dtype else v
            for t, v in zip(types, found, strict=True)
        ]
    if not found and not types and not node.outputs:
        raise InvalidNode("the types of its results must be given")
    declared = (value.type.with_shape(None) for value in node.outputs)
    return found or [Value(provisional_id(), type) for type in types or declared]


def lowered(b: Builder, name: str, *operands: Value | None, **attrs: Any) -> Value:
    """Lowers another ONNX op, of the newest opset, and returns its first result."""
    return _expand(b, Node(PREFIX + name, operands, (), attrs))[0]
