"""Binds a node to the arrays that arrive, and calls its kernel."""

from __future__ import annotations

import functools
from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from onetui.ir import Array, Constant, Error, Graph, InvalidNode, Node, NotKnown, Value
from onetui.ir.caching import StructureCache
from onetui.ir.errors import BAD_DATA
from onetui.ir.limits import require_memory
from onetui.ir.structure import structure_of
from onetui.ir.weights import digest
from onetui.kernels_cy.strided import StridedCopy
from onetui.runtime.arithmetic import Arithmetic
from onetui.runtime.binding import Binding, Function, Native, View, bind
from onetui.runtime.context import Context, RunError

_CACHED_BINDINGS = 16
_CACHED_COPIES = 256  # a loop slices differently in each iteration; these hold no weights
_LARGE = 8 << 20  # bytes of a tensor that is not worth copying into or out of a plan's arena
_FEW_OPS = 4
_SEQUENCES = (list, tuple)
# Runs a bound node on its operands, into fresh arrays or views of those.
Call: TypeAlias = Callable[[Sequence[Array | None], Context], list[Array]]
# What a failure to bind or run may raise.
FAILURES = (Error, MemoryError, *BAD_DATA)


class _Bound(NamedTuple):
    call: Call
    is_copy: bool


# By a node's structure: the operands whose values decide its binding, and its bindings.
_needed_values: StructureCache[frozenset[int]] = StructureCache(16 << 20)
_bindings: StructureCache[_Bound] = StructureCache(48 << 20)


def as_run_error(node: Node, error: Exception) -> RunError:
    """Converts one of the FAILURES to an error that names the node."""
    if isinstance(error, RunError):
        # The steps of an expansion mean nothing to the user; a subgraph's nodes do.
        written = node.graphs and all(value.id >= 0 for value in error.node.outputs)
        return error if error.node is node or written else RunError(node, error.reason)
    return RunError(node, "there is not enough memory" if isinstance(error, MemoryError) else error)


class LateBinder:
    """Binds a node to the shapes it is given, and to the values that its binder asks for.

    Equal nodes share bindings. One with weights has no equal, so its binding is only cached if it
    `runs_again` under another binder; else it would only push others out.
    """

    def __init__(
        self, node: Node, prepare: Callable[[Node, Binding], Call], runs_again: bool = False
    ) -> None:
        self.node = node
        self._prepare = prepare
        self._structure = structure_of(node)
        self._runs_again = runs_again
        # The operands whose values decide the binding.
        self._needed = _needed_values.get(self._structure) or frozenset()
        self._bound: dict[object, _Bound] = {}

    def __call__(self, arrays: Sequence[Array | None], arithmetic: Arithmetic) -> Call:
        while True:
            given: list[object] = [None if array is None else array.shape for array in arrays]
            for index in self._needed:
                given[index] = _content(arrays[index])
            key = self._structure, arithmetic, *given
            if found := self._bound.get(key):
                return found.call
            if found := _bindings.get(key) or self._bind(arrays, arithmetic, key):
                if len(self._bound) >= (_CACHED_COPIES if found.is_copy else _CACHED_BINDINGS):
                    self._bound.pop(next(iter(self._bound)), None)
                self._bound[key] = found
                return found.call

    def _bind(
        self, arrays: Sequence[Array | None], arithmetic: Arithmetic, key: Hashable
    ) -> _Bound | None:
        """Returns None, and notes which, if the binder asks for the values of more operands."""
        inputs = tuple(map(self._concrete, range(len(arrays)), arrays))
        try:
            node, binding = bind(self.node.with_values(inputs), arithmetic)
        except NotKnown as unknown:
            open_ = {i for i, value in enumerate(inputs) if value and not value.constant}
            asked = {i for i in open_ if inputs[i] is unknown.value}
            if not open_:
                raise
            # An expansion may ask for a value that it derives from any of the operands.
            self._needed |= asked or open_
            if self._structure:
                _needed_values.put(self._structure, self._needed, _weight_bytes(self.node))
            return None
        found = _Bound(self._prepare(node, binding), _copies(binding))
        if self._structure and (self._runs_again or not has_weights(self.node)):
            _bindings.put(key, found, self._bytes_kept(node, binding))
        return found

    def _bytes_kept(self, node: Node, binding: Binding) -> int:
        """Estimates what a binding holds: its constants, packed too, and an expansion's arena."""
        values = binding.values.values() if isinstance(binding, Graph) else node.operands
        has_arena = isinstance(binding, Graph) and needs_plan(node, binding)
        kept = [v.type.nbytes for v in values if v.type.is_static and (v.constant or has_arena)]
        return 2 * _weight_bytes(self.node) + sum(kept)

    def _concrete(self, index: int, array: Array | None) -> Value | None:
        value = self.node.inputs[index]
        if value is None or array is None or value.is_fixed:
            return value
        data = Constant(array.copy()) if index in self._needed else None
        return Value(value.id, value.type.with_shape(array.shape), value.name, data, value.variable)


def has_weights(node: Node) -> bool:
    return any(v.constant and v.dtype.kind == "f" and v.type.size > 1 for v in node.operands)


def _weight_bytes(node: Node) -> int:
    return sum([value.type.nbytes for value in node.operands if value.constant])


def needs_plan(node: Node, expansion: Graph) -> bool:
    """Whether a plan repays the time to make it, and to copy tensors into and out of it."""
    if has_large_tensors(node, expansion):
        return False
    if expansion.callees or len(expansion.nodes) > _FEW_OPS:
        return True
    # A plan computes weights once, and so their layer packs them once.
    is_fixed = [all(value.constant for value in inner.operands) for inner in expansion.nodes]
    return any(is_fixed) and bool(expansion.inputs)


def has_large_tensors(node: Node, expansion: Graph) -> bool:
    values = (*expansion.inputs, *node.outputs)
    return any(value.type.is_static and value.type.nbytes > _LARGE for value in values)


def _content(array: Array | None) -> object:
    """Returns a key that is equal for equal arrays. Small arrays are not worth hashing."""
    assert array is not None
    small = array.nbytes <= 64 and not array.dtype.hasobject
    return (array.shape, array.tobytes()) if small else digest(array)


def _copies(binding: Binding) -> bool:
    return isinstance(binding, Native) and isinstance(binding.kernel, StridedCopy)


def kernel_call(node: Node, binding: Native | View | Function) -> Call:
    match binding:
        case Native():
            return _native_call(node, binding)
        case View():
            return lambda arrays, _: [np.asarray(arrays[0]).reshape(node.output.dims)]
        case Function():
            return functools.partial(call_function, node, binding)


def _native_call(node: Node, native: Native) -> Call:
    kernel, reads = native.kernel, native.reads
    size = sum(kernel.sizes[len(reads) :]) + kernel.scratch_size
    layouts = [(value.dims, value.dtype.numpy) for value in node.outputs]

    def call(arrays: Sequence[Array | None], context: Context) -> list[Array]:
        require_memory(size, "it")
        results = [np.empty(shape, dtype) for shape, dtype in layouts]
        kernel(*[np.asarray(arrays[index], order="C") for index in reads], *results)
        return results

    return call


def call_function(
    node: Node, function: Function, arrays: Sequence[Array | None], context: Context
) -> list[Array]:
    with np.errstate(all="ignore"):
        found = function.call(context, *arrays) if function.contextual else function.call(*arrays)
    listed = found if isinstance(found, _SEQUENCES) else [found]
    results = [np.asarray(result) for result in listed[: len(node.outputs)]]
    for value, result in zip(node.outputs, results, strict=True):
        if result.dtype != value.dtype.numpy or not value.type.admits(result.shape):
            raise InvalidNode(f"{value} came out as {result.dtype}{list(result.shape)}")
    return results
