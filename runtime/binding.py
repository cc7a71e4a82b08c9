"""Finds and configures the code that runs a node."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias, TypeVar

import numpy as np

from onetui.ir import Builder, DType, Graph, InvalidNode, Node, TensorType, Value
from onetui.ir.builder import expansion
from onetui.ir.declaration import import_submodules
from onetui.ir.dtypes import NARROW_FLOATS
from onetui.ir.graph import provisional_id
from onetui.ir.inference import infer
from onetui.ir.limits import require_memory
from onetui.kernels_cy.kernel import Kernel
from onetui.runtime.arithmetic import REFERENCE, Arithmetic
from onetui.runtime.fallback import lacks_lowering, reference_call


@dataclass(frozen=True)
class Native:
    """A prepared kernel. It is called with the operands at `reads`, then every result."""

    kernel: Kernel
    reads: tuple[int, ...] = (0,)


@dataclass(frozen=True)
class Function:
    """Python code, called with every operand (None if omitted). It must not change them.

    For ops that only move or select data, that chain kernels, or whose result's shape depends on
    the data. With `contextual` its first argument is the run's Context.
    """

    call: Callable[..., Any]
    contextual: bool = False


@dataclass(frozen=True)
class View:
    """The result is the first operand's bytes, in the same order."""


# A Graph is an expansion, as `ir.builder.expansion` makes them.
Binding: TypeAlias = Native | Function | View | Graph
Binder: TypeAlias = Callable[..., Binding]  # given a node, and the arithmetic if it `rounds`
_Binder = TypeVar("_Binder", bound=Binder)
_Variant = TypeVar("_Variant", bound=Callable[[Node], Binding | None])

_binders: dict[str, dict[DType, Binder]] = {}
_deciding_operand: dict[str, int] = {}
_rounding_ops: set[str] = set()
_variants: dict[tuple[Arithmetic, str, DType], Callable[[Node], Binding | None]] = {}


def kernel(
    *ops: str, on: Iterable[DType] = DType, by: int = 0, rounds: bool = False
) -> Callable[[_Binder], _Binder]:
    """Registers a binder for `ops` where operand `by` has one of the dtypes `on`.

    The binder gets a verified node with static operand and result shapes. It may read any
    operand's `.array`: if that is not a constant, the node is bound again at run time when it is.
    It raises InvalidNode or ValueError for what it cannot do. With `rounds`, the binder gets the
    arithmetic as a second argument.
    """

    def register(binder: _Binder) -> _Binder:
        for op in ops:
            _binders.setdefault(op, {}).update(dict.fromkeys(on, binder))
            _deciding_operand[op] = by
            if rounds:
                _rounding_ops.add(op)
        return binder

    return register


def variant(
    arithmetic: Arithmetic, *ops: str, on: Iterable[DType]
) -> Callable[[_Variant], _Variant]:
    """Registers an arithmetic's own binder for ops whose tensors have one scale each.

    It returns None to leave a node to the usual binder.
    """

    def register(binder: _Variant) -> _Variant:
        _variants.update({(arithmetic, op, dtype): binder for op in ops for dtype in on})
        return binder

    return register


@functools.cache
def binders() -> Mapping[str, Mapping[DType, Binder]]:
    import_submodules("onetui.runtime.bindings")
    return _binders


def _dtype(node: Node) -> DType:
    """Returns the dtype that selects a node's binder."""
    deciding = node.optional(_deciding_operand.get(node.op, 0))
    if deciding:
        return deciding.dtype
    return node.output.dtype if node.outputs else DType.F32


def _binder(node: Node, arithmetic: Arithmetic = REFERENCE) -> Binder | None:
    if expand := arithmetic.expansion(node):
        return lambda node: expansion(node, expand)
    table, dtype = binders().get(node.op, {}), _dtype(node)
    if dtype in NARROW_FLOATS and dtype not in table and DType.F32 in table:
        return lambda node: expansion(node, _in_float32)
    if dtype not in table:
        return None
    usual = table[dtype]
    if node.op in _rounding_ops:
        usual = functools.partial(usual, arithmetic=arithmetic)
    own = _variants.get((arithmetic, node.op, dtype))
    if own and has_one_scale(node.input(0)) and has_one_scale(node.output):
        return lambda node: own(node) or usual(node)
    return usual


def has_one_scale(value: Value) -> bool:
    return value.type.quant is not None and value.type.quant.per_tensor


def _in_float32(b: Builder, node: Node) -> list[Value]:
    """Computes an op on narrow floats in float32, then rounds once, to nearest even."""

    def wide(value: Value) -> Value:
        if value.dtype not in NARROW_FLOATS:
            return Value(provisional_id(), value.type)
        return Value(provisional_id(), TensorType(DType.F32, value.type.shape))

    operands = (
        b.cast(value, dtype=DType.F32) if value and value.dtype in NARROW_FLOATS else value
        for value in node.inputs
    )
    b.nodes.append(widened := node.with_values(tuple(operands), tuple(map(wide, node.outputs))))
    return [
        b.cast(result, dtype=value.dtype) if value.dtype in NARROW_FLOATS else result
        for value, result in zip(node.outputs, widened.outputs, strict=True)
    ]


def missing_kernel(node: Node) -> str | None:
    """Returns why a node certainly cannot run, or None. It does not prepare a kernel."""
    if node.decl is None:
        return "onetui does not know this op"
    if node.decl.expand is None and _binder(node) is None:
        return f"there is no kernel for {_dtype(node)}"
    return None


@np.errstate(all="ignore")  # a damaged scale gives NaN, which the kernel refuses or shows
def bind(
    node: Node,
    arithmetic: Arithmetic = REFERENCE,
    binder: Binder | None = None,
    lowering: Graph | None = None,
) -> tuple[Node, Binding]:
    """Returns the node with its actual result types, and its binding.

    Operand shapes must be static, unless it is an ONNX node whose `lowering` is given.
    """
    if reason := missing_kernel(node):
        raise InvalidNode(reason)
    if lacks_lowering(node):
        _require_result_memory(node)
        unshaped = [value.with_type(value.type.with_shape(None)) for value in node.outputs]
        return _typed(node, unshaped), Function(reference_call(node))
    binder = binder or _binder(node, arithmetic) or expansion
    if node.decl and node.decl.shapes is None and binder is expansion:
        graph = lowering or expansion(node)
        return _typed(node, graph.outputs), graph
    types = infer(node, strict=True)
    node = _typed(node, [Value(0, type) for type in types])
    _require_result_memory(node)
    if gives_nothing(node):
        # A kernel would still loop over the other axes, however long.
        return node, Function(lambda *_: [np.empty(v.dims, v.dtype.numpy) for v in node.outputs])
    return node, binder(node)


def _require_result_memory(node: Node) -> None:
    require_memory(sum(v.type.nbytes for v in node.outputs if v.type.is_static), "its result")


def gives_nothing(node: Node) -> bool:
    """Whether all that it does is give empty results."""
    empty = all(value.type.is_static and value.type.size == 0 for value in node.outputs)
    return empty and node.is_pure and not node.graphs


def _typed(node: Node, results: Sequence[Value]) -> Node:
    if len(results) < len(node.outputs):
        raise InvalidNode(f"gives {len(results)} results, not {len(node.outputs)}")
    outputs = []
    for declared, result in zip(node.outputs, results, strict=False):
        if declared.dtype != result.dtype:
            raise InvalidNode(f"{declared} is declared {declared.dtype}, not {result.dtype}")
        outputs.append(declared.with_type(declared.type.with_shape(result.type.shape)))
    return node.with_values(node.inputs, tuple(outputs))
