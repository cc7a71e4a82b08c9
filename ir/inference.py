"""Checks a node against its declaration and infers its result types."""

from __future__ import annotations

import numbers
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from itertools import zip_longest
from typing import Any, TypeVar

import numpy as np

from onetui.ir import limits
from onetui.ir.declaration import OneOf, OpDecl
from onetui.ir.errors import BAD_DATA, InvalidNode, NotKnown, did_you_mean, require
from onetui.ir.graph import Node, Value
from onetui.ir.types import Dim, Dynamic, Shape, TensorType

# Sizes tried for dynamic dimensions beside their defaults. Most block sizes divide the last two.
_PROBES = (1, 3840, 7680)
# A file may store these beside any op's options.
_EXTRA_ATTRIBUTES = ("options", "intermediates")

T = TypeVar("T")
_cache: ContextVar[dict[object, tuple[Node, Any]]] = ContextVar("cache")


def infer(node: Node, *, strict: bool = False) -> tuple[TensorType, ...]:
    """Returns the types of a node's results. Raises InvalidNode for an invalid node.

    A shape that depends on a run-time value comes back as None; `strict` raises NotKnown instead.
    A result that the node already declares keeps its quantization.
    """
    decl = node.decl
    if decl is None:
        raise InvalidNode("this op is not known")
    if decl.infer_values:
        return tuple(value.type for value in decl.infer_values(node))
    check_signature(node, decl)
    try:
        static = all(value.type.is_static for value in node.operands)
        types = _static_types(node, decl) if static else _probed_types(node, decl)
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


def infer_in_graph(node: Node, known: dict[int, Value]) -> tuple[TensorType, ...]:
    """Infers a node's types during a walk through a graph, and evaluates shape arithmetic.

    `known` maps ids to the results whose data is known before running. This call adds to it.
    """
    decl = node.decl
    if decl is None or decl.infer_values is None:
        return _cached(infer, node)
    informed = node.with_values(tuple(v and known.get(v.id, v) for v in node.inputs))
    results = _cached(decl.infer_values, informed)
    known.update((v.id, r) for v, r in zip(node.outputs, results, strict=False) if r.constant)
    return tuple(result.type for result in results)


def _cached(rule: Callable[[Node], T], node: Node) -> T:
    """Applies a rule, with a cache for nodes that call graphs.

    A rule visits a node's graphs several times, so nested graphs would take exponential time.
    """
    if not node.attrs or not node.graphs:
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


def _probed_types(node: Node, decl: OpDecl) -> list[TensorType]:
    """Runs the static rule at several sizes: a dimension that changes with them is dynamic.

    Because of this, no shape rule has to handle unknown dimensions.
    """
    dynamic: set[Dynamic] = set()
    for value in node.operands:
        if value.type.shape is None:
            raise NotKnown(f"the rank of {value} is not known until run time")
        dynamic.update(dim for dim in value.type.shape if isinstance(dim, Dynamic))
    probes: dict[int | None, list[TensorType]] = {}
    for size in (None, *_PROBES):
        try:
            probes[size] = _static_types(_with_fixed_size(node, size), decl)
        except InvalidNode:
            continue
    if not all(size in probes for size in _PROBES[1:]):
        raise NotKnown("the shape depends on dynamic dimensions")
    only = dynamic.pop() if len(dynamic) == 1 else None
    return [
        first.with_shape(_generalized({size: t[i].shape for size, t in probes.items()}, only))
        for i, first in enumerate(next(iter(probes.values())))
    ]


def _with_fixed_size(node: Node, size: int | None) -> Node:
    def fix_size(value: Value) -> Value:
        shape = value.type.shape or ()
        sized = (size if isinstance(dim, Dynamic) and size else dim for dim in shape)
        return value.with_type(value.type.with_shape(sized if size else value.type.default_dims))

    return node.with_values(tuple(value and fix_size(value) for value in node.inputs))


def _generalized(probes: dict[int | None, Shape | None], only: Dynamic | None) -> Shape | None:
    shapes = [shape for shape in probes.values() if shape is not None]
    if len(shapes) < len(probes) or len(set(map(len, shapes))) > 1:
        return None

    def general(sizes: tuple[Dim, ...]) -> Dim:
        if len(set(sizes)) == 1 or isinstance(sizes[0], Dynamic):
            return sizes[0]
        follows = all(probe in (None, size) for probe, size in zip(probes, sizes, strict=True))
        return only if only and follows else Dynamic(default=sizes[0])

    return tuple(map(general, zip(*shapes, strict=True)))


def refined(declared: TensorType, inferred: TensorType) -> TensorType:
    """Returns the declared type with the inferred shape, and declared sizes where it has none."""
    if inferred.shape is None:
        return declared
    if declared.shape is None or not declared.admits(inferred.shape):
        return declared.with_shape(inferred.shape)
    pairs = zip(declared.shape, inferred.shape, strict=True)
    return declared.with_shape(new if isinstance(new, int) else old for old, new in pairs)
