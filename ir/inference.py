"""Checks a node against its declaration and infers its result types."""

from __future__ import annotations

import contextlib
import numbers
from collections.abc import Callable, Hashable, Sequence
from contextvars import ContextVar
from itertools import zip_longest
from typing import Any, TypeAlias, TypeVar

import numpy as np

from onetui.ir import limits
from onetui.ir.declaration import OneOf, OpDecl
from onetui.ir.dims import Dim, Dynamic
from onetui.ir.errors import BAD_DATA, InvalidNode, NotKnown, did_you_mean, require
from onetui.ir.graph import Node, Value, provisional_id
from onetui.ir.probing import probed_types
from onetui.ir.size_values import as_constant, holds_sizes, sizes_of
from onetui.ir.structure import signature_of
from onetui.ir.types import TensorType

# A file may store these beside any op's options.
_EXTRA_ATTRIBUTES = ("options", "intermediates")

_MOST_REMEMBERED = 4096

T = TypeVar("T")
Producer: TypeAlias = Callable[[Value], Node | None]
Known: TypeAlias = dict[int, Value | None]
# Layers repeat, and passes infer a node many times.
_by_signature: dict[Hashable, tuple[TensorType, ...]] = {}
_cache: ContextVar[dict[object, tuple[Node, Any]]] = ContextVar("cache")


def infer(node: Node, *, strict: bool = False) -> tuple[TensorType, ...]:
    """Returns the types of a node's results. Raises InvalidNode for an invalid node.

    A shape that depends on a run-time value comes back as None; `strict` raises NotKnown instead.
    A result that the node already declares keeps its quantization.
    """
    key = signature_of(node)
    if key is None or (strict and not _has_static_operands(node)):
        return _inferred(node, strict)
    if (types := _by_signature.get(key)) is None:
        types = _inferred(node, strict)
        if len(_by_signature) >= _MOST_REMEMBERED:
            _by_signature.clear()
        if all(map(_has_named_dims, types)):
            _by_signature[key] = types
    return types


def remembered_types(node: Node) -> tuple[TensorType, ...] | None:
    """Returns what `infer` gave for a node with the same signature, if it knows."""
    return _by_signature.get(signature_of(node))


def _has_named_dims(type: TensorType) -> bool:
    """An unnamed dimension is told from others by its identity, so it cannot be shared."""
    dims = type.shape
    return dims is not None and all(not isinstance(dim, Dynamic) or dim.name for dim in dims)


def _has_static_operands(node: Node) -> bool:
    return all(value.type.is_static and value.sizes is None for value in node.operands)


def _inferred(node: Node, strict: bool) -> tuple[TensorType, ...]:
    decl = node.decl
    if decl is None:
        raise InvalidNode("this op is not known")
    if decl.infer_values:
        return tuple(value.type for value in decl.infer_values(node))
    check_signature(node, decl)
    try:
        types = _static_types(node, decl) if strict else _any_types(node, decl)
        for type in types:
            limits.check_type(type, "its result")
    except NotKnown:
        if strict:
            raise
        types = [type.with_shape(None) for type in _elements(node, decl)]
    return tuple(
        TensorType(type.dtype, type.shape, declared.type.quant) if declared else type
        for type, declared in zip_longest(types, node.outputs[: len(types)])
    )


def infer_values(node: Node) -> Sequence[Value]:
    """Like `infer`, but each result also has its data or its `sizes`, where those are known."""
    decl = node.decl
    if decl is not None and decl.infer_values is not None:
        return _cached(decl.infer_values, node)
    return results_of(node, _cached(infer, node))


def results_of(node: Node, types: Sequence[TensorType]) -> tuple[Value, ...]:
    """Returns new values of these types as a core op's results, with any known `sizes`."""
    results = tuple([Value(provisional_id(), type) for type in types])
    if len(results) != 1 or not holds_sizes(results[0]):
        return results
    return (results[0].with_sizes(sizes_of(node.with_values(node.inputs, results))),)


def infer_in_graph(node: Node, known: dict[int, Value]) -> tuple[TensorType, ...]:
    """Infers a node's types during a walk through a graph, following arithmetic on shapes.

    `known` holds, by id, the results whose data or sizes are known. This function adds to it.
    """
    results = infer_values(node.with_values(tuple([v and known.get(v.id, v) for v in node.inputs])))
    for value, result in zip(node.outputs, results, strict=False):
        if found := _if_known(result):
            known[value.id] = found
    return tuple([result.type for result in results])


def _if_known(result: Value) -> Value | None:
    if result.sizes is not None:
        return as_constant(result, result.sizes) or result
    return result if result.constant else None


def with_known_operands(node: Node, producer: Producer, known: Known) -> Node:
    """Returns a node as `infer_in_graph` sees it: what is known of an operand takes its place.

    It serves inference only, since the new operands are in no graph. `known` holds what was found
    so far, by the value's id. This function adds to it.
    """

    def sources(node: Node) -> list[Node]:
        found = []
        for value in node.operands:
            source = None if value.constant or value.id in known else producer(value)
            if source and not source.graphs and _may_be_known(value, source):
                found.append(source)
        return found

    def with_operands(node: Node) -> Node:
        inputs = tuple([v if not v or v.constant else known.get(v.id) or v for v in node.inputs])
        return node if inputs == node.inputs else node.with_values(inputs)

    pending = sources(node)
    entered = set()  # a chain may be too long for recursion, and a file may have a cycle
    while pending:
        if (source := pending[-1]) not in entered:
            entered.add(source)
            pending += [earlier for earlier in sources(source) if earlier not in entered]
        elif pending.pop().output.id not in known:
            known.update(_known_results(with_operands(source)))
    return with_operands(node)


def informed(node: Node, producer: Producer, known: Known) -> Node:
    """Returns the node with `sizes` on those operands that are computed from shapes."""

    def with_sizes(value: Value | None, found: Value | None) -> Value | None:
        if value is None or found is None or found is value or not holds_sizes(found):
            return value
        return value.with_sizes(np.array(found.symbolic_ints, object).reshape(found.dims))

    seen = with_known_operands(node, producer, known)
    if seen is node:
        return node
    return node.with_values(tuple(map(with_sizes, node.inputs, seen.inputs)))


def _may_be_known(value: Value, source: Node) -> bool:
    """ONNX also has ops that give a constant, or pass one on."""
    return holds_sizes(value) or source.op in ("onnx.Constant", "onnx.Identity")


def _known_results(node: Node) -> Known:
    found: Known = {value.id: None for value in node.outputs}
    with contextlib.suppress(InvalidNode):
        for output, result in zip(node.outputs, infer_values(node), strict=False):
            if result.dtype is output.dtype:
                found[output.id] = _if_known(result)
    return found


def _cached(rule: Callable[[Node], T], node: Node) -> T:
    """Applies a rule, with a cache for nodes that call graphs.

    A rule visits a node's graphs several times, so nested graphs would take exponential time.
    """
    if not node.graphs:
        return rule(node)
    scope = _cache.set(cache := _cache.get({}))
    try:
        operands = tuple(v and (v.type, v.constant) for v in node.inputs)
        if (key := (id(node.attrs), len(node.outputs), operands)) not in cache:
            try:
                cache[key] = node, rule(node)  # keeping the node keeps its attributes' id
            except InvalidNode as error:
                cache[key] = node, error
    finally:
        _cache.reset(scope)
    answer: T | InvalidNode = cache[key][1]
    if isinstance(answer, InvalidNode):
        raise answer
    return answer


def check_signature(node: Node, decl: OpDecl) -> None:
    for index in range(max(len(node.inputs), len(decl.operands))):
        slot, value = decl.operand_at(index), node.optional(index)
        if slot is None:
            raise InvalidNode(f"takes {len(decl.operands)} operands, not {len(node.inputs)}")
        if value is None:
            require(slot.optional or slot.variadic, f"the operand {slot.name} is missing")
        elif value.dtype not in slot.dtypes:
            allowed = slot.family.replace("|", " or ")
            raise InvalidNode(f"the operand {slot.name} must be {allowed}, not {value.dtype}")
    for name, spec in decl.attrs.items():
        if isinstance(spec, OneOf) and node[name] not in spec:
            raise InvalidNode(f"{name} must be one of {', '.join(spec)}, not {node[name]}")
        if isinstance(spec, type) and not isinstance(node[name], spec):
            raise InvalidNode(f"{name} must be of type {spec.__name__}")
    for name, given in node.attrs.items():
        if name not in decl.attrs and name not in _EXTRA_ATTRIBUTES:
            raise InvalidNode(f"has no attribute {name}{did_you_mean(name, decl.attrs)}")
        if name in decl.defaults and not _is_like(given, default := decl.defaults[name]):
            raise InvalidNode(f"{name} must be of type {type(default).__name__}")


def _is_like(given: object, default: object) -> bool:
    if isinstance(default, tuple) and isinstance(given, tuple):
        kinds = (numbers.Integral,) if default else (numbers.Real, TensorType)
        return all(isinstance(item, kinds) for item in given)
    if isinstance(default, int):
        return isinstance(given, numbers.Integral | np.bool_)
    return isinstance(given, numbers.Real if isinstance(default, float) else type(default))


def _elements(node: Node, decl: OpDecl) -> Sequence[TensorType]:
    assert decl.elements is not None
    types = decl.elements(node)
    return [types] if isinstance(types, TensorType) else types


def _any_types(node: Node, decl: OpDecl) -> list[TensorType]:
    # An op that calls graphs infers their nodes, which takes dynamic shapes as they are.
    if node.graphs or _has_static_operands(node):
        return _static_types(node, decl)
    return probed_types(node, lambda sized: _static_types(sized, decl))


def _static_types(node: Node, decl: OpDecl) -> list[TensorType]:
    assert decl.shapes is not None
    try:
        found = decl.shapes(node)
        shapes = found if isinstance(found, list) else [found]
        types = [t.with_shape(s) for t, s in zip(_elements(node, decl), shapes, strict=True)]
    except BAD_DATA as error:
        # Rules state the checks that users meet; any other invalid data in a file ends up here.
        operands = ", ".join(str(value.type) for value in node.operands)
        raise InvalidNode(f"does not fit the operands {operands} ({error})") from error
    for type in types:
        if any(isinstance(dim, int) and dim < 0 for dim in type.shape or ()):
            raise InvalidNode(f"would give the shape {type}")
    return types


def refined(declared: TensorType, inferred: TensorType) -> TensorType:
    """Returns the declared type with the inferred shape, and declared sizes where it has none."""
    if inferred.shape is None or (inferred.is_static and inferred.shape == declared.shape):
        return declared
    if declared.shape is None or not declared.admits(inferred.shape):
        return declared.with_shape(inferred.shape)
    pairs = zip(declared.shape, inferred.shape, strict=True)
    return declared.with_shape(_better(old, new) for old, new in pairs)


def _better(declared: Dim, inferred: Dim) -> Dim:
    if isinstance(inferred, int):
        return inferred
    is_named = isinstance(declared, Dynamic) and inferred.expression is not None
    return inferred if is_named else declared


def is_stale(declared: TensorType, inferred: TensorType) -> bool:
    """Whether a declared size is a number, though it follows a named dynamic dimension."""
    pairs = zip(declared.shape or (), inferred.shape or (), strict=False)
    return any(
        isinstance(old, int) and isinstance(new, Dynamic) and new.expression for old, new in pairs
    )
